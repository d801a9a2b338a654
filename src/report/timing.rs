//! A right kernel's measured speed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::launch::Launch;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Timing {
    pub shape: String,
    /// A pipeline's first.
    pub launch: Launch,
    /// How many a pipeline has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launches: Option<usize>,
    pub samples_ms: Vec<f64>,
    pub min_ms: f64,
    pub median_ms: f64,
    pub max_ms: f64,
    /// At the median time.
    pub rate: f64,
    pub rate_unit: RateUnit,
    /// The median's standard error, as a share of it. One sample has none.
    #[serde(default)]
    pub noise: Option<f64>,
    /// How many more times it was measured, for lying near a tier's threshold.
    #[serde(default)]
    pub remeasured: u32,
    /// The judge's clock or the device's limits contradict it, so it earns nothing.
    #[serde(default)]
    pub flagged: bool,
    #[serde(default)]
    pub reference_rate: Option<f64>,
    /// Of the reference's rate, where 1 is all of it.
    #[serde(default)]
    pub share: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum RateUnit {
    #[serde(rename = "GB/s")]
    GigabytesPerSecond,
    #[serde(rename = "GFLOP/s")]
    GigaflopsPerSecond,
    #[serde(rename = "Gitems/s")]
    GigaitemsPerSecond,
}

impl RateUnit {
    /// As in `3550 GB/s`.
    pub fn show(self, rate: f64) -> String {
        format!("{} {}", three_digits(rate), self.name())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GigabytesPerSecond => "GB/s",
            Self::GigaflopsPerSecond => "GFLOP/s",
            Self::GigaitemsPerSecond => "Gitems/s",
        }
    }
}

pub fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}
