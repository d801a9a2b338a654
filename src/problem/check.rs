//! Compares an output with the expected one, within the problem's tolerance.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::error_map::{Cell, ErrorMap};
use super::{Buffer, Element};

/// The result of comparing one output with the truth.
#[derive(Debug, Default)]
pub struct Check {
    pub mismatch: Option<Mismatch>,
    /// Only for problems that round, and outputs large enough for percentiles to mean something.
    pub accuracy: Option<Accuracy>,
}

/// How far a float may be from an oracle's: `absolute + relative * |expected|`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { absolute: 1e-5, relative: 1e-5 }
    }
}

impl Tolerance {
    pub fn accepts(self, element: Element, actual: u32, expected: u32) -> bool {
        let is_near = || {
            let [actual, expected] = [actual, expected].map(|word| element.value(word));
            expected.is_finite()
                && (actual - expected).abs() <= self.absolute + self.relative * expected.abs()
        };
        actual == expected || (element == Element::Float && is_near())
    }

    pub fn check(self, output: &Buffer, words: &[u32], expected: &[u32]) -> Check {
        if words == expected {
            return Check::default();
        }
        let is_right = |index: usize| self.accepts(output.element, words[index], expected[index]);
        let mismatch = Mismatch::find(output, words, is_right, |index| expected[index], |_| None);
        Check { mismatch, accuracy: None }
    }
}

/// Limits on the relative errors of an output.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Tolerance)]
pub struct AccuracyLimits {
    pub median: f64,
    pub p99: f64,
}

impl Default for AccuracyLimits {
    fn default() -> Self {
        Self { median: 1e-3, p99: 1e-1 }
    }
}

/// The relative errors of an output, beside their limits.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Accuracy {
    pub median: f64,
    pub p99: f64,
    pub limits: AccuracyLimits,
}

impl Accuracy {
    /// With fewer elements, one unlucky cancellation could decide a percentile.
    const MIN_ELEMENTS: usize = 1000;

    pub(super) fn of(mut errors: Vec<f32>, limits: AccuracyLimits) -> Option<Self> {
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
    /// Includes the unwritten elements.
    pub wrong: usize,
    pub unwritten: usize,
    pub first: WrongElement,
    /// The output is as it was before the launch.
    pub is_untouched: bool,
    pub error_map: ErrorMap,
    pub pattern: Option<Pattern>,
}

/// What the wrong values have in common.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pattern {
    Untransposed,
    /// Each tile of this side is transposed, but stays in its place.
    TransposedWithinTiles(usize),
    /// Each tile of this side is moved to its place, but not transposed.
    TilesNotTransposed(usize),
    /// To whole numbers.
    Truncated,
    LowPrecision,
    TermsDropped {
        terms: Range<usize>,
        k: usize,
    },
    CountsLost {
        counted: u64,
        n: usize,
    },
    CountsAdded {
        counted: u64,
        n: usize,
    },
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
        output: &Buffer,
        words: &[u32],
        is_right: impl Fn(usize) -> bool + Sync,
        expected: impl Fn(usize) -> u32,
        pattern: impl FnOnce(&ErrorMap) -> Option<Pattern>,
    ) -> Option<Self> {
        let indices = || (0..output.words()).into_par_iter();
        let first = indices().find_first(|&index| !is_right(index))?;
        let is_unwritten = |index: usize| output.is_unwritten(words[index]);
        let cell = |index| match () {
            () if is_right(index) => Cell::Right,
            () if is_unwritten(index) => Cell::Unwritten,
            () => Cell::Wrong,
        };
        let error_map = ErrorMap {
            cells: indices().map(cell).collect(),
            rows: output.words() / output.columns(),
            columns: output.columns(),
        };
        let is_untouched = words.par_iter().all(|word| Some(*word) == output.initial());
        let show = |word: u32| output.element.show(word);
        Some(Self {
            wrong: output.words() - error_map.count(Cell::Right),
            unwritten: error_map.count(Cell::Unwritten),
            is_untouched,
            pattern: if is_untouched { None } else { pattern(&error_map) },
            error_map,
            first: WrongElement {
                place: output.place(first),
                expected: show(expected(first)),
                actual: (!is_unwritten(first)).then(|| show(words[first])),
            },
        })
    }
}
