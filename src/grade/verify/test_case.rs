//! One case with its secret inputs, and the checks of what a kernel makes of them.

use std::time::Duration;

use crate::grade::buffers::{DeviceBuffers, Start, slices};
use crate::grade::compile::CompiledKernel;
use crate::grade::fault::{Failure, Fault, out_of_memory};
use crate::grade::oracle::{Drawn, Oracle, SpotCheck};
use crate::grade::runner::{LaunchTime, RunnerClient};
use crate::problem::{Buffer, Case, Check, Instance, OracleSpec, Role, Seed, Spots, Words};
use crate::report::Finding;

const SPOT_WORDS: usize = 16;

pub struct TestCase {
    pub buffers: DeviceBuffers,
    pub seed: Seed,
    expected: Expected,
}

enum Expected {
    /// It follows small changes of its inputs.
    BuiltIn(Box<dyn Instance>),
    /// The oracle is too slow to ask after each launch, so spot checks are kept for later.
    Own { drawn: Drawn, spot_checks: Vec<SpotCheck> },
}

/// What one launch left on the device.
pub struct CaseResult {
    /// The first that is wrong, or else the last.
    pub output: Buffer,
    pub words: Words,
    pub check: Check,
    /// Writes to where the kernel may not write.
    pub strays: Vec<Finding>,
}

impl CaseResult {
    pub fn is_right(&self) -> bool {
        self.check.mismatch.is_none()
            && self.check.accuracy.is_none_or(|accuracy| accuracy.is_within_limits())
    }
}

impl TestCase {
    /// Draws the inputs, and puts them on the device.
    pub fn upload(
        kernel: &CompiledKernel,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        case: Case,
    ) -> Result<Self, Failure> {
        let buffers = DeviceBuffers::plan(kernel, runner, case)?;
        let seed = oracle.seed_of(buffers.case());
        let drawn = oracle.draw(&buffers, seed)?;
        let expected = match oracle.spec.oracle {
            OracleSpec::BuiltIn(problem) => Expected::BuiltIn(problem.instance(
                oracle.task.settings,
                &buffers.buffers,
                drawn.inputs,
            )),
            _ => Expected::Own { drawn, spot_checks: Vec::new() },
        };
        let test = Self { buffers, seed, expected };
        test.buffers.upload(runner, &test.inputs())?;
        Ok(test)
    }

    fn inputs(&self) -> Vec<&[u32]> {
        match &self.expected {
            Expected::BuiltIn(instance) => instance.inputs(),
            Expected::Own { drawn, .. } => slices(&drawn.inputs),
        }
    }

    /// Changes the inputs so that an earlier output is wrong, here and on the device.
    pub fn vary(
        &mut self,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        seed: Seed,
    ) -> Result<(), Failure> {
        match &mut self.expected {
            Expected::BuiltIn(instance) => {
                let (index, changed) = instance.vary(seed).map_err(out_of_memory)?;
                self.buffers.write(
                    runner,
                    &self.buffers.buffers[index],
                    &changed,
                    instance.inputs()[index],
                )
            }
            Expected::Own { drawn, .. } => {
                drawn.inputs.clear();
                *drawn = oracle.draw(&self.buffers, seed)?;
                self.buffers.write_all(runner, &slices(&drawn.inputs), Role::In)
            }
        }
    }

    pub fn run(
        &self,
        runner: &mut RunnerClient,
        start: Start,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        self.buffers.run(runner, &self.inputs(), start, timeout)
    }

    /// Looks at places that `seed` chooses. What only the oracle can tell is left to
    /// [`Self::check_earlier_launches`].
    pub fn passes_spot_check(
        &mut self,
        runner: &mut RunnerClient,
        seed: Seed,
        launch: usize,
    ) -> Result<bool, Failure> {
        let mut seen = Vec::new();
        for output in self.buffers.outputs() {
            let spots = match &self.expected {
                Expected::BuiltIn(instance) => instance.spots(seed),
                Expected::Own { .. } if output.words() <= SPOT_WORDS => {
                    Spots::whole(output.words())
                }
                Expected::Own { .. } => {
                    Spots::scattered(seed.child(output.name), output.words(), SPOT_WORDS)
                }
            };
            seen.push(spots.indices().zip(self.buffers.gather(runner, output, &spots)?).collect());
        }
        match &mut self.expected {
            Expected::BuiltIn(instance) => Ok(seen
                .concat::<(usize, u32)>()
                .into_iter()
                .all(|(index, word)| instance.is_right_at(index, word))),
            Expected::Own { drawn, spot_checks } => {
                spot_checks.push(SpotCheck { launch, key: drawn.key, seen });
                Ok(true)
            }
        }
    }

    /// Checks up to `count` of the launches before the last, and returns one that was wrong.
    pub fn check_earlier_launches(
        &mut self,
        oracle: &mut Oracle,
        count: usize,
    ) -> Result<Option<usize>, Fault> {
        let Expected::Own { spot_checks, .. } = &mut self.expected else { return Ok(None) };
        let mut spot_checks = std::mem::take(spot_checks);
        spot_checks.pop();
        spot_checks.sort_by_cached_key(|spot_check| {
            self.seed.child("audit").child(spot_check.launch).below(usize::MAX)
        });
        for spot_check in spot_checks.iter().take(count) {
            if !oracle.confirms(&self.buffers, spot_check)? {
                return Ok(Some(spot_check.launch));
            }
        }
        Ok(None)
    }

    pub fn inspect(
        &self,
        oracle: &mut Oracle,
        runner: &mut RunnerClient,
    ) -> Result<CaseResult, Failure> {
        let (strays, mut last) = (self.buffers.stray_writes(runner, &self.inputs())?, None);
        let expected = match &self.expected {
            Expected::BuiltIn(_) => Default::default(),
            Expected::Own { drawn, .. } => oracle.answer(&self.buffers, drawn)?,
        };
        for (index, output) in self.buffers.outputs().enumerate() {
            let words = self.buffers.read(runner, output)?;
            let mut check = match &self.expected {
                Expected::BuiltIn(instance) => instance.check(output, &words),
                Expected::Own { .. } => {
                    oracle.spec.tolerance.check(output, &words, &expected[index])
                }
            };
            let is_right = check.mismatch.is_none();
            if let Some(mismatch) = &mut check.mismatch {
                let mut inputs = self.buffers.inputs().zip(self.inputs());
                mismatch.is_untouched |=
                    inputs.any(|(input, before)| input.name == output.name && *before == *words);
            }
            last = Some((output.clone(), words, check));
            if !is_right {
                break;
            }
        }
        let (output, words, check) =
            last.ok_or_else(|| Fault::new("the problem", "it has no output"))?;
        Ok(CaseResult { output, words, check, strays })
    }
}
