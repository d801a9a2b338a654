//! Applies a course's rules on edits: some files are graded as the base has them, and some are flagged.

use std::collections::{BTreeSet, HashMap};

use super::bulk::{is_within_limits, without_bulk, without_output};
use super::{Entry, Fault, Files, Listed, Tree};
use crate::course::{Assignment, Edits, Policy, RepoPath, SourceDigest, Treatment};
use crate::report::{Flag, FlagKind};
use crate::text::{decode_source, one_line};

const MAX_FLAGS: usize = 200;
const MAX_LINES_SHOWN: usize = 20;

fn policy(assignment: &Assignment) -> Result<Policy, Fault> {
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
        Ok(Self { source, base, policy: policy(assignment)? })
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

/// The base's own files come first, so that no heap of added ones can push them out.
pub fn flags(
    assignment: &Assignment,
    source: &dyn Tree,
    base: &dyn Tree,
) -> Result<Vec<Flag>, Fault> {
    if assignment.edits == Edits::default() {
        return Ok(Vec::new());
    }
    let Some(now) = source.list()? else { return Ok(Vec::new()) };
    let (policy, before, mut flags) = (policy(assignment)?, listing_of_base(base)?, Vec::new());
    let now = without_bulk(now, &before);
    for file in changes((source, &now), (base, &before))? {
        let content = |tree: &dyn Tree, files: &Files| {
            let read = |listed: &Listed| match listed.is_too_large() {
                true => Ok(format!("{listed:?}").into_bytes()),
                false => tree.content(&file),
            };
            files.get(&file).map(read).transpose()
        };
        let (new, old) = (content(source, &now)?, content(base, &before)?);
        if new.as_deref().map(SourceDigest::of) == old.as_deref().map(SourceDigest::of) {
            continue;
        }
        let flag = |kind| Flag { kind, file: file.clone(), line: None, detail: None };
        let treatment = policy.of(&file);
        match treatment {
            Treatment::Allow => {}
            Treatment::Flag => flags.push(flag(FlagKind::Edited)),
            Treatment::Replace => flags.push(flag(FlagKind::Replaced)),
        }
        let [new, old] = [new, old].map(|bytes| decode_source(&bytes.unwrap_or_default()));
        let (went, came) = (only_in(&old, &new, &policy), only_in(&new, &old, &policy));
        if went.len() + came.len() > 0 && treatment != Treatment::Replace {
            let show = |mark, lines: &[(u32, &str)]| -> String {
                lines
                    .iter()
                    .take(MAX_LINES_SHOWN)
                    .map(|(_, text)| {
                        format!("{mark} {}\n", one_line(&crate::text::revealed(text), 200))
                    })
                    .collect()
            };
            let (line, detail) =
                (came.first().map(|(line, _)| *line), Some(show('-', &went) + &show('+', &came)));
            flags.push(Flag { line, detail, ..flag(FlagKind::WatchedLine) });
        }
    }
    flags
        .sort_by_key(|flag| (!before.contains_key(&flag.file), flag.kind != FlagKind::WatchedLine));
    flags.truncate(MAX_FLAGS);
    Ok(flags)
}

/// The watched lines of `text` that `other` lacks, wherever they stand and however they are spaced.
fn only_in<'a>(text: &'a str, other: &str, policy: &Policy) -> Vec<(u32, &'a str)> {
    let key = |line: &str| line.split_whitespace().collect::<String>();
    let mut spare: HashMap<String, usize> = HashMap::new();
    for line in other.lines().filter(|line| policy.watch.is_match(line)) {
        *spare.entry(key(line)).or_default() += 1;
    }
    let mut is_new = |line: &str| match spare.get_mut(&key(line)) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    let lines =
        (1..).zip(text.lines()).filter(|(_, line)| policy.watch.is_match(line) && is_new(line));
    lines.map(|(number, line)| (number, line.trim())).collect()
}
