//! What is computed: each problem's arguments, shapes, inputs and check.
//!
//! Every problem is a description, which `description` reads, and an oracle. The library's
//! problems have theirs in `built_in`.
//!
//! Uses: `api`, `launch`, `messages`, `text`, `toml_file`.

mod buffer;
mod built_in;
mod case;
mod check;
mod custom;
mod description;
mod draw;
mod error_map;
mod explain;
mod instance;
mod names;
pub mod npy;
mod picture;
mod random;
mod rounding;
mod shapes;
mod spec;
mod spots;
mod tolerance;

use serde::{Deserialize, Serialize};

pub use buffer::{Buffer, Role};
pub use built_in::{LIBRARY, Precision, Settings};
pub use case::{Case, Data};
pub use check::{Comparison, Mismatch, WrongElement};
pub use custom::CustomProblem;
pub use description::DESCRIPTION_FILE;
pub use error_map::{ErrorMap, Region};
pub use explain::{Pattern, explain};
pub use gpugrade_numbers::{CHUNK_BYTES, ChecksumKey, RandomArray, Values};
pub use instance::Instance;
pub use names::BuiltIn;
pub use picture::Pictures;
pub use random::Seed;
pub use rounding::{derive_bounds, least_bound};
pub use shapes::{Scale, Shapes, Simulated, Spans};
pub use spec::{Command, OracleSpec, Parameter, ProblemSpec, STORED_FILE, Unit, Work};
pub use spots::Spots;
pub use tolerance::{Accuracy, AccuracyLimits, Bound, ElementLimit, Expected, Tolerance};

use crate::toml_file::FileError;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Problem {
    BuiltIn(BuiltIn),
    Own(CustomProblem),
}

impl Problem {
    /// The problem as a task with these settings poses it.
    pub fn spec(&self, settings: Settings) -> Result<ProblemSpec, FileError> {
        match self {
            Self::BuiltIn(problem) => Ok(problem.spec(settings)),
            Self::Own(problem) => problem.spec(),
        }
    }

    pub fn built_in(&self) -> Option<BuiltIn> {
        if let Self::BuiltIn(problem) = self { Some(*problem) } else { None }
    }

    pub fn own(&self) -> Option<&CustomProblem> {
        if let Self::Own(problem) = self { Some(problem) } else { None }
    }
}

#[cfg(test)]
mod tests;
