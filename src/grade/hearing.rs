//! One compiled kernel on its way through the cases.

use std::time::Duration;

use super::blame::Halt;
use super::compile::Prepared;
use super::oracle::Referee;
use super::probe::{Clue, Prober};
use super::rig::Start;
use super::session::Session;
use super::stopwatch::Stopwatch;
use super::subject::Subject;
use super::trial::{Inspection, Trial};
use super::{Grading, explain};
use crate::course::Ragged;
use crate::device::Interface;
use crate::messages::say;
use crate::problem::{Accuracy, Case, Pattern, Scale};
use crate::report::{Finding, FindingKind, Verdict, verdict_name};

/// For all of one task's launches on shapes that are only advice.
const ADVICE_BUDGET: Duration = Duration::from_secs(3);
/// A kernel that skips half of its launches, as it must to move the median, passes one time in 500.
const AUDITS_FOR_POINTS: usize = 8;
/// The buffers of the largest timed shape, with room for its guard zones and the driver.
const FULL_SCALE_BUFFER: u64 = 600 << 20;
pub const FULL_SCALE_MEMORY: u64 = 2 << 30;

pub fn scale_of(device: &Interface) -> Scale {
    let is_large =
        device.facts.max_buffer >= FULL_SCALE_BUFFER && device.facts.memory >= FULL_SCALE_MEMORY;
    if is_large && !device.is_cpu() { Scale::Full } else { Scale::Reduced }
}

pub struct Hearing<'a, 'session> {
    pub grading: &'a Grading<'a>,
    pub device: &'a Interface,
    pub subject: &'a Subject<'a>,
    pub referee: &'a Referee<'a>,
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
    /// Returns the timed case after its first round, and whether that case has the device's usual scale.
    pub fn required_cases(&mut self) -> Result<(Stopwatch<'a>, bool), Halt> {
        let fastest = self.untimed_cases()?;
        let case = self.timed_case(fastest);
        let is_usual = case == self.usual_case();
        Ok((self.start_timing(case, 1)?, is_usual))
    }

    /// Returns what [`Self::small_cases`] does.
    pub fn untimed_cases(&mut self) -> Result<Option<(f64, Case)>, Halt> {
        let (fastest, subject) = (self.small_cases()?, self.subject);
        if self.grading.assignment.ragged == Ragged::Required {
            for case in subject.posed.shapes.ragged() {
                self.once(case.clone(), subject.task.timeout)?;
            }
        }
        Ok(fastest)
    }

