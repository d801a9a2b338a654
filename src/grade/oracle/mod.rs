//! An own problem's inputs and right outputs. Whatever goes wrong here is a fault that names the
//! instructor's file and line, and never a verdict.

mod command;
mod kernel;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

pub use kernel::references;

use super::gate::Gate;
use super::rig::{Inputs, Rig, slices};
use super::subject::Subject;
use super::{Fault, Grading, Station, out_of_memory};
use crate::problem::{Buffer, Case, Element, Oracle, Seed, Words};
use crate::toml_file::FileError;
use command::Shell;
use kernel::KernelOracle;

const MAX_KEPT_ANSWER_WORDS: usize = 1 << 20;
const MAX_KEPT_WORDS: usize = 1 << 24;

/// The outputs, in their buffers' order.
type Answer = Arc<Vec<Words>>;

/// The small answers that an oracle gave, for a kernel that is heard again.
#[derive(Default)]
pub struct Answers(Mutex<HashMap<Key, Answer>>);

/// Tells one drawing of inputs from any other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    seed: Seed,
    /// A generator may have chance of its own.
    generated: Option<[u8; 32]>,
}

pub struct Drawn {
    pub key: Key,
    pub inputs: Vec<Words>,
}

/// A few words of each output of one launch, with their indices.
pub struct Glimpse {
    pub launch: usize,
    pub key: Key,
    pub seen: Vec<Vec<(usize, u32)>>,
}

trait Solver {
    fn solve(&self, rig: &Rig, inputs: &Inputs) -> Result<Vec<Words>, Fault>;
}

pub struct Referee<'a> {
    pub subject: &'a Subject<'a>,
    shell: Shell<'a>,
    /// In a process of its own, which starts at the first question.
    kernel: Box<dyn Solver + 'a>,
    answers: &'a Answers,
}

impl<'a> Referee<'a> {
    pub fn new(
        grading: &'a Grading,
        (station, gate): (Station<'a>, &'a Gate),
        subject: &'a Subject,
        answers: &'a Answers,
    ) -> Self {
        let kernel = Box::new(KernelOracle::new(grading, (station, gate), subject));
        Self { subject, shell: Shell { grading, host: station.host, subject }, kernel, answers }
    }

    pub fn seed_of(&self, case: &Case) -> Seed {
        self.shell.grading.seed.child(&self.subject.task.id).child(case)
    }

    pub fn draw(&self, rig: &Rig, seed: Seed) -> Result<Drawn, Fault> {
        let inputs = rig.case.draw(&rig.buffers, seed).map_err(out_of_memory)?;
        let Some(generator) = &self.subject.posed.generator else {
            return Ok(Drawn { key: Key { seed, generated: None }, inputs });
        };
        let number = seed.child("generator").below(1 << 32) as u32;
        let wanted: Vec<_> = rig.inputs().collect();
        let inputs =
            self.shell.exchange(generator, rig, (&slices(&inputs), Some(number)), &wanted)?;
        let hash = inputs
            .iter()
            .fold(Sha256::new(), |hash, words| hash.chain_update(bytemuck::cast_slice(words)));
        Ok(Drawn { key: Key { seed, generated: Some(hash.finalize().into()) }, inputs })
    }

    pub fn answer(&self, rig: &Rig, Drawn { key, inputs }: &Drawn) -> Result<Answer, Fault> {
        let kept = || self.answers.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = kept().get(key) {
            return Ok(answer.clone());
        }
        let (inputs, outputs): (_, Vec<_>) = (slices(inputs), rig.outputs().collect());
        let answer = Arc::new(match &self.subject.posed.oracle {
            Oracle::Command(command) => {
                self.shell.exchange(command, rig, (&inputs, None), &outputs)?
            }
            _ => self.kernel.solve(rig, &inputs)?,
        });
        for (output, words) in outputs.iter().zip(answer.iter()) {
            self.check_numbers(rig, output, words)?;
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
    pub fn confirms(&self, rig: &Rig, glimpse: &Glimpse) -> Result<bool, Fault> {
        let (posed, drawn) = (&self.subject.posed, self.draw(rig, glimpse.key.seed)?);
        if let Some(generator) = posed.generator.as_ref().filter(|_| drawn.key != glimpse.key) {
            let why =
                "the generator gave other inputs the second time; take its chance from `seed.npy`";
            return Err(posed.error_at(generator.line, why.to_owned()).into());
        }
        let answer = self.answer(rig, &drawn)?;
        Ok(rig.outputs().zip(answer.iter()).zip(&glimpse.seen).all(|((output, expected), seen)| {
            seen.iter().all(|(index, word)| {
                posed.closeness.accepts(output.element, *word, expected[*index])
            })
        }))
    }

    fn check_numbers(&self, rig: &Rig, output: &Buffer, words: &Words) -> Result<(), FileError> {
        let floats = if output.element == Element::Float { words.floats() } else { &[] };
        let Some(index) = floats.iter().position(|value| value.is_nan()) else { return Ok(()) };
        let why =
            format!("for {}, the oracle's `{}` is not a number", rig.case, output.place(index));
        Err(self.subject.posed.error_of_oracle(why))
    }
}
