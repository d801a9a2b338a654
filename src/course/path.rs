use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::Api;

/// A path from a repository's root, which cannot leave it: no `.`, `..` or empty part.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct RepoPath(String);

impl RepoPath {
    pub const ROOT: Self = Self(String::new());

    /// `None` if the path is absolute or leads outside the repository.
    pub fn join(&self, relative: &str) -> Option<Self> {
        if relative.starts_with('/') || relative.contains(|c: char| c.is_control() || c == '"') {
            return None;
        }
        let mut parts: Vec<&str> = self.parts().collect();
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                name => parts.push(name),
            }
        }
        Some(Self(parts.join("/")))
    }

    pub fn folder(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
    }

    /// The folders that it lies in, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.0.match_indices('/').map(|(end, _)| Self(self.0[..end].to_owned()))
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    /// The one that a source of this name is written for.
    pub fn api(&self) -> Option<Api> {
        Api::of_file(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RepoPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Self::ROOT.join(&text.replace('\\', "/"));
        path.ok_or_else(|| format!("`{text}` is not a path inside the repository"))
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
