//! Compares an output with the expected one.

use gpugrade_numbers::Rounded;
use rayon::prelude::*;

use super::error_map::{Cell, ErrorMap};
use super::{Accuracy, AccuracyLimits, Bound, Buffer, Tolerance, Values};
use crate::api::{Element, Number};

/// A few stretches of an output can hold far more than their share of its errors.
const SAMPLE_SLACK: f64 = 0.2;
/// At most a twentieth of any errors are this many times their mean.
const SAMPLE_MEAN_FACTOR: f64 = 20.0;
const SAMPLED_ERRORS: usize = 1000;

/// One output, and what it is held to.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub output: &'a Buffer,
    pub expected: &'a Values,
    pub bound: &'a Bound,
    pub tolerance: Tolerance,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    /// Includes the unwritten elements.
    pub wrong: usize,
    pub unwritten: usize,
    pub first: WrongElement,
    /// The output is as it was before the launch.
    pub is_untouched: bool,
    /// Set if that alone is too large. Then `wrong` counts the errors above its limit.
    pub mean_error: Option<f64>,
    pub error_map: ErrorMap,
    /// Of the elements that were written wrongly, spread over them all.
    pub sample: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WrongElement {
    /// As in `out[3][5]`.
    pub place: String,
    pub expected: String,
    /// `None` if the element was never written.
    pub actual: Option<String>,
    /// How far it may be off.
    pub allowed: f64,
}

