//! How a kernel is launched: `global = (w / 4, h); local = (16, 16)`.

mod comment;
mod expression;
mod pipeline;
mod shape;

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use comment::{COMMENT_OR_LITERAL, LaunchComment, launch_comments, pipeline_comment};
use expression::Parser;
pub use expression::{Expression, Operator};
pub use pipeline::{Argument, Mistake, Pipeline, Scratch, Script, ScriptError, Step};
pub use shape::Shape;

use crate::messages::{Language, say};

const MAX_TEXT_CHARS: usize = 200;
const MAX_SPAN: u32 = 1 << 20;
pub const MAX_GROUP_SIDE: u64 = 1 << 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchError {
    TooLong,
    EndsEarly,
    Unexpected(String),
    UnknownName { name: String, known: String },
    Repeated(&'static str),
    TooManyDimensions,
    BadLocal,
    ConflictsWithKernel { required: [u32; 3] },
    BadGlobal(Shape),
    BadShared(Shape),
    CoversTooMuch,
}

impl LaunchError {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::TooLong => say!(language, "launch-too-long", limit = MAX_TEXT_CHARS),
            Self::EndsEarly => say!(language, "launch-ends-early"),
            Self::Unexpected(text) => say!(language, "launch-unexpected", text = text),
            Self::UnknownName { name, known } => {
                say!(language, "launch-unknown-name", name = name, known = known)
            }
            Self::Repeated(half) => say!(language, "launch-repeated", half = *half),
            Self::TooManyDimensions => say!(language, "launch-too-many-dimensions"),
            Self::BadLocal => say!(language, "launch-bad-local", limit = MAX_GROUP_SIDE),
            Self::ConflictsWithKernel { required } => {
                say!(language, "launch-conflicts", required = tuple(required))
            }
            Self::BadGlobal(shape) => {
                say!(language, "launch-bad-global", shape = shape.to_string())
            }
            Self::BadShared(shape) => {
                say!(language, "launch-bad-shared", shape = shape.to_string())
            }
            Self::CoversTooMuch => say!(language, "launch-covers-too-much"),
        }
    }
}

/// What a launch comment or a task asks for. Any part may be left out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LaunchRequest {
    global: Option<Vec<Expression>>,
    local: Option<Vec<u32>>,
    /// Bytes of dynamic shared memory.
    shared: Option<Expression>,
}

impl LaunchRequest {
    pub fn parse(text: &str, sizes: &[&'static str]) -> Result<Self, LaunchError> {
        let mut request = Self::default();
        request.add(text, sizes)?;
        Ok(request)
    }

    pub fn has_local(&self) -> bool {
        self.local.is_some()
    }

    pub fn rank(&self) -> usize {
        self.global.as_ref().map_or(0, Vec::len)
    }

    /// The sizes that its global size depends on, if it has one.
    pub fn extents(&self) -> Option<Vec<&'static str>> {
        let mut extents = Vec::new();
        for size in self.global.as_ref()?.iter().flat_map(Expression::sizes) {
            if !extents.contains(&size) {
                extents.push(size);
            }
        }
        Some(extents)
    }

    /// With `other`'s parts where it has none.
    pub fn or(&self, other: &Self) -> Self {
        let (Self { global, local, shared }, other) = (self.clone(), other.clone());
        Self {
            global: global.or(other.global),
            local: local.or(other.local),
            shared: shared.or(other.shared),
        }
    }

