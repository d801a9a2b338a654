//! The timed launches of one test case. Each has other inputs, and each is looked at.

use std::time::{Duration, Instant};

use super::samples::{StoppingRule, summarize};
use crate::grade::buffers::Start;
use crate::grade::fault::Failure;
use crate::grade::oracle::Oracle;
use crate::grade::runner::{LaunchTime, RunnerClient};
use crate::grade::verify::{TestCase, TestRun};
use crate::problem::{Case, ProblemSpec, Seed};
use crate::report::{Finding, Occasion, OutputFinding, Setting, Timing};

const GPU_BUDGET: Duration = Duration::from_secs(1);
/// A CPU's times hardly ever settle.
const CPU_BUDGET: Duration = Duration::from_millis(500);
const MAX_EXTRA_SAMPLES: usize = 3;
/// A kernel that skips half of its launches, as it must to move the median, passes one time in 500.
const AUDITS_FOR_POINTS: usize = 8;

pub struct TimedCase {
    test: TestCase,
    pub times: Vec<LaunchTime>,
    /// With the warm-ups.
    launches: usize,
    /// The last launch's output is wrong, and is still on the device.
    is_wrong: bool,
    /// For one launch.
    timeout: Duration,
}

impl TimedCase {
    pub fn start(
        run: &mut TestRun,
        case: Case,
        rounds: u32,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        if !run.runner.device().is_cpu() {
            run.runner.prepare_timing()?;
        }
        let mut timed = Self {
            test: run.upload(case)?,
            times: Vec::new(),
            launches: 0,
            is_wrong: false,
            timeout,
        };
        timed.add_rounds(run, rounds).map(|()| timed)
    }

    /// Times them with the device to itself, and checks the whole of the last launch's output.
    pub fn add_rounds(&mut self, run: &mut TestRun, rounds: u32) -> Result<(), Failure> {
        let (oracle, timeout) = (&run.oracle, self.timeout);
        run.runner.alone(|runner| {
            (0..rounds).try_for_each(|_| {
                if self.is_wrong { Ok(()) } else { self.round(oracle, runner, timeout) }
            })
        })?;
        let wrong_launch = match (run.check(&self.test), self.is_wrong) {
            (Err(failure), true) if self.launches > 1 => {
                let mut occasion = Some(Occasion::TimedLaunch(self.launches));
                return Err(failure
                    .map_findings(|finding| Finding { occasion: occasion.take(), ..finding }));
            }
            (Err(failure), _) => return Err(failure),
            // What was read first was wrong, whatever is there now.
            (Ok(()), true) => Some(self.launches),
            (Ok(()), false) => {
                let count = if run.oracle.task.speed.is_some() { AUDITS_FOR_POINTS } else { 1 };
                self.test.check_earlier_launches(&mut run.oracle, count)?
            }
        };
        wrong_launch.map_or(Ok(()), |launch| {
            Err(self.test.buffers.error(OutputFinding::WrongTimedLaunch(launch)).into())
        })
    }

    pub fn case(&self) -> &Case {
        self.test.buffers.case()
    }

    /// `None` if the device's clock is too coarse to give a rate.
    pub fn timing(&self, spec: &ProblemSpec) -> Option<Timing> {
        let Setting { case, launch, pipeline } = &self.test.buffers.setting;
        Some(Timing {
            launches: *pipeline,
            ..summarize(&self.times, spec.work(&case.shape), case, launch)?
        })
    }

    fn next_seed(&self) -> Seed {
        self.test.seed.child(format_args!("launch {}", self.launches))
    }

    /// Its first launch warms up, unless that alone uses up the budget.
    fn round(
        &mut self,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let rule = StoppingRule {
            budget: if runner.device().is_cpu() { CPU_BUDGET } else { GPU_BUDGET },
            extra_samples: self.next_seed().below(MAX_EXTRA_SAMPLES + 1),
        };
        let warm_up = self.launch(oracle, runner, timeout)?;
        let (started, mut times) = (Instant::now(), Vec::new());
        while !self.is_wrong
            && warm_up.wall < rule.budget
            && !rule.is_met(&times, started.elapsed())
        {
            times.push(self.launch(oracle, runner, timeout)?);
        }
        self.times.extend(if times.is_empty() { vec![warm_up] } else { times });
        Ok(())
    }

    fn launch(
        &mut self,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        let seed = self.next_seed();
        if self.launches > 0 {
            self.test.redraw(oracle, runner, seed.child("inputs"))?;
        }
        self.launches += 1;
        let start = if runner.device().is_cpu() { Start::Usual } else { Start::ColdCache };
        let time = self.test.run(runner, start, timeout)?;
        self.is_wrong =
            !self.test.passes_spot_check(oracle, runner, seed.child("spots"), self.launches)?;
        Ok(time)
    }
}
