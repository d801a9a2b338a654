//! How far an output may be from the oracle's.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Values;
use crate::api::Element;

/// As a description gives it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tolerance {
    pub each: Option<ElementLimit>,
    /// The share of the elements that may miss.
    pub outliers: f64,
    /// For the mean of the other elements' absolute errors.
    pub mean: Option<f64>,
}

/// `absolute + relative * |expected|`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ElementLimit {
    pub absolute: f64,
    pub relative: f64,
}

/// How far each element of one output may be off.
#[derive(Default)]
pub struct Bound {
    pub limit: ElementLimit,
    /// A further allowance: the factor, times each element's own scale.
    pub scaled: Option<(f64, Values)>,
}

/// An oracle's output.
pub struct Expected {
    /// Floats may be wider than the output's.
    pub values: Values,
    /// If the oracle knows what rounding can do.
    pub bound: Option<Bound>,
}

impl Tolerance {
    /// `None` if it has to be derived from the data.
    pub fn bound_of(self, element: Element) -> Option<Bound> {
        match self.each {
            // Pixels and samples are rounded. Wider whole numbers are counts, keys and indices.
            Some(limit) if element.is_float() || element.bytes() < 4 => Some(limit.into()),
            None if self.mean.is_some() => {
                Some(ElementLimit { absolute: f64::MAX, relative: 0.0 }.into())
            }
            None if element.is_float() => None,
            _ => Some(Bound::default()),
        }
    }
}

impl ElementLimit {
    pub fn times(self, factor: f64) -> Self {
        Self { absolute: factor * self.absolute, relative: factor * self.relative }
    }
}

impl From<ElementLimit> for Bound {
    fn from(limit: ElementLimit) -> Self {
        Self { limit, scaled: None }
    }
}

impl Bound {
    #[inline]
    pub fn at(&self, index: usize, expected: f64) -> f64 {
        let scaled =
            self.scaled.as_ref().map_or(0.0, |(factor, scales)| factor * scales.value(index));
        self.limit.absolute + self.limit.relative * expected.abs() + scaled
    }
}

impl From<Values> for Expected {
    fn from(values: Values) -> Self {
        Self { values, bound: None }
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

    pub(super) fn of(errors: &[f32], limits: AccuracyLimits) -> Option<Self> {
        if errors.len() < Self::MIN_ELEMENTS {
            return None;
        }
        let [median, p99] = gpugrade_numbers::median_and_p99(errors).map(f64::from);
        Some(Self { median, p99, limits })
    }

    pub fn is_within_limits(&self) -> bool {
        self.median < self.limits.median && self.p99 < self.limits.p99
    }

    pub fn worst(self, other: Self) -> Self {
        Self { median: self.median.max(other.median), p99: self.p99.max(other.p99), ..self }
    }
}
