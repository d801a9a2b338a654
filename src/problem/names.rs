//! The built-in problems, as a course file and a description name them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    Transpose,
    Matmul,
    Histogram,
}

impl BuiltIn {
    pub const ALL: [Self; 3] = [Self::Transpose, Self::Matmul, Self::Histogram];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|problem| problem.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Transpose => "transpose",
            Self::Matmul => "matmul",
            Self::Histogram => "histogram",
        }
    }
}
