//! Which repositories an assignment's `repo` names.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use globset::{GlobBuilder, GlobMatcher};

/// Every delivery is matched with every assignment, and compiling a glob takes far longer than that.
static COMPILED: Mutex<BTreeMap<String, Option<GlobMatcher>>> = Mutex::new(BTreeMap::new());

pub(super) fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(glob).case_insensitive(true).literal_separator(true).build()?;
    Ok(glob.compile_matcher())
}

pub(super) fn matches(glob: &str, repo: &str) -> bool {
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let matcher = compiled.entry(glob.to_owned()).or_insert_with(|| matcher(glob).ok());
    matcher.as_ref().is_some_and(|matcher| matcher.is_match(repo))
}
