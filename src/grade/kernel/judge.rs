//! Judges one kernel task on one device.

use super::lints::lint;
use super::verdicts::OpenVerdict;
use crate::course::{Assignment, Ragged, Task};
use crate::grade::compile::KernelSource;
use crate::grade::fault::{Failure, Fault};
use crate::grade::grading::Grading;
use crate::grade::oracle::OracleCache;
use crate::grade::plan::AttemptedTask;
use crate::grade::runner::{MAX_LOG_BYTES, Target};
use crate::grade::sanitize::Simulation;
use crate::grade::timing::{Measured, References, check_largest, test_and_time};
use crate::grade::verify::{TestRun, TestRunRecord, Tester};
use crate::problem::{Case, Seed};
use crate::report::{
    Finding, LaunchFinding, SanitizerFinding, SpeedFinding, TaskReport, Unsupported, Verdict,
    log_text, worded,
};
use crate::text::{head_and_tail, printable};

/// A launch that crashes the kernel ends its runner, and the search goes on in a new one.
const MAX_SEARCH_RUNNERS: usize = 4;

pub struct Judge<'a> {
    pub grading: &'a Grading<'a>,
    pub target: Target<'a>,
    pub answers: &'a OracleCache,
}

/// How a kernel has fared on one device.
pub(super) struct DeviceRun {
    /// With the remarks on a right kernel.
    pub outcome: Result<(Measured, Vec<Finding>), Failure>,
    pub observed: TestRunRecord,
    pub device: String,
    pub is_simulated: bool,
}

impl DeviceRun {
    /// `None` after a fault.
    pub fn verdict(&self) -> Option<Verdict> {
        match &self.outcome {
            Ok(_) => Some(Verdict::Passed),
            Err(Failure::Verdict(verdict, _)) => Some(*verdict),
            Err(Failure::Fault(_)) => None,
        }
    }
}

/// A task's report, which has no advice on ragged shapes yet.
pub struct Judged {
    pub report: TaskReport,
    /// What those shapes gave, if they were tried along with it.
    pub ragged: Option<Option<Finding>>,
}

impl<'a> Judge<'a> {
    /// Runs everything that counts. With no `open` verdict, a GPU leaves the ragged shapes for later.
    pub(super) fn verdict(
        &self,
        attempt: &AttemptedTask,
        references: &References,
        open: &mut Option<OpenVerdict>,
    ) -> Result<Judged, Fault> {
        let ((task, _), language) =
            (self.grading.kernel_task(&attempt.task)?, self.grading.assignment.language);
        let (DeviceRun { outcome, observed, device, is_simulated }, simulation) =
            self.with_simulation(attempt, references, open)?;
        let (verdict, mut findings, (measured, remarks)) = match outcome {
            Ok(passed) => (Verdict::Passed, Vec::new(), passed),
            Err(Failure::Verdict(verdict, findings)) => (verdict, findings, Default::default()),
            Err(Failure::Fault(fault)) if fault.is_in_task => {
                tracing::warn!(task = task.id, "{fault}");
                let report =
                    TaskReport::failed(task, &Finding::error(Unsupported::BrokenTask), language);
                let report = TaskReport {
                    source: Some(attempt.source.clone()),
                    fault: Some(fault.to_string()),
                    ..report
                };
                return Ok(Judged { report, ragged: None });
            }
            Err(Failure::Fault(fault)) => return Err(Fault::new(&task.id, fault)),
        };
        if matches!(verdict, Verdict::WrongAnswer | Verdict::UnsafeKernel | Verdict::RuntimeError) {
            match observed.may_need_other_launch.then(|| self.other_launch(attempt)).flatten() {
                Some(suggestion) => findings.push(suggestion),
                None => drop(findings.splice(..0, observed.mistyped)),
            }
        }
        findings.extend(observed.tolerated);
        let findings = [
            worded(&findings, language),
            attempt.notes.clone(),
            worded(&measured.advice, language),
        ];
        let mut report = TaskReport {
            source: Some(attempt.source.clone()),
            device: Some(device),
            timing: measured.timing,
            accuracy: observed.accuracy,
            log: head_and_tail(&printable(&log_text(&observed.log, language)), MAX_LOG_BYTES),
            ..TaskReport::new(task, verdict, findings.concat())
        };
        report.award(measured.bonus);
        add_remarks(&mut report, remarks, self.grading.assignment);
        simulation
            .map(|simulation| self.add_simulation(&mut report, simulation, is_simulated))
            .transpose()?;
        Ok(Judged { report, ragged: measured.ragged })
    }

    pub fn has_passed_here(&self, report: &TaskReport) -> bool {
        report.verdict == Verdict::Passed
            && report.device.as_deref() == Some(self.target.device.name())
    }

