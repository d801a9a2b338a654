//! A problem's description, once it is read, and what it comes to at one shape.

use std::io;

use super::shapes::MAX_REQUIRED_WORDS;
use super::{Buffer, BuiltIn, Case, Element, Role, Seed, Shapes, Spans, Tolerance, Words};
use crate::launch::{Argument, Expression, Geometry, LaunchRequest, Shape};
use crate::toml_file::FileError;

const MAX_HELD_WORDS: usize = 1 << 30;

#[derive(Debug, Clone)]
pub struct ProblemSpec {
    /// The description's, for messages.
    pub file: String,
    /// In their default order.
    pub parameters: Vec<Parameter>,
    pub launch: LaunchRequest,
    pub takes_pipelines: bool,
    pub shapes: Shapes,
    pub oracle: OracleSpec,
    /// May rewrite the inputs that were drawn.
    pub generator: Option<Command>,
    pub tolerance: Tolerance,
    pub unit: Unit,
    pub(super) work: Expression,
}

#[derive(Debug, Clone)]
pub enum OracleSpec {
    BuiltIn(BuiltIn),
    Command(Command),
    /// Files of the problem's folder, for different APIs.
    Kernel {
        files: Vec<String>,
        name: String,
        line: usize,
    },
}

#[derive(Debug, Clone)]
pub struct Command {
    pub text: String,
    /// In the description.
    pub line: usize,
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: &'static str,
    pub element: Element,
    pub(super) kind: Kind,
    pub(super) line: usize,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Buffer { role: Role, sides: Vec<Expression>, range: Option<[Amount; 2]> },
    Scalar(Amount),
}

#[derive(Debug, Clone)]
pub(super) enum Amount {
    Fixed(f64),
    OfSizes(Expression),
}

impl Amount {
    fn at(&self, shape: &Shape) -> Option<f64> {
        match self {
            Self::Fixed(number) => Some(*number),
            Self::OfSizes(expression) => expression.value(shape).map(|value| value as f64),
        }
    }
}

/// What a rate counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Flops,
    Items,
}

/// The useful work of one launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Work {
    pub amount: f64,
    pub unit: Unit,
}

impl Parameter {
    /// A scalar has none.
    pub fn role(&self) -> Option<Role> {
        if let Kind::Buffer { role, .. } = self.kind { Some(role) } else { None }
    }

    /// Whether every kernel has to take it.
    pub fn is_essential(&self) -> bool {
        self.role().is_some_and(|role| role.is_input() || role.is_output())
    }

    /// `value` is a scalar's word, or the length of a local array.
    pub fn argument(&self, value: u32) -> Argument {
        match (self.role(), self.element) {
            (None, Element::Float) => Argument::Float(value),
            (None, _) => Argument::Word(value),
            (Some(Role::Local), _) => Argument::Local(value),
            (Some(_), _) => Argument::Buffer(self.name.to_owned()),
        }
    }

    fn holds(&self, value: f64) -> bool {
        match self.element {
            Element::Float => (value as f32).is_finite(),
            element => element.value(element.word(value)) == value,
        }
    }
}

impl ProblemSpec {
    /// `None` if shapes that are multiples of these spans would be too large to check.
    pub fn spans(&self, spans: Shape) -> Option<Spans> {
        let fits = |case: &Case| {
            // A description's own mistake is told when the case is run.
            let buffers = self.buffers(&case.shape).unwrap_or_default();
            buffers.iter().all(|buffer| buffer.words() <= MAX_REQUIRED_WORDS)
        };
        Spans::new(spans).filter(|spans| self.shapes.required(spans).iter().all(fits))
    }

    /// Whether the judge should not try to hold its buffers.
    pub fn is_huge(&self, shape: &Shape) -> bool {
        let buffers = self.buffers(shape).unwrap_or_default();
        buffers.iter().map(Buffer::words).fold(0, usize::saturating_add) > MAX_HELD_WORDS
    }

    /// For a kernel that has no launch of its own.
    pub fn own_geometry(&self) -> Option<Geometry> {
        Geometry::resolve(None, &LaunchRequest::default(), &self.launch).ok()
    }

