//! One compiled kernel in one runner, on its way through the test cases.

use std::sync::Arc;
use std::time::Duration;

use super::clues::{find_clue, other_launch};
use super::explain::{types_may_explain, wrong_output};
use super::test_case::{CaseResult, TestCase};
use crate::course::{Assignment, Limits, Ragged, Severities, Task};
use crate::grade::buffers::Start;
use crate::grade::compile::{CompiledKernel, KernelSource};
use crate::grade::fault::{Failure, Fault};
use crate::grade::grading::{Grading, Reporter};
use crate::grade::oracle::{Oracle, OracleCache};
use crate::grade::runner::{RunnerClient, Target};
use crate::problem::{Accuracy, Case, Pattern, Seed, explain};
use crate::report::{
    Activity, Clue, CompileFinding, Finding, LogEntry, OutputFinding, Unsupported, Verdict,
};

/// For all of one task's launches on shapes that are only advice.
const ADVICE_BUDGET: Duration = Duration::from_secs(3);

/// Starts one task's test runs.
#[derive(Clone, Copy)]
pub struct Tester<'a> {
    pub target: Target<'a>,
    pub answers: &'a OracleCache,
    pub reporter: Reporter<'a>,
    /// The run's.
    pub seed: Seed,
    /// For one launch.
    pub timeout: Duration,
    pub limits: Limits,
    pub ragged: Ragged,
    pub severities: Severities,
}

pub struct TestRun<'a> {
    pub tester: Tester<'a>,
    pub kernel: CompiledKernel,
    pub oracle: Oracle<'a>,
    pub runner: RunnerClient<'a>,
    observed: TestRunRecord,
    has_passed_a_case: bool,
}

/// What a test run has seen, however it ends.
#[derive(Default)]
pub struct TestRunRecord {
    pub accuracy: Option<Accuracy>,
    /// The first stray write, if the course doesn't count those.
    pub tolerated: Option<Finding>,
    /// The kernel failed in a way that another launch could explain.
    pub may_need_other_launch: bool,
    /// Pointers of another type than their buffers, while those could explain a failure.
    pub mistyped: Vec<Finding>,
    /// The case that was run last, with the seed of its inputs.
    pub last_case: Option<(Case, Seed)>,
    pub log: Vec<LogEntry>,
}

/// The small case on which a kernel was quickest for its work.
pub struct Fastest {
    pub case: Case,
    pub seconds_per_unit: f64,
}

impl<'a> Tester<'a> {
    pub fn new(
        grading: &Grading<'a>,
        task: &'a Task,
        target: Target<'a>,
        answers: &'a OracleCache,
    ) -> Self {
        let &Assignment { limits, ragged, severities, .. } = grading.assignment;
        let (reporter, seed, timeout) = (grading.reporter(&task.id), grading.seed, task.timeout);
        Self { target, answers, reporter, seed, timeout, limits, ragged, severities }
    }

    /// A kernel that is ours or the course's has inputs of its own, so that nothing it leaves
    /// behind could be of use to a student.
    pub fn for_known_kernel(self) -> Self {
        Self {
            seed: self.seed.child("known kernel"),
            reporter: Reporter::silent(self.reporter.task),
            ..self
        }
    }

    /// For a run beside the one whose progress is shown.
    pub fn quiet(self) -> Self {
        Self { reporter: Reporter::silent(self.reporter.task), ..self }
    }

    /// Compiles the kernel in a runner of its own, for `work`.
    pub fn run<T>(
        &self,
        submission: &Arc<KernelSource>,
        work: impl FnOnce(&mut TestRun) -> Result<T, Failure>,
    ) -> (Result<T, Failure>, TestRunRecord) {
        self.reporter.tell(Activity::Compiling);
        let mut runner = match RunnerClient::start(self.target, &submission.sources, self.limits) {
            Ok(runner) => runner,
            Err(fault) => return (Err(fault.into()), TestRunRecord::default()),
        };
        let kernel = match CompiledKernel::new(submission, &mut runner) {
            Ok(kernel) => kernel,
            Err(failure) => {
                return (
                    Err(failure),
                    TestRunRecord { log: runner.into_log(), ..TestRunRecord::default() },
                );
            }
        };
        let seed = self.seed.child(self.reporter.task);
        let oracle =
            Oracle::new(&submission.task, &submission.spec, seed, self.target, self.answers);
        let mut run = TestRun {
            tester: *self,
            kernel,
            oracle,
            runner,
            observed: TestRunRecord::default(),
            has_passed_a_case: false,
        };
        let outcome = work(&mut run);
        let ended = run
            .kernel
            .function
            .as_ref()
            .map_or(Ok(()), |function| function.borrow_mut().stop(&mut run.runner));
        let outcome = outcome.and_then(|result| {
            ended.map_err(Failure::from).and_then(|()| run.runner.close()).map(|()| result)
        });
        (outcome, TestRunRecord { log: run.runner.into_log(), ..run.observed })
    }
}

