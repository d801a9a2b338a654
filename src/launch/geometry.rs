//! Chooses a kernel's launch from what the kernel, the student and the task ask for.

use super::error::LaunchError;
use super::expression::Expression;
use super::request::LaunchRequest;
use super::shape::Shape;
use super::{Launch, padded};

const MAX_SPAN: u32 = 1 << 20;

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
