//! Judges one kernel task on one device.

use std::time::Duration;

use super::blame::Halt;
use super::compile::{Prepared, Subject, task_of};
use super::gate::Gate;
use super::session::Session;
use super::trial::Trial;
use super::{Attempt, Fault, Grading, Station, timing};
use crate::course::Ragged;
use crate::messages::say;
use crate::problem::{Accuracy, Case, Scale, Work};
use crate::report::{Finding, FindingKind, TaskReport, Timing, Verdict};

/// For all of one task's launches on shapes that are only advice.
const ADVICE_BUDGET: Duration = Duration::from_secs(3);
/// The buffers of the largest timed shape, with room for its guard zones and the driver.
const FULL_SCALE_BUFFER: u64 = 600 << 20;
pub const FULL_SCALE_MEMORY: u64 = 2 << 30;

pub struct Judge<'a> {
    pub grading: &'a Grading<'a>,
    pub station: &'a Station,
    pub gate: Gate,
}

/// One compiled kernel on its way through the cases.
struct Hearing<'a, 'session> {
    judge: &'a Judge<'a>,
    subject: &'a Subject<'a>,
    session: &'a mut Session<'session>,
    prepared: Prepared,
    accuracy: &'a mut Option<Accuracy>,
}

impl Judge<'_> {
    /// Runs everything that counts.
    pub fn verdict(&self, attempt: &Attempt) -> Result<TaskReport, Fault> {
        let (task, _) = task_of(attempt, self.grading)?;
        let mut accuracy = None;
        let (outcome, log) = self.hear(attempt, &mut accuracy, |hearing| hearing.required_cases());
        let (verdict, mut findings, timing) = match outcome {
            Ok(timing) => (Verdict::Passed, Vec::new(), timing),
            Err(Halt::Failed(verdict, findings)) => (verdict, findings, None),
            Err(Halt::Fault(fault)) => return Err(Fault::new(&task.id, fault)),
        };
        findings.extend(attempt.notes.iter().cloned());
        Ok(TaskReport {
            source: Some(attempt.source.clone()),
            device: Some(self.station.device.name().to_owned()),
            timing,
            accuracy,
            log,
            ..TaskReport::new(task, verdict, findings)
        })
    }

    /// Tries the ragged shapes in a new process. Nothing that happens there changes a verdict.
    pub fn advice(&self, attempt: &Attempt) -> Option<Finding> {
        let language = self.grading.assignment.language;
        let finding = match self.hear(attempt, &mut None, |hearing| hearing.advisory_cases()).0 {
            Ok(()) => return None,
            Err(Halt::Failed(_, findings)) => findings.into_iter().next()?,
            Err(Halt::Fault(fault)) => {
                tracing::warn!(task = attempt.task, %fault, "ragged shapes were not tried");
                return Some(Finding::advice(
                    FindingKind::Unsupported,
                    say!(language, "ragged-not-tried"),
                ));
            }
        };
        let message = say!(language, "ragged-advice", failure = &finding.message);
        Some(Finding { message, ..finding }.into_advice())
    }

    /// Compiles the kernel in a sandbox of its own for `cases`. Also returns the log.
    fn hear<T>(
        &self,
        attempt: &Attempt,
        accuracy: &mut Option<Accuracy>,
        cases: impl FnOnce(&mut Hearing) -> Result<T, Halt>,
    ) -> (Result<T, Halt>, String) {
        let mut log = String::new();
        let outcome = Subject::gather(attempt, self.grading).and_then(|subject| {
            (self.grading.progress)(&attempt.task, &say!(subject.language, "progress-compiling"));
            let mut session =
                Session::start(self.grading, self.station, &self.gate, &subject.sources)?;
            let outcome = subject
                .prepare(&mut session, &self.station.device.facts)
                .and_then(|prepared| {
                    cases(&mut Hearing {
                        judge: self,
                        subject: &subject,
                        session: &mut session,
                        prepared,
                        accuracy,
                    })
                })
                .and_then(|result| session.close().map(|()| result));
            log = session.into_log();
            outcome
        });
        (outcome, log)
    }
}

impl<'a> Hearing<'a, '_> {
    fn required_cases(&mut self) -> Result<Option<Timing>, Halt> {
        let (posed, timeout) = (&self.subject.posed, self.subject.task.timeout);
        let mut fastest: Option<(f64, Case)> = None;
        for case in posed.required_cases(&self.prepared.spans) {
            let pace = self.once(case.clone(), timeout)?.as_secs_f64() / self.amount(&case);
            fastest = fastest.filter(|(best, _)| *best < pace).or(Some((pace, case)));
        }

        let trial = self.upload(self.timed_case(fastest))?;
        let samples =
            self.session.alone(|session| timing::sample(|| trial.run(session, timeout)))?;
        self.inspect(&trial)?;
        let timing =
            timing::summarize(&samples, posed.work(&trial.case.shape), &trial.case, &trial.launch);
        drop(trial);

        if self.judge.grading.assignment.ragged == Ragged::Required {
            posed
                .ragged_cases()
                .into_iter()
                .try_for_each(|case| self.once(case, timeout).map(drop))?;
        }
        Ok(timing)
    }

    fn advisory_cases(&mut self) -> Result<(), Halt> {
        let mut left = ADVICE_BUDGET.min(self.subject.task.timeout);
        for case in self.subject.posed.ragged_cases() {
            // In whole seconds, which a time-out's message shows.
            let allowed = Duration::from_secs_f64(left.as_secs_f64().ceil().max(1.0));
            left = left.saturating_sub(self.once(case, allowed)?);
        }
        Ok(())
    }

    /// `fastest` is the best pace so far, in seconds per unit of work, and the case that had it.
    fn timed_case(&self, fastest: Option<(f64, Case)>) -> Case {
        let (device, posed) = (&self.judge.station.device, &self.subject.posed);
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
        (self.judge.grading.progress)(&self.subject.task.id, &case.to_string());
        let trial = Trial::draw(self.subject, &self.prepared, case, self.judge.grading.seed)?;
        trial.upload(self.session)?;
        Ok(trial)
    }

    fn inspect(&mut self, trial: &Trial) -> Result<(), Halt> {
        let inspection = trial.inspect(self.session)?;
        *self.accuracy =
            self.accuracy.iter().copied().chain(inspection.accuracy).reduce(Accuracy::worst);
        let verdict = inspection.verdict();
        let name = crate::report::verdict_name(verdict, self.subject.language);
        self.session.note(&format!("{}; {}: {name}", trial.case, trial.launch));
        match verdict {
            Verdict::Passed => Ok(()),
            _ => Err(Halt::Failed(verdict, [inspection.wrong, inspection.strays].concat())),
        }
    }
}