impl TestRun<'_> {
    /// The required shapes but for the timed one.
    pub fn untimed_cases(&mut self) -> Result<Option<Fastest>, Failure> {
        let fastest = self.small_cases()?;
        if self.tester.ragged == Ragged::Required {
            for case in self.oracle.spec.shapes.ragged() {
                self.test(case.clone(), self.tester.timeout)?;
            }
        }
        Ok(fastest)
    }

    pub fn small_cases(&mut self) -> Result<Option<Fastest>, Failure> {
        let (spec, mut fastest, mut unjudged) = (self.oracle.spec, None::<Fastest>, None);
        self.observed.may_need_other_launch = !self.kernel.has_own_launches();
        for case in spec.shapes.required(&self.kernel.spans) {
            let seconds = match self.test(case.clone(), self.tester.timeout) {
                // Another case may still show that it is wrong.
                Err(failure @ Failure::Verdict(Verdict::Unjudged, _))
                    if !self.runner.has_ended() =>
                {
                    unjudged = Some(failure);
                    continue;
                }
                time => time?.as_secs_f64(),
            };
            let seconds_per_unit = seconds / spec.work(&case.shape).amount;
            fastest = fastest
                .filter(|best| best.seconds_per_unit < seconds_per_unit)
                .or(Some(Fastest { case, seconds_per_unit }));
        }
        self.observed.may_need_other_launch = false;
        unjudged.map_or(Ok(fastest), Err)
    }

    /// Tries the ragged shapes, where they are only advice. Nothing that happens there changes a
    /// verdict, and the runner may not survive it.
    pub fn ragged_advice(&mut self) -> Result<Option<Finding>, Fault> {
        let of_verdict = std::mem::take(&mut self.observed);
        self.runner.turn_advisory();
        let outcome = self.advisory_cases();
        let observed = std::mem::replace(&mut self.observed, of_verdict);
        match outcome {
            Ok(()) => Ok(observed.tolerated),
            Err(Failure::Verdict(_, findings)) => Ok(findings.into_iter().next()),
            Err(Failure::Fault(fault)) => Err(fault),
        }
    }

    fn advisory_cases(&mut self) -> Result<(), Failure> {
        let mut left = ADVICE_BUDGET.min(self.tester.timeout);
        for case in self.oracle.spec.shapes.ragged() {
            // In whole seconds, which a time-out's message shows.
            let allowed = Duration::from_secs_f64(left.as_secs_f64().ceil().max(1.0));
            left = left.saturating_sub(self.test(case.clone(), allowed)?);
        }
        Ok(())
    }

    pub fn upload(&mut self, case: Case) -> Result<TestCase, Failure> {
        self.tester.reporter.tell(Activity::Testing(&case));
        let test = TestCase::upload(&self.kernel, &self.oracle, &mut self.runner, case)?;
        let (type_name, main) = (self.runner.device().api.dialect().type_name, self.kernel.main());
        let mistyped = test.buffers.mistyped.iter().filter(|_| !self.has_passed_a_case).map(
            |(buffer, taken)| {
                let found = CompileFinding::PointerType {
                    buffer: buffer.name,
                    holds: type_name(buffer.element),
                    taken_as: type_name(*taken),
                };
                Finding::error(found).at(main, None)
            },
        );
        self.observed.mistyped = mistyped.collect();
        self.observed.last_case = Some((test.buffers.case().clone(), test.inputs_seed()));
        Ok(test)
    }

    /// Checks all that the last launch left.
    pub fn check(&mut self, test: &TestCase) -> Result<(), Failure> {
        self.observed.last_case = Some((test.buffers.case().clone(), test.inputs_seed()));
        let (result, observed) =
            (test.inspect(&mut self.oracle, &mut self.runner)?, &mut self.observed);
        observed.accuracy =
            observed.accuracy.into_iter().chain(result.accuracy).reduce(Accuracy::worst);
        let strays =
            result.strays.iter().map(|stray| stray.clone().weighed(&self.tester.severities));
        let (strays, tolerated): (Vec<_>, Vec<_>) = strays.partition(Finding::is_error);
        observed.tolerated = observed.tolerated.take().or(tolerated.into_iter().next());
        let verdict = match (result.is_right(), strays.is_empty()) {
            (false, _) => Verdict::WrongAnswer,
            (true, false) => Verdict::UnsafeKernel,
            (true, true) => Verdict::Passed,
        };
        if verdict != Verdict::WrongAnswer {
            (self.has_passed_a_case, observed.mistyped) = (true, Vec::new());
        } else if let Ok(Some(limit)) =
            test.buffers.loop_limit(&mut self.runner, test.instance().values, self.tester.timeout)
        {
            self.runner.note(LogEntry::Tested(test.buffers.setting.clone(), Verdict::Unjudged));
            return Err(test.buffers.error(Unsupported::LoopLimit(limit)).into());
        }
        self.runner.note(LogEntry::Tested(test.buffers.setting.clone(), verdict));
        let [refusal, host_work] = test.buffers.host_findings();
        match verdict {
            Verdict::Passed => host_work.map_or(Ok(()), |finding| Err(finding.into())),
            _ => Err(Failure::Verdict(
                verdict,
                [Vec::from_iter(refusal), self.explain(test, &result), strays].concat(),
            )),
        }
    }

    /// The launch with which the kernel would pass the required shapes. It goes on after the
    /// `tried` first ones.
    pub fn find_other_launch(&mut self, tried: &mut usize) -> Result<Option<String>, Failure> {
        other_launch(&self.kernel, &mut self.oracle, &mut self.runner, tried)
    }

    /// Launches and checks a case on the inputs that another run has had.
    pub fn repeat(&mut self, case: Case, seed: Seed) -> Result<(), Failure> {
        let mut test = self.upload(case)?;
        test.redraw(&self.oracle, &mut self.runner, seed)?;
        test.run(&mut self.runner, Start::Usual, self.tester.timeout)?;
        self.check(&test)
    }

    /// Launches and checks one case, and returns how long the launch took.
    pub fn test(&mut self, case: Case, timeout: Duration) -> Result<Duration, Failure> {
        let test = self.upload(case)?;
        let time = test.run(&mut self.runner, Start::Usual, timeout)?;
        // A busy judge may hear of a short launch's start and end at once.
        self.check(&test).map(|()| time.wall.max(time.device.min(time.round_trip)))
    }

    fn explain(&mut self, test: &TestCase, result: &CaseResult) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(mismatch) = &result.mismatch {
            let pattern = explain(test.instance(), result.comparison(), result.values(), mismatch);
            // A further launch that crashes has found nothing.
            let clue = find_clue(
                &self.kernel,
                &mut self.oracle,
                &mut self.runner,
                (test, result),
                pattern.is_some(),
            )
            .unwrap_or_default();
            let is_explained = mismatch.is_untouched
                || matches!(clue, Some(Clue::Unrepeatable | Clue::NeedsZeroedOutput))
                || matches!(pattern, Some(Pattern::LowPrecision(_) | Pattern::Truncated));
            self.observed.may_need_other_launch &= !is_explained || !result.strays.is_empty();
            let is_misplaced = matches!(
                pattern,
                Some(
                    Pattern::Untransposed
                        | Pattern::TransposedWithinTiles(_)
                        | Pattern::TilesNotTransposed(_)
                        | Pattern::TermsDropped { .. }
                )
            );
            if !self.observed.mistyped.is_empty()
                && (mismatch.is_untouched
                    || clue.is_some()
                    || is_misplaced
                    || !types_may_explain(test, result))
            {
                self.observed.mistyped.clear();
            }
            let wrong = wrong_output(
                (result.comparison(), result.values()),
                mismatch,
                (clue, pattern),
                self.kernel.function.is_none().then_some(&self.kernel.spans),
            );
            findings.push(OutputFinding::Mismatch(Box::new(wrong)));
        }
        let too_large = result.accuracy.filter(|accuracy| !accuracy.is_within_limits());
        findings.extend(too_large.map(OutputFinding::Inaccurate));
        findings.into_iter().map(|found| test.buffers.error(found)).collect()
    }
}