    /// The device and the simulator work side by side, and then each may correct the other.
    fn with_simulation(
        &self,
        attempt: &AttemptedTask,
        references: &References,
        open: &mut Option<OpenVerdict>,
    ) -> Result<(DeviceRun, Option<Simulation>), Fault> {
        let cancel = self.target.cancel.child_token();
        let (run, simulation) = std::thread::scope(|scope| {
            let simulation = scope.spawn(|| self.simulate(attempt, &cancel));
            let run = match self.target.device.is_simulator() {
                true => self.on_device(attempt, None),
                false => self.run_with(attempt, |run| {
                    let measured = test_and_time(run, references)?;
                    run.runner.check_output_limit()?;
                    // A new runner would cost most of the time again. On a CPU a crash can harm no other task.
                    let goes_on = self.grading.assignment.ragged == Ragged::Advice
                        && run.kernel.function.is_none()
                        && (self.target.device.is_cpu() || OpenVerdict::close_and_wait(open));
                    let ragged = goes_on.then(|| run.ragged_advice().ok()).flatten();
                    Ok(Measured {
                        ragged: ragged.map(|it| it.map(Finding::on_ragged_shape)),
                        ..measured
                    })
                }),
            };
            if matches!(
                run.verdict(),
                None | Some(
                    Verdict::CompileError
                        | Verdict::Unjudged
                        | Verdict::ResourceLimit
                        | Verdict::Timeout
                )
            ) {
                cancel.cancel();
            }
            (run, simulation.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        if let Some(other) = self.stand_in(attempt, &run) {
            return Ok((other, self.simulate_anyway(attempt, self.target.cancel, true)?));
        }
        let simulation = simulation.map_err(|fault| Fault::new(&attempt.task, fault))?;
        let other = self.second_opinion(attempt, &run, simulation.as_ref());
        Ok((other.unwrap_or(run), simulation))
    }

    /// Without timing. A case that is given, with the seed of its inputs, comes first.
    pub(super) fn on_device(
        &self,
        attempt: &AttemptedTask,
        first: Option<(Case, Seed)>,
    ) -> DeviceRun {
        self.run_with(attempt, |run| {
            first.map(|(case, seed)| run.repeat(case, seed)).transpose()?;
            run.untimed_cases()?.map(|fastest| check_largest(run, fastest)).transpose()?;
            let has_tiers = run
                .oracle
                .task
                .speed
                .as_ref()
                .map(|speed| Finding::advice(SpeedFinding::OtherDevice(speed.device.clone())));
            Ok(Measured { advice: has_tiers.into_iter().collect(), ..Measured::default() })
        })
    }

    fn run_with(
        &self,
        attempt: &AttemptedTask,
        work: impl FnOnce(&mut TestRun) -> Result<Measured, Failure>,
    ) -> DeviceRun {
        let (outcome, observed) =
            self.test(attempt, |run, submission| Ok((work(run)?, lint(submission, &run.kernel))));
        DeviceRun {
            outcome,
            observed,
            device: self.target.device.name().to_owned(),
            is_simulated: self.target.device.is_simulator(),
        }
    }

    /// Tries the ragged shapes in a new runner. Nothing that happens there changes a verdict.
    pub fn ragged_advice(&self, attempt: &AttemptedTask) -> Option<Finding> {
        if self.grading.kernel_task(&attempt.task).ok()?.1.spec().ok()?.shapes.ragged().is_empty() {
            return None;
        }
        let finding = match self.test(attempt, |run, _| Ok(run.ragged_advice()?)) {
            (Ok(finding), _) => finding?,
            (Err(Failure::Verdict(_, findings)), _) => findings.into_iter().next()?,
            (Err(Failure::Fault(fault)), _) => {
                tracing::warn!(task = attempt.task, %fault, "ragged shapes were not tried");
                return Some(Finding::advice(SanitizerFinding::RaggedNotTried));
            }
        };
        Some(finding.on_ragged_shape())
    }

    /// The launch comment with which a kernel that failed would pass the required shapes.
    fn other_launch(&self, attempt: &AttemptedTask) -> Option<Finding> {
        let mut tried = 0;
        let search = |_| self.test(attempt, |run, _| run.find_other_launch(&mut tried)).0.ok();
        let launch = (0..MAX_SEARCH_RUNNERS).find_map(search)??;
        Some(Finding::error(LaunchFinding::Suggestion(launch)).at(&attempt.source, None))
    }

    /// Compiles the attempt in a runner of its own, for `work`.
    pub fn test<T>(
        &self,
        attempt: &AttemptedTask,
        work: impl FnOnce(&mut TestRun, &KernelSource) -> Result<T, Failure>,
    ) -> (Result<T, Failure>, TestRunRecord) {
        let load = || {
            let (task, kernel) = self.grading.kernel_task(&attempt.task)?;
            Ok((
                self.tester(task),
                KernelSource::load(kernel, self.grading.source, &attempt.source)?,
            ))
        };
        match load() {
            Ok((tester, submission)) => tester.run(&submission, |run| work(run, &submission)),
            Err(failure) => (Err(failure), TestRunRecord::default()),
        }
    }

    pub fn tester(&self, task: &'a Task) -> Tester<'a> {
        Tester::new(self.grading, task, self.target, self.answers)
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
        report.findings.push(remark.worded(assignment.language));
    }
}
