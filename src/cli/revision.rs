use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::course::RepoPath;
use crate::grade::{Entry, Fault, Files, Listed, MAX_SOURCE_BYTES, Tree, files_of};

/// A folder of a git checkout, as it was at some commit.
pub struct Revision {
    folder: PathBuf,
    commit: String,
}

fn git(folder: &Path, args: &[&str]) -> Result<Vec<u8>, Fault> {
    let output = Command::new("git")
        .arg("--literal-pathspecs")
        .arg("-C")
        .arg(folder)
        .args(args)
        .stdin(Stdio::null())
        .output();
    match output.map_err(|error| Fault::new("cannot start git", error))? {
        output if output.status.success() => Ok(output.stdout),
        output => Err(Fault::new("git", String::from_utf8_lossy(&output.stderr).trim())),
    }
}

impl Revision {
    pub fn resolve(folder: &Path, name: &str) -> Result<Self, Fault> {
        let commit = git(
            folder,
            &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
        )?;
        Ok(Self {
            folder: folder.to_owned(),
            commit: String::from_utf8_lossy(&commit).trim().to_owned(),
        })
    }
}

impl Tree for Revision {
    fn list(&self) -> Result<Option<Files>, Fault> {
        let listing = git(&self.folder, &["ls-tree", "-r", "-z", "--long", &self.commit])?;
        let listing = String::from_utf8_lossy(&listing);
        let entries = listing.split('\0').filter_map(|entry| {
            let (facts, path) = entry.split_once('\t')?;
            let [mode, "blob", id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((path, Listed::in_git(mode, id, size.parse().ok()?)))
        });
        Ok(files_of(entries))
    }

    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault> {
        git(&self.folder, &["cat-file", "blob", &format!("{}:./{path}", self.commit)])
    }

    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        let listing = git(&self.folder, &["ls-tree", "--long", &self.commit, "--", path.as_str()])?;
        let listing = String::from_utf8_lossy(&listing);
        Ok(match listing.split_whitespace().collect::<Vec<_>>()[..] {
            ["120000", ..] => Entry::Link,
            [_, "blob", _, size, ..]
                if size.parse().is_ok_and(|size: u64| size > MAX_SOURCE_BYTES) =>
            {
                Entry::TooLarge
            }
            [_, "blob", id, ..] => Entry::File(git(&self.folder, &["cat-file", "blob", id])?),
            _ => Entry::Absent,
        })
    }
}
