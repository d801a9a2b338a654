//! Secrets and endpoints, each from a variable or from the file that `…_FILE` names.

use std::env;

use super::{Failure, usage};

/// An empty value is no value.
pub fn optional(name: &str) -> Result<Option<String>, Failure> {
    let given = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let bytes = match (given(name), given(&format!("{name}_FILE"))) {
        (Some(_), Some(_)) => return Err(usage(format!("both {name} and {name}_FILE are set"))),
        (Some(value), None) => value.into_encoded_bytes(),
        (None, Some(file)) => std::fs::read(&file)
            .map_err(|error| usage(format!("{name}_FILE: {}: {error}", file.display())))?,
        (None, None) => return Ok(None),
    };
    let value = crate::text::decode_source(&bytes).trim().to_owned();
    if value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
        return Err(usage(format!("{name} must be one line of UTF-8 text")));
    }
    Ok(Some(value).filter(|value| !value.is_empty()))
}

pub fn required(name: &str) -> Result<String, Failure> {
    optional(name)?.ok_or_else(|| usage(format!("set {name} or {name}_FILE")))
}

/// The files that hold secrets.
pub fn files() -> impl Iterator<Item = std::path::PathBuf> {
    let names =
        ["GPUGRADE_WEBHOOK_SECRET_FILE", "GPUGRADE_GITHUB_TOKEN_FILE", "GPUGRADE_ADMIN_TOKEN_FILE"];
    names
        .into_iter()
        .filter_map(env::var_os)
        .map(std::path::PathBuf::from)
        .filter(|file| file.is_file())
}
