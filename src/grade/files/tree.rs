//! The files of one commit or folder, and the limits on them.

use std::collections::BTreeMap;

use crate::course::RepoPath;
use crate::grade::fault::Fault;
use crate::report::{Finding, SourceFinding};

pub const MAX_SOURCE_BYTES: u64 = 1 << 20;

/// Files and folders. A larger tree is not even listed.
pub const MAX_LISTED: usize = 200_000;
/// For what a build is given.
pub const MAX_FILES: usize = 20_000;
pub const MAX_TREE_BYTES: u64 = 256 << 20;
/// A larger file is left out of a snapshot, and of a build.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// The files of one commit, or of one folder.
pub trait Tree: Sync {
    fn read(&self, path: &RepoPath) -> Result<Entry, Fault>;

    /// Every file and link, or `None` for too large a tree.
    fn list(&self) -> Result<Option<Files>, Fault>;

    /// The whole of a listed file, or a link's target.
    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault>;
}

pub type Files = BTreeMap<RepoPath, Listed>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub mode: Mode,
    pub size: u64,
    /// Git's id of its content, where that is known without reading it.
    pub id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Link,
    /// Stands for files that were left out. Its size is their number.
    LeftOut,
}

impl Listed {
    /// Its content can't be had.
    pub fn is_too_large(&self) -> bool {
        self.size > MAX_FILE_BYTES || self.mode == Mode::LeftOut
    }

    pub fn in_git(mode: &str, id: &str, size: u64) -> Self {
        let mode = match mode {
            "120000" => Mode::Link,
            "100755" => Mode::Executable,
            "040000" => Mode::LeftOut,
            _ => Mode::File,
        };
        Self { mode, size, id: Some(id.to_owned()) }
    }

    pub fn git_mode(&self) -> &'static str {
        match self.mode {
            Mode::File => "100644",
            Mode::Executable => "100755",
            Mode::Link => "120000",
            Mode::LeftOut => "040000",
        }
    }
}

/// Keeps what a checkout could hold: a crafted commit may name `..`, `.git`, or a file in a file.
pub fn files_of<'a>(entries: impl IntoIterator<Item = (&'a str, Listed)>) -> Option<Files> {
    let is_usable = |path: &RepoPath| path.parts().all(|part| part != ".git" && part.len() < 256);
    let clean = entries.into_iter().filter_map(|(name, file)| {
        let path = RepoPath::ROOT
            .join(name)
            .filter(|path| path.as_str() == name && !name.is_empty() && name.len() < 2048);
        Some((path.filter(is_usable)?, file))
    });
    let mut files: Files = clean.collect();
    let is_buried = |path: &&RepoPath| path.ancestors().any(|folder| files.contains_key(&folder));
    for buried in files.keys().filter(is_buried).cloned().collect::<Vec<_>>() {
        files.remove(&buried);
    }
    (files.len() <= MAX_LISTED).then_some(files)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    File(Vec<u8>),
    Absent,
    /// A symbolic link, which is never followed.
    Link,
    /// Over [`MAX_SOURCE_BYTES`].
    TooLarge,
}

pub fn commit_too_large() -> Finding {
    Finding::error(SourceFinding::CommitTooLarge { files: MAX_LISTED, bytes: MAX_TREE_BYTES })
}
