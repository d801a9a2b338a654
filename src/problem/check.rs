use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Element, Output};

/// The result of comparing one output with the truth.
#[derive(Debug, Default)]
pub struct Check {
    pub mismatch: Option<Mismatch>,
    /// Only for problems that round, and outputs large enough for percentiles to mean something.
    pub accuracy: Option<Accuracy>,
}

/// Limits on the relative errors of an output.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub median: f64,
    pub p99: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { median: 1e-3, p99: 1e-1 }
    }
}

/// The relative errors of an output, beside their limits.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    pub median: f64,
    pub p99: f64,
    pub limits: Tolerance,
}

impl Accuracy {
    /// With fewer elements, one unlucky cancellation could decide a percentile.
    const MIN_ELEMENTS: usize = 1000;

    pub(super) fn of(mut errors: Vec<f32>, limits: Tolerance) -> Option<Self> {
        let count = errors.len();
        if count < Self::MIN_ELEMENTS {
            return None;
        }
        let (below, p99, _) = errors.select_nth_unstable_by(count * 99 / 100, f32::total_cmp);
        let (_, median, _) = below.select_nth_unstable_by(count / 2, f32::total_cmp);
        Some(Self { median: f64::from(*median), p99: f64::from(*p99), limits })
    }

    pub fn is_within_limits(&self) -> bool {
        self.median < self.limits.median && self.p99 < self.limits.p99
    }

    pub fn worst(self, other: Self) -> Self {
        Self { median: self.median.max(other.median), p99: self.p99.max(other.p99), ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub total: usize,
    /// Includes the unwritten elements.
    pub wrong: usize,
    pub unwritten: usize,
    pub first: WrongElement,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WrongElement {
    /// As in `out[3][5]`.
    pub place: String,
    pub expected: String,
    /// `None` if the element was never written.
    pub actual: Option<String>,
}

impl Mismatch {
    /// Goes through every element. `expected` gives the right value, as a word.
    pub(super) fn find(
        output: Output,
        words: &[u32],
        is_right: impl Fn(usize) -> bool + Sync,
        expected: impl Fn(usize) -> u32,
    ) -> Option<Self> {
        let wrong = || (0..output.words()).into_par_iter().filter(|&index| !is_right(index));
        let first = wrong().find_first(|_| true)?;
        // A counter at zero may just as well have been written.
        let is_unwritten =
            |index: usize| output.element == Element::Float && words[index] == output.initial();
        let show = |word: u32| match output.element {
            Element::Float => format!("{:?}", f32::from_bits(word)),
            Element::Int => word.cast_signed().to_string(),
        };
        let place = match output.element {
            Element::Float => {
                format!("{}[{}][{}]", output.name, first / output.columns, first % output.columns)
            }
            Element::Int => format!("{}[{first}]", output.name),
        };
        Some(Self {
            total: output.words(),
            wrong: wrong().count(),
            unwritten: wrong().filter(|&index| is_unwritten(index)).count(),
            first: WrongElement {
                place,
                expected: show(expected(first)),
                actual: (!is_unwritten(first)).then(|| show(words[first])),
            },
        })
    }
}
