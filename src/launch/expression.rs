//! The arithmetic of a launch comment: whole numbers, sizes, `+ - * /` and brackets.

use super::{LaunchError, MAX_TEXT_CHARS, Shape};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expression {
    Number(u32),
    Size(&'static str),
    Binary(Box<Expression>, Operator, Box<Expression>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Expression {
    pub fn parse(text: &str, sizes: &[&'static str]) -> Result<Self, LaunchError> {
        let mut parser = Parser::new(text, sizes)?;
        let expression = parser.sum()?;
        if parser.is_at_end() { Ok(expression) } else { Err(parser.unexpected()) }
    }

    pub fn with(self, operator: Operator, right: Self) -> Self {
        Self::Binary(Box::new(self), operator, Box::new(right))
    }

    pub fn as_size(&self) -> Option<&'static str> {
        if let Self::Size(name) = self { Some(name) } else { None }
    }

    /// From left to right.
    pub fn sizes(&self) -> Vec<&'static str> {
        match self {
            Self::Binary(left, _, right) => [left.sizes(), right.sizes()].concat(),
            other => other.as_size().into_iter().collect(),
        }
    }

    /// Division rounds up. `None` on overflow, a negative value or division by zero.
    pub fn value(&self, shape: &Shape) -> Option<u64> {
        match self {
            Self::Number(number) => Some(u64::from(*number)),
            Self::Size(name) => Some(u64::from(shape.size(name))),
            Self::Binary(left, operator, right) => {
                let (left, right) = (left.value(shape)?, right.value(shape)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => (right > 0).then(|| left.div_ceil(right)),
                }
            }
        }
    }

    /// The value without rounding.
    pub fn real_value(&self, size: &impl Fn(&str) -> f64) -> f64 {
        match self {
            Self::Number(number) => f64::from(*number),
            Self::Size(name) => size(name),
            Self::Binary(left, operator, right) => {
                let (left, right) = (left.real_value(size), right.real_value(size));
                match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    Operator::Divide => left / right,
                }
            }
        }
    }
}

/// Recursive descent. The text's length is bounded, and with it the depth.
pub struct Parser<'a> {
    rest: &'a str,
    sizes: &'a [&'static str],
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, sizes: &'a [&'static str]) -> Result<Self, LaunchError> {
        if text.chars().count() > MAX_TEXT_CHARS {
            return Err(LaunchError::TooLong);
        }
        Ok(Self { rest: text.trim_start(), sizes })
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn unexpected(&self) -> LaunchError {
        match self.rest.trim_end() {
            "" => LaunchError::EndsEarly,
            rest => LaunchError::Unexpected(rest.to_owned()),
        }
    }

    pub fn accept(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest).trim_start();
        rest.is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), LaunchError> {
        if self.accept(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// `(a, b)`, or one expression, which may itself start with a bracket.
    pub fn tuple(&mut self) -> Result<Vec<Expression>, LaunchError> {
        let start = self.rest;
        if self.accept("(") {
            let mut items = vec![self.sum()?];
            while self.accept(",") {
                items.push(self.sum()?);
            }
            self.expect(")")?;
            if items.len() > 1 {
                return Ok(items);
            }
            self.rest = start;
        }
        Ok(vec![self.sum()?])
    }

    pub fn sum(&mut self) -> Result<Expression, LaunchError> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Expression, LaunchError> {
        self.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::atom)
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Result<Expression, LaunchError>,
    ) -> Result<Expression, LaunchError> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.accept(token)) {
            left = left.with(*operator, operand(self)?);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Expression, LaunchError> {
        if self.accept("(") {
            let inner = self.sum()?;
            self.expect(")")?;
            return Ok(inner);
        }
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
        let word = self.rest.split(is_separator).next().unwrap_or_default();
        let atom = if let Ok(number) = word.parse() {
            Expression::Number(number)
        } else if let Some(name) = self.sizes.iter().find(|name| **name == word) {
            Expression::Size(name)
        } else if word.starts_with(char::is_alphabetic) {
            return Err(LaunchError::UnknownName {
                name: word.to_owned(),
                known: self.sizes.join(", "),
            });
        } else {
            return Err(self.unexpected());
        };
        self.accept(word);
        Ok(atom)
    }
}
