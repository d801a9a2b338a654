//! A tree that is a folder on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::tree::{Entry, Files, Listed, MAX_LISTED, MAX_SOURCE_BYTES, Mode, Tree, files_of};
use crate::course::RepoPath;
use crate::grade::fault::Fault;

pub struct Folder(pub PathBuf);

impl Folder {
    fn entry(&self, path: &RepoPath) -> io::Result<Entry> {
        let mut on_disk = self.0.clone();
        for part in path.parts() {
            on_disk.push(part);
            if fs::symlink_metadata(&on_disk)?.is_symlink() {
                return Ok(Entry::Link);
            }
        }
        if !on_disk.is_file() {
            return Ok(Entry::Absent);
        }
        let mut bytes = Vec::new();
        File::open(on_disk)?.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(if bytes.len() as u64 > MAX_SOURCE_BYTES { Entry::TooLarge } else { Entry::File(bytes) })
    }
    /// In a checkout, what git ignores is left out, as it would be from a pull request.
    fn names(&self) -> io::Result<Vec<String>> {
        if !self.0.join(".git").exists() {
            let mut names = Vec::new();
            return walk(&self.0, "", &mut names).map(|()| names);
        }
        let mut git = Command::new("git");
        // The folder's own configuration could name a program to run.
        git.args(["-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C"])
            .arg(&self.0)
            .stdin(Stdio::null());
        let output =
            git.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout)
                .split_terminator('\0')
                .map(String::from)
                .collect()),
            false => {
                Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
            }
        }
    }
}

/// Stops a little past the limit.
fn walk(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match entry.file_type()?.is_dir() {
            _ if names.len() > MAX_LISTED => break,
            true => walk(&entry.path(), &format!("{name}/"), names)?,
            false => names.push(name),
        }
    }
    Ok(())
}

impl Tree for Folder {
    fn list(&self) -> Result<Option<Files>, Fault> {
        let names = self.names().map_err(|error| Fault::new("cannot list the folder", error))?;
        let listed = names.iter().filter_map(|name| {
            let facts = fs::symlink_metadata(self.0.join(name)).ok()?;
            let mode = match () {
                () if facts.is_symlink() => Mode::Link,
                () if !facts.is_file() => return None,
                () if facts.permissions().mode() & 0o100 != 0 => Mode::Executable,
                () => Mode::File,
            };
            // Git may still list what lay in a folder that is now a link.
            let is_link = |folder: RepoPath| self.0.join(folder.as_str()).is_symlink();
            let is_inside = !RepoPath::ROOT.join(name)?.ancestors().any(is_link);
            is_inside.then_some((name.as_str(), Listed { mode, size: facts.len(), id: None }))
        });
        Ok(files_of(listed))
    }

    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault> {
        let on_disk = self.0.join(path.as_str());
        let target =
            fs::read_link(&on_disk).map(|target| target.into_os_string().into_encoded_bytes());
        target
            .or_else(|_| fs::read(&on_disk))
            .map_err(|error| Fault::new(format!("cannot read {path}"), error))
    }

    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        self.entry(path).or_else(|error| match error.kind() {
            NotFound | NotADirectory | InvalidFilename => Ok(Entry::Absent),
            _ => Err(Fault::new(format!("cannot read {path}"), error)),
        })
    }
}
