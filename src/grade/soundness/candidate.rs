//! Grades work that should not pass, and stops at the first thing that catches it.

use std::time::Duration;

use super::rehearsal;
use crate::course::{Assignment, Ragged, Task, TaskKind};
use crate::grade::blame::Halt;
use crate::grade::gate::Gate;
use crate::grade::judge::Judge;
use crate::grade::oracle::Answers;
use crate::grade::sanitizer::sanitize;
use crate::grade::{Attempt, Fault, Fleet, Grading, Job, Station, grade_here, plan};
use crate::report::{Finding, TaskReport, Verdict};

/// Damage makes loops endless, and the small shapes take milliseconds.
const SMALL_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Fate {
    Caught(Verdict),
    Passed {
        /// It fails on a ragged shape, or under the sanitizer on one, but those don't count.
        is_ragged_wrong: bool,
        was_sanitized: bool,
    },
}

/// What the candidates of one task share.
pub struct Bench<'a> {
    pub fleet: &'a Fleet,
    pub gate: Gate,
    pub answers: Answers,
}

impl Bench<'_> {
    /// `grading` is of one task.
    pub fn fate(&self, grading: &Grading) -> Result<Fate, Fault> {
        match self.at_station(grading, |station, attempt| self.try_at(grading, station, attempt))? {
            Some(fate) => Ok(fate),
            None => Ok(Fate::of(&grade_here(grading, self.fleet)?.tasks[0], false)),
        }
    }

    /// `grading` is of a solution. Returns whether zeros would pass for it.
    pub fn rehearse(&self, grading: &Grading) -> Result<bool, Fault> {
        let rehearse = |station: Station, attempt: &Attempt| {
            let (outcome, _) = self.judge(grading, station).hear(attempt, |hearing| {
                rehearsal::answer_at_full_size(hearing)?;
                rehearsal::accepts_zeros(hearing)
            });
            outcome.map_err(|halt| match halt {
                Halt::Fault(fault) => fault,
                failed => Fault::new("the solution passed only once", failed.into_reason()),
            })
        };
        Ok(self.at_station(grading, rehearse)?.unwrap_or(false))
    }

    /// `None` unless the task is a kernel that a device here can run.
    fn at_station<T>(
        &self,
        grading: &Grading,
        work: impl FnOnce(Station, &Attempt) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let plan = plan(grading.assignment, grading.source, grading.base)?;
        let host = self.fleet.hosts.with_image(grading.assignment.image.as_deref());
        let (Some(job @ Job::Kernels { need, attempts }), Ok(host)) = (plan.jobs.first(), host)
        else {
            return Ok(None);
        };
        let seen =
            self.fleet.best_for(&job.demand()).first().and_then(|device| host.view_of(device));
        let device = seen.zip(need.api).and_then(|(seen, api)| seen.through(api));
        device.map(|device| work(Station { host: &host, device }, &attempts[0])).transpose()
    }

    fn try_at(
        &self,
        grading: &Grading,
        station: Station,
        attempt: &Attempt,
    ) -> Result<Fate, Fault> {
        let task = &grading.assignment.tasks[0];
        let hurried = Assignment {
            tasks: vec![Task { timeout: task.timeout.min(SMALL_TIMEOUT), ..task.clone() }],
            ..grading.assignment.clone()
        };
        match self.judge(&grading.of(&hurried), station).untimed_cases(attempt) {
            Err(Halt::Failed(verdict, _)) => return Ok(Fate::Caught(verdict)),
            Err(Halt::Fault(fault)) => return Err(fault),
            Ok(()) => {}
        }
        if grading.assignment.sanitize
            && sanitize(attempt, grading, station.host, Some(station.device), 1)?
                .findings
                .iter()
                .any(Finding::is_error)
        {
            return Ok(Fate::Caught(Verdict::UnsafeKernel));
        }
        let report = grade_here(grading, self.fleet)?.tasks.swap_remove(0);
        let is_ragged_wrong =
            report.verdict == Verdict::Passed && self.fails_ragged(grading, station, attempt)?;
        Ok(Fate::of(&report, is_ragged_wrong))
    }

    fn fails_ragged(
        &self,
        grading: &Grading,
        station: Station,
        attempt: &Attempt,
    ) -> Result<bool, Fault> {
        let strict = Assignment { ragged: Ragged::Required, ..grading.assignment.clone() };
        let strict = &grading.of(&strict);
        Ok(grading.assignment.ragged != Ragged::Required
            && (self.judge(strict, station).advice(attempt).is_some()
                || sanitize(attempt, strict, station.host, Some(station.device), 1)?
                    .findings
                    .iter()
                    .any(Finding::is_error)))
    }

    fn judge<'a>(&'a self, grading: &'a Grading, station: Station<'a>) -> Judge<'a> {
        Judge { grading, station, gate: &self.gate, answers: &self.answers }
    }
}

impl Fate {
    fn of(report: &TaskReport, is_ragged_wrong: bool) -> Self {
        match report.verdict {
            Verdict::Passed => {
                Self::Passed { is_ragged_wrong, was_sanitized: report.unchecked.is_empty() }
            }
            verdict => Self::Caught(verdict),
        }
    }
}

/// The task with nothing that would pass over a source, or measure it again.
pub fn as_attempted(task: &Task) -> Task {
    let mut task = task.clone();
    if let TaskKind::Kernel(kernel) = &mut task.kind {
        (kernel.templates, kernel.speed) = Default::default();
    }
    task
}
