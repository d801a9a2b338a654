//! Applies a course's rules on edits: protected files are graded as the course has them.

use std::collections::BTreeSet;

use super::bulk::{is_within_limits, without_bulk, without_output};
use super::tree::{Entry, Files, Tree};
use crate::course::{Assignment, Policy, RepoPath, Treatment};
use crate::grade::fault::Fault;

pub(super) fn policy_of(assignment: &Assignment) -> Result<Policy, Fault> {
    assignment.edits.policy().map_err(|why| Fault::new("the rules on edits", why))
}

/// A submission as it is graded.
pub struct Enforced<'a> {
    source: &'a dyn Tree,
    base: Option<&'a dyn Tree>,
    policy: Policy,
}

impl<'a> Enforced<'a> {
    pub fn new(
        assignment: &Assignment,
        source: &'a dyn Tree,
        base: Option<&'a dyn Tree>,
    ) -> Result<Self, Fault> {
        Ok(Self { source, base, policy: policy_of(assignment)? })
    }

    /// The student's, before any is replaced. `None` if they are past the limits.
    fn own_files(&self) -> Result<Option<Files>, Fault> {
        let start = self.base.map(listing_of_base).transpose()?;
        let kept = |files| match &start {
            Some(start) => without_bulk(files, start),
            None => without_output(files),
        };
        Ok(self.source.list()?.map(kept).filter(is_within_limits))
    }

    fn is_replaced(&self, path: &RepoPath) -> bool {
        self.policy.of(path) == Treatment::Replace
    }

    fn owner_of(&self, path: &RepoPath) -> &dyn Tree {
        self.base.filter(|_| self.is_replaced(path)).unwrap_or(self.source)
    }
}

impl Tree for Enforced<'_> {
    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        self.owner_of(path).read(path)
    }

    fn list(&self) -> Result<Option<Files>, Fault> {
        let own = self.own_files()?;
        let Some(base) = self.base else { return Ok(own) };
        let Some(mut files) = own else { return Ok(None) };
        let mut restored = listing_of_base(base)?;
        restored.retain(|path, _| self.is_replaced(path));
        // Nothing of the student's may stand where a restored file or one of its folders does.
        let folders: BTreeSet<RepoPath> = restored.keys().flat_map(RepoPath::ancestors).collect();
        let is_in_the_way = |path: &RepoPath| {
            folders.contains(path) || path.ancestors().any(|at| restored.contains_key(&at))
        };
        files.retain(|path, _| !self.is_replaced(path) && !is_in_the_way(path));
        files.append(&mut restored);
        Ok(Some(files))
    }

    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault> {
        self.owner_of(path).content(path)
    }
}

pub fn listing_of_base(base: &dyn Tree) -> Result<Files, Fault> {
    let files = base.list()?.ok_or_else(|| Fault::new("the base", "it has too many files"))?;
    let files = without_output(files);
    Ok(if is_within_limits(&files) { files } else { without_bulk(files, &Files::new()) })
}

/// The paths that were added, changed or removed.
pub fn changes(
    (source, now): (&dyn Tree, &Files),
    (base, before): (&dyn Tree, &Files),
) -> Result<Vec<RepoPath>, Fault> {
    let mut changed = Vec::new();
    for path in now.keys().chain(before.keys()).collect::<BTreeSet<_>>() {
        let is_same = match (now.get(path), before.get(path)) {
            (Some(now), Some(before)) if (now.mode, now.size) != (before.mode, before.size) => {
                false
            }
            (Some(now), Some(before)) if now.id.is_some() && before.id.is_some() => {
                now.id == before.id
            }
            (Some(now), Some(_)) => {
                now.is_too_large() || source.content(path)? == base.content(path)?
            }
            _ => false,
        };
        changed.extend((!is_same).then(|| path.clone()));
    }
    Ok(changed)
}
