//! One compiled kernel on its way through the cases.

use std::time::Duration;

use super::blame::Halt;
use super::compile::{Prepared, Subject};
use super::probe::{Clue, Prober};
use super::session::Session;
use super::trial::{Inspection, Trial};
use super::{Grading, explain, timing};
use crate::course::Ragged;
use crate::device::Device;
use crate::problem::{Accuracy, Case, Pattern, Scale, Work};
use crate::report::{Finding, Timing, Verdict, verdict_name};

/// For all of one task's launches on shapes that are only advice.
const ADVICE_BUDGET: Duration = Duration::from_secs(3);
/// The buffers of the largest timed shape, with room for its guard zones and the driver.
const FULL_SCALE_BUFFER: u64 = 600 << 20;
pub const FULL_SCALE_MEMORY: u64 = 2 << 30;

pub struct Hearing<'a, 'session> {
    pub grading: &'a Grading<'a>,
    pub device: &'a Device,
    pub subject: &'a Subject<'a>,
    pub session: &'a mut Session<'session>,
    pub prepared: Prepared,
    pub minutes: &'a mut Minutes,
}

/// What a hearing has learnt, however it ends.
#[derive(Default)]
pub struct Minutes {
    pub accuracy: Option<Accuracy>,
    /// The first stray write, if the course doesn't count those.
    pub tolerated: Option<Finding>,
    /// The kernel failed in a way that another launch could explain.
    pub may_need_other_launch: bool,
    pub log: String,
}

impl<'a, 'session> Hearing<'a, 'session> {
    pub fn required_cases(&mut self) -> Result<Option<Timing>, Halt> {
        let (posed, timeout) = (&self.subject.posed, self.subject.task.timeout);
        let fastest = self.small_cases()?;
        let trial = self.upload(self.timed_case(fastest))?;
        let samples =
            self.session.alone(|session| timing::sample(|| trial.run(session, timeout)))?;
        self.inspect(&trial)?;
        let timing =
            timing::summarize(&samples, posed.work(&trial.case.shape), &trial.case, &trial.launch);
        drop(trial);

        if self.grading.assignment.ragged == Ragged::Required {
            posed
                .ragged_cases()
                .into_iter()
                .try_for_each(|case| self.once(case, timeout).map(drop))?;
        }
        Ok(timing)
    }

    /// Returns the best pace, in seconds per unit of work, and the case that had it.
    pub fn small_cases(&mut self) -> Result<Option<(f64, Case)>, Halt> {
        let mut fastest: Option<(f64, Case)> = None;
        self.minutes.may_need_other_launch = true;
        for case in self.subject.posed.required_cases(&self.prepared.spans) {
            let pace = self.once(case.clone(), self.subject.task.timeout)?.as_secs_f64()
                / self.amount(&case);
            fastest = fastest.filter(|(best, _)| *best < pace).or(Some((pace, case)));
        }
        self.minutes.may_need_other_launch = false;
        Ok(fastest)
    }

    pub fn advisory_cases(&mut self) -> Result<(), Halt> {
        let mut left = ADVICE_BUDGET.min(self.subject.task.timeout);
        for case in self.subject.posed.ragged_cases() {
            // In whole seconds, which a time-out's message shows.
            let allowed = Duration::from_secs_f64(left.as_secs_f64().ceil().max(1.0));
            left = left.saturating_sub(self.once(case, allowed)?);
        }
        Ok(())
    }

    fn timed_case(&self, fastest: Option<(f64, Case)>) -> Case {
        let (device, posed) = (self.device, &self.subject.posed);
        let is_large = device.facts.max_buffer >= FULL_SCALE_BUFFER
            && device.facts.memory >= FULL_SCALE_MEMORY;
        let scale = if is_large && !device.is_cpu() { Scale::Full } else { Scale::Reduced };
        let timed = posed.timed_case(&self.prepared.spans, scale);
        // A kernel that is merely slow on a CPU must not run out of time on a shape of our choice.
        let patience = self.subject.task.timeout.as_secs_f64() / 4.0;
        match fastest {
            Some((pace, small)) if device.is_cpu() && pace * self.amount(&timed) > patience => {
                small
            }
            _ => timed,
        }
    }

    fn amount(&self, case: &Case) -> f64 {
        let (Work::Bytes(amount) | Work::Flops(amount)) = self.subject.posed.work(&case.shape);
        amount
    }

    /// Launches and checks one case, and returns how long the launch took.
    fn once(&mut self, case: Case, timeout: Duration) -> Result<Duration, Halt> {
        let trial = self.upload(case)?;
        let lap = trial.run(self.session, timeout)?;
        self.inspect(&trial)?;
        Ok(lap.wall)
    }

    fn upload(&mut self, case: Case) -> Result<Trial<'a>, Halt> {
        (self.grading.progress)(&self.subject.task.id, &case.to_string());
        let trial = Trial::draw(self.subject, &self.prepared, case, self.grading.seed)?;
        trial.upload(self.session)?;
        Ok(trial)
    }

    pub fn prober(&mut self) -> Prober<'_, 'session> {
        Prober::new(self.subject, &self.prepared, self.session, self.grading.seed)
    }

    fn inspect(&mut self, trial: &Trial) -> Result<(), Halt> {
        let inspection = trial.inspect(self.session)?;
        let accuracy = &mut self.minutes.accuracy;
        *accuracy =
            accuracy.iter().copied().chain(inspection.check.accuracy).reduce(Accuracy::worst);
        let strays = inspection
            .strays
            .iter()
            .map(|stray| stray.clone().weighed(&self.grading.assignment.severities));
        let (strays, tolerated): (Vec<_>, Vec<_>) = strays.partition(Finding::is_error);
        self.minutes.tolerated = self.minutes.tolerated.take().or(tolerated.into_iter().next());

        let verdict = match (inspection.is_right(), strays.is_empty()) {
            (false, _) => Verdict::WrongAnswer,
            (true, false) => Verdict::UnsafeKernel,
            (true, true) => Verdict::Passed,
        };
        self.session.note(&format!(
            "{}; {}: {}",
            trial.case,
            trial.launch,
            verdict_name(verdict, self.subject.language)
        ));
        match verdict {
            Verdict::Passed => Ok(()),
            _ => Err(Halt::Failed(verdict, [self.explain(trial, &inspection), strays].concat())),
        }
    }

    fn explain(&mut self, trial: &Trial, inspection: &Inspection) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(mismatch) = &inspection.check.mismatch {
            // A probe that crashes has found nothing.
            let clue = self.prober().clue(trial, inspection).unwrap_or_default();
            let is_explained = mismatch.is_untouched
                || matches!(clue, Some(Clue::Unrepeatable | Clue::NeedsZeroedOutput))
                || matches!(mismatch.pattern, Some(Pattern::LowPrecision | Pattern::Truncated));
            self.minutes.may_need_other_launch &= !is_explained || !inspection.strays.is_empty();
            findings.push(explain::mismatch(trial, mismatch, clue, &self.prepared.spans));
        }
        let too_large = inspection.check.accuracy.filter(|accuracy| !accuracy.is_within_limits());
        findings.extend(too_large.map(|accuracy| explain::accuracy(trial, accuracy)));
        findings
    }
}
