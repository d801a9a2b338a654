//! How far floats are from their exact values.

use rayon::prelude::*;

use crate::{Element, Values};

const PIECE: usize = 1 << 16;

/// An output of floats, beside the doubles that it should be.
#[derive(Clone, Copy)]
pub struct Rounded<'a> {
    actual: &'a [f32],
    exact: &'a [f64],
}

impl<'a> Rounded<'a> {
    /// `None` for any other types.
    pub fn new(actual: &'a Values, exact: &'a Values) -> Option<Self> {
        ((actual.element, exact.element) == (Element::Float, Element::Double))
            .then(|| Self { actual: actual.slice(), exact: exact.slice() })
    }

    /// Whether every error is at most `factor` times its element's scale. A NaN's is not.
    pub fn is_within(self, factor: f64, scales: &[f32]) -> bool {
        (self.actual, self.exact, scales).into_par_iter().with_min_len(PIECE).all(
            |(actual, exact, scale)| {
                let error = (f64::from(*actual) - exact).abs();
                error.is_finite() && error <= factor * f64::from(*scale)
            },
        )
    }

    /// That of a NaN is the largest.
    pub fn relative_errors(self) -> Vec<f32> {
        let relative = |(actual, exact): (&f32, &f64)| {
            (((f64::from(*actual) - exact).abs() / exact.abs()) as f32).min(f32::MAX)
        };
        (self.actual, self.exact).into_par_iter().with_min_len(PIECE).map(relative).collect()
    }
}

/// Of errors, which are not negative and of which there is at least one.
pub fn median_and_p99(errors: &[f32]) -> [f32; 2] {
    /// Such floats are in the order of their bits, so only one bucket has to be sorted.
    fn bucket(error: &f32) -> usize {
        (error.abs().to_bits() >> 19) as usize
    }
    let count = |piece: &[f32]| {
        let mut counts = vec![0; 1 << 12];
        piece.iter().for_each(|error| counts[bucket(error)] += 1);
        counts
    };
    let add = |x: Vec<usize>, y: Vec<usize>| x.iter().zip(y).map(|(x, y)| x + y).collect();
    let counts = errors.par_chunks(PIECE).map(count).reduce(|| vec![0; 1 << 12], add);
    [errors.len() / 2, errors.len() * 99 / 100].map(|mut rank| {
        let mut own = 0;
        while rank >= counts[own] {
            (rank, own) = (rank - counts[own], own + 1);
        }
        let mut near: Vec<f32> =
            errors.par_iter().copied().filter(|error| bucket(error) == own).collect();
        *near.select_nth_unstable_by(rank, f32::total_cmp).1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_those_of_the_sorted_errors() {
        for count in [1, 2, 1000, 3 * PIECE + 1] {
            let scattered = |at: usize| {
                f32::from_bits((at as u32).wrapping_mul(0x9e37_79b9) % f32::MAX.to_bits())
            };
            let mut errors = Vec::from_iter((0..count).map(scattered));
            let found = median_and_p99(&errors);
            errors.sort_by(f32::total_cmp);
            assert_eq!(found, [errors[count / 2], errors[count * 99 / 100]]);
        }
    }

    #[test]
    fn one_error_too_large_or_one_nan_is_not_within() {
        let is_within = |last| {
            Rounded { actual: &[1.0, last], exact: &[1.0, 2.0] }.is_within(0.25, &[0.0, 2.0])
        };
        assert_eq!(
            [2.5, 2.51, f32::NAN, f32::INFINITY].map(is_within),
            [true, false, false, false]
        );
    }
}
