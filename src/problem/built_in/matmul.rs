//! The matrix product: its oracle in f64, its error bound and its usual mistakes.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::{Instance, Precision, Settings};
use crate::problem::error_map::Cell;
use crate::problem::{
    Accuracy, Buffer, Check, Data, ErrorMap, Mismatch, Pattern, Seed, Spots, Words,
};

/// The signature of `matrixmultiply`'s routines.
#[rustfmt::skip]
type Gemm<T> = unsafe fn(
    usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize,
);

/// The product of `a` (h×k) and `b` (k×w), after `convert` has been applied to both.
fn multiply<T: Copy + Default + Send + Sync + From<u8>>(
    a: &[f32],
    b: &[f32],
    w: usize,
    k: usize,
    convert: impl Fn(f32) -> T + Sync,
    gemm: Gemm<T>,
) -> Vec<T> {
    let [a, b]: [Vec<T>; 2] = [a, b].map(|m| m.par_iter().map(|x| convert(*x)).collect());
    let h = a.len() / k;
    let band = h.div_ceil(rayon::current_num_threads());
    let mut c = vec![T::default(); h * w];
    c.par_chunks_mut(band * w).zip(a.par_chunks(band * k)).for_each(|(c, a)| {
        let (rows, one, zero) = (a.len() / k, T::from(1), T::from(0));
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
        // SAFETY: `a` is rows×k, `b` is k×w and `c` is rows×w, all dense and row-major.
        unsafe { gemm(rows, k, w, one, a, k as isize, 1, b, w as isize, 1, zero, c, w as isize, 1) }
    });
    c
}

pub struct Product {
    w: usize,
    h: usize,
    k: usize,
    buffers: [Buffer; 2],
    a: Words,
    b: Words,
    /// Worked out when it is first needed, since the inputs may change many times before that.
    truth: OnceLock<Truth>,
    settings: Settings,
}

struct Truth {
    exact: Vec<f64>,
    /// Σ|a||b| for each element.
    magnitude: Vec<f32>,
}

impl Product {
    pub fn new([(of_a, a), (of_b, b)]: [(Buffer, Words); 2], settings: Settings) -> Self {
        let (w, h, k) = (of_b.sides[1], of_a.sides[0], of_a.sides[1]);
        Self { w, h, k, buffers: [of_a, of_b], a, b, truth: OnceLock::new(), settings }
    }

    fn truth(&self) -> &Truth {
        let (a, b, w, k) = (self.a.floats(), self.b.floats(), self.w, self.k);
        self.truth.get_or_init(|| Truth {
            exact: multiply(a, b, w, k, f64::from, matrixmultiply::dgemm),
            magnitude: multiply(a, b, w, k, f32::abs, matrixmultiply::sgemm),
        })
    }

    fn terms(&self, index: usize) -> impl Iterator<Item = f64> {
        let row = &self.a.floats()[index / self.w * self.k..][..self.k];
        let column = self.b.floats()[index % self.w..].iter().step_by(self.w);
        row.iter().zip(column).map(|(a, b)| f64::from(*a) * f64::from(*b))
    }

    /// The share of Σ|a||b| that rounding can explain.
    ///
    /// The worst case, k roundings, would let half precision through at large k. Roundings of
    /// random data add up as √k, and in any order of summation 4√k is over 20 deviations.
    /// Inputs cut to ten bits are each off by 2⁻¹⁰ at most, and those errors cancel as √k too.
    fn rounding_share(&self) -> f64 {
        let k = self.k as f64;
        let of_inputs = match self.settings.precision {
            Precision::Single => 0.0,
            Precision::Half => (10.0 / k.sqrt()).min(2.0) / 1024.0,
        };
        of_inputs + (k + 1.0).min(4.0 * k.sqrt()) * f64::from(f32::EPSILON) / 2.0
    }

