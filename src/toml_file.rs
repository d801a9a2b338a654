//! What the course file and a problem's description share: decoding, and errors with their lines.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use crate::text::{decode_source, is_identifier};

const MAX_COMMAND_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct FileError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl FileError {
    pub fn whole_file(file: &str, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line: None, message: message.to_string() }
    }
}

/// Something wrong at a place in a file.
pub enum Invalid {
    Here {
        span: Option<Range<usize>>,
        message: String,
    },
    /// In a file that this one names.
    Elsewhere(FileError),
}

impl Invalid {
    pub fn at<T>(value: &Spanned<T>, message: impl fmt::Display) -> Self {
        Self::Here { span: Some(value.span()), message: message.to_string() }
    }

    pub fn anywhere(message: &str) -> Self {
        Self::Here { span: None, message: message.to_owned() }
    }

    pub fn placed_at<T>(self, value: &Spanned<T>) -> Self {
        if let Self::Here { message, .. } = self { Self::at(value, message) } else { self }
    }

    pub fn locate(self, file: &str, text: &str) -> FileError {
        let line = |span| line_of(&Spanned::new(span, ()), text);
        match self {
            Self::Here { span, message } => {
                FileError { file: file.to_owned(), line: span.map(line), message }
            }
            Self::Elsewhere(error) => error,
        }
    }
}

/// `command` is a line for a shell, which is written at `place`.
pub fn check_command<T>(place: &Spanned<T>, command: &str) -> Result<(), Invalid> {
    if command.trim().is_empty() || command.contains('\0') || command.len() > MAX_COMMAND_BYTES {
        let why = format!("a command is a text of up to {MAX_COMMAND_BYTES} bytes");
        return Err(Invalid::at(place, why));
    }
    Ok(())
}

pub fn line_of<T>(value: &Spanned<T>, text: &str) -> usize {
    1 + text.bytes().take(value.span().start).filter(|byte| *byte == b'\n').count()
}

pub fn decode(file: &str, bytes: &[u8]) -> Result<String, FileError> {
    let text = decode_source(bytes);
    if let (_, _, true) = UTF_8.decode(bytes) {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        let message = "this is not UTF-8; save the file as UTF-8";
        return Err(Invalid::at(&Spanned::new(at..at, ()), message).locate(file, &text));
    }
    Ok(text)
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let is_top_key = |key: &str| {
        let alone = toml::from_str::<T>(&format!("{key:?} = 0")).err();
        alone.is_none_or(|error| !UNKNOWN.is_match(error.message()))
    };
    toml::from_str(text).map_err(|error| {
        match UNKNOWN.captures(error.message()).map(|found| found.extract().1) {
            // A line that is added at a file's end falls into its last table.
            Some(["field", key, _]) if is_identifier(key) && is_top_key(key) => Invalid::Here {
                span: error.span(),
                message: format!("`{key}` belongs at the top of the file, above the first table"),
            },
            _ => error.into(),
        }
    })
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

/// How serde words an unknown key or choice.
static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^unknown (field|variant) `(.*?)`, expected (.*)").expect("a valid pattern")
});

impl From<toml::de::Error> for Invalid {
    fn from(error: toml::de::Error) -> Self {
        let message = match UNKNOWN.captures(error.message()).map(|found| found.extract().1) {
            Some(["field", key, expected]) => {
                let known = expected.split('`').skip(1).step_by(2);
                format!("unknown key `{key}`; the nearest valid key is `{}`", nearest(key, known))
            }
            Some([_, value, expected]) => format!("unknown value `{value}`; expected {expected}"),
            None => error.message().replace("missing field", "missing key"),
        };
        Self::Here { span: error.span(), message }
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |other: &str| strsim::jaro_winkler(&word.to_lowercase(), other);
    known.max_by(|x, y| likeness(x).total_cmp(&likeness(y))).unwrap_or_default()
}

/// Has `T` name the keys of each table that the schema describes, by giving it an unknown one.
#[cfg(test)]
pub fn assert_schema_lists_the_keys_of<T: DeserializeOwned>(schema: &str) {
    use serde_json::{Value, json};

    fn visit<T: DeserializeOwned>(root: &Value, node: &Value, wrap: &dyn Fn(Value) -> Value) {
        if let Some(pointer) = node["$ref"].as_str() {
            return visit::<T>(root, root.pointer(&pointer[1..]).unwrap(), wrap);
        }
        if node["items"].is_object() {
            visit::<T>(root, &node["items"], &|item| wrap(json!([item])));
        }
        if node["additionalProperties"].is_object() {
            visit::<T>(root, &node["additionalProperties"], &|value| wrap(json!({"any": value})));
        }
        let Some(listed) =
            node["properties"].as_object().filter(|_| node["additionalProperties"] == false)
        else {
            return;
        };
        let text = toml::to_string(&wrap(json!({"unheard_of": 1}))).unwrap();
        let error = toml::from_str::<T>(&text).map(drop).unwrap_err();
        let mut read: Vec<_> = error.message().split('`').skip(3).step_by(2).collect();
        // Only the built-in problems use it.
        read.retain(|key| *key != "built_in");
        read.sort();
        let mut keys: Vec<_> = listed.keys().collect();
        keys.sort();
        assert_eq!(read, keys, "{text}{error}");
        for (key, inner) in listed {
            visit::<T>(root, inner, &|value| wrap(json!({key: value})));
        }
    }
    let schema: Value = serde_json::from_str(schema).unwrap();
    visit::<T>(&schema, &schema, &|value| value);
}
