//! A commit's files as they are stored, and which of them are the student's own work.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tree::{Files, Listed};
use crate::course::{Policy, RepoPath, Treatment};

const MAX_CHANGES: usize = 200;

/// The files of one commit, by path.
pub type Listing = BTreeMap<String, FileRecord>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    /// Git's, as in `100644`.
    pub mode: String,
    pub blob: String,
    pub size: u64,
    /// In a base: it is another student's work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_inherited: bool,
}

impl FileRecord {
    pub fn listed(&self) -> Listed {
        Listed::in_git(&self.mode, &self.blob, self.size)
    }

    pub fn has_content(&self) -> bool {
        !self.listed().is_too_large()
    }
}

pub fn listing_of(files: Files) -> Listing {
    let record = |(path, file): (RepoPath, Listed)| {
        let (mode, blob) = (file.git_mode().to_owned(), file.id.unwrap_or_default());
        (path.to_string(), FileRecord { mode, blob, size: file.size, is_inherited: false })
    };
    files.into_iter().map(record).collect()
}

/// Each with the id of its content. Of very many, those that are likeliest to be the student's work.
pub fn changes_between(source: &Listing, start: &Listing) -> BTreeMap<RepoPath, String> {
    let is_changed = |(path, file): &(&String, &FileRecord)| {
        !file.blob.is_empty() && start.get(*path).is_none_or(|before| before.blob != file.blob)
    };
    let named = |(path, file): (&String, &FileRecord)| {
        Some((RepoPath::ROOT.join(path)?, file.blob.clone()))
    };
    let mut changed: Vec<_> = source.iter().filter(is_changed).filter_map(named).collect();
    changed.sort_by_cached_key(|(path, _)| {
        (!start.contains_key(path.as_str()), path.kind(), path.parts().count())
    });
    changed.into_iter().take(MAX_CHANGES).collect()
}

/// Of the template's `versions`, latest first, the student started from the one that is most like
/// their `base`. Another student's work that was merged into the base is no attempt, so it joins that.
pub fn starting_files(versions: &[Listing], base: Listing, policy: &Policy) -> Listing {
    let is = |path: &str, treatment| {
        RepoPath::ROOT.join(path).is_some_and(|path| policy.of(&path) == treatment)
    };
    let likeness = |files: &&Listing| {
        let is_in_base = |(path, file): &(&String, &FileRecord)| {
            base.get(*path).is_some_and(|other| other.blob == file.blob)
        };
        let same = files.iter().filter(is_in_base).count();
        (same, Reverse(files.len() - same))
    };
    let mut files = versions.iter().rev().max_by_key(likeness).cloned().unwrap_or_default();
    files.retain(|path, _| !is(path, Treatment::Replace));
    files.extend(
        versions
            .first()
            .into_iter()
            .flatten()
            .filter(|(path, _)| is(path, Treatment::Replace))
            .map(|(path, file)| (path.clone(), file.clone())),
    );
    files.extend(
        base.into_iter().filter(|(path, file)| file.is_inherited && is(path, Treatment::Allow)),
    );
    files
}