    /// Adds the parts that `text` gives.
    pub fn add(&mut self, text: &str, sizes: &[&'static str]) -> Result<(), LaunchError> {
        let mut parser = Parser::new(text, sizes)?;
        loop {
            let half = ["global", "local", "shared"].into_iter().find(|half| parser.accept(half));
            let half = half.ok_or_else(|| parser.unexpected())?;
            parser.expect("=")?;
            let was_given = match half {
                "global" => self.global.replace(dimensions(&mut parser)?).is_some(),
                "local" => {
                    self.local.replace(constant_sides(&dimensions(&mut parser)?, sizes)?).is_some()
                }
                _ => self.shared.replace(parser.sum()?).is_some(),
            };
            if was_given {
                return Err(LaunchError::Repeated(half));
            }
            let _ = parser.accept(";") || parser.accept(",");
            if parser.is_at_end() {
                return Ok(());
            }
        }
    }
}

fn dimensions(parser: &mut Parser) -> Result<Vec<Expression>, LaunchError> {
    Some(parser.tuple()?).filter(|items| items.len() <= 3).ok_or(LaunchError::TooManyDimensions)
}

fn constant_sides(items: &[Expression], sizes: &[&'static str]) -> Result<Vec<u32>, LaunchError> {
    let at = |size: u32| Shape::new(sizes.iter().map(|name| (*name, size)));
    let side = |item: &Expression| {
        let value = item.value(&at(1)).filter(|side| (1..=MAX_GROUP_SIDE).contains(side))?;
        (item.value(&at(u32::MAX)) == Some(value)).then_some(value as u32)
    };
    items.iter().map(|item| side(item).ok_or(LaunchError::BadLocal)).collect()
}

/// A kernel's launch for any shape.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Geometry {
    /// The global size and the work-group size of each dimension.
    axes: Vec<(Expression, u32)>,
    shared: Option<Expression>,
}

impl Geometry {
    /// The kernel's own work-group size comes first, then the student's request, then the task's.
    pub fn resolve(
        kernel_requires: Option<[u32; 3]>,
        student: &LaunchRequest,
        task: &LaunchRequest,
    ) -> Result<Self, LaunchError> {
        let LaunchRequest { global, shared, .. } = student.or(task);
        let global = global.unwrap_or_default();
        let local = match (kernel_requires, student.local.as_deref().map(padded)) {
            (Some(required), Some(asked)) if required != asked => {
                return Err(LaunchError::ConflictsWithKernel { required });
            }
            (Some(local), _) | (None, Some(local)) => local,
            (None, None) => match &task.local {
                Some(sides) if sides.len() <= global.len() => padded(sides),
                _ if global.len() == 1 => [256, 1, 1],
                _ => [16, 16, 1],
            },
        };
        let rank =
            global.len().max(local.iter().rposition(|side| *side > 1).map_or(1, |at| at + 1));
        let global = global.into_iter().chain(std::iter::repeat(Expression::Number(1)));
        Ok(Self { axes: global.zip(local).take(rank).collect(), shared })
    }

    pub fn with_shared_of(self, other: &Self) -> Self {
        Self { shared: other.shared.clone(), ..self }
    }

    pub fn has_shared(&self) -> bool {
        self.shared.is_some()
    }

    pub fn work_group(&self) -> Vec<u32> {
        self.axes.iter().map(|(_, side)| *side).collect()
    }

    pub fn at(&self, shape: &Shape) -> Result<Launch, LaunchError> {
        let items = |(global, side): &(Expression, u32)| {
            let items = u32::try_from(global.value(shape)?).ok().filter(|items| *items > 0)?;
            items.checked_next_multiple_of(*side)
        };
        let global: Option<Vec<u32>> = self.axes.iter().map(items).collect();
        let global = global.ok_or_else(|| LaunchError::BadGlobal(shape.clone()))?;
        let bytes = |shared: &Expression| {
            let bytes = shared.value(shape).and_then(|bytes| u32::try_from(bytes).ok());
            bytes.ok_or_else(|| LaunchError::BadShared(shape.clone()))
        };
        let shared = self.shared.as_ref().map(bytes).transpose()?;
        Ok(Launch { global, local: self.work_group(), shared })
    }

    /// For each extent, the smallest step that adds a whole number of work groups.
    pub fn spans(&self, extents: &[&'static str]) -> Option<Shape> {
        let span = |extent: &'static str| {
            let adds_whole_groups = |step: &u32| {
                self.axes.iter().all(|(global, side)| {
                    let at = |size: f64| {
                        global.real_value(&|name| if name == extent { size } else { 128.0 })
                    };
                    let groups =
                        (at(f64::from(2 * step)) - at(f64::from(*step))) / f64::from(*side);
                    (groups - groups.round()).abs() < 1e-12 * groups.abs().max(1.0)
                })
            };
            Some((extent, (1..=MAX_SPAN).find(adds_whole_groups)?))
        };
        let spans: Option<Vec<_>> = extents.iter().map(|extent| span(extent)).collect();
        spans.map(Shape::new)
    }
}

/// One launch, in work items.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Launch {
    pub global: Vec<u32>,
    pub local: Vec<u32>,
    /// Bytes of dynamic shared memory, for a CUDA kernel that has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<u32>,
}

impl Launch {
    pub fn group(&self) -> [u32; 3] {
        padded(&self.local)
    }

    /// How many work groups there are along each axis.
    pub fn groups(&self) -> [u32; 3] {
        let (global, local) = (padded(&self.global), self.group());
        [0, 1, 2].map(|axis| global[axis].div_ceil(local[axis].max(1)))
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "global = {}; local = {}", tuple(&self.global), tuple(&self.local))?;
        self.shared.map_or(Ok(()), |bytes| write!(f, "; shared = {bytes}"))
    }
}

fn padded(sides: &[u32]) -> [u32; 3] {
    [0, 1, 2].map(|axis| sides.get(axis).copied().unwrap_or(1))
}

pub fn tuple(sides: &[u32]) -> String {
    format!("({})", sides.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests;
