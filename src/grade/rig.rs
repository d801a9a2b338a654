//! One case on the device: its buffers, their guards and its launches. It knows no right answer.

use std::time::Duration;

use super::blame::Halt;
use super::compile::Prepared;
use super::out_of_memory;
use super::session::{Lap, Session};
use super::subject::Subject;
use crate::launch::Step;
use crate::messages::say;
use crate::problem::{Buffer, Case, Role, Spots, Words};
use crate::protocol::Cache;
use crate::report::{Finding, FindingKind};

/// On each side of each buffer: a few rows of the widest shape.
const GUARD_WORDS: usize = 1 << 16;
/// Reading larger inputs back would cost more than it tells: the same code ran on the small ones.
const MAX_REREAD_WORDS: usize = 1 << 20;

/// The values of a case's inputs, in their buffers' order.
pub type Inputs<'a> = [&'a [u32]];

pub struct Rig<'a> {
    pub subject: &'a Subject<'a>,
    pub case: Case,
    pub buffers: Vec<Buffer>,
    /// Never empty.
    pub steps: Vec<Step>,
    guard: usize,
}

/// How a launch finds the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Usual,
    ColdCache,
    /// Where there would be poison.
    Zeros,
}

impl<'a> Rig<'a> {
    pub fn plan(
        subject: &'a Subject,
        session: &mut Session,
        prepared: &Prepared,
        case: Case,
    ) -> Result<Self, Halt> {
        let (buffers, steps) = subject.steps(session, prepared, &case.shape)?;
        Ok(Self { subject, case, buffers, steps, guard: GUARD_WORDS })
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

    /// The launch in a few words.
    pub fn launches(&self) -> String {
        match self.subject.script {
            Some(_) => say!(self.subject.language, "pipeline-launches", count = self.steps.len()),
            None => self.steps[0].launch.to_string(),
        }
    }

    /// The shape and the launch, which every finding of this case shows.
    pub fn setting(&self) -> String {
        let (shape, launch) = (self.case.to_string(), self.launches());
        say!(self.subject.language, "trial-setting", shape = shape, launch = launch)
    }

    pub fn upload(&self, session: &mut Session, inputs: &Inputs) -> Result<(), Halt> {
        self.situate(self.buffers.iter().try_for_each(|buffer| {
            session.allocate(buffer.name, buffer.words(), self.guard)?;
            session.fill(buffer.name, 0, buffer.words() + 2 * self.guard, buffer.guard())
        }))?;
        self.write_all(session, inputs, Role::In)
    }

    pub fn write_all(
        &self,
        session: &mut Session,
        inputs: &Inputs,
        role: Role,
    ) -> Result<(), Halt> {
        let mut chosen = self.inputs().zip(inputs).filter(|(buffer, _)| buffer.role == role);
        chosen.try_for_each(|(buffer, words)| {
            self.write(session, buffer, &Spots::whole(words.len()), words)
        })
    }

    pub fn write(
        &self,
        session: &mut Session,
        buffer: &Buffer,
        spots: &Spots,
        words: &[u32],
    ) -> Result<(), Halt> {
        self.situate(session.write(buffer.name, self.guard, spots, words))
    }

    /// Puts back all that a kernel may write to, and runs the steps once.
    pub fn run(
        &self,
        session: &mut Session,
        inputs: &Inputs,
        start: Start,
        timeout: Duration,
    ) -> Result<Lap, Halt> {
        self.write_all(session, inputs, Role::InPlace)?;
        for buffer in &self.buffers {
            let Some(usual) = buffer.initial() else { continue };
            let word = if start == Start::Zeros && buffer.role == Role::Out { 0 } else { usual };
            self.situate(session.fill(buffer.name, self.guard, buffer.words(), word))?;
        }
        let cache = if start == Start::ColdCache { Cache::Cold } else { Cache::AsLeft };
        self.situate(session.launch(&self.steps, cache, timeout))
    }

    pub fn read(&self, session: &mut Session, buffer: &Buffer) -> Result<Words, Halt> {
        let mut words = Words::zeroed(buffer.words()).map_err(out_of_memory)?;
        self.situate(session.read(buffer.name, self.guard, &mut words))?;
        Ok(words)
    }

    pub fn gather(
        &self,
        session: &mut Session,
        buffer: &Buffer,
        spots: &Spots,
    ) -> Result<Vec<u32>, Halt> {
        let mut words = vec![0; spots.starts.len() * spots.words];
        self.situate(session.gather(buffer.name, self.guard, spots, &mut words))?;
        Ok(words)
    }

    /// Writes to where the kernel may not write.
    pub fn stray_writes(
        &self,
        session: &mut Session,
        inputs: &Inputs,
    ) -> Result<Vec<Finding>, Halt> {
        let language = self.subject.language;
        let (mut messages, mut zone) = (Vec::new(), vec![0; self.guard]);
        let others = self.buffers.iter().filter(|buffer| !buffer.role.is_output());
        for buffer in self.outputs().chain(others) {
            let (name, length, guard) = (buffer.name, buffer.words(), buffer.guard());
            for start in [self.guard + length, 0] {
                self.situate(session.read(name, start, &mut zone))?;
                if let Some(offset) = zone.iter().position(|word| *word != guard) {
                    let index = (start + offset) as i64 - self.guard as i64;
                    messages.push(say!(
                        language,
                        "stray-outside",
                        name = name,
                        index = index,
                        length = length
                    ));
                }
            }
        }
        for (input, before) in self.inputs().zip(inputs) {
            if input.role == Role::In && before.len() <= MAX_REREAD_WORDS {
                let now = self.read(session, input)?;
                let changed = (*now != **before)
                    .then(|| now.iter().zip(*before).take_while(|(x, y)| x == y).count());
                messages.extend(
                    changed.map(|index| {
                        say!(language, "stray-input", name = input.name, index = index)
                    }),
                );
            }
        }
        Ok(messages
            .into_iter()
            .map(|message| self.error(FindingKind::OutOfBounds, message))
            .collect())
    }

    /// An error that shows this case's setting.
    pub fn error(&self, kind: FindingKind, message: String) -> Finding {
        self.subject.error(kind, message).with_detail(Some(self.setting()))
    }

    fn situate<T>(&self, result: Result<T, Halt>) -> Result<T, Halt> {
        let situated = |finding: Finding| match finding.kind {
            // A limit is noticed late, perhaps during the next case.
            FindingKind::ResourceLimit => finding,
            kind => self.error(kind, finding.message),
        };
        result.map_err(|halt| halt.map_findings(situated))
    }
}

pub fn slices(inputs: &[Words]) -> Vec<&[u32]> {
    inputs.iter().map(|words| &**words).collect()
}
