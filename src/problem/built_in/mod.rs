//! The three problems whose oracles are built in. Those are fast, follow small changes of their
//! inputs, and know the usual mistakes.
//!
//! Uses: `buffer`, `case`, `check`, `description`, `names`, `random`, `shapes`, `spec`, `spots`,
//! `error_map`, `words`.

mod histogram;
mod matmul;
mod transpose;

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AccuracyLimits, Buffer, BuiltIn, Check, ProblemSpec, Seed, Spots, Words, description};
use crate::launch::Shape;

/// What a task can change about a built-in problem.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub tolerance: AccuracyLimits,
    pub max_bins: u32,
    pub precision: Precision,
}

/// The narrowest type that a kernel may round its inputs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    Single,
    Half,
}

impl Default for Settings {
    fn default() -> Self {
        let (tolerance, precision) = Default::default();
        Self { tolerance, max_bins: histogram::MOST_BINS, precision }
    }
}

/// One case with its secret inputs. It never leaves the judge.
pub trait Instance: Send + Sync {
    /// In the description's order.
    fn inputs(&self) -> Vec<&[u32]>;
    fn check(&self, output: &Buffer, words: &[u32]) -> Check;

    /// Changes an input so that an earlier output is wrong, and returns its index and the places.
    fn vary(&mut self, seed: Seed) -> io::Result<(usize, Spots)>;

    /// Places of the output for a quick check, among them some that the last change reached.
    fn spots(&self, seed: Seed) -> Spots;

    fn is_right_at(&self, index: usize, word: u32) -> bool;
}

impl BuiltIn {
    pub fn spec(self, settings: Settings) -> ProblemSpec {
        let text = match self {
            Self::Transpose => include_str!("../../../kernels/problems/transpose.toml"),
            Self::Matmul => include_str!("../../../kernels/problems/matmul.toml"),
            Self::Histogram => include_str!("../../../kernels/problems/histogram.toml"),
        };
        let mut spec = description::read(self.name(), text.as_bytes(), &|_| false)
            .expect("a valid built-in problem");
        match self {
            Self::Transpose => {}
            // Above w and h, so that mistaking k for one of them fails whichever is larger.
            Self::Matmul => spec.shapes.compared = Shape::new([("k", 640)]),
            Self::Histogram => histogram::limit_bins(&mut spec.shapes, settings.max_bins),
        }
        spec
    }

    /// `inputs` were drawn for those of `buffers` that are inputs.
    pub fn instance(
        self,
        settings: Settings,
        buffers: &[Buffer],
        inputs: Vec<Words>,
    ) -> Box<dyn Instance> {
        let mut drawn = buffers.iter().cloned().zip(inputs);
        let mut next = || drawn.next().expect("an input that the description lists");
        match self {
            Self::Transpose => Box::new(transpose::Matrix::new(next())),
            Self::Matmul => Box::new(matmul::Product::new([next(), next()], settings)),
            Self::Histogram => Box::new(histogram::Values::new(next(), buffers[1].words())),
        }
    }
}

#[cfg(test)]
mod tests;
