//! What a right kernel's time earns.

use crate::course::{Bar, Points, Speed, Tier};
use crate::report::{Finding, SpeedFinding, Timing};

/// Medians of separate runs differ by about this much, however quiet each run is.
const MIN_DOUBT: f64 = 0.01;
const DOUBT_IN_STANDARD_ERRORS: f64 = 3.0;

/// The rate that a tier asks for, if that is known.
fn threshold(tier: &Tier, timing: &Timing) -> Option<f64> {
    match tier.bar {
        Bar::Rate(rate) => Some(rate),
        Bar::Share(share) => Some(share * timing.reference_rate?),
    }
}

pub fn needs_reference(speed: &Speed) -> bool {
    speed.tiers.iter().any(|tier| matches!(tier.bar, Bar::Share(_)))
}

pub fn is_near_a_threshold(speed: &Speed, timing: &Timing) -> bool {
    // A lone sample is of a kernel so slow that its noise is small beside it.
    let doubt = (DOUBT_IN_STANDARD_ERRORS * timing.noise.unwrap_or(MIN_DOUBT)).max(MIN_DOUBT);
    let mut thresholds = speed.tiers.iter().filter_map(|tier| threshold(tier, timing));
    thresholds.any(|threshold| (timing.rate / threshold - 1.0).abs() <= doubt)
}

/// The best tier that is reached, and advice on the easiest one that would give more.
pub fn speed_bonus(speed: &Speed, timing: &Timing) -> (Points, Option<Finding>) {
    if timing.flagged {
        return (Points::ZERO, None);
    }
    let tiers =
        || speed.tiers.iter().filter_map(|tier| Some((threshold(tier, timing)?, tier.points)));
    let reached = tiers().filter(|(threshold, _)| timing.rate >= *threshold);
    let earned = reached.map(|(_, points)| points).max().unwrap_or(Points::ZERO);
    let next = tiers().filter(|(_, points)| *points > earned).min_by(|x, y| x.0.total_cmp(&y.0));
    let advice = next.map(|(rate, points)| {
        Finding::advice(SpeedFinding::NextTier { rate, unit: timing.rate_unit, points })
    });
    (earned, advice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::timing::samples::tests::timing;
    use crate::messages::Language;

    fn speed() -> Speed {
        let tier = |bar, points: f64| Tier { bar, points: points.try_into().unwrap() };
        let tiers = vec![
            tier(Bar::Rate(1000.0), 1.0),
            tier(Bar::Share(0.75), 5.0),
            tier(Bar::Rate(2000.0), 2.0),
        ];
        Speed { device: vec![], tiers }
    }

    #[test]
    fn only_the_best_tier_counts_and_a_flagged_time_earns_nothing() {
        let earned = |microseconds, flagged| {
            let timing =
                Timing { reference_rate: Some(4000.0), flagged, ..timing(&[microseconds]) };
            let (points, advice) = speed_bonus(&speed(), &timing);
            (
                points.to_string(),
                advice.map(|advice| advice.worded(Language::English).message).unwrap_or_default(),
            )
        };
        assert_eq!(earned(6001, false).0, "0");
        assert_eq!(
            earned(3000, false),
            ("2".into(), "At 3000 GB/s, the bonus for speed would be 5.".into())
        );
        assert_eq!(earned(2000, false), ("5".into(), String::new()));
        assert_eq!(earned(2000, true).0, "0");
    }

    #[test]
    fn a_noisy_time_is_in_doubt_further_from_a_threshold() {
        let is_near = |microseconds: &[u64]| is_near_a_threshold(&speed(), &timing(microseconds));
        assert!(is_near(&[5970; 10]) && is_near(&[6030; 10]));
        assert!(!is_near(&[6300; 10]));
        assert!(is_near(&[6000, 6300, 6600]));
    }
}
