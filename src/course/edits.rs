//! What a student may change in a repository.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::RegexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RepoPath;
use crate::toml_file::{Invalid, List, Spanned};

/// Globs of paths, and patterns of lines.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    pub allow: Vec<String>,
    pub flag: Vec<String>,
    pub replace: Vec<String>,
    pub watch: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Allow,
    Flag,
    /// By the base's file.
    Replace,
}

/// [`Edits`], ready to be applied.
pub struct Policy {
    globs: GlobSet,
    /// For each glob, how specific it is, and what it says.
    rules: Vec<([usize; 2], Treatment)>,
    pub watch: RegexSet,
}

impl Edits {
    pub fn policy(&self) -> Result<Policy, String> {
        let (mut globs, mut rules) = (GlobSetBuilder::new(), Vec::new());
        let lists = [
            (&self.allow, Treatment::Allow),
            (&self.flag, Treatment::Flag),
            (&self.replace, Treatment::Replace),
        ];
        for (list, treatment) in lists {
            for written in list {
                let path = written.trim_start_matches("./").trim_matches('/');
                // A folder stands for everything in it.
                for glob in [path.to_owned(), format!("{path}/**")] {
                    let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                    globs.add(glob.map_err(|error| format!("`{written}`: {}", error.kind()))?);
                    let plain_start = path.find(['*', '?', '[', '{']).unwrap_or(path.len());
                    rules.push(([plain_start, path.replace(['*', '/'], "").len()], treatment));
                }
            }
        }
        let watch = RegexSet::new(&self.watch).map_err(|error| error.to_string())?;
        Ok(Policy { globs: globs.build().map_err(|error| error.to_string())?, rules, watch })
    }
}

impl Policy {
    /// The glob with the longest plain start decides, then the longer, and then the stricter.
    pub fn of(&self, path: &RepoPath) -> Treatment {
        let matching = self.globs.matches(path.as_str()).into_iter().map(|index| self.rules[index]);
        matching.max().map_or(Treatment::Allow, |(_, treatment)| treatment)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EditsEntry {
    /// Paths that students may edit.
    allow: Option<Spanned<List<String>>>,
    /// Paths whose edits staff hear of.
    flag: Option<Spanned<List<String>>>,
    /// Paths that are graded as the base has them.
    replace: Option<Spanned<List<String>>>,
    /// Patterns of lines whose changes staff hear of.
    watch: Option<Spanned<List<String>>>,
}

impl EditsEntry {
    pub fn check(self) -> Result<Edits, Invalid> {
        let mut edits = Edits::default();
        type Field = fn(&mut Edits) -> &mut Vec<String>;
        let keys: [(_, Field); 4] = [
            (self.allow, |edits| &mut edits.allow),
            (self.flag, |edits| &mut edits.flag),
            (self.replace, |edits| &mut edits.replace),
            (self.watch, |edits| &mut edits.watch),
        ];
        for (entry, list) in keys {
            let Some(entry) = entry else { continue };
            list(&mut edits).clone_from(&entry.get_ref().0);
            edits.policy().map_err(|why| Invalid::at(&entry, why))?;
        }
        Ok(edits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_glob_decides() {
        let list = |globs: &str| globs.split(' ').map(String::from).collect();
        let edits = Edits {
            allow: list("src/ *.md src/*.{cpp,hpp,cl}"),
            flag: list("** src/*.h"),
            replace: list("./libs src/main.cpp"),
            watch: vec![],
        };
        let policy = edits.policy().unwrap();
        let paths =
            ["src/a/b.h", "a.md", "src/b.h", "docs/a.md", "libs2", "libs/a/b.c", "src/main.cpp"];
        use Treatment::*;
        assert_eq!(
            paths.map(|path| policy.of(&RepoPath::ROOT.join(path).unwrap())),
            [Allow, Allow, Flag, Flag, Flag, Replace, Replace]
        );
    }
}
