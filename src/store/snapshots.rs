//! Each submission's source, base and assignment, with unchanged content shared.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::lifecycle::{self, Cause, Progress};
use super::{RunId, RunState, Store, SubmissionId, Transaction, after, back_off, hash, now};
use crate::course::{Assignment, RepoPath};
use crate::grade::{Entry, Fault, Files, Listed, MAX_SOURCE_BYTES, Tree, files_of};
use crate::problem::Seed;

/// After this many the run is a fault. The snapshot is still sought for about an hour.
const TRIES_BEFORE_FAULT: i64 = 5;
const MAX_TRIES: i64 = 13;

/// The files of one commit, by path.
pub type Listing = BTreeMap<String, FileRecord>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileRecord {
    /// Git's, as in `100644`.
    pub mode: String,
    pub blob: String,
    pub size: u64,
}

#[derive(Debug, sqlx::FromRow)]
pub struct WantedSnapshot {
    id: i64,
    snapshot_tries: i64,
    pub repo: String,
    pub number: i64,
    pub sha: String,
    pub base_branch: String,
    pub base_sha: String,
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
    store: Store,
    runtime: Handle,
    listing: Listing,
}

impl SnapshotTree {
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
            Some(file) => Entry::File(self.store.blob(&file.blob).await?),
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
        self.runtime
            .block_on(self.store.blob(&file.blob))
            .map_err(|error| Fault::new("cannot read the snapshot", error))
    }
}

/// Returns its blob's id.
pub(super) async fn insert_assignment(
    tx: &mut Transaction,
    assignment: &Assignment,
) -> Result<String> {
    let json = serde_json::to_vec(assignment)?;
    let id = hash(&json);
    insert_blob(tx, &id, json).await.map(|()| id)
}

async fn insert_blob(tx: &mut Transaction, id: &str, content: Vec<u8>) -> Result<()> {
    let query =
        sqlx::query("INSERT INTO blobs (id, content) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    query.bind(id).bind(content).execute(&mut **tx).await?;
    Ok(())
}

impl Store {
    pub async fn has_blob(&self, id: &str) -> Result<bool> {
        Ok(sqlx::query("SELECT id FROM blobs WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    pub async fn save_blobs(&self, blobs: Vec<(String, Vec<u8>)>) -> Result<()> {
        let mut tx = self.begin().await?;
        for (id, content) in blobs {
            insert_blob(&mut tx, &id, content).await?;
        }
        Ok(tx.commit().await?)
    }

    async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT content FROM blobs WHERE id = $1").bind(id);
        query.fetch_one(&self.pool).await.with_context(|| format!("blob {id}"))
    }

    /// Those that are due, oldest first.
    pub async fn wanted_snapshots(&self) -> Result<Vec<WantedSnapshot>> {
        let query = sqlx::query_as(
            "SELECT s.id, s.snapshot_tries, p.repo, p.number, s.sha, s.base_branch, s.base_sha
             FROM submissions s JOIN pull_requests p ON p.id = s.pull_request_id
             WHERE s.snapshot = 'wanted' AND s.snapshot_due_at <= $1 ORDER BY s.id LIMIT 256",
        );
        Ok(query.bind(now()).fetch_all(&self.pool).await?)
    }

    /// `trees` are the blobs that list the source and its base, or `None` for too large a commit.
    pub async fn save_snapshot(
        &self,
        wanted: &WantedSnapshot,
        trees: Option<(String, String)>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let state = if trees.is_some() { "stored" } else { "too_large" };
        let (source, base) = trees.unzip();
        let query = sqlx::query(
            "UPDATE submissions SET snapshot = $1, source_tree = $2, base_tree = $3 WHERE id = $4",
        );
        query.bind(state).bind(source).bind(base).bind(wanted.id).execute(&mut *tx).await?;
        // With no snapshot until now, its lack was the only fault that a run could have had.
        let submission = SubmissionId(wanted.id);
        if let Some((_, RunState::Fault)) = lifecycle::standing_of(&mut tx, submission).await? {
            lifecycle::queue(&mut tx, submission, Cause::Push).await?;
        }
        self.commit(tx).await
    }

    pub async fn snapshot_failed(&self, wanted: &WantedSnapshot, fault: String) -> Result<()> {
        let mut tx = self.begin().await?;
        let tries = wanted.snapshot_tries + 1;
        let query = sqlx::query(
            "UPDATE submissions SET snapshot = $1, snapshot_tries = $2, snapshot_due_at = $3 WHERE id = $4",
        );
        let query = query.bind(if tries < MAX_TRIES { "wanted" } else { "failed" }).bind(tries);
        query
            .bind(after(back_off(wanted.snapshot_tries)))
            .bind(wanted.id)
            .execute(&mut *tx)
            .await?;
        if tries >= TRIES_BEFORE_FAULT {
            let waiting = sqlx::query_scalar(
                "SELECT id FROM runs WHERE submission_id = $1 AND state = 'queued'",
            );
            for run in waiting.bind(wanted.id).fetch_all(&mut *tx).await? {
                lifecycle::record(&mut tx, RunId(run), &Progress::Fault(fault.clone())).await?;
            }
        }
        self.commit(tx).await
    }

    pub async fn assignment_of(&self, run: RunId) -> Result<Assignment> {
        let query = sqlx::query_scalar("SELECT assignment_blob FROM runs WHERE id = $1");
        let blob: String = query.bind(run.0).fetch_one(&self.pool).await?;
        Ok(serde_json::from_slice(&self.blob(&blob).await?)?)
    }

    pub async fn snapshot(&self, run: RunId) -> Result<Snapshot> {
        let query = sqlx::query_as(
            "SELECT r.seed, s.source_tree, s.base_tree FROM runs r JOIN submissions s ON s.id = r.submission_id WHERE r.id = $1",
        );
        let (seed, source, base): (String, Option<String>, Option<String>) =
            query.bind(run.0).fetch_one(&self.pool).await?;
        let trees = match source.zip(base) {
            Some((source, base)) => Some((self.tree(&source).await?, self.tree(&base).await?)),
            None => None,
        };
        Ok(Snapshot {
            assignment: self.assignment_of(run).await?,
            seed: seed.parse().map_err(anyhow::Error::msg)?,
            trees,
        })
    }

    async fn tree(&self, id: &str) -> Result<SnapshotTree> {
        let listing = serde_json::from_slice(&self.blob(id).await?)?;
        Ok(SnapshotTree { store: self.clone(), runtime: Handle::current(), listing })
    }
}
