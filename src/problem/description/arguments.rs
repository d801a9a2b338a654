//! The `arguments` of a description.

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use super::expression;
use crate::launch::{Expression, Operator};
use crate::problem::spec::{Amount, Kind};
use crate::problem::{Element, Parameter, Role};
use crate::text::{Name, is_identifier};
use crate::toml_file::{self, Invalid, List, Spanned, TextOrNumber};

/// Every Vulkan device binds that many buffers.
const MAX_ARGUMENTS: usize = 16;
const MAX_SIDES: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArgumentEntry {
    name: Spanned<String>,
    /// Only a buffer has one.
    role: Option<Role>,
    #[serde(rename = "type")]
    element: Option<Element>,
    /// Row-major, such as ["h", "w + 2"].
    #[schemars(with = "Option<List<TextOrNumber>>")]
    shape: Option<Spanned<List<Value>>>,
    /// Of an input's values, without the upper end.
    #[schemars(with = "Option<List<TextOrNumber>>")]
    range: Option<Spanned<List<Value>>>,
    /// Of a scalar that is no size.
    #[schemars(with = "Option<TextOrNumber>")]
    value: Option<Spanned<Value>>,
}

pub fn check(
    entries: &Spanned<Vec<ArgumentEntry>>,
    sizes: &[&'static str],
    text: &str,
) -> Result<Vec<Parameter>, Invalid> {
    if entries.get_ref().len() > MAX_ARGUMENTS {
        return Err(Invalid::at(
            entries,
            format!("a kernel has at most {MAX_ARGUMENTS} arguments"),
        ));
    }
    let mut parameters: Vec<Parameter> = Vec::new();
    for entry in entries.get_ref() {
        let name = name(&entry.name)?;
        let is_size = entry.role.is_none() && entry.value.is_none();
        if parameters.iter().any(|known| known.name == name) || (sizes.contains(&name) && !is_size)
        {
            return Err(Invalid::at(&entry.name, format!("the name `{name}` is used twice")));
        }
        let (element, kind) = match entry.role {
            Some(role) => entry.buffer(role, sizes)?,
            None => entry.scalar(sizes)?,
        };
        parameters.push(Parameter {
            name,
            element,
            kind,
            line: toml_file::line_of(&entry.name, text),
        });
    }
    Ok(parameters)
}

/// Names are few, and last as long as the process.
pub fn name(name: &Spanned<String>) -> Result<&'static str, Invalid> {
    match name.get_ref().as_str() {
        "seed" => Err(Invalid::at(name, "the name `seed` is kept for the generator")),
        text if is_identifier(text) && text.len() <= 64 => Ok(Name::from_ref(text).as_ref()),
        _ => Err(Invalid::at(name, "a name is a C identifier of up to 64 letters")),
    }
}

/// Each input is read once, and each output written once.
pub fn bytes_moved(parameters: &[Parameter]) -> Expression {
    let bytes = |parameter: &Parameter| {
        let Kind::Buffer { role, sides, .. } = &parameter.kind else { return None };
        let each =
            Expression::Number(4 * (u32::from(role.is_input()) + u32::from(role.is_output())));
        Some(sides.iter().cloned().fold(each, |all, side| all.with(Operator::Multiply, side)))
    };
    let all = parameters.iter().filter_map(bytes);
    all.fold(Expression::Number(0), |sum, bytes| sum.with(Operator::Add, bytes))
}

fn amount<T>(value: &Value, at: &Spanned<T>, sizes: &[&'static str]) -> Result<Amount, Invalid> {
    match value {
        Value::Integer(number) => Ok(Amount::Fixed(*number as f64)),
        Value::Float(number) => Ok(Amount::Fixed(*number)),
        other => side(other, at, sizes).map(Amount::OfSizes),
    }
}

fn side<T>(value: &Value, at: &Spanned<T>, sizes: &[&'static str]) -> Result<Expression, Invalid> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    expression(&Spanned::new(at.span(), text), sizes)
}

impl ArgumentEntry {
    fn buffer(&self, role: Role, sizes: &[&'static str]) -> Result<(Element, Kind), Invalid> {
        let (Some(element), Some(shape), None) = (self.element, &self.shape, &self.value) else {
            return Err(Invalid::at(
                &self.name,
                "a buffer has a `type` and a `shape`, and no `value`",
            ));
        };
        let sides = &shape.get_ref().0;
        if !(1..=MAX_SIDES).contains(&sides.len()) {
            let why = format!(r#"expected from 1 to {MAX_SIDES} sides, such as ["h", "w"]"#);
            return Err(Invalid::at(shape, why));
        }
        let sides =
            sides.iter().map(|value| side(value, shape, sizes)).collect::<Result<_, _>>()?;
        let range = self.range.as_ref().map(|range| match &range.get_ref().0[..] {
            _ if !role.is_input() => Err(Invalid::at(range, "only an input has a `range`")),
            [start, end] => Ok([amount(start, range, sizes)?, amount(end, range, sizes)?]),
            _ => Err(Invalid::at(range, r#"expected two ends, such as [0, "bins"]"#)),
        });
        Ok((element, Kind::Buffer { role, sides, range: range.transpose()? }))
    }

    fn scalar(&self, sizes: &[&'static str]) -> Result<(Element, Kind), Invalid> {
        if self.shape.is_some() || self.range.is_some() {
            let why = "a buffer needs a `role`: in, out, in-place, zeroed, scratch or local";
            return Err(Invalid::at(&self.name, why));
        }
        let size = sizes.iter().find(|size| *size == self.name.get_ref());
        let amount = match (&self.value, size) {
            (Some(value), _) => amount(value.get_ref(), value, sizes)?,
            (None, Some(size)) => Amount::OfSizes(Expression::Size(size)),
            (None, None) => {
                let (name, sizes) = (self.name.get_ref(), sizes.join(", "));
                let why = format!("`{name}` is none of the sizes ({sizes}), so it needs a `value`");
                return Err(Invalid::at(&self.name, why));
            }
        };
        let is_float = self.value.as_ref().is_some_and(|value| value.get_ref().is_float());
        let usual = if is_float { Element::Float } else { Element::Uint };
        Ok((self.element.unwrap_or(usual), Kind::Scalar(amount)))
    }
}
