use std::fmt;
use std::iter::Sum;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// Points, held in hundredths so that sums are exact.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, ToSchema, JsonSchema,
)]
#[serde(try_from = "f64")]
#[schema(value_type = f64, description = "From 0 up, with at most two decimals")]
#[schemars(extend("minimum" = 0))]
pub struct Points(u64);

impl Points {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(100);

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 100.0
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    /// Rounded down.
    pub fn percent(self, percent: Self) -> Self {
        Self(self.0.saturating_mul(percent.0) / 10_000)
    }
}

/// As a person types them, with a decimal point or comma.
impl FromStr for Points {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // `1,000` may be a thousand.
        let is_grouped = text.split_once(',').is_some_and(|(_, rest)| rest.trim().len() > 2);
        let number = text.trim().replace(',', ".").parse().ok().filter(|_| !is_grouped);
        number.unwrap_or(f64::NAN).try_into()
    }
}

impl TryFrom<f64> for Points {
    type Error = &'static str;

    fn try_from(points: f64) -> Result<Self, Self::Error> {
        let hundredths = points * 100.0;
        if (0.0..=1e9).contains(&points) && (hundredths - hundredths.round()).abs() < 1e-4 {
            Ok(Self(hundredths.round() as u64))
        } else {
            Err("points are a number from 0 up, with at most two decimals")
        }
    }
}

impl Serialize for Points {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 100 {
            0 => serializer.serialize_u64(self.0 / 100),
            _ => serializer.serialize_f64(self.as_f64()),
        }
    }
}

impl fmt::Display for Points {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_f64().fmt(f)
    }
}

impl std::ops::Add for Points {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::ops::Sub for Points {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Points {
    fn sum<I: Iterator<Item = Self>>(points: I) -> Self {
        points.fold(Self::ZERO, |sum, points| sum + points)
    }
}
