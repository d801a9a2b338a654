use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::Api;

/// A path from a repository's root, which cannot leave it: no `.`, `..` or empty part.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct RepoPath(String);

/// What a file's name says that it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    /// A kernel, host code or a header.
    Source,
    Document,
    Other,
    /// Build rules, scripts and tools' settings.
    Tooling,
}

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

    pub fn kind(&self) -> FileKind {
        let name = self.parts().last().unwrap_or_default().to_lowercase();
        match name.rsplit('.').next().unwrap_or_default() {
            _ if name == "cmakelists.txt" || self.parts().any(|part| part.starts_with('.')) => {
                FileKind::Tooling
            }
            "cl" | "cu" | "cuh" | "comp" | "glsl" | "vk" | "c" | "cc" | "cpp" | "cxx" | "h"
            | "hh" | "hpp" | "inc" | "inl" => FileKind::Source,
            "makefile" | "mk" | "cmake" | "sh" | "py" | "toml" | "yml" | "yaml" | "json" => {
                FileKind::Tooling
            }
            "md" | "txt" | "rst" | "tex" | "typ" | "adoc" | "org" | "html" | "htm" | "rtf"
            | "doc" | "xlsx" | "pptx" | "zip" | "pdf" | "docx" | "odt" | "ipynb" | "png"
            | "jpg" | "jpeg" | "svg" => FileKind::Document,
            _ => FileKind::Other,
        }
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
