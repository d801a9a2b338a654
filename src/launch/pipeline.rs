//! Several launches that are timed as one, and the bounds on them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Launch, MAX_GROUP_SIDE};
use crate::text::is_identifier;

pub const MAX_LAUNCHES: usize = 512;
pub const MAX_KERNELS: usize = 16;
pub const MAX_ARGUMENTS: usize = 16;
pub const MAX_SCRATCH_BUFFERS: usize = 64;
const MAX_NAME_BYTES: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    Buffer(String),
    Word(u32),
    /// Its bits.
    Float(u32),
    /// That many words of each work group's memory.
    Local(u32),
}

/// One launch of one kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub kernel: String,
    pub arguments: Vec<Argument>,
    pub launch: Launch,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scratch {
    pub words: u32,
    pub is_zeroed: bool,
}

/// What a student's script comes to at one shape.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    pub scratch: Vec<Scratch>,
    /// Each with its line in the script.
    pub steps: Vec<(Option<u16>, Step)>,
}

/// A pipeline's script, with what it may use.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Script {
    pub text: String,
    pub numbers: Vec<(String, i64)>,
    /// The problem's other arguments.
    pub arguments: Vec<(String, Argument)>,
    pub max_scratch_words: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptError {
    /// In the script.
    pub line: Option<u16>,
    pub mistake: Mistake,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mistake {
    /// In the interpreter's words.
    Unreadable(String),
    UnknownName(String),
    Endless,
    NoLaunch,
    TooManyLaunches,
    TooMuchScratch,
    BadKernel,
    BadSize,
    BadArgument,
}

impl Pipeline {
    /// No problem's buffer can have it.
    pub fn scratch_name(index: usize) -> String {
        format!("scratch#{}", index + 1)
    }

    /// Without repeats, in the order of their first launches.
    pub fn kernels(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let all = self.steps.iter().map(|(_, step)| step.kernel.as_str());
        all.filter(|kernel| seen.insert(*kernel)).collect()
    }

    /// The judge runs this again on whatever a runner sends.
    pub fn check(&self, script: &Script) -> Result<(), Mistake> {
        self.check_totals(script)?;
        if self.steps.is_empty() {
            return Err(Mistake::NoLaunch);
        }
        self.steps.iter().try_for_each(|(_, step)| self.check_step(step, script))
    }

    pub fn check_totals(&self, script: &Script) -> Result<(), Mistake> {
        let words = || self.scratch.iter().map(|scratch| u64::from(scratch.words));
        if self.steps.len() > MAX_LAUNCHES || self.kernels().len() > MAX_KERNELS {
            Err(Mistake::TooManyLaunches)
        } else if words().len() > MAX_SCRATCH_BUFFERS
            || words().sum::<u64>() > script.max_scratch_words
        {
            Err(Mistake::TooMuchScratch)
        } else if words().any(|words| words == 0) {
            Err(Mistake::BadSize)
        } else {
            Ok(())
        }
    }

    pub fn check_step(&self, step: &Step, script: &Script) -> Result<(), Mistake> {
        let Launch { global, local, shared } = &step.launch;
        let is_whole = |(items, side): (&u32, &u32)| {
            (1..=MAX_GROUP_SIDE).contains(&u64::from(*side)) && *items > 0 && items % side == 0
        };
        let is_known = |argument: &Argument| match argument {
            Argument::Buffer(name) => {
                script.arguments.iter().any(|(_, given)| given == argument)
                    || (0..self.scratch.len()).any(|index| Self::scratch_name(index) == *name)
            }
            Argument::Local(words) => *words > 0,
            Argument::Word(_) | Argument::Float(_) => true,
        };
        if !is_identifier(&step.kernel) || step.kernel.len() > MAX_NAME_BYTES {
            Err(Mistake::BadKernel)
        } else if !(1..=3).contains(&global.len())
            || global.len() != local.len()
            || !global.iter().zip(local).all(is_whole)
            || shared.is_some()
        {
            Err(Mistake::BadSize)
        } else if step.arguments.len() > MAX_ARGUMENTS || !step.arguments.iter().all(is_known) {
            Err(Mistake::BadArgument)
        } else {
            Ok(())
        }
    }
}
