//! Bonus points for speed, as they are stored and as the course file writes them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Points;
use super::values::DeviceSpecs;
use crate::problem::Unit;
use crate::toml_file::{Invalid, Spanned};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    /// The class of device on which the tiers count: one that matches any of these.
    pub device: Vec<String>,
    pub tiers: Vec<Tier>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    pub bar: Bar,
    pub points: Points,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bar {
    /// In billions of the problem's unit a second.
    Rate(f64),
    /// Of the reference's rate, where 1 is all of it.
    Share(f64),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SpeedEntry {
    /// Where the tiers count.
    device: DeviceSpecs,
    tiers: Spanned<Vec<TierEntry>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TierEntry {
    /// Such as "500 GB/s".
    rate: Option<Spanned<String>>,
    /// Of the reference, such as "80%".
    share: Option<Spanned<String>>,
    points: Spanned<Points>,
}

impl SpeedEntry {
    pub fn check(&self, unit: Unit) -> Result<Speed, Invalid> {
        let tiers = self.tiers.get_ref();
        if tiers.is_empty() {
            return Err(Invalid::at(
                &self.tiers,
                r#"expected a tier, such as { share = "80%", points = 1 }"#,
            ));
        }
        let tiers = tiers.iter().map(|tier| tier.check(unit)).collect::<Result<_, _>>()?;
        Ok(Speed { device: self.device.0.clone(), tiers })
    }
}

impl TierEntry {
    fn check(&self, unit: Unit) -> Result<Tier, Invalid> {
        let bar = match (&self.rate, &self.share) {
            (Some(rate), None) => {
                let unit = match unit {
                    Unit::Bytes => "B/s",
                    Unit::Flops => "FLOP/s",
                    Unit::Items => "items/s",
                };
                let with =
                    |(prefix, factor)| Some(amount(rate, &format!("{prefix}{unit}"))? * factor);
                let value = [("M", 1e-3), ("G", 1.0), ("T", 1e3)].into_iter().find_map(with);
                let why = format!(r#"expected a rate such as "500 G{unit}" or "1.5 T{unit}""#);
                Bar::Rate(value.ok_or_else(|| Invalid::at(rate, why))?)
            }
            (None, Some(share)) => {
                let why = r#"expected a share of the reference, such as "80%""#;
                Bar::Share(amount(share, "%").ok_or_else(|| Invalid::at(share, why))? / 100.0)
            }
            _ => return Err(Invalid::at(&self.points, "a tier has either a `rate` or a `share`")),
        };
        Ok(Tier { bar, points: *self.points.get_ref() })
    }
}

fn amount(text: &Spanned<String>, unit: &str) -> Option<f64> {
    let number: f64 = text.get_ref().trim().strip_suffix(unit)?.trim().parse().ok()?;
    (1e-9..1e12).contains(&number).then_some(number)
}
