//! When the answer to a `manual` task was handed in.

use jiff::Timestamp;

use super::results::Candidate;
use crate::course::{FileKind, MarkedTask, RepoPath};

pub struct Answer<'c, 'a> {
    /// The first that had all of it.
    pub from: &'c Candidate<'a>,
    /// Only some of its files were that late, and the course doesn't say which are the answer.
    pub is_unclear: bool,
}

/// The answer as staff saw it when they marked it. It is in the task's `source`, or else in the
/// documents that the student changed. `None` if no commit has one.
pub fn find<'c, 'a>(
    task: &MarkedTask,
    marked_at: Timestamp,
    candidates: &'c [Candidate<'a>],
) -> Option<Answer<'c, 'a>> {
    let seen = || candidates.iter().filter(|it| it.submission.submitted_at <= marked_at);
    let find_in = |is_answer: &dyn Fn(&RepoPath) -> bool| {
        let files = |it: &Candidate<'a>| {
            it.submission.changes.iter().flatten().filter(|(path, _)| is_answer(path))
        };
        let with_answer = seen().filter(|it| files(it).next().is_some());
        let latest = with_answer.max_by_key(|it| (!it.is_void, it.recency))?;
        let first_with = |file| {
            let having = seen().filter(|it| files(it).any(|other| other == file));
            having.min_by_key(|it| it.submission.submitted_at)
        };
        let firsts: Vec<_> = files(latest).filter_map(first_with).collect();
        let from = *firsts.iter().max_by_key(|it| it.submission.submitted_at)?;
        let differ = firsts.iter().any(|it| it.lateness != from.lateness);
        Some(Answer { from, is_unclear: differ && task.sources.is_empty() })
    };
    match task.sources.is_empty() {
        false => find_in(&|path| task.sources.contains(path)),
        true => [FileKind::Document, FileKind::Other]
            .into_iter()
            .find_map(|kind| find_in(&|path| path.kind() == kind)),
    }
}
