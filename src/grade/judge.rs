//! Judges one kernel task on one device.

use super::blame::Halt;
use super::gate::Gate;
use super::hearing::{Hearing, Minutes};
use super::oracle::{Answers, Referee};
use super::session::{Session, Setup};
use super::subject::{Subject, task_of};
use super::yardstick::Yardsticks;
use super::{Attempt, Fault, Grading, Station, measure, probe, style};
use crate::course::Assignment;
use crate::messages::say;
use crate::report::{Finding, FindingKind, TaskReport, Timing, Verdict};

/// A launch that crashes the kernel ends its sandbox, and the search goes on in a new one.
const MAX_SEARCH_SANDBOXES: usize = 4;

pub struct Judge<'a> {
    pub grading: &'a Grading<'a>,
    pub station: Station<'a>,
    pub gate: &'a Gate,
    pub answers: &'a Answers,
}

impl Judge<'_> {
    /// Runs everything that counts.
    pub fn verdict(&self, attempt: &Attempt, yardsticks: &Yardsticks) -> Result<TaskReport, Fault> {
        let (task, _) = task_of(attempt, self.grading)?;
        let (outcome, minutes) = self.hear(attempt, |hearing| {
            Ok((
                measure::required_cases(hearing, yardsticks)?,
                style::review(hearing.subject, &hearing.prepared),
            ))
        });
        let (verdict, mut findings, (measured, remarks)) = match outcome {
            Ok(passed) => (Verdict::Passed, Vec::new(), passed),
            Err(Halt::Failed(verdict, findings)) => (verdict, findings, Default::default()),
            Err(Halt::Fault(fault)) => return Err(Fault::new(&task.id, fault)),
        };
        if minutes.may_need_other_launch
            && matches!(
                verdict,
                Verdict::WrongAnswer | Verdict::UnsafeKernel | Verdict::RuntimeError
            )
        {
            findings.extend(self.other_launch(attempt));
        }
        findings.extend(
            minutes.tolerated.into_iter().chain(attempt.notes.clone()).chain(measured.advice),
        );
        let mut report = TaskReport {
            source: Some(attempt.source.clone()),
            device: Some(self.station.device.name().to_owned()),
            timing: measured.timing,
            accuracy: minutes.accuracy,
            log: minutes.log,
            ..TaskReport::new(task, verdict, findings)
        };
        report.award(measured.bonus);
        add_remarks(&mut report, remarks, self.grading.assignment);
        Ok(report)
    }

    /// Tries the ragged shapes in a new process. Nothing that happens there changes a verdict.
    pub fn advice(&self, attempt: &Attempt) -> Option<Finding> {
        let language = self.grading.assignment.language;
        if task_of(attempt, self.grading).ok()?.1.posed().ok()?.shapes.ragged().is_empty() {
            return None;
        }
        let finding = match self.hear(attempt, |hearing| hearing.advisory_cases()) {
            (Ok(()), minutes) => minutes.tolerated?,
            (Err(Halt::Failed(_, findings)), _) => findings.into_iter().next()?,
            (Err(Halt::Fault(fault)), _) => {
                tracing::warn!(task = attempt.task, %fault, "ragged shapes were not tried");
                return Some(Finding::advice(
                    FindingKind::Unchecked,
                    say!(language, "ragged-not-tried"),
                ));
            }
        };
        Some(finding.on_ragged_shape(language))
    }

    /// Runs only the small required shapes, and says what went wrong.
    pub fn small_cases(&self, attempt: &Attempt) -> Result<(), String> {
        self.hear(attempt, |hearing| hearing.small_cases()).0.map(drop).map_err(Halt::into_reason)
    }

    /// Runs the required shapes but for the timed one.
    pub fn untimed_cases(&self, attempt: &Attempt) -> Result<(), Halt> {
        self.hear(attempt, |hearing| hearing.untimed_cases()).0.map(drop)
    }

    /// A reference's time on the timed shape. Every share rests on it, so a GPU gives it more rounds.
    pub fn timing(&self, attempt: &Attempt) -> Result<Timing, String> {
        let rounds = if self.station.device.is_cpu() { 1 } else { 2 };
        let (timing, _) = self.hear(attempt, |hearing| {
            Ok(measure::summarize(&hearing.start_timing(hearing.usual_case(), rounds)?))
        });
        timing
            .map_err(Halt::into_reason)?
            .ok_or_else(|| "the device's clock gave no time".to_owned())
    }

    /// The launch comment with which a kernel that failed would pass the required shapes.
    fn other_launch(&self, attempt: &Attempt) -> Option<Finding> {
        let mut tried = 0;
        let mut search = |hearing: &mut Hearing| {
            let (subject, mut prober) = (hearing.subject, hearing.prober());
            let launches = probe::other_launches(subject);
            while let Some(comment) = launches.get(tried).filter(|_| prober.has_time()) {
                tried += 1;
                if prober.passes_with(comment)? {
                    let finding = subject
                        .error(FindingKind::Launch, say!(subject.language, "launch-suggestion"));
                    return Ok(Some(finding.with_detail(Some(format!("// gpugrade: {comment}")))));
                }
            }
            Ok(None)
        };
        (0..MAX_SEARCH_SANDBOXES).find_map(|_| self.hear(attempt, &mut search).0.ok())?
    }

    /// Compiles the kernel in a sandbox of its own for `cases`.
    pub fn hear<T>(
        &self,
        attempt: &Attempt,
        cases: impl FnOnce(&mut Hearing) -> Result<T, Halt>,
    ) -> (Result<T, Halt>, Minutes) {
        let (grading, device, mut minutes) =
            (self.grading, self.station.device, Minutes::default());
        let outcome = Subject::gather(attempt, grading).and_then(|subject| {
            (grading.progress)(&attempt.task, &say!(subject.language, "progress-compiling"));
            let setup = Setup::plain(grading.assignment.limits);
            let mut session =
                Session::start(grading, self.station, self.gate, &subject.sources, setup)?;
            let outcome = subject.prepare(&mut session, &device.facts).and_then(|prepared| {
                let (subject, minutes) = (&subject, &mut minutes);
                let referee =
                    &Referee::new(grading, (self.station, self.gate), subject, self.answers);
                let result = cases(&mut Hearing {
                    grading,
                    device,
                    subject,
                    referee,
                    session: &mut session,
                    prepared,
                    minutes,
                })?;
                session.close().map(|()| result)
            });
            minutes.log = session.into_log();
            outcome
        });
        (outcome, minutes)
    }
}

/// Remarks on a right kernel are advice, unless the course makes them a requirement.
pub fn add_remarks(
    report: &mut TaskReport,
    remarks: impl IntoIterator<Item = Finding>,
    assignment: &Assignment,
) {
    for remark in remarks {
        let remark = remark.weighed(&assignment.severities);
        if remark.is_error() {
            report.fail(Verdict::UnmetRequirement);
        }
        report.findings.push(remark);
    }
}
