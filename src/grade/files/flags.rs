//! The edits that a course wants to hear of.

use std::collections::HashMap;

use super::bulk::without_bulk;
use super::edits::{changes, listing_of_base, policy_of};
use super::tree::{Files, Listed, Tree};
use crate::course::{Assignment, Edits, Policy, SourceDigest, Treatment};
use crate::grade::fault::Fault;
use crate::report::{Flag, FlagKind};
use crate::text::{decode_source, one_line, revealed};

const MAX_FLAGS: usize = 200;
const MAX_LINES_SHOWN: usize = 20;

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
    let (policy, before, mut flags) = (policy_of(assignment)?, listing_of_base(base)?, Vec::new());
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
                    .map(|(_, text)| format!("{mark} {}\n", one_line(&revealed(text), 200)))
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
