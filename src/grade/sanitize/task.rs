//! Which shapes and orders one kernel is simulated in.

use std::collections::BTreeSet;
use std::sync::Arc;

use gpugrade_simulator::{Observations, Options, Order};

use super::costs::{advice_on, line_costs};
use super::findings::{findings_of, place_of};
use crate::course::Ragged;
use crate::grade::buffers::{DeviceBuffers, Start};
use crate::grade::compile::KernelSource;
use crate::grade::fault::{Failure, Fault};
use crate::grade::verify::{TestCase, TestRun, Tester};
use crate::problem::{Case, Scale, Simulated};
use crate::report::{Diagnosis, Finding, Gap, LineCost, SanitizerFinding, Unsupported, Verdict};

/// A shape that would take more steps is sampled. That is about a twentieth of a second.
pub const SAMPLE_ABOVE: u64 = 40_000_000;
/// For a run that may never end through no fault of the kernel, as when it waits for a group that
/// was left out, or that has yet to start.
pub const OPTIONAL_STEPS: u64 = 10 * SAMPLE_ABOVE;

#[derive(Default)]
pub struct Simulation {
    /// With the course's severities, root cause first.
    pub defects: Vec<Finding>,
    pub ragged_advice: Option<Finding>,
    /// Why it is not fully checked.
    pub gap: Option<Finding>,
    /// An output was wrong in every order that was tried.
    pub is_wrong: bool,
    /// What to report, if the device shows that some other order gives the right output.
    pub order_suspect: Option<Finding>,
    pub shares_local_memory: bool,
    pub costs: Vec<LineCost>,
    pub advice: Vec<Finding>,
}

struct Simulating<'r, 'a> {
    run: &'r mut TestRun<'a>,
    submission: &'r KernelSource,
    result: &'r mut Simulation,
    /// The kernels that have been launched in a shape that was simulated whole.
    covered: BTreeSet<String>,
}

/// `tester`'s device is the simulator.
pub fn simulate(tester: Tester, submission: &Arc<KernelSource>) -> Result<Simulation, Fault> {
    let mut result = Simulation::default();
    let (outcome, _) = tester.run(submission, |run| {
        Simulating { run, submission, result: &mut result, covered: BTreeSet::new() }.all()
    });
    match outcome {
        Ok(()) => {}
        Err(Failure::Fault(fault)) => return Err(fault),
        Err(Failure::Verdict(verdict, findings)) => {
            result.gap = Some(gap_of(verdict, findings));
        }
    }
    result.advice = advice_on(&result.costs, &submission.sources);
    Ok(result)
}

/// What to say of a simulation that ended with this verdict.
pub fn gap_of(verdict: Verdict, findings: Vec<Finding>) -> Finding {
    let first = findings.into_iter().next();
    let gap = match (first.as_ref().map(|first| &first.diagnosis), verdict) {
        (Some(Diagnosis::Unsupported(Unsupported::Simulator(gap))), _) => gap.clone(),
        (_, Verdict::CompileError | Verdict::Unjudged) => Gap::CannotCompile,
        _ => Gap::Crashed,
    };
    let (file, line) = first.map(|first| (first.file, first.line)).unwrap_or_default();
    Finding { file, line, ..Finding::advice(SanitizerFinding::Unchecked(gap)) }
}

impl Simulation {
    pub fn has_error(&self) -> bool {
        self.defects.iter().any(Finding::is_error)
    }

    pub fn is_right_and_clean(&self) -> bool {
        self.defects.is_empty() && self.gap.is_none() && !self.is_wrong
    }
}

impl Simulating<'_, '_> {
    fn all(&mut self) -> Result<(), Failure> {
        let (shapes, spans) = (&self.submission.spec.shapes, self.run.kernel.spans.clone());
        for case in shapes.required(&spans) {
            self.case(case, Some(SAMPLE_ABOVE))?;
        }
        self.at_full_size(shapes.timed(&spans, Scale::Full))?;
        // Each kernel is run whole at least once.
        for case in shapes.simulated_and_larger(&spans) {
            if self.uncovered().is_some() {
                let buffers =
                    DeviceBuffers::plan(&self.run.kernel, &mut self.run.runner, case.clone())?;
                if buffers.kernels().any(|kernel| !self.covered.contains(kernel)) {
                    self.case(case, None)?;
                }
            }
        }
        // A problem that lists no ragged shape promises its kernels that there is none.
        let ragged = shapes.simulated(&spans, Simulated::Ragged);
        match self.run.tester.ragged {
            _ if shapes.ragged().is_empty() => {}
            Ragged::Required => [ragged]
                .iter()
                .chain(shapes.ragged())
                .try_for_each(|case| self.ragged(case.clone()).map(|found| self.add(found)))?,
            Ragged::Advice if self.result.defects.is_empty() => {
                self.result.ragged_advice = self
                    .ragged(ragged)
                    .ok()
                    .and_then(|found| found.into_iter().next())
                    .map(Finding::on_ragged_shape);
            }
            _ => {}
        }
        self.uncovered().map_or(Ok(()), |kernel| {
            Err(Finding::error(Unsupported::Simulator(Gap::NotReached(kernel))).into())
        })
    }

    fn uncovered(&self) -> Option<String> {
        self.run
            .runner
            .kernels()
            .keys()
            .find(|kernel| !self.result.has_error() && !self.covered.contains(*kernel))
            .cloned()
    }

    fn options(&self, case: &Case, sample_above: Option<u64>) -> Options {
        Options {
            seed: self.run.oracle.seed_of(case).child("groups").below(usize::MAX) as u64,
            sample_above,
            ..self.run.runner.simulation_limits()
        }
    }

