//! One case on the device: its buffers, their guards and its launches. It knows no right answer.

use std::time::Duration;

use super::compile::CompiledKernel;
use super::fault::{Failure, out_of_memory};
use super::runner::{LaunchTime, RunnerClient};
use crate::course::RepoPath;
use crate::launch::Step;
use crate::problem::{Buffer, Case, Role, Spots, Words};
use crate::protocol::Cache;
use crate::report::Diagnosis;
use crate::report::{Finding, FindingKind, OutputFinding, Setting};

/// On each side of each buffer: a few rows of the widest shape.
const GUARD_WORDS: usize = 1 << 16;
/// Reading larger inputs back would cost more than it tells: the same code ran on the small ones.
const MAX_REREAD_WORDS: usize = 1 << 20;

/// The values of a case's inputs, in their buffers' order.
pub type Inputs<'a> = [&'a [u32]];

pub struct DeviceBuffers {
    pub setting: Setting,
    pub buffers: Vec<Buffer>,
    /// Never empty.
    steps: Vec<Step>,
    guard: usize,
    /// The source that findings are about.
    main: RepoPath,
}

/// How a launch finds the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Usual,
    ColdCache,
    /// Where there would be poison.
    Zeros,
}

impl DeviceBuffers {
    pub fn plan(
        kernel: &CompiledKernel,
        runner: &mut RunnerClient,
        case: Case,
    ) -> Result<Self, Failure> {
        let (buffers, steps) = kernel.steps(runner, &case.shape)?;
        let setting = Setting {
            case,
            launch: steps[0].launch.clone(),
            pipeline: kernel.is_pipeline().then_some(steps.len()),
        };
        Ok(Self { setting, buffers, steps, guard: GUARD_WORDS, main: kernel.main().clone() })
    }

    pub fn case(&self) -> &Case {
        &self.setting.case
    }

    /// For a sanitizer, which has to see where a buffer really ends.
    pub fn without_guards(self) -> Self {
        Self { guard: 0, ..self }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role.is_input())
    }

    /// There is at least one.
    pub fn outputs(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role.is_output())
    }

    pub fn upload(&self, runner: &mut RunnerClient, inputs: &Inputs) -> Result<(), Failure> {
        self.with_setting(self.buffers.iter().try_for_each(|buffer| {
            runner.allocate(buffer.name, buffer.words(), self.guard)?;
            runner.fill(buffer.name, 0, buffer.words() + 2 * self.guard, buffer.guard())
        }))?;
        self.write_all(runner, inputs, Role::In)
    }

    pub fn write_all(
        &self,
        runner: &mut RunnerClient,
        inputs: &Inputs,
        role: Role,
    ) -> Result<(), Failure> {
        let mut chosen = self.inputs().zip(inputs).filter(|(buffer, _)| buffer.role == role);
        chosen.try_for_each(|(buffer, words)| {
            self.write(runner, buffer, &Spots::whole(words.len()), words)
        })
    }

    pub fn write(
        &self,
        runner: &mut RunnerClient,
        buffer: &Buffer,
        spots: &Spots,
        words: &[u32],
    ) -> Result<(), Failure> {
        self.with_setting(runner.write(buffer.name, self.guard, spots, words))
    }

    /// Puts back all that a kernel may write to, and runs the steps once.
    pub fn run(
        &self,
        runner: &mut RunnerClient,
        inputs: &Inputs,
        start: Start,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        self.write_all(runner, inputs, Role::InPlace)?;
        for buffer in &self.buffers {
            let Some(usual) = buffer.initial() else { continue };
            let word = if start == Start::Zeros && buffer.role == Role::Out { 0 } else { usual };
            self.with_setting(runner.fill(buffer.name, self.guard, buffer.words(), word))?;
        }
        let cache = if start == Start::ColdCache { Cache::Cold } else { Cache::AsLeft };
        self.with_setting(runner.launch(&self.steps, cache, timeout))
    }

    pub fn read(&self, runner: &mut RunnerClient, buffer: &Buffer) -> Result<Words, Failure> {
        let mut words = Words::zeroed(buffer.words()).map_err(out_of_memory)?;
        self.with_setting(runner.read(buffer.name, self.guard, &mut words))?;
        Ok(words)
    }

    pub fn gather(
        &self,
        runner: &mut RunnerClient,
        buffer: &Buffer,
        spots: &Spots,
    ) -> Result<Vec<u32>, Failure> {
        let mut words = vec![0; spots.starts.len() * spots.words];
        self.with_setting(runner.gather(buffer.name, self.guard, spots, &mut words))?;
        Ok(words)
    }

    /// Writes to where the kernel may not write.
    pub fn stray_writes(
        &self,
        runner: &mut RunnerClient,
        inputs: &Inputs,
    ) -> Result<Vec<Finding>, Failure> {
        let (mut found, mut zone) = (Vec::new(), vec![0; self.guard]);
        let others = self.buffers.iter().filter(|buffer| !buffer.role.is_output());
        for buffer in self.outputs().chain(others) {
            let (name, length, guard) = (buffer.name, buffer.words(), buffer.guard());
            for start in [self.guard + length, 0] {
                self.with_setting(runner.read(name, start, &mut zone))?;
                if let Some(offset) = zone.iter().position(|word| *word != guard) {
                    let index = (start + offset) as i64 - self.guard as i64;
                    found.push(OutputFinding::WriteOutside { buffer: name, index, length });
                }
            }
        }
        for (input, before) in self.inputs().zip(inputs) {
            if input.role == Role::In && before.len() <= MAX_REREAD_WORDS {
                let now = self.read(runner, input)?;
                let changed = (*now != **before)
                    .then(|| now.iter().zip(*before).take_while(|(x, y)| x == y).count());
                found.extend(
                    changed.map(|index| OutputFinding::WriteToInput { buffer: input.name, index }),
                );
            }
        }
        Ok(found.into_iter().map(|stray| self.error(stray)).collect())
    }

    /// An error that shows this case's setting.
    pub fn error(&self, diagnosis: impl Into<Diagnosis>) -> Finding {
        Finding {
            setting: Some(self.setting.clone()),
            ..Finding::error(diagnosis).at(&self.main, None)
        }
    }

    fn with_setting<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        let placed = |finding: Finding| match finding.kind() {
            // A limit is noticed late, perhaps during the next case.
            FindingKind::ResourceLimit => finding,
            _ => self.error(finding.diagnosis),
        };
        result.map_err(|failure| failure.map_findings(placed))
    }
}

pub fn slices(inputs: &[Words]) -> Vec<&[u32]> {
    inputs.iter().map(|words| &**words).collect()
}