impl Comparison<'_> {
    /// Infinite for a NaN.
    #[inline]
    pub fn error(&self, index: usize, bits: u64) -> f64 {
        match (
            self.output.element.number(bits),
            self.expected.element.number(self.expected.bits(index)),
        ) {
            (Number::Whole(actual), Number::Whole(expected)) => (actual - expected).abs() as f64,
            (actual, expected) if actual == expected => 0.0,
            (actual, expected) => (actual.real() - expected.real()).abs().min(f64::INFINITY),
        }
    }

    #[inline]
    pub fn allowed(&self, index: usize) -> f64 {
        self.bound.at(index, self.expected.value(index))
    }

    #[inline]
    pub fn accepts(&self, index: usize, bits: u64) -> bool {
        let error = self.error(index, bits);
        error == 0.0
            || (error.is_finite() && error <= self.allowed(index) && !self.is_unwritten(bits))
    }

    /// Whether the elements at these indices could be those of a right output.
    pub fn accepts_sample(&self, sample: &[(usize, u64)]) -> bool {
        let Tolerance { outliers, mean, .. } = self.tolerance;
        let is_far = |index, bits| {
            mean.is_some_and(|mean| self.error(index, bits) > SAMPLE_MEAN_FACTOR * mean)
        };
        let misses: Vec<_> = sample
            .iter()
            .filter(|(index, bits)| !self.accepts(*index, *bits) || is_far(*index, *bits))
            .collect();
        let share =
            if outliers > 0.0 || mean.is_some() { SAMPLE_SLACK + 3.0 * outliers } else { 0.0 };
        misses.len() as f64 <= share * sample.len() as f64
            && !misses.iter().any(|(_, bits)| self.is_unwritten(*bits))
    }

    /// With no outlier, and whatever the mean.
    pub fn accepts_all(&self, actual: &Values) -> bool {
        // As for a product. It allows no more than `accepts`, and is far quicker.
        let scaled =
            self.bound.scaled.as_ref().filter(|(_, scales)| scales.element == Element::Float);
        let is_close = Rounded::new(actual, self.expected)
            .zip(scaled)
            .is_some_and(|(rounded, (factor, scales))| rounded.is_within(*factor, scales.slice()));
        is_close
            || (actual.element == self.expected.element
                && actual.first_difference(self.expected).is_none())
            || (0..actual.length())
                .into_par_iter()
                .all(|index| self.accepts(index, actual.bits(index)))
    }

    /// Goes through every element.
    pub fn mismatch(&self, actual: &Values) -> Option<Mismatch> {
        if self.tolerance.mean.is_none() && self.accepts_all(actual) {
            return None;
        }
        let mut cells = self.cells(actual, |index, bits| self.accepts(index, bits));
        let count = |cells: &[Cell], state| cells.par_iter().filter(|cell| **cell == state).count();
        let (right, mut mean_error) = (count(&cells, Cell::Right), None);
        let may_miss = (self.tolerance.outliers * cells.len() as f64) as usize;
        if cells.len() - right <= may_miss
            && (right == cells.len() || count(&cells, Cell::Unwritten) == 0)
        {
            let limit = self.tolerance.mean?;
            let counted =
                (0..cells.len()).into_par_iter().filter(|index| cells[*index] == Cell::Right);
            let mean = counted.map(|index| self.error(index, actual.bits(index))).sum::<f64>()
                / right as f64;
            mean_error = Some((mean > limit).then_some(mean)?);
            cells = self.cells(actual, |index, bits| self.error(index, bits) <= limit);
        }
        let first = cells.iter().position(|cell| *cell != Cell::Right)?;
        let (output, miswritten, unwritten) =
            (self.output, count(&cells, Cell::Wrong), count(&cells, Cell::Unwritten));
        // An odd step, so that it doesn't keep to a few columns.
        let sample = (0..cells.len())
            .filter(|index| cells[*index] == Cell::Wrong)
            .step_by((miswritten / SAMPLED_ERRORS) | 1);
        Some(Mismatch {
            wrong: miswritten + unwritten,
            unwritten,
            is_untouched: (0..cells.len())
                .into_par_iter()
                .all(|index| output.is_initial(actual.bits(index))),
            mean_error,
            sample: sample.collect(),
            first: WrongElement {
                place: output.place(first),
                expected: output.element.show(
                    output.element.bits(self.expected.element.number(self.expected.bits(first))),
                ),
                actual: (cells[first] == Cell::Wrong)
                    .then(|| output.element.show(actual.bits(first))),
                allowed: self.allowed(first),
            },
            error_map: ErrorMap::of(&cells, output.lanes, output.columns()),
        })
    }

    /// `None` for an output that is too small for percentiles to mean something.
    pub fn accuracy(&self, actual: &Values, limits: AccuracyLimits) -> Option<Accuracy> {
        // `min` also turns a NaN into the largest error.
        let relative = |index: usize| {
            ((self.error(index, actual.bits(index)) / self.expected.value(index).abs()) as f32)
                .min(f32::MAX)
        };
        let errors = match Rounded::new(actual, self.expected) {
            Some(rounded) => rounded.relative_errors(),
            None => (0..actual.length()).into_par_iter().map(relative).collect(),
        };
        Accuracy::of(&errors, limits)
    }

    /// In a narrow whole type, any value may happen to equal the poison.
    fn is_unwritten(&self, bits: u64) -> bool {
        self.output.is_poison(bits)
            && (self.output.element.is_float() || self.output.element.bytes() >= 4)
    }

    fn cells(&self, actual: &Values, is_right: impl Fn(usize, u64) -> bool + Sync) -> Vec<Cell> {
        // So there it counts as unwritten only if it is far more common than it should be.
        let poisoned = |values: &Values| {
            (0..values.length())
                .into_par_iter()
                .filter(|index| self.output.is_poison(values.bits(*index)))
                .count()
        };
        let is_narrow = self.output.element.bytes() < 4 && !self.output.element.is_float();
        let is_common =
            is_narrow && poisoned(actual) > 2 * poisoned(self.expected) + actual.length() / 64;
        let cell = |index| match actual.bits(index) {
            bits if is_common && self.output.is_poison(bits) => Cell::Unwritten,
            bits if is_right(index, bits) => Cell::Right,
            bits if self.is_unwritten(bits) => Cell::Unwritten,
            _ => Cell::Wrong,
        };
        (0..actual.length()).into_par_iter().map(cell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Element;
    use crate::problem::{ElementLimit, Role};

    /// Of 1,000 elements that should each be `right`. Gives the wrong and the unwritten ones.
    fn misses(
        element: Element,
        tolerance: Tolerance,
        right: i128,
        actual: impl Fn(usize) -> Option<i128> + Sync,
    ) -> Option<(usize, usize)> {
        let output = Buffer { role: Role::Out, ..Buffer::scratch("x", element, 1000, false) };
        let poison = u64::from(output.initial().unwrap()) * 0x1_0000_0001;
        let values = |at: &(dyn Fn(usize) -> Option<i128> + Sync)| {
            Values::from_fn(element, 1000, |index| {
                at(index).map_or(poison, |number| element.bits(Number::Whole(number)))
            })
            .unwrap()
        };
        let (expected, bound) =
            (values(&|_| Some(right)), tolerance.bound_of(element).unwrap_or_default());
        let mismatch =
            Comparison { output: &output, expected: &expected, bound: &bound, tolerance }
                .mismatch(&values(&actual))?;
        Some((mismatch.wrong, mismatch.unwritten))
    }

    #[test]
    fn outliers_may_miss_but_must_be_written() {
        let tolerance = Tolerance { outliers: 0.01, ..Tolerance::default() };
        let off = |count| {
            misses(Element::Uint, tolerance, 5, |index| Some(if index < count { 9 } else { 5 }))
        };
        assert_eq!([off(10), off(11)], [None, Some((11, 0))]);
        assert_eq!(
            misses(Element::Uint, tolerance, 5, |index| (index > 0).then_some(5)),
            Some((1, 1))
        );
    }

    #[test]
    fn a_mean_alone_limits_only_the_mean() {
        let tolerance = Tolerance { mean: Some(0.1), ..Tolerance::default() };
        let off = |by: i128| {
            misses(Element::Float, tolerance, 5, |index| Some(if index == 0 { 5 + by } else { 5 }))
        };
        assert_eq!([off(99), off(101)], [None, Some((1, 0))]);
        assert_eq!(
            misses(Element::Float, tolerance, 5, |index| (index > 0).then_some(5)),
            Some((1, 1))
        );
    }

    #[test]
    fn only_narrow_whole_numbers_may_be_off() {
        let tolerance = Tolerance {
            each: Some(ElementLimit { absolute: 1.0, relative: 0.0 }),
            ..Tolerance::default()
        };
        let off_by_one = |element, right| misses(element, tolerance, right, |_| Some(right + 1));
        assert_eq!([off_by_one(Element::Uchar, 7), off_by_one(Element::Short, -7)], [None, None]);
        assert_eq!(
            [off_by_one(Element::Int, 7), off_by_one(Element::Long, 1 << 62)],
            [Some((1000, 0)); 2]
        );
    }

    #[test]
    fn a_byte_that_equals_the_poison_by_chance_is_not_called_unwritten() {
        let exact = Tolerance::default();
        assert_eq!(
            misses(Element::Uchar, exact, 0, |index| Some(index as i128 % 255 + 1)),
            Some((1000, 0))
        );
        assert_eq!(
            misses(Element::Uchar, exact, 0, |index| (index < 500).then_some(0)),
            Some((500, 500))
        );
        assert_eq!(misses(Element::Uchar, exact, 0xa5, |_| Some(0xa5)), None);
    }
}