    pub fn start_timing(&mut self, case: Case, rounds: u32) -> Result<Stopwatch<'a>, Halt> {
        if !self.device.is_cpu() {
            self.session.reserve_flush()?;
        }
        let mut stopwatch = Stopwatch::new(self.upload(case)?, self.device.is_cpu());
        self.time(&mut stopwatch, rounds)?;
        Ok(stopwatch)
    }

    /// Adds rounds, with the device to itself, and checks the whole of the last launch's output.
    pub fn time(&mut self, stopwatch: &mut Stopwatch, rounds: u32) -> Result<(), Halt> {
        self.session.alone(|session| {
            (0..rounds).try_for_each(|_| {
                if stopwatch.has_caught { Ok(()) } else { stopwatch.round(session) }
            })
        })?;
        let (trial, launch) = (&stopwatch.trial, stopwatch.launches);
        let language = self.subject.language;
        let relapse_at = |trial: &Trial, launch: usize| {
            trial
                .rig
                .error(FindingKind::Mismatch, say!(language, "timing-relapse", launch = launch))
        };
        let relapse = relapse_at(trial, launch);
        match (self.inspect(trial), stopwatch.has_caught) {
            (Err(Halt::Failed(verdict, mut findings)), true) if launch > 1 => {
                if let Some(first) = findings.first_mut() {
                    first.message = format!("{} {}", relapse.message, first.message);
                }
                Err(Halt::Failed(verdict, findings))
            }
            // What was read first was wrong, whatever is there now.
            (Ok(()), true) => Err(Halt::failed(Verdict::WrongAnswer, relapse)),
            (outcome, _) => outcome,
        }?;
        let count = if self.subject.kernel.speed.is_some() { AUDITS_FOR_POINTS } else { 1 };
        let wrong =
            stopwatch.trial.audit(count)?.map(|launch| relapse_at(&stopwatch.trial, launch));
        wrong.map_or(Ok(()), |relapse| Err(Halt::failed(Verdict::WrongAnswer, relapse)))
    }

    /// Returns the best pace, in seconds per unit of work, and the case that had it.
    pub fn small_cases(&mut self) -> Result<Option<(f64, Case)>, Halt> {
        let mut fastest: Option<(f64, Case)> = None;
        self.minutes.may_need_other_launch = self.subject.script.is_none();
        for case in self.subject.posed.shapes.required(&self.prepared.spans) {
            let pace = self.once(case.clone(), self.subject.task.timeout)?.as_secs_f64()
                / self.amount(&case);
            fastest = fastest.filter(|(best, _)| *best < pace).or(Some((pace, case)));
        }
        self.minutes.may_need_other_launch = false;
        Ok(fastest)
    }

    pub fn advisory_cases(&mut self) -> Result<(), Halt> {
        let mut left = ADVICE_BUDGET.min(self.subject.task.timeout);
        for case in self.subject.posed.shapes.ragged() {
            // In whole seconds, which a time-out's message shows.
            let allowed = Duration::from_secs_f64(left.as_secs_f64().ceil().max(1.0));
            left = left.saturating_sub(self.once(case.clone(), allowed)?);
        }
        Ok(())
    }

    pub fn usual_case(&self) -> Case {
        self.subject.posed.shapes.timed(&self.prepared.spans, scale_of(self.device))
    }

    fn timed_case(&mut self, fastest: Option<(f64, Case)>) -> Case {
        let (device, timed) = (self.device, self.usual_case());
        // A kernel must not fail because a shape of our choice needs too many work groups, or
        // because fitting it to the launch has made it huge.
        if self.subject.posed.is_huge(&timed.shape) || self.has_too_many_groups(&timed) {
            return fastest.map_or(timed, |(_, small)| small);
        }
        // Nor must one that is merely slow on a CPU run out of time.
        let patience = self.subject.task.timeout.as_secs_f64() / 4.0;
        match fastest {
            Some((pace, small)) if device.is_cpu() && pace * self.amount(&timed) > patience => {
                small
            }
            _ => timed,
        }
    }

    /// And nothing else keeps it from being launched.
    fn has_too_many_groups(&mut self, case: &Case) -> bool {
        let mut unbounded = self.prepared.clone();
        unbounded.device.max_groups.fill(u64::MAX);
        let mut fits = |prepared| self.subject.steps(self.session, prepared, &case.shape).is_ok();
        !fits(&self.prepared) && fits(&unbounded)
    }

    fn amount(&self, case: &Case) -> f64 {
        self.subject.posed.work(&case.shape).amount
    }

    /// Launches and checks one case, and returns how long the launch took.
    fn once(&mut self, case: Case, timeout: Duration) -> Result<Duration, Halt> {
        let trial = self.upload(case)?;
        let lap = trial.run(self.session, Start::Usual, timeout)?;
        self.inspect(&trial)?;
        Ok(lap.wall)
    }

    fn upload(&mut self, case: Case) -> Result<Trial<'a>, Halt> {
        (self.grading.progress)(&self.subject.task.id, &case.to_string());
        Trial::upload(self.referee, self.session, &self.prepared, case)
    }

    pub fn prober(&mut self) -> Prober<'_, 'session> {
        Prober::new(self.referee, &self.prepared, self.session)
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
            trial.rig.case,
            trial.rig.launches(),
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
            findings.push(explain::mismatch(
                &trial.rig,
                &inspection.output,
                mismatch,
                clue,
                &self.prepared.spans,
            ));
        }
        let too_large = inspection.check.accuracy.filter(|accuracy| !accuracy.is_within_limits());
        findings.extend(too_large.map(|accuracy| explain::accuracy(&trial.rig, accuracy)));
        findings
    }
}
