//! A launch as a comment, a task or a problem writes it.

use super::MAX_GROUP_SIDE;
use super::error::LaunchError;
use super::expression::{Expression, Parser};
use super::shape::Shape;

/// What a launch comment or a task asks for. Any part may be left out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LaunchRequest {
    pub(super) global: Option<Vec<Expression>>,
    pub(super) local: Option<Vec<u32>>,
    /// Bytes of dynamic shared memory.
    pub(super) shared: Option<Expression>,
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
