//! A stored commit, read as a tree of files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Store;
use crate::course::{Assignment, RepoPath};
use crate::grade::{Entry, Fault, Files, Listed, MAX_FILE_BYTES, MAX_SOURCE_BYTES, Tree, files_of};
use crate::problem::Seed;

/// The files of one commit, by path.
pub type Listing = BTreeMap<String, FileRecord>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileRecord {
    /// Git's, as in `100644`.
    pub mode: String,
    pub blob: String,
    pub size: u64,
}

/// All that a run is graded from.
pub struct Snapshot {
    pub assignment: Assignment,
    pub seed: Seed,
    /// The source and its base, unless the commit was too large to keep.
    pub trees: Option<(SnapshotTree, SnapshotTree)>,
}

/// Reads block, so they belong on a blocking thread.
pub struct SnapshotTree {
    listing: Listing,
    blobs: Blobs,
}

enum Blobs {
    Stored(Store, Handle),
    /// On a machine without the database.
    Held(Arc<HashMap<String, Vec<u8>>>),
}

/// A snapshot on its way to a machine without the database. Its files' content follows it.
#[derive(Serialize, Deserialize)]
pub struct PackedSnapshot {
    assignment: Assignment,
    seed: Seed,
    listings: [Listing; 2],
}

impl PackedSnapshot {
    /// Each once, with its size.
    fn blobs(&self) -> BTreeMap<&String, u64> {
        let files = self
            .listings
            .iter()
            .flat_map(Listing::values)
            .filter(|file| file.size <= MAX_FILE_BYTES);
        files.map(|file| (&file.blob, file.size)).collect()
    }

    pub fn unpack(self, content: &mut impl Read) -> Result<Snapshot> {
        let mut held = HashMap::new();
        for (id, size) in self.blobs() {
            let mut bytes = vec![0; usize::try_from(size)?];
            content.read_exact(&mut bytes)?;
            held.insert(id.clone(), bytes);
        }
        let held = Arc::new(held);
        let trees =
            self.listings.map(|listing| SnapshotTree { listing, blobs: Blobs::Held(held.clone()) });
        Ok(Snapshot { assignment: self.assignment, seed: self.seed, trees: Some(trees.into()) })
    }
}

impl Snapshot {
    /// With its files' content.
    pub async fn pack(self) -> Result<(PackedSnapshot, Vec<u8>)> {
        let (source, base) = self.trees.context("the run has no snapshot")?;
        let listings = [source.listing.clone(), base.listing];
        let (packed, mut content) =
            (PackedSnapshot { assignment: self.assignment, seed: self.seed, listings }, Vec::new());
        for id in packed.blobs().into_keys() {
            content.extend(source.blob(id).await?);
        }
        Ok((packed, content))
    }
}

impl SnapshotTree {
    pub(super) fn in_store(store: &Store, listing: Listing) -> Self {
        Self { listing, blobs: Blobs::Stored(store.clone(), Handle::current()) }
    }

    async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        match &self.blobs {
            Blobs::Stored(store, _) => store.blob(id).await,
            Blobs::Held(held) => held.get(id).cloned().context("the file was not sent"),
        }
    }

    /// The paths whose content differs from `other`'s, or that only one of them has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let blob = |tree: &'a Self, path: &str| tree.listing.get(path).map(|file| &file.blob);
        let paths = self.listing.keys().chain(other.listing.keys()).map(String::as_str);
        paths.filter(|path| blob(self, path) != blob(other, path)).collect()
    }

    /// As [`Tree::read`], without blocking, and with a limit of the caller's.
    pub async fn fetch(&self, path: &str, max_bytes: u64) -> Result<Entry> {
        Ok(match self.listing.get(path) {
            None => Entry::Absent,
            Some(file) if file.mode == "120000" => Entry::Link,
            Some(file) if file.size > max_bytes => Entry::TooLarge,
            Some(file) => Entry::File(self.blob(&file.blob).await?),
        })
    }
}

impl Tree for SnapshotTree {
    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        let is_link = |path: &str| self.listing.get(path).is_some_and(|file| file.mode == "120000");
        if is_link(path.as_str()) || path.ancestors().any(|folder| is_link(folder.as_str())) {
            return Ok(Entry::Link);
        }
        match self.listing.get(path.as_str()) {
            None => Ok(Entry::Absent),
            Some(file) if file.size > MAX_SOURCE_BYTES => Ok(Entry::TooLarge),
            Some(_) => self.content(path).map(Entry::File),
        }
    }

    fn list(&self) -> Result<Option<Files>, Fault> {
        let files = self.listing.iter();
        Ok(files_of(files.map(|(path, file)| {
            (path.as_str(), Listed::in_git(&file.mode, &file.blob, file.size))
        })))
    }

    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault> {
        let file = self
            .listing
            .get(path.as_str())
            .ok_or_else(|| Fault::new("the snapshot has no such file", path))?;
        let content = match &self.blobs {
            Blobs::Stored(_, runtime) => runtime.block_on(self.blob(&file.blob)),
            Blobs::Held(held) => held.get(&file.blob).cloned().context("the file was not sent"),
        };
        content.map_err(|error| Fault::new("cannot read the snapshot", error))
    }
}