    fn pattern(&self, output: &[u32], error_map: &ErrorMap) -> Option<Pattern> {
        const SAMPLE: usize = 64;
        let wrong = error_map.sample_wrong(SAMPLE);
        let shortfall =
            |index: usize| self.truth().exact[index] - f64::from(f32::from_bits(output[index]));
        if wrong.len() < 8 {
            return None;
        }
        if let Some(terms) = self.dropped_terms(&wrong, shortfall) {
            return Some(Pattern::TermsDropped { terms, k: self.k });
        }
        // A narrow type is a little off nearly everywhere.
        let is_widespread = error_map.count(Cell::Wrong) > output.len() / 10;
        let is_near = |index: &usize| {
            shortfall(*index).abs()
                <= f64::from(self.truth().magnitude[*index]) / 2.0 / self.k as f64
        };
        (is_widespread && wrong.iter().all(is_near)).then_some(Pattern::LowPrecision)
    }

    /// The run of terms whose sum is what each of these elements falls short by.
    fn dropped_terms(
        &self,
        wrong: &[usize],
        shortfall: impl Fn(usize) -> f64,
    ) -> Option<Range<usize>> {
        let prefix_sums = |index: &usize| -> Vec<f64> {
            let sums = self.terms(*index).scan(0.0, |sum, term| {
                *sum += term;
                Some(*sum)
            });
            [0.0].into_iter().chain(sums).collect()
        };
        let sums: Vec<Vec<f64>> = wrong.iter().map(prefix_sums).collect();
        let explains = |terms: &Range<usize>| {
            wrong.iter().zip(&sums).all(|(index, sums)| {
                let bound = self.rounding_share() * f64::from(self.truth().magnitude[*index]);
                (sums[terms.end] - sums[terms.start] - shortfall(*index)).abs() <= bound
            })
        };
        (0..self.k).flat_map(|start| (start + 1..=self.k).map(move |end| start..end)).find(explains)
    }
}

impl Instance for Product {
    fn inputs(&self) -> Vec<&[u32]> {
        vec![&self.a, &self.b]
    }

    fn check(&self, buffer: &Buffer, output: &[u32]) -> Check {
        let Truth { exact, magnitude } = self.truth();
        let error = |index: usize| (f64::from(f32::from_bits(output[index])) - exact[index]).abs();
        let share = self.rounding_share();
        // False for a NaN.
        let is_right = |index: usize| error(index) <= share * f64::from(magnitude[index]);
        let expected = |index: usize| (exact[index] as f32).to_bits();
        // `min` also turns a NaN into the largest error.
        let relative = |index: usize| ((error(index) / exact[index].abs()) as f32).min(f32::MAX);
        let errors = (0..output.len()).into_par_iter().map(relative).collect();
        Check {
            mismatch: Mismatch::find(buffer, output, is_right, expected, |error_map| {
                self.pattern(output, error_map)
            }),
            accuracy: Accuracy::of(errors, self.settings.tolerance),
        }
    }

    /// A whole factor: after a small change, patching an old product would be far less work.
    fn vary(&mut self, seed: Seed) -> io::Result<(usize, Spots)> {
        let index = seed.child("factor").below(2);
        let factor = if index == 0 { &mut self.a } else { &mut self.b };
        *factor = self.buffers[index].draw(Data::Uniform, seed.child("values"))?;
        self.truth.take();
        Ok((index, Spots::whole(factor.len())))
    }

    fn spots(&self, seed: Seed) -> Spots {
        Spots::scattered(seed, self.w * self.h, 2)
    }

