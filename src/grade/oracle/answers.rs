//! Draws inputs, asks the problem's oracle, and keeps its answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::command::Shell;
use super::kernel::KernelOracle;
use crate::course::KernelTask;
use crate::grade::buffers::{DeviceBuffers, slices};
use crate::grade::fault::{Fault, out_of_memory};
use crate::grade::runner::Target;
use crate::problem::{Buffer, Case, Element, OracleSpec, ProblemSpec, Seed, Words};
use crate::toml_file::FileError;

const MAX_KEPT_ANSWER_WORDS: usize = 1 << 20;
const MAX_KEPT_WORDS: usize = 1 << 24;

/// The outputs, in their buffers' order.
type Answer = Arc<Vec<Words>>;

/// The small answers that an oracle gave, for a kernel that is tested again.
#[derive(Default)]
pub struct OracleCache(Mutex<HashMap<Key, Answer>>);

/// Tells one drawing of inputs from any other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    seed: Seed,
    /// A generator may be random in ways of its own.
    generated: Option<[u8; 32]>,
}

pub struct Drawn {
    pub key: Key,
    pub inputs: Vec<Words>,
}

/// A few words of each output of one launch, with their indices.
pub struct SpotCheck {
    pub launch: usize,
    pub key: Key,
    pub seen: Vec<Vec<(usize, u32)>>,
}

pub struct Oracle<'a> {
    pub task: &'a KernelTask,
    pub spec: &'a ProblemSpec,
    /// The task's.
    seed: Seed,
    target: Target<'a>,
    answers: &'a OracleCache,
    /// In a process of its own, which starts at the first question.
    kernel: Option<KernelOracle<'a>>,
}

impl<'a> Oracle<'a> {
    pub fn new(
        task: &'a KernelTask,
        spec: &'a ProblemSpec,
        seed: Seed,
        target: Target<'a>,
        answers: &'a OracleCache,
    ) -> Self {
        Self { task, spec, seed, target, answers, kernel: None }
    }

    pub fn seed_of(&self, case: &Case) -> Seed {
        self.seed.child(case)
    }

    fn shell(&self) -> Shell<'_> {
        Shell {
            spec: self.spec,
            files: self.task.problem.own(),
            host: self.target.host,
            cancel: self.target.cancel,
        }
    }

    pub fn draw(&self, buffers: &DeviceBuffers, seed: Seed) -> Result<Drawn, Fault> {
        let inputs = buffers.case().draw(&buffers.buffers, seed).map_err(out_of_memory)?;
        let Some(generator) = &self.spec.generator else {
            return Ok(Drawn { key: Key { seed, generated: None }, inputs });
        };
        let number = seed.child("generator").below(1 << 32) as u32;
        let wanted: Vec<_> = buffers.inputs().collect();
        let inputs =
            self.shell().exchange(generator, buffers, (&slices(&inputs), Some(number)), &wanted)?;
        let hash = inputs
            .iter()
            .fold(Sha256::new(), |hash, words| hash.chain_update(bytemuck::cast_slice(words)));
        Ok(Drawn { key: Key { seed, generated: Some(hash.finalize().into()) }, inputs })
    }

    pub fn answer(
        &mut self,
        buffers: &DeviceBuffers,
        Drawn { key, inputs }: &Drawn,
    ) -> Result<Answer, Fault> {
        let answers = self.answers;
        let kept = || answers.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = kept().get(key) {
            return Ok(answer.clone());
        }
        let (inputs, outputs): (_, Vec<_>) = (slices(inputs), buffers.outputs().collect());
        let answer = Arc::new(match &self.spec.oracle {
            OracleSpec::Command(command) => {
                self.shell().exchange(command, buffers, (&inputs, None), &outputs)?
            }
            _ => {
                let started = self
                    .kernel
                    .take()
                    .map_or_else(|| KernelOracle::start(self.task, self.spec, self.target), Ok)?;
                self.kernel.insert(started).solve(buffers.case(), &inputs)?
            }
        });
        for (output, words) in outputs.iter().zip(answer.iter()) {
            self.check_numbers(buffers, output, words)?;
        }
        let (mut kept, words) =
            (kept(), |answer: &Answer| answer.iter().map(|words| words.len()).sum::<usize>());
        if words(&answer) <= MAX_KEPT_ANSWER_WORDS
            && kept.values().map(words).sum::<usize>() < MAX_KEPT_WORDS
        {
            kept.insert(*key, answer.clone());
        }
        Ok(answer)
    }

    /// Whether an earlier launch was right where it was looked at.
    pub fn confirms(
        &mut self,
        buffers: &DeviceBuffers,
        spot_check: &SpotCheck,
    ) -> Result<bool, Fault> {
        let (spec, drawn) = (self.spec, self.draw(buffers, spot_check.key.seed)?);
        if let Some(generator) = spec.generator.as_ref().filter(|_| drawn.key != spot_check.key) {
            let why = "the generator gave other inputs the second time; it must use only the seed in `seed.npy` for randomness";
            return Err(spec.error_at(generator.line, why.to_owned()).into());
        }
        let answer = self.answer(buffers, &drawn)?;
        Ok(buffers.outputs().zip(answer.iter()).zip(&spot_check.seen).all(
            |((output, expected), seen)| {
                seen.iter().all(|(index, word)| {
                    spec.tolerance.accepts(output.element, *word, expected[*index])
                })
            },
        ))
    }

    fn check_numbers(
        &self,
        buffers: &DeviceBuffers,
        output: &Buffer,
        words: &Words,
    ) -> Result<(), FileError> {
        let floats = if output.element == Element::Float { words.floats() } else { &[] };
        let Some(index) = floats.iter().position(|value| value.is_nan()) else { return Ok(()) };
        let why = format!(
            "for {}, the oracle's `{}` is not a number",
            buffers.case(),
            output.place(index)
        );
        Err(self.spec.error_of_oracle(why))
    }
}
