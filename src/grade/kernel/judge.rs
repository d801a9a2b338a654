//! Judges one kernel task on one device.

use super::lints::lint;
use crate::course::{Assignment, Task};
use crate::grade::compile::KernelSource;
use crate::grade::fault::{Failure, Fault};
use crate::grade::grading::Grading;
use crate::grade::oracle::OracleCache;
use crate::grade::plan::AttemptedTask;
use crate::grade::runner::{MAX_LOG_BYTES, Target};
use crate::grade::timing::{References, test_and_time};
use crate::grade::verify::{TestRun, TestRunRecord, Tester};
use crate::report::{
    Finding, LaunchFinding, SanitizerFinding, TaskReport, Verdict, log_text, worded,
};
use crate::text::{head_and_tail, printable};

/// A launch that crashes the kernel ends its runner, and the search goes on in a new one.
const MAX_SEARCH_RUNNERS: usize = 4;

pub struct Judge<'a> {
    pub grading: &'a Grading<'a>,
    pub target: Target<'a>,
    pub answers: &'a OracleCache,
}

impl<'a> Judge<'a> {
    /// Runs everything that counts.
    pub fn verdict(
        &self,
        attempt: &AttemptedTask,
        references: &References,
    ) -> Result<TaskReport, Fault> {
        let ((task, _), language) =
            (self.grading.kernel_task(&attempt.task)?, self.grading.assignment.language);
        let (outcome, observed) = self.test(attempt, |run, submission| {
            Ok((test_and_time(run, references)?, lint(submission, &run.kernel)))
        });
        let (verdict, mut findings, (measured, remarks)) = match outcome {
            Ok(passed) => (Verdict::Passed, Vec::new(), passed),
            Err(Failure::Verdict(verdict, findings)) => (verdict, findings, Default::default()),
            Err(Failure::Fault(fault)) => return Err(Fault::new(&task.id, fault)),
        };
        if observed.may_need_other_launch
            && matches!(
                verdict,
                Verdict::WrongAnswer | Verdict::UnsafeKernel | Verdict::RuntimeError
            )
        {
            findings.extend(self.other_launch(attempt));
        }
        findings.extend(observed.tolerated);
        let findings = [
            worded(&findings, language),
            attempt.notes.clone(),
            worded(&measured.advice, language),
        ];
        let mut report = TaskReport {
            source: Some(attempt.source.clone()),
            device: Some(self.target.device.name().to_owned()),
            timing: measured.timing,
            accuracy: observed.accuracy,
            log: head_and_tail(&printable(&log_text(&observed.log, language)), MAX_LOG_BYTES),
            ..TaskReport::new(task, verdict, findings.concat())
        };
        report.award(measured.bonus);
        add_remarks(&mut report, remarks, self.grading.assignment);
        Ok(report)
    }

    /// Tries the ragged shapes in a new runner. Nothing that happens there changes a verdict.
    pub fn ragged_advice(&self, attempt: &AttemptedTask) -> Option<Finding> {
        if self.grading.kernel_task(&attempt.task).ok()?.1.spec().ok()?.shapes.ragged().is_empty() {
            return None;
        }
        let finding = match self.test(attempt, |run, _| run.advisory_cases()) {
            (Ok(()), observed) => observed.tolerated?,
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
