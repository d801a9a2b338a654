//! What is computed: each problem's arguments, shapes, inputs and check.

mod check;
mod histogram;
mod matmul;
mod random;
mod shape;
mod spots;
mod survey;
mod transpose;
mod words;

use std::io;

use serde::{Deserialize, Serialize};

pub use check::{Accuracy, Check, Mismatch, Pattern, Tolerance};
pub use random::Seed;
pub use shape::{Case, Data, Scale, Shape, Simulated, Spans};
pub use spots::Spots;
pub use survey::{Region, Survey};
pub use words::Words;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    Transpose,
    Matmul,
    Histogram,
}

impl Problem {
    /// The problem as a task with these settings poses it.
    pub fn pose(self, settings: Settings) -> Box<dyn Posed> {
        match self {
            Self::Transpose => Box::new(transpose::Transpose),
            Self::Matmul => Box::new(matmul::Matmul(settings)),
            Self::Histogram => Box::new(histogram::Histogram { max_bins: settings.max_bins }),
        }
    }
}

/// What a task can change about its problem.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub tolerance: Tolerance,
    pub max_bins: u32,
    pub precision: Precision,
}

/// The narrowest type that a kernel may round its inputs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    Single,
    Half,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tolerance: Tolerance::default(), max_bins: 1024, precision: Precision::Single }
    }
}

pub trait Posed: Send + Sync {
    /// The kernel's parameters, in their default order.
    fn parameters(&self) -> &'static [Parameter];

    /// The sizes that work items are spread over, which are also the default global size.
    fn extents(&self) -> &'static [&'static str];

    /// Small cases that every kernel must pass.
    fn required_cases(&self, spans: &Spans) -> Vec<Case>;

    fn timed_case(&self, spans: &Spans, scale: Scale) -> Case;

    /// Cases that are no multiple of the work group, and tiny ones.
    fn ragged_cases(&self) -> Vec<Case>;

    /// A case small enough for a sanitizer.
    fn simulated_case(&self, spans: &Spans, size: Simulated) -> Case;

    /// Three aligned cases that differ only in `w` and `h`, if the problem has those.
    fn wide_square_tall(&self, _spans: &Spans) -> Option<[Case; 3]> {
        None
    }

    fn work(&self, shape: &Shape) -> Work;

    /// Draws the inputs of one case. Fails only when memory runs out.
    fn draw(&self, case: &Case, seed: Seed) -> io::Result<Box<dyn Instance>>;

    /// The names of the scalar parameters.
    fn sizes(&self) -> Vec<&'static str> {
        let scalars = self.parameters().iter().filter(|parameter| !parameter.is_buffer());
        scalars.map(|parameter| parameter.name).collect()
    }
}

/// One case with its secret inputs. It never leaves the judge.
pub trait Instance: Send + Sync {
    fn inputs(&self) -> Vec<Input<'_>>;
    fn output(&self) -> Output;
    fn check(&self, output: &[u32]) -> Check;

    /// Changes an input so that an earlier output is wrong, and returns its name and the places.
    fn vary(&mut self, seed: Seed) -> io::Result<(&'static str, Spots)>;

    /// Places of the output for a quick check, among them some that the last change reached.
    fn spots(&self, seed: Seed) -> Spots;

    fn is_right_at(&self, index: usize, word: u32) -> bool;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameter {
    pub name: &'static str,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input(Element),
    Output(Element),
    Size,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float,
    Int,
}

impl Parameter {
    const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role }
    }

    pub fn is_buffer(&self) -> bool {
        self.role != Role::Size
    }
}

pub struct Input<'a> {
    pub name: &'static str,
    pub words: &'a [u32],
    /// Surrounds the buffer, and spoils any result that is computed from it.
    pub guard: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub name: &'static str,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// The sizes that the rows and the columns run along.
    pub axes: [&'static str; 2],
}

// Signalling NaNs: arithmetic changes their bits, so `+=` on one counts as a write.
const POISON: u32 = 0x7fa5_5a01;
const OUTPUT_GUARD: u32 = 0x7fa5_5a02;
const FLOAT_INPUT_GUARD: u32 = 0x7fa5_5a03;

impl Output {
    pub fn words(&self) -> usize {
        self.rows * self.columns
    }

    /// What the buffer holds before each launch: poison, or zero for counters.
    pub fn initial(&self) -> u32 {
        match self.element {
            Element::Float => POISON,
            Element::Int => 0,
        }
    }

    pub fn guard(&self) -> u32 {
        OUTPUT_GUARD
    }
}

/// The useful work of one launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Bytes(f64),
    Flops(f64),
}