    fn is_right_at(&self, index: usize, word: u32) -> bool {
        let add = |(exact, magnitude), term: f64| (exact + term, magnitude + term.abs());
        let (exact, magnitude) = self.terms(index).fold((0.0, 0.0), add);
        (f64::from(f32::from_bits(word)) - exact).abs() <= self.rounding_share() * magnitude
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Shape;
    use crate::problem::built_in::{BuiltIn, tests::drawn};

    const W: usize = 40;
    const H: usize = 30;

    /// Checks the product whose elements `dot` makes from a row and a column.
    fn check(k: usize, dot: impl FnMut(Vec<(f32, f32)>) -> f32) -> Check {
        check_at(Precision::Single, k, dot)
    }

    fn check_at(
        precision: Precision,
        k: usize,
        mut dot: impl FnMut(Vec<(f32, f32)>) -> f32,
    ) -> Check {
        let case = Shape::new([("w", W as u32), ("h", H as u32), ("k", k as u32)]).into();
        let (instance, c) =
            drawn(BuiltIn::Matmul, Settings { precision, ..Settings::default() }, &case);
        let inputs = instance.inputs();
        let at = |input: usize, index: usize| f32::from_bits(inputs[input][index]);
        let pairs =
            |i: usize| (0..k).map(|z| (at(0, i / W * k + z), at(1, z * W + i % W))).collect();
        let output: Vec<u32> = (0..W * H).map(|i| dot(pairs(i)).to_bits()).collect();
        instance.check(&c, &output)
    }

    fn forwards(pairs: Vec<(f32, f32)>) -> f32 {
        pairs.iter().map(|(a, b)| a * b).sum()
    }

    #[test]
    fn honest_fp32_passes_in_any_order() {
        fn pairwise(terms: &[(f32, f32)]) -> f32 {
            match terms {
                [(a, b)] => a * b,
                _ => pairwise(&terms[..terms.len() / 2]) + pairwise(&terms[terms.len() / 2..]),
            }
        }
        // All negative terms first: the order with the largest partial sums.
        let sorted = |mut pairs: Vec<(f32, f32)>| {
            pairs.sort_by(|x, y| (x.0 * x.1).total_cmp(&(y.0 * y.1)));
            forwards(pairs)
        };
        let fused = |pairs: Vec<(f32, f32)>| pairs.iter().rfold(0.0, |s, (a, b)| a.mul_add(*b, s));
        for k in [1, 2, 15, 17, 128, 1024] {
            let checks =
                [check(k, forwards), check(k, sorted), check(k, fused), check(k, |p| pairwise(&p))];
            for check in checks {
                assert_eq!(check.mismatch, None, "k={k}");
                assert!(check.accuracy.unwrap().is_within_limits());
            }
        }
    }

    #[test]
    fn half_precision_inputs_fail_although_the_percentiles_pass() {
        let half = |x: f32| f32::from_bits((x.to_bits() + 0x1000) & !0x1fff);
        for k in [128, 1024] {
            let check = check(k, |pairs| pairs.iter().map(|(a, b)| half(*a) * half(*b)).sum());
            assert!(check.accuracy.unwrap().is_within_limits());
            assert!(check.mismatch.unwrap().wrong > W * H / 10, "k={k}");
        }
    }

    #[test]
    fn a_half_task_takes_ten_bit_inputs_but_no_fewer_bits_and_no_lost_term() {
        let passes = |k, round: fn(u32) -> u32, skipped| {
            let narrow = |x: f32| f32::from_bits(round(x.to_bits()));
            let dot = |pairs: Vec<(f32, f32)>| {
                pairs[skipped..].iter().map(|(a, b)| narrow(*a) * narrow(*b)).sum()
            };
            let check = check_at(Precision::Half, k, dot);
            check.mismatch.is_none() && check.accuracy.unwrap().is_within_limits()
        };
        for k in [1, 19, 256, 1024] {
            assert!(passes(k, |bits| (bits + 0x1000) & !0x1fff, 0), "rounded, k={k}");
            assert!(passes(k, |bits| bits & !0x1fff, 0), "cut, k={k}");
            assert!(!passes(k, |bits| (bits + 0x8000) & !0xffff, 0), "bfloat16, k={k}");
            assert!(!passes(k, |bits| bits, 1), "a term lost, k={k}");
        }
    }

    #[test]
    fn one_bad_element_fails() {
        for spoil in [|x: f32| x + 0.05, |_| f32::NAN, |_| f32::INFINITY] {
            let mut index = 0;
            let check = check(1024, |pairs| {
                index += 1;
                if index == 1 + 2 * W + 7 { spoil(forwards(pairs)) } else { forwards(pairs) }
            });
            let mismatch = check.mismatch.unwrap();
            assert_eq!((mismatch.wrong, mismatch.first.place.as_str()), (1, "c[2][7]"));
        }
    }

    #[test]
    fn an_output_of_nans_has_the_largest_errors() {
        let accuracy = check(4, |_| f32::NAN).accuracy.unwrap();
        assert_eq!(accuracy.median, f64::from(f32::MAX));
        assert!(!accuracy.is_within_limits());
    }
}
