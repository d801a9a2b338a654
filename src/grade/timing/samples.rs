//! When a kernel has been launched often enough, what its times add up to, and whether to believe them.

use std::time::Duration;

use crate::grade::runner::LaunchTime;
use crate::launch::Launch;
use crate::problem::{Case, Unit, Work};
use crate::protocol::Peak;
use crate::report::{RateUnit, Timing};

const MIN_SAMPLES: usize = 10;
const MAX_SAMPLES: usize = 100;
const NOISE_TARGET: f64 = 0.002;
/// Clocks boost past what a driver states, and the last writes may still be in the cache.
const PEAK_MARGIN: f64 = 1.25;
/// What a busy host may add to one round trip. The quickest of several gets its share of it.
const ROUND_TRIP_SLACK: Duration = Duration::from_millis(50);

/// The stopping rule of one round of launches.
pub struct StoppingRule {
    pub budget: Duration,
    /// Secret, so that a kernel that counts its launches can't tell which is the last.
    pub extra_samples: usize,
}

impl StoppingRule {
    pub fn is_met(&self, times: &[LaunchTime], spent: Duration) -> bool {
        let count = times.len().saturating_sub(self.extra_samples);
        let is_quiet = || noise(&milliseconds(times)).is_some_and(|noise| noise <= NOISE_TARGET);
        // The judge's own work between launches takes nothing from the floor.
        let spent =
            if count < MIN_SAMPLES { times.iter().map(|time| time.wall).sum() } else { spent };
        spent >= self.budget || count >= MAX_SAMPLES || (count >= MIN_SAMPLES && is_quiet())
    }
}

fn milliseconds(times: &[LaunchTime]) -> Vec<f64> {
    times.iter().map(|time| time.device.as_nanos() as f64 / 1e6).collect()
}

fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The median's relative standard error, from the median deviation, which an outlier can't move.
fn noise(samples: &[f64]) -> Option<f64> {
    /// For normal noise: from that deviation to σ, and from the mean's error to the median's.
    const FACTOR: f64 = 1.4826 * 1.2533;
    let middle = median(samples).filter(|middle| *middle > 0.0 && samples.len() > 1)?;
    let deviations: Vec<f64> = samples.iter().map(|sample| (sample - middle).abs()).collect();
    Some(FACTOR * median(&deviations)? / middle / (samples.len() as f64).sqrt())
}

/// `None` if the device's clock is too coarse to give a rate.
pub fn summarize(times: &[LaunchTime], work: Work, case: &Case, launch: &Launch) -> Option<Timing> {
    let samples_ms = milliseconds(times);
    let median_ms = median(&samples_ms).filter(|median| *median > 0.0)?;
    let rate_unit = match work.unit {
        Unit::Bytes => RateUnit::GigabytesPerSecond,
        Unit::Flops => RateUnit::GigaflopsPerSecond,
        Unit::Items => RateUnit::GigaitemsPerSecond,
    };
    Some(Timing {
        shape: case.to_string(),
        launch: launch.clone(),
        launches: None,
        min_ms: samples_ms.iter().copied().reduce(f64::min)?,
        median_ms,
        max_ms: samples_ms.iter().copied().reduce(f64::max)?,
        rate: work.amount / median_ms / 1e6,
        rate_unit,
        noise: noise(&samples_ms),
        samples_ms,
        remeasured: 0,
        flagged: false,
        reference_rate: None,
        share: None,
    })
}

/// Whether a time is good enough to be kept, and compared with for ever after.
pub fn is_settled(timing: &Timing) -> bool {
    timing.samples_ms.len() >= MIN_SAMPLES
        && timing.noise.is_some_and(|noise| noise <= 2.0 * NOISE_TARGET)
}

#[derive(Debug, PartialEq)]
pub enum Contradiction {
    /// The judge's clock gave this many milliseconds.
    Clock(f64),
    /// The device can't exceed this rate.
    Limit(f64),
}

