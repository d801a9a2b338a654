//! One launch of one kernel under a sanitizer, in a sandbox of its own.

use std::collections::HashSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::api::Sanitizer;
use crate::course::Limits;
use crate::device::{Host, Interface};
use crate::grade::buffers::{DeviceBuffers, Start, slices};
use crate::grade::compile::{CompiledKernel, KernelSource};
use crate::grade::fault::{Failure, Fault};
use crate::grade::oracle::{Oracle, OracleCache};
use crate::grade::runner::{DeviceLock, RunnerClient, Sandboxed, Setup, Target};
use crate::problem::{Case, Seed, Simulated};
use crate::protocol::KernelFacts;
use crate::report::{Finding, Gap, Setting, Verdict};
use crate::text::one_line;

/// About 15,000 reports. One missing guard gives thousands, and a race can come after them.
const MAX_REPORT_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct SanitizerResult {
    pub log: String,
    pub setting: Option<Setting>,
    pub gap: Option<Gap>,
    pub kernel: Option<KernelFacts>,
    /// Its shape meets the required multiples, whatever size was asked for.
    pub is_aligned: bool,
}

/// One sanitizer at work on one kernel. Each step gives its findings, and why it stopped early.
pub trait SanitizerRun {
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault>;
    fn ragged_shape(&mut self, is_required: bool) -> Result<(Vec<Finding>, Option<Gap>), Fault>;
    fn has_skipped_uninitialized(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct SanitizedLauncher<'a> {
    pub task: &'a str,
    pub submission: &'a Arc<KernelSource>,
    pub host: &'a Host,
    pub limits: Limits,
    /// The run's.
    pub seed: Seed,
    pub cancel: &'a CancellationToken,
}

impl SanitizedLauncher<'_> {
    /// It is a fault if the sandbox doesn't start, or is killed. Anything else is a gap.
    pub fn observe(
        &self,
        device: &Interface,
        launcher: Vec<String>,
        size: Simulated,
        debug_build: bool,
    ) -> Result<SanitizerResult, Fault> {
        let (limits, sources) = (self.limits, &self.submission.sources);
        let setup = Setup {
            launcher,
            debug_build,
            // A sanitizer may run a kernel before it admits to having started it.
            limits: Limits { compile: limits.sanitize, output: MAX_REPORT_BYTES, ..limits },
            kept_output: 2 * MAX_REPORT_BYTES as usize,
        };
        let target = Target {
            host: self.host,
            device,
            runners: &Sandboxed,
            lock: &DeviceLock::default(),
            cancel: self.cancel,
        };
        let (mut runner, mut seen) =
            (RunnerClient::start(target, sources, setup)?, SanitizerResult::default());
        let mut outcome = self.launch(target, &mut runner, size, &mut seen);
        match sources.api.dialect().sanitizer {
            // Its reports are printed by another process, which may lag behind.
            Some(Sanitizer::ComputeSanitizer) => runner.hang_up(limits.sanitize),
            _ => outcome = outcome.and_then(|()| runner.close()),
        }
        if runner.was_killed() {
            return Err(Fault::new(self.task, "its sanitizer was killed"));
        }
        seen.log = runner.into_output();
        let stopped = outcome.err().map(|failure| match failure {
            Failure::Verdict(Verdict::CompileError | Verdict::Unjudged, _) => Gap::CannotCompile,
            Failure::Verdict(Verdict::Timeout, _) => Gap::TimedOut,
            Failure::Verdict(Verdict::ResourceLimit, _) => Gap::Overflowed,
            Failure::Verdict(..) => Gap::Crashed,
            Failure::Fault(fault) => {
                tracing::warn!(
                    task = self.task,
                    "a sanitizer failed: {fault} {}",
                    one_line(&seen.log, 300)
                );
                Gap::Crashed
            }
        });
        seen.gap = stopped.or(seen.gap);
        Ok(seen)
    }

    fn launch(
        &self,
        target: Target,
        runner: &mut RunnerClient,
        size: Simulated,
        seen: &mut SanitizerResult,
    ) -> Result<(), Failure> {
        let (KernelSource { task, spec, .. }, kernel) =
            (&**self.submission, CompiledKernel::new(self.submission, runner)?);
        let case = |size| spec.shapes.simulated(&kernel.spans, size);
        seen.is_aligned = case(size) == case(Simulated::Aligned);
        seen.kernel = Some(kernel.facts.clone());
        let (chosen, reaches_all) = widest_case(&kernel, runner, size)?;
        seen.gap = (!reaches_all && size != Simulated::Ragged).then_some(Gap::NotReached);
        let buffers = DeviceBuffers::plan(&kernel, runner, chosen)?.without_guards();
        seen.setting = Some(buffers.setting.clone());
        let answers = OracleCache::default();
        let oracle = Oracle::new(task, spec, self.seed.child(self.task), target, &answers);
        let inputs = oracle.draw(&buffers, oracle.seed_of(buffers.case()))?.inputs;
        buffers.upload(runner, &slices(&inputs))?;
        buffers.run(runner, &slices(&inputs), Start::Usual, self.limits.sanitize).map(drop)
    }
}

/// The smallest that launches the most of a pipeline's kernels, and whether those are all.
fn widest_case(
    kernel: &CompiledKernel,
    runner: &mut RunnerClient,
    size: Simulated,
) -> Result<(Case, bool), Failure> {
    let (shapes, all) = (&kernel.spec().shapes, runner.kernels().count());
    let mut widest = (0, shapes.simulated(&kernel.spans, size));
    for case in shapes.simulated_and_larger(&kernel.spans, size) {
        let (_, steps) = kernel.steps(runner, &case.shape)?;
        let launched = steps.iter().map(|step| &step.kernel).collect::<HashSet<_>>().len();
        if launched >= all {
            return Ok((case, true));
        } else if launched > widest.0 {
            widest = (launched, case);
        }
    }
    Ok((widest.1, false))
}
