//! Values of the course file that can be written in more than one way.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use toml::Value;

use crate::toml_file::List;

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "String")]
pub struct TimeLimit(pub Duration);

impl TryFrom<Value> for TimeLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let allowed = SignedDuration::from_millis(1)..=SignedDuration::from_hours(24);
        let limit = value.as_str().and_then(|text| text.trim().parse::<SignedDuration>().ok());
        let limit = limit.filter(|limit| allowed.contains(limit));
        limit
            .map(|limit| Self(limit.unsigned_abs()))
            .ok_or(r#"expected a time of up to 24 hours with its unit, such as "20s" or "2m""#)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "String")]
pub struct SizeLimit(pub u64);

impl TryFrom<Value> for SizeLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let with_unit =
            value.as_str().map(str::trim).filter(|text| text.ends_with(char::is_alphabetic));
        let bytes = with_unit.and_then(|text| text.parse::<ByteSize>().ok()).map(|size| size.0);
        bytes
            .filter(|bytes| (1 << 10..=1 << 40).contains(bytes))
            .map(Self)
            .ok_or(r#"expected a size from 1 KiB to 1 TiB with its unit, such as "512MiB""#)
    }
}

/// The replacement text of a macro.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(schema_with = "scalar_schema")]
pub struct Define(pub String);

fn scalar_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "number", "boolean"]})
}

impl TryFrom<Value> for Define {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) if !text.contains(char::is_control) => Ok(Self(text)),
            Value::Integer(_) | Value::Float(_) => Ok(Self(value.to_string())),
            Value::Boolean(on) => Ok(Self(u8::from(on).to_string())),
            _ => Err("a define is a number, true or false, or one line of text"),
        }
    }
}

/// Each is a kind of device, an API, or a part of a name.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "List<String>")]
pub struct DeviceSpecs(pub Vec<String>);

impl TryFrom<List<String>> for DeviceSpecs {
    type Error = &'static str;

    fn try_from(List(specs): List<String>) -> Result<Self, Self::Error> {
        let is_usable = |spec: &String| !spec.trim().is_empty() && spec.len() <= 100;
        match !specs.is_empty() && specs.iter().all(is_usable) {
            true => Ok(Self(specs)),
            false => {
                Err(r#"expected a kind, an API or a part of a name, such as "gpu", "cuda" or "T4""#)
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"expected a header's text, or { file = "path" }"#
)]
pub enum Header {
    Text(String),
    File { file: String },
}

/// The last minute that is on time, on the course's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "String")]
pub struct Deadline(pub(super) DateTime);

impl TryFrom<Value> for Deadline {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match value {
            Value::String(text) => text.trim().replace('T', " "),
            other => other.to_string().replace('T', " "),
        };
        DateTime::strptime("%Y-%m-%d %H:%M", &text)
            .or_else(|_| DateTime::strptime("%Y-%m-%d %H:%M:%S", &text))
            .or_else(|_| Date::strptime("%Y-%m-%d", &text).map(|day| day.at(23, 59, 0, 0)))
            .ok()
            .filter(|time| time.year() >= 2000)
            .map(|time| Self(time.date().at(time.hour(), time.minute(), 0, 0)))
            .ok_or(r#"expected a date and time in the course's zone, such as "2027-03-28 23:59""#)
    }
}

impl Deadline {
    /// A minute that a clock change repeats or skips is read in the students' favour.
    pub fn first_late_instant(&self, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
        zone.to_ambiguous_timestamp(self.0).later()?.checked_add(SignedDuration::from_mins(1))
    }
}
