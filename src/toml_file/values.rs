//! Values that both kinds of file use, with their JSON Schemas for editors.

use std::borrow::Cow;
use std::ops::Range;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Value;

/// A value with its place in the file. It wraps `toml`'s, which has no schema.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(bound = "T: JsonSchema")]
pub struct Spanned<T>(#[schemars(with = "T")] toml::Spanned<T>);

impl<T> Spanned<T> {
    pub fn new(span: Range<usize>, value: T) -> Self {
        Self(toml::Spanned::new(span, value))
    }

    pub fn span(&self) -> Range<usize> {
        self.0.span()
    }

    pub fn get_ref(&self) -> &T {
        self.0.get_ref()
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

/// One value, or a list of them.
#[derive(Deserialize)]
#[serde(try_from = "Value", bound = "T: DeserializeOwned")]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: DeserializeOwned> TryFrom<Value> for List<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let list = if value.is_array() { value } else { Value::Array(vec![value]) };
        list.try_into().map(Self).map_err(|error| error.message().to_owned())
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("ListOf{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()]})
    }
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum TextOrNumber {
    Text(String),
    Number(f64),
}

/// Rewrites `file` of the sample course's schemas if `T` has changed, and then fails.
#[cfg(test)]
pub fn assert_schema_is_current<T: JsonSchema>(file: &str) {
    use schemars::transform::RecursiveTransform;

    // TOML has no null.
    let without_null = RecursiveTransform(|schema: &mut Schema| {
        for key in ["type", "anyOf"] {
            if let Some(choices) = schema.get_mut(key).and_then(|value| value.as_array_mut()) {
                choices.retain(|choice| choice != "null" && choice["type"] != "null");
            }
        }
        if schema.get("default").is_some_and(|default| default.is_null()) {
            schema.remove("default");
        }
    });
    let generator =
        schemars::generate::SchemaSettings::draft07().with_transform(without_null).into_generator();
    let schema =
        serde_json::to_string_pretty(&generator.into_root_schema_for::<T>()).unwrap() + "\n";
    let path = format!("{}/examples/course/schemas/{file}", env!("CARGO_MANIFEST_DIR"));
    if std::fs::read_to_string(&path).unwrap() != schema {
        std::fs::write(&path, schema).unwrap();
        panic!("{path} was out of date, and has been rewritten");
    }
}
