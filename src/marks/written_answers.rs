//! When the answer to a `manual` task was handed in.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;

use super::results::Candidate;
use crate::course::{FileKind, MarkedTask, RepoPath};

pub struct Answer<'c, 'a> {
    /// The first that had all of it.
    pub from: &'c Candidate<'a>,
    /// Which files or versions staff marked is not known, and their lateness differs.
    pub is_unclear: bool,
}

/// The answer as staff saw it when they marked it. It is in the task's `source`, or else in the
/// documents that the student changed. `None` if no commit has one. `candidates` come latest first.
pub fn find<'c, 'a>(
    task: &MarkedTask,
    marked_at: Timestamp,
    candidates: &'c [Candidate<'a>],
) -> Option<Answer<'c, 'a>> {
    let seen = || candidates.iter().filter(|it| it.submission.submitted_at <= marked_at);
    let mut changed = seen().flat_map(|it| it.submission.changes.iter().flatten());
    let has_document = changed.any(|(path, _)| path.kind() == FileKind::Document);
    let kind = if has_document { FileKind::Document } else { FileKind::Other };
    let is_answer = |path: &RepoPath| match task.sources.is_empty() {
        true => path.kind() == kind,
        false => task.sources.contains(path),
    };
    let files = |it: &Candidate<'a>| {
        it.submission.changes.iter().flatten().filter(|(path, _)| is_answer(path))
    };
    // Each pull request's latest versions, before and after the cut-off.
    let mut places = BTreeSet::new();
    let latest = seen().filter(|it| {
        files(it).next().is_some()
            && places.insert((&it.submission.repo, it.submission.pr, it.is_void))
    });
    let first_with = |file| {
        let having = seen().filter(|it| files(it).any(|other| other == file));
        having.min_by_key(|it| it.submission.submitted_at)
    };
    let mut versions: Vec<_> =
        latest.flat_map(files).filter_map(|file| Some((file.0, first_with(file)?))).collect();
    // Of one file's versions, the newest is the answer.
    versions.sort_by_key(|(path, it)| (*path, it.is_void, Reverse(it.submission.submitted_at)));
    versions.dedup_by_key(|(path, it)| (*path, it.is_void));
    let firsts: Vec<_> = versions.into_iter().map(|(_, it)| it).collect();
    let from = *firsts.iter().max_by_key(|it| (!it.is_void, it.submission.submitted_at))?;
    let differs = |it: &&Candidate| {
        it.is_void != from.is_void || (task.sources.is_empty() && it.lateness != from.lateness)
    };
    Some(Answer { from, is_unclear: firsts.iter().any(differs) })
}