    pub fn work(&self, shape: &Shape) -> Work {
        Work { amount: self.work.value(shape).unwrap_or(0) as f64, unit: self.unit }
    }

    pub fn buffers(&self, shape: &Shape) -> Result<Vec<Buffer>, FileError> {
        let mut buffers = Vec::new();
        for parameter in &self.parameters {
            let Kind::Buffer { role, sides, range } = &parameter.kind else { continue };
            let side = |side: &Expression| side.value(shape)?.try_into().ok().filter(|n| *n > 0);
            let axis = |from_end: usize| sides.iter().nth_back(from_end)?.as_size();
            let ends = |[start, end]: &[Amount; 2]| {
                let (start, end) = (start.at(shape)?, end.at(shape)?);
                let last = if parameter.element == Element::Float { end } else { end - 1.0 };
                (start < end && parameter.holds(start) && parameter.holds(last))
                    .then_some([start, end])
            };
            let mistake = |what| self.mistake(parameter, shape, what);
            let sides: Option<_> = sides.iter().map(side).collect();
            let range = range.as_ref().map(|range| {
                ends(range)
                    .ok_or_else(|| mistake("has a `range` that is empty, or not of its type"))
            });
            buffers.push(Buffer {
                name: parameter.name,
                role: *role,
                element: parameter.element,
                sides: sides.ok_or_else(|| mistake("has a side that is not above 0"))?,
                axes: [1, 0].map(|from_end| axis(from_end).unwrap_or_default()),
                range: range.transpose()?,
            });
        }
        Ok(buffers)
    }

    /// Each with its word.
    pub fn scalars(&self, shape: &Shape) -> Result<Vec<(&Parameter, u32)>, FileError> {
        let mut scalars = Vec::new();
        for parameter in &self.parameters {
            let Kind::Scalar(amount) = &parameter.kind else { continue };
            let value = amount.at(shape).filter(|value| parameter.holds(*value));
            let value = value.ok_or_else(|| {
                self.mistake(parameter, shape, "has a value that is not of its type")
            })?;
            scalars.push((parameter, parameter.element.word(value)));
        }
        Ok(scalars)
    }

    /// One for each parameter.
    pub fn arguments(&self, shape: &Shape) -> Result<Vec<(&Parameter, Argument)>, FileError> {
        let scalars =
            self.scalars(shape)?.into_iter().map(|(parameter, word)| (parameter.name, word));
        let lengths = self
            .buffers(shape)?
            .into_iter()
            .map(|buffer| (buffer.name, buffer.words().try_into().unwrap_or(u32::MAX)));
        let values = Shape::new(scalars.chain(lengths));
        Ok(self
            .parameters
            .iter()
            .map(|known| (known, known.argument(values.size(known.name))))
            .collect())
    }

    pub fn error_at(&self, line: usize, message: String) -> FileError {
        FileError { file: self.file.clone(), line: Some(line), message }
    }

    pub fn error_of_oracle(&self, message: String) -> FileError {
        match self.oracle {
            OracleSpec::Command(Command { line, .. }) | OracleSpec::Kernel { line, .. } => {
                self.error_at(line, message)
            }
            OracleSpec::BuiltIn(_) => FileError::whole_file(&self.file, message),
        }
    }

    fn mistake(&self, parameter: &Parameter, shape: &Shape, what: &str) -> FileError {
        self.error_at(parameter.line, format!("for {shape}, `{}` {what}", parameter.name))
    }
}

impl Case {
    /// The values of those `buffers` that are inputs. It fails only when memory runs out.
    pub fn draw(&self, buffers: &[Buffer], seed: Seed) -> io::Result<Vec<Words>> {
        let inputs: Vec<_> = buffers.iter().filter(|buffer| buffer.role.is_input()).collect();
        let own = |input: &Buffer| if inputs.len() == 1 { seed } else { seed.child(input.name) };
        inputs.iter().map(|input| input.draw(self.data, own(input))).collect()
    }
}
