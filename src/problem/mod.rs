//! What is computed: each problem's arguments, shapes, inputs and check.
//!
//! Every problem is a description, which `description` reads. Three are built in, with oracles
//! that need no other program.
//!
//! Uses: `api`, `launch`, `messages`, `text`, `toml_file`.

mod buffer;
mod built_in;
mod case;
mod check;
mod custom;
mod description;
mod error_map;
mod names;
pub mod npy;
mod random;
mod shapes;
mod spec;
mod spots;
mod words;

use serde::{Deserialize, Serialize};

pub use buffer::{Buffer, Element, Role};
pub use built_in::{Instance, Precision, Settings};
pub use case::{Case, Data};
pub use check::{Accuracy, AccuracyLimits, Check, Mismatch, Pattern, Tolerance, WrongElement};
pub use custom::CustomProblem;
pub use description::DESCRIPTION_FILE;
pub use error_map::{ErrorMap, Region};
pub use names::BuiltIn;
pub use random::Seed;
pub use shapes::{Scale, Shapes, Simulated, Spans};
pub use spec::{Command, OracleSpec, Parameter, ProblemSpec, Unit, Work};
pub use spots::Spots;
pub use words::Words;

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

    pub fn own(&self) -> Option<&CustomProblem> {
        if let Self::Own(problem) = self { Some(problem) } else { None }
    }
}