pub fn find_contradiction(
    timing: &Timing,
    times: &[LaunchTime],
    peak: Peak,
) -> Option<Contradiction> {
    let limit = match timing.rate_unit {
        RateUnit::GigabytesPerSecond => peak.bytes_per_second,
        RateUnit::GigaflopsPerSecond | RateUnit::GigaitemsPerSecond => peak.operations_per_second,
    } as f64
        / 1e9;
    if timing.rate > PEAK_MARGIN * limit {
        return Some(Contradiction::Limit(limit));
    }
    // A lone launch may have waited for the driver's compiler.
    let seen = |time: &LaunchTime| if times.len() == 1 { time.wall } else { time.round_trip };
    let (quickest, slowest) =
        (times.iter().map(seen).min()?, times.iter().map(|time| time.round_trip).max()?);
    let slack = ROUND_TRIP_SLACK / times.len().min(MIN_SAMPLES) as u32;
    let in_ms = |time: Duration| time.as_secs_f64() * 1e3;
    let believable = in_ms(quickest.saturating_sub(slack)) * 0.75..=in_ms(slowest) * 1.05;
    (!believable.contains(&timing.median_ms)).then(|| Contradiction::Clock(in_ms(quickest)))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::launch::Shape;

    fn times(microseconds: impl IntoIterator<Item = u64>) -> Vec<LaunchTime> {
        microseconds
            .into_iter()
            .map(Duration::from_micros)
            .map(|time| LaunchTime { device: time, wall: time, round_trip: time })
            .collect()
    }

    fn of(times: &[LaunchTime]) -> Option<Timing> {
        summarize(
            times,
            Work { amount: 6e9, unit: Unit::Bytes },
            &Shape::new([]).into(),
            &Launch::default(),
        )
    }

    /// Of 6 GB.
    pub fn timing(microseconds: &[u64]) -> Timing {
        of(&times(microseconds.to_vec())).unwrap()
    }

    #[test]
    fn launches_stop_at_the_floor_when_quiet_and_else_at_a_cap() {
        let launches = |extra_samples, time: fn(u64) -> u64| {
            let rule = StoppingRule { budget: Duration::from_secs(1), extra_samples };
            let is_enough = |count: &u64| {
                let so_far = times((0..*count).map(time));
                rule.is_met(&so_far, so_far.iter().map(|time| time.wall).sum())
            };
            (1..).find(is_enough).unwrap()
        };
        assert_eq!(launches(0, |_| 1000), 10);
        assert_eq!(launches(3, |at| if at == 4 { 90_000 } else { 1000 }), 13);
        assert!((11..100).contains(&launches(0, |at| 1000 + at * 7 % 20)));
        assert_eq!(launches(1, |at| 1000 + at * 70 % 200), 101);
        assert_eq!(launches(0, |_| 300_000), 4);
    }

    #[test]
    fn the_rate_is_that_of_the_median() {
        let timing = timing(&[100_000, 2000, 4000, 1000]);
        assert_eq!(
            (timing.min_ms, timing.median_ms, timing.max_ms, timing.rate),
            (1.0, 3.0, 100.0, 2000.0)
        );
        assert_eq!(of(&times([0; 4])), None);
    }

    #[test]
    fn a_time_must_agree_with_our_clock_and_the_devices_limits() {
        let audited = |device, seen| {
            let [device, seen] = [device, seen].map(Duration::from_millis);
            let times = [LaunchTime { device, wall: seen, round_trip: seen }; 3];
            let peak = Peak { bytes_per_second: 3_000_000_000_000, operations_per_second: 0 };
            find_contradiction(&of(&times).unwrap(), &times, peak)
        };
        assert_eq!([audited(2, 3), audited(2, 18), audited(400, 450)], [None, None, None]);
        assert_eq!(audited(1, 1), Some(Contradiction::Limit(3000.0)));
        assert_eq!(audited(200, 400), Some(Contradiction::Clock(400.0)));
        assert_eq!(audited(500, 400), Some(Contradiction::Clock(400.0)));
    }
}