    fn launch(&mut self, test: &TestCase, options: Options) -> Result<Observations, Failure> {
        test.buffers.simulate(&mut self.run.runner, test.instance().values, Start::Usual, options)
    }

    fn findings(&self, seen: &Observations, buffers: &DeviceBuffers) -> Vec<Finding> {
        findings_of(&seen.defects, &self.submission.sources, Some(&buffers.setting))
    }

    /// Each kind is told from the first shape that shows it.
    fn add(&mut self, mut findings: Vec<Finding>) {
        findings.retain(|new| self.result.defects.iter().all(|known| known.kind() != new.kind()));
        self.result.defects.extend(
            findings.into_iter().map(|finding| finding.weighed(&self.run.tester.severities)),
        );
    }

    fn case(&mut self, case: Case, sample_above: Option<u64>) -> Result<(), Failure> {
        if self.result.has_error() {
            return Ok(());
        }
        let options = self.options(&case, sample_above);
        let test =
            TestCase::upload(&self.run.kernel, &self.run.oracle, &mut self.run.runner, case)?;
        let seen = self.launch(&test, options)?;
        self.add(self.findings(&seen, &test.buffers));
        self.result.shares_local_memory |= seen.shares_local_memory;
        if self.result.costs.is_empty() {
            self.result.costs = line_costs(&seen.costs, &self.submission.sources);
        }
        match seen.stop.clone() {
            Some(stop) => Err(test.buffers.stopped(stop).into()),
            None if seen.is_partial => Ok(()),
            None => {
                let is_first = self.covered.is_empty();
                self.covered.extend(test.buffers.kernels().cloned());
                let is_worth_checking = self.result.defects.is_empty()
                    && !self.result.is_wrong
                    && (is_first || seen.ordering_site.is_some());
                if is_worth_checking { self.check_orders(&test, &seen, options) } else { Ok(()) }
            }
        }
    }

    /// `seen` is of the launch that has just ended.
    fn check_orders(
        &mut self,
        test: &TestCase,
        seen: &Observations,
        options: Options,
    ) -> Result<(), Failure> {
        let first = match test.inspect(&mut self.run.oracle, &mut self.run.runner) {
            // An oracle need know only the shapes that its problem lists.
            Err(Failure::Fault(fault)) if fault.is_in_task => return Ok(()),
            result => result?,
        };
        self.result.is_wrong = !first.is_right();
        let Some(site) = &seen.ordering_site else { return Ok(()) };
        let (file, line) = place_of(site, &self.submission.sources).unzip();
        let quote = file
            .as_ref()
            .zip(line)
            .and_then(|(file, line)| self.submission.sources.quote(file, line));
        let finding =
            Finding { file, line, ..test.buffers.error(SanitizerFinding::OrderDependent) }
                .quoting(quote);
        for order in [Order::Reversed, Order::Shuffled] {
            let max_steps = options.max_steps.min(OPTIONAL_STEPS.max(2 * seen.steps));
            let again =
                self.launch(test, Options { order, sample_above: None, max_steps, ..options })?;
            self.add(self.findings(&again, &test.buffers));
            if !self.result.defects.is_empty() {
                break;
            } else if again.stop.is_none() {
                let other = test.inspect(&mut self.run.oracle, &mut self.run.runner)?;
                if other.is_right() != first.is_right() {
                    self.add(vec![finding]);
                    break;
                } else if !first.is_right() && other.values().bytes() != first.values().bytes() {
                    self.result.order_suspect =
                        Some(finding.clone().weighed(&self.run.tester.severities));
                }
            }
        }
        Ok(())
    }

    /// Some groups, on inputs that repeat. That the launch fits a device is for that device to say.
    fn at_full_size(&mut self, case: Case) -> Result<(), Failure> {
        let options = self.options(&case, Some(SAMPLE_ABOVE));
        let buffers = match DeviceBuffers::plan(&self.run.kernel, &mut self.run.runner, case) {
            Ok(buffers)
                if !self.result.has_error()
                    && buffers.buffers.iter().all(|buffer| buffer.bytes() <= 1 << 31) =>
            {
                buffers
            }
            Err(Failure::Fault(fault)) => return Err(fault.into()),
            _ => return Ok(()),
        };
        let Some(inputs) = self.run.oracle.draw_starts(&buffers)? else { return Ok(()) };
        buffers.upload(&mut self.run.runner, &inputs)?;
        let seen = buffers.simulate(
            &mut self.run.runner,
            &inputs,
            Start::Usual,
            Options { max_steps: options.max_steps.min(OPTIONAL_STEPS), ..options },
        )?;
        self.add(self.findings(&seen, &buffers));
        match seen.stop {
            Some(stop @ gpugrade_simulator::Stop::Unsupported(..)) => {
                Err(buffers.stopped(stop).into())
            }
            _ => Ok(()),
        }
    }

    fn ragged(&mut self, case: Case) -> Result<Vec<Finding>, Failure> {
        if self.result.has_error() {
            return Ok(Vec::new());
        }
        let mut options = self.options(&case, Some(SAMPLE_ABOVE));
        if self.run.tester.ragged == Ragged::Advice {
            options.max_steps = options.max_steps.min(OPTIONAL_STEPS);
        }
        let test =
            TestCase::upload(&self.run.kernel, &self.run.oracle, &mut self.run.runner, case)?;
        let seen = self.launch(&test, options)?;
        match (self.findings(&seen, &test.buffers), seen.stop) {
            (findings, Some(stop)) if findings.is_empty() => Err(test.buffers.stopped(stop).into()),
            (findings, _) => Ok(findings),
        }
    }
}
