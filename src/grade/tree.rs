use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use super::Fault;
use crate::course::RepoPath;

pub const MAX_SOURCE_BYTES: u64 = 1 << 20;

/// The files of one commit, or of one folder.
pub trait Tree: Sync {
    fn read(&self, path: &RepoPath) -> Result<Entry, Fault>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    File(Vec<u8>),
    Absent,
    /// A symbolic link, which is never followed.
    Link,
    /// Over [`MAX_SOURCE_BYTES`].
    TooLarge,
}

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
}

impl Tree for Folder {
    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        self.entry(path).or_else(|error| match error.kind() {
            NotFound | NotADirectory | InvalidFilename => Ok(Entry::Absent),
            _ => Err(Fault::new(format!("cannot read {path}"), error)),
        })
    }
}
