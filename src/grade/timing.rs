//! How often a kernel is launched for its time, and what the times add up to.

use std::time::Duration;

use super::session::Lap;
use crate::launch::Launch;
use crate::problem::{Case, Work};
use crate::report::{RateUnit, Timing};

const MAX_SAMPLES: usize = 10;
const BUDGET: Duration = Duration::from_millis(500);

/// The first launch warms up, unless it uses up the budget and so is the only one.
pub fn sample<E>(mut launch: impl FnMut() -> Result<Lap, E>) -> Result<Vec<Duration>, E> {
    let first = launch()?;
    let (mut samples, mut spent) = (Vec::new(), first.wall);
    while samples.len() < MAX_SAMPLES && spent < BUDGET {
        let lap = launch()?;
        samples.push(lap.device);
        spent += lap.wall;
    }
    Ok(if samples.is_empty() { vec![first.device] } else { samples })
}

/// `None` if the device's clock is too coarse to give a rate.
pub fn summarize(samples: &[Duration], work: Work, case: &Case, launch: &Launch) -> Option<Timing> {
    let samples_ms: Vec<f64> = samples.iter().map(|time| time.as_nanos() as f64 / 1e6).collect();
    let mut sorted = samples_ms.clone();
    sorted.sort_by(f64::total_cmp);
    let (min_ms, max_ms) = (*sorted.first()?, *sorted.last()?);
    let median_ms = sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2]);
    let (amount, rate_unit) = match work {
        Work::Bytes(bytes) => (bytes, RateUnit::GigabytesPerSecond),
        Work::Flops(flops) => (flops, RateUnit::GigaflopsPerSecond),
    };
    (median_ms > 0.0).then(|| Timing {
        shape: case.to_string(),
        launch: launch.clone(),
        samples_ms,
        min_ms,
        median_ms,
        max_ms,
        rate: amount / median_ms / 1e6,
        rate_unit,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::Shape;

    #[test]
    fn a_slow_kernel_is_launched_less_often() {
        let counts = |milliseconds| {
            let (time, mut launches) = (Duration::from_millis(milliseconds), 0);
            let samples = sample::<()>(|| {
                launches += 1;
                Ok(Lap { device: time, wall: time })
            });
            (samples.unwrap().len(), launches)
        };
        assert_eq!([1, 150, 6000].map(counts), [(10, 11), (3, 4), (1, 1)]);
    }

    #[test]
    fn the_rate_is_that_of_the_median() {
        let (case, launch) =
            (Shape::new([("n", 1)]).into(), Launch { global: vec![1], local: vec![1] });
        let of = |times: [u64; 4]| {
            summarize(&times.map(Duration::from_millis), Work::Bytes(6e9), &case, &launch)
        };
        let timing = of([100, 2, 4, 1]).unwrap();
        assert_eq!(
            (timing.min_ms, timing.median_ms, timing.max_ms, timing.rate),
            (1.0, 3.0, 100.0, 2000.0)
        );
        assert_eq!(of([0; 4]), None);
    }
}
