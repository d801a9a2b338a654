//! Where built workspaces are kept: each base's for all students, and each submission's until it has run.
//!
//! Only the grader writes here, and a base's is made from the base alone.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

use crate::device::Host;
use crate::grade::fault::Fault;

const MAX_BASES: usize = 16;
const FAILURE_LIFE: Duration = Duration::from_secs(3600);
/// For what a cancelled run leaves behind.
const LEFTOVER_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct BuildCache(PathBuf);

impl BuildCache {
    pub fn of(host: &Host) -> io::Result<Self> {
        let open = |root: &Path| {
            let folder = root.join("builds");
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            tempfile::tempfile_in(&folder).map(|_| Self(folder))
        };
        host.cache
            .as_deref()
            .and_then(|cache| open(cache).ok())
            .map_or_else(|| open(host.spare_cache()?), Ok)
    }

    pub fn path(&self, key: &str, kind: &str) -> PathBuf {
        self.0.join(format!("{key}.{kind}"))
    }

    pub fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.0)
    }

    /// Held while a base is built, so that it is built once.
    pub fn lock(&self, key: &str) -> io::Result<File> {
        let lock = File::create(self.path(key, "lock"))?;
        lock.lock().map(|()| lock)
    }

    /// Also marks it as used. An empty one stands for a build that did not finish, and soon lapses.
    pub fn base(&self, key: &str) -> Option<File> {
        let file = File::open(self.path(key, "base")).ok()?;
        let facts = file.metadata().ok()?;
        if facts.len() == 0 {
            return (facts.modified().ok()?.elapsed().unwrap_or_default() < FAILURE_LIFE)
                .then_some(file);
        }
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    pub fn tidy(&self) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let aged = entries.filter_map(|entry| {
            Some((entry.metadata().ok()?.modified().ok()?.elapsed().ok()?, entry.path()))
        });
        let (mut bases, others): (Vec<_>, Vec<_>) =
            aged.partition(|(_, path)| path.extension() == Some("base".as_ref()));
        bases.sort();
        let is_leftover = |(age, path): &(Duration, PathBuf)| {
            *age > LEFTOVER_LIFE && !path.with_extension("base").exists()
        };
        for (_, path) in
            bases.into_iter().skip(MAX_BASES).chain(others.into_iter().filter(is_leftover))
        {
            let _ = fs::remove_file(path);
        }
    }
}

pub fn unwritable(error: io::Error) -> Fault {
    Fault::new("cannot keep a build", error)
}
