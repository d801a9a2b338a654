//! One case on the device: its buffers, its launches and its check.

use std::time::Duration;

use super::Fault;
use super::blame::Halt;
use super::compile::{Prepared, Subject};
use super::session::{Lap, Session};
use crate::launch::Launch;
use crate::messages::say;
use crate::problem::{Case, Check, Instance, Output, Seed, Spots, Words};
use crate::protocol::Cache;
use crate::report::{Finding, FindingKind};

/// On each side of each buffer: a few rows of the widest shape.
const GUARD_WORDS: usize = 1 << 16;
/// Reading larger inputs back would cost more than it tells: the same code ran on the small ones.
const MAX_REREAD_WORDS: usize = 1 << 20;

pub struct Trial<'a> {
    pub subject: &'a Subject<'a>,
    pub case: Case,
    pub launch: Launch,
    instance: Box<dyn Instance>,
    pub seed: Seed,
    guard: usize,
}

/// What one launch left on the device.
pub struct Inspection {
    pub output: Words,
    pub check: Check,
    /// Writes to where the kernel may not write.
    pub strays: Vec<Finding>,
}

impl Inspection {
    pub fn is_right(&self) -> bool {
        self.check.mismatch.is_none()
            && self.check.accuracy.is_none_or(|accuracy| accuracy.is_within_limits())
    }
}

fn out_of_memory(error: std::io::Error) -> Fault {
    Fault::new("the judge has no memory for a case", error)
}

impl<'a> Trial<'a> {
    pub fn draw(
        subject: &'a Subject,
        prepared: &Prepared,
        case: Case,
        run_seed: Seed,
    ) -> Result<Self, Halt> {
        let launch = subject.launch_at(prepared, &case.shape)?;
        let seed = run_seed.child(&subject.task.id).child(&case);
        let instance = subject.posed.draw(&case, seed).map_err(out_of_memory)?;
        Ok(Self { subject, case, launch, instance, seed, guard: GUARD_WORDS })
    }

    /// For a sanitizer, which has to see where a buffer really ends.
    pub fn without_guards(self) -> Self {
        Self { guard: 0, ..self }
    }

    pub fn output(&self) -> Output {
        self.instance.output()
    }

    /// The shape and the launch, which every finding of this trial shows.
    pub fn setting(&self) -> String {
        say!(
            self.subject.language,
            "trial-setting",
            shape = self.case.to_string(),
            launch = self.launch.to_string()
        )
    }

    pub fn upload(&self, session: &mut Session) -> Result<(), Halt> {
        let mut allocate = |name: &str, words: usize, guard: u32| {
            session.allocate(name, words, self.guard)?;
            session.fill(name, 0, words + 2 * self.guard, guard)
        };
        let (inputs, output) = (self.instance.inputs(), self.instance.output());
        let mut load = || {
            allocate(output.name, output.words(), output.guard())?;
            inputs.iter().try_for_each(|input| allocate(input.name, input.words.len(), input.guard))
        };
        self.situate(load())?;
        self.situate(inputs.iter().try_for_each(|input| {
            session.write(input.name, self.guard, &Spots::whole(input.words.len()), input.words)
        }))
    }

    /// Changes an input in place, here and on the device.
    pub fn vary(&mut self, session: &mut Session, seed: Seed) -> Result<(), Halt> {
        let (name, changed) = self.instance.vary(seed).map_err(out_of_memory)?;
        let mut inputs = self.instance.inputs().into_iter().filter(|input| input.name == name);
        self.situate(
            inputs.try_for_each(|input| session.write(name, self.guard, &changed, input.words)),
        )
    }

    /// Poisons the output, and launches the kernel once.
    pub fn run(&self, session: &mut Session, timeout: Duration) -> Result<Lap, Halt> {
        self.run_from(self.output().initial(), Cache::AsLeft, session, timeout)
    }

    pub fn run_from(
        &self,
        initial: u32,
        cache: Cache,
        session: &mut Session,
        timeout: Duration,
    ) -> Result<Lap, Halt> {
        let (output, arguments) = (self.output(), self.subject.arguments(&self.case.shape));
        self.situate(session.fill(output.name, self.guard, output.words(), initial))?;
        self.situate(session.launch(&arguments, &self.launch, cache, timeout))
    }

    /// Checks the output at places that `seed` chooses.
    pub fn passes_spot_check(&self, session: &mut Session, seed: Seed) -> Result<bool, Halt> {
        let spots = self.instance.spots(seed);
        let mut words = vec![0; spots.starts.len() * spots.words];
        self.situate(session.gather(self.output().name, self.guard, &spots, &mut words))?;
        Ok(spots.indices().zip(words).all(|(index, word)| self.instance.is_right_at(index, word)))
    }

    pub fn inspect(&self, session: &mut Session) -> Result<Inspection, Halt> {
        let output = self.instance.output();
        let mut words = Words::zeroed(output.words()).map_err(out_of_memory)?;
        self.situate(session.read(output.name, self.guard, &mut words))?;
        let strays = self.situate(self.stray_writes(session))?;

        Ok(Inspection { check: self.instance.check(&words), output: words, strays })
    }

    fn stray_writes(&self, session: &mut Session) -> Result<Vec<Finding>, Halt> {
        let language = self.subject.language;
        let (inputs, output) = (self.instance.inputs(), self.instance.output());
        let buffers = inputs.iter().map(|input| (input.name, input.words.len(), input.guard));
        let mut messages = Vec::new();
        let mut zone = vec![0; self.guard];
        for (name, words, guard) in
            [(output.name, output.words(), output.guard())].into_iter().chain(buffers)
        {
            for start in [self.guard + words, 0] {
                session.read(name, start, &mut zone)?;
                if let Some(offset) = zone.iter().position(|word| *word != guard) {
                    let index = (start + offset) as i64 - self.guard as i64;
                    messages.push(say!(
                        language,
                        "stray-outside",
                        name = name,
                        index = index,
                        length = words
                    ));
                }
            }
        }
        for input in inputs.iter().filter(|input| input.words.len() <= MAX_REREAD_WORDS) {
            let mut now = vec![0; input.words.len()];
            session.read(input.name, self.guard, &mut now)?;
            if let Some(index) = now.iter().zip(input.words).position(|(now, before)| now != before)
            {
                messages.push(say!(language, "stray-input", name = input.name, index = index));
            }
        }
        Ok(messages
            .into_iter()
            .map(|message| self.error(FindingKind::OutOfBounds, message))
            .collect())
    }

    /// An error that shows this trial's setting.
    pub fn error(&self, kind: FindingKind, message: String) -> Finding {
        self.subject.error(kind, message).with_detail(Some(self.setting()))
    }

    fn situate<T>(&self, result: Result<T, Halt>) -> Result<T, Halt> {
        let situated = |finding: Finding| match finding.kind {
            // A limit is noticed late, perhaps during the next trial.
            FindingKind::ResourceLimit => finding,
            kind => self.error(kind, finding.message),
        };
        result.map_err(|halt| halt.map_findings(situated))
    }
}
