//! The library's problems, whose descriptions are in `library/` and whose oracles are here.
//!
//! Uses: `case`, `description`, `instance`, `names`, `shapes`, `spec`, `tolerance`.

mod arrays;
mod grids;
mod histogram;
mod matmul;
mod numeric;

use std::io;

use include_dir::{Dir, include_dir};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AccuracyLimits, BuiltIn, Case, Expected, Instance, Parameter, ProblemSpec, Values, description,
};
use crate::launch::Shape;

/// Descriptions, templates, solutions, typical mistakes and references.
pub static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/library");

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

impl BuiltIn {
    pub fn spec(self, settings: Settings) -> ProblemSpec {
        let file = |name: &str| Some(LIBRARY.get_file(format!("problems/{name}"))?.contents());
        let text = file(&format!("{}.toml", self.name())).unwrap_or_default();
        let mut spec =
            description::read(&self.name(), text, &file).expect("a valid built-in problem");
        match self {
            Self::Matmul => {
                // Above w and h, so that mistaking k for one of them fails whichever is larger.
                spec.shapes.compared = Shape::new([("k", 640)]);
                spec.accuracy = Some(settings.tolerance);
            }
            Self::Histogram => histogram::limit_bins(&mut spec.shapes, settings.max_bins),
            _ => {}
        }
        spec
    }

    /// Whether its oracle can serve another description.
    pub(super) fn solves(self, other: &ProblemSpec) -> bool {
        let buffers = |spec: &ProblemSpec| -> Vec<Parameter> {
            spec.parameters.iter().filter(|known| known.is_essential()).cloned().collect()
        };
        let (ours, theirs) = (buffers(&self.spec(Settings::default())), buffers(other));
        ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|(ours, theirs)| theirs.is_like(ours))
    }

    /// What gives freshly drawn inputs the structure that the problem needs, if it needs any.
    pub fn preparation(self) -> Option<fn(&mut [Values])> {
        match self {
            Self::Mandelbrot => Some(|inputs| grids::choose_view(&mut inputs[0])),
            Self::Spmv => Some(numeric::make_rows),
            _ => None,
        }
    }

    pub fn solve(self, instance: Instance, settings: Settings) -> io::Result<Vec<Expected>> {
        let solve: fn(Instance, &mut [Values]) = match self {
            Self::Matmul => return Ok(vec![matmul::product(instance, settings.precision)?]),
            Self::Transpose => grids::transpose,
            Self::Histogram => histogram::count,
            Self::VectorAdd => arrays::add,
            Self::Reverse => arrays::reverse,
            Self::Sum => arrays::sum,
            Self::PrefixSum => arrays::prefix_sum,
            Self::RadixSort | Self::MergeSort => arrays::sort,
            Self::Compaction => arrays::compact,
            Self::Mandelbrot => grids::mandelbrot,
            Self::Greyscale => grids::greyscale,
            Self::Blur => grids::blur,
            Self::Convolution => grids::convolve,
            Self::Stencil => grids::stencil,
            Self::DotProduct => numeric::dot_product,
            Self::Matvec => numeric::matvec,
            Self::Spmv => numeric::spmv,
            Self::Softmax => numeric::softmax,
            Self::Nbody => numeric::accelerations,
        };
        let outputs =
            instance.outputs().map(|output| Values::zeroed(output.element, output.length()));
        let mut outputs: Vec<_> = outputs.collect::<io::Result<_>>()?;
        solve(instance, &mut outputs);
        Ok(outputs.into_iter().map(Expected::from).collect())
    }

    /// Where in the only input these elements of the only output come from, if it just moves them.
    pub fn sources_of(self, case: &Case, indices: &[usize]) -> Option<Vec<usize>> {
        let [w, h] = (self == Self::Transpose).then(|| case.shape.sizes(["w", "h"]))?;
        Some(indices.iter().map(|index| index % h * w + index / h).collect())
    }

    /// The only output at these indices, if that is quick enough to ask after every timed launch.
    pub fn solve_at<'a>(
        self,
        instance: impl FnOnce() -> Instance<'a>,
        settings: Settings,
        indices: &[usize],
    ) -> Option<io::Result<Expected>> {
        let picked = |all: Vec<Expected>| {
            let counts = &all[0].values;
            Values::from_fn(counts.element, indices.len(), |at| counts.bits(indices[at]))
        };
        match self {
            Self::Matmul => Some(matmul::product_at(instance(), settings.precision, indices)),
            Self::Histogram => {
                Some(self.solve(instance(), settings).and_then(picked).map(Expected::from))
            }
            _ => None,
        }
    }
}
