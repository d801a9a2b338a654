//! Takes a right kernel from its first timed round to its speed figure and its bonus.

use super::blame::Halt;
use super::hearing::Hearing;
use super::rig::Rig;
use super::stopwatch::Stopwatch;
use super::timing::{self, Contradiction};
use super::yardstick::Yardsticks;
use super::{Fault, speed};
use crate::course::Points;
use crate::messages::say;
use crate::report::{Finding, FindingKind, Timing, Verdict};

/// For a result within noise of a threshold. The median of all the rounds then decides.
const FURTHER_ROUNDS: u32 = 2;

#[derive(Default)]
pub struct Measured {
    pub timing: Option<Timing>,
    pub bonus: Points,
    pub advice: Vec<Finding>,
}

/// Runs everything that counts.
pub fn required_cases(hearing: &mut Hearing, yardsticks: &Yardsticks) -> Result<Measured, Halt> {
    let (mut stopwatch, is_usual_shape) = hearing.required_cases()?;
    let (subject, device) = (hearing.subject, yardsticks.device);
    let (language, mut advice) = (subject.language, Vec::new());
    let mut tiers = subject.kernel.speed.as_ref();
    let mut withhold = |message| advice.push(Finding::advice(FindingKind::Speed, message));
    if let Some(other) = tiers.take_if(|tiers| !device.is_of_class(&tiers.device)) {
        withhold(say!(language, "speed-other-device", device = other.device.join("`, `")));
    } else if tiers.take_if(|_| !is_usual_shape).is_some() {
        withhold(say!(language, "speed-other-shape"));
    }

    if tiers.is_some_and(speed::needs_reference)
        && !yardsticks.has_reference(subject.task, &subject.kernel)
    {
        let finding =
            Finding::error(FindingKind::Unsupported, say!(language, "unsupported-reference"));
        return Err(Halt::failed(Verdict::Unjudged, finding));
    }

    let reference_rate =
        match is_usual_shape.then(|| yardsticks.rate(subject.task, &subject.kernel)) {
            Some(Err(why)) if tiers.is_some_and(speed::needs_reference) => {
                return Err(Fault::new("speed points need the reference, which failed", why).into());
            }
            rate => rate.and_then(Result::ok),
        };
    let figure = |stopwatch: &Stopwatch| Some(Timing { reference_rate, ..summarize(stopwatch)? });
    let mut timing = figure(&stopwatch);
    if tiers
        .zip(timing.as_ref())
        .is_some_and(|(tiers, timing)| speed::is_near_a_threshold(tiers, timing))
    {
        hearing.time(&mut stopwatch, FURTHER_ROUNDS)?;
        timing = figure(&stopwatch).map(|timing| Timing { remeasured: FURTHER_ROUNDS, ..timing });
    }
    let Some(mut timing) = timing else { return Ok(Measured { advice, ..Measured::default() }) };

    match timing::audit(&timing, &stopwatch.laps, device.peak()) {
        None => timing.share = reference_rate.map(|reference| timing.rate / reference),
        Some(contradiction) => {
            tracing::warn!(task = subject.task.id, ?contradiction, "a time is flagged");
            timing.flagged = true;
            let message = match contradiction {
                Contradiction::Clock(seen) => {
                    say!(language, "timing-against-clock", seen = seen.ceil())
                }
                Contradiction::Limit(limit) => {
                    say!(language, "timing-against-limit", limit = timing.rate_unit.show(limit))
                }
            };
            advice.push(Finding::advice(FindingKind::ImplausibleTime, message));
        }
    }
    let (bonus, next_tier) =
        tiers.map(|tiers| speed::bonus(tiers, &timing, language)).unwrap_or_default();
    advice.extend(next_tier);
    Ok(Measured { timing: Some(timing), bonus, advice })
}

pub fn summarize(Stopwatch { trial, laps, .. }: &Stopwatch) -> Option<Timing> {
    let Rig { subject, case, steps, .. } = &trial.rig;
    let timing = timing::summarize(laps, subject.posed.work(&case.shape), case, &steps[0].launch)?;
    Some(Timing { launches: subject.script.as_ref().map(|_| steps.len()), ..timing })
}
