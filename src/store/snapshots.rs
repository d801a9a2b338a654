//! Each submission's source, base and assignment, with unchanged content shared.

use anyhow::{Context, Result};

use super::lifecycle::{self, Cause, Progress};
use super::{
    RunId, RunState, Snapshot, SnapshotTree, Store, SubmissionId, Transaction, after, back_off,
    hash, now,
};
use crate::course::Assignment;

/// After this many the run is a fault. The snapshot is still sought for about an hour.
const TRIES_BEFORE_FAULT: i64 = 5;
const MAX_TRIES: i64 = 13;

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

pub(super) struct Blob {
    pub id: String,
    content: Vec<u8>,
}

impl Blob {
    pub fn of(assignment: &Assignment) -> Result<Self> {
        let content = serde_json::to_vec(assignment)?;
        Ok(Self { id: hash(&content), content })
    }

    pub async fn insert(&self, tx: &mut Transaction) -> Result<()> {
        let query =
            sqlx::query("INSERT INTO blobs (id, content) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        query.bind(&self.id).bind(&self.content).execute(&mut **tx).await?;
        Ok(())
    }
}

/// Returns its blob's id.
pub(super) async fn insert_assignment(
    tx: &mut Transaction,
    assignment: &Assignment,
) -> Result<String> {
    let blob = Blob::of(assignment)?;
    blob.insert(tx).await.map(|()| blob.id)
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
            Blob { id, content }.insert(&mut tx).await?;
        }
        tx.commit().await
    }

    pub(super) async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT content FROM blobs WHERE id = $1").bind(id);
        query.fetch_one(&self.pool).await.with_context(|| format!("blob {id}"))
    }

    /// Those that are due, oldest first.
    pub async fn wanted_snapshots(&self) -> Result<Vec<WantedSnapshot>> {
        let query = sqlx::query_as(
            "SELECT s.id, s.snapshot_tries, p.repo, p.number, s.sha, s.base_branch, s.base_sha
             FROM submissions s JOIN pull_requests p ON p.id = s.pull_request_id
             WHERE s.snapshot = 'wanted' AND s.snapshot_due_at <= $1 ORDER BY s.snapshot_due_at, s.id LIMIT 256",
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
            "UPDATE submissions SET snapshot = $1, source_tree = $2, base_tree = $3 WHERE id = $4 AND snapshot <> 'stored'",
        );
        if query
            .bind(state)
            .bind(source)
            .bind(base)
            .bind(wanted.id)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(());
        }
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
            "UPDATE submissions SET snapshot = $1, snapshot_tries = $2, snapshot_due_at = $3 WHERE id = $4 AND snapshot = 'wanted'",
        );
        let query = query.bind(if tries < MAX_TRIES { "wanted" } else { "failed" }).bind(tries);
        // Another server may have got it meanwhile.
        let query = query.bind(after(back_off(wanted.snapshot_tries))).bind(wanted.id);
        if query.execute(&mut *tx).await?.rows_affected() == 1 && tries >= TRIES_BEFORE_FAULT {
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
        Ok(SnapshotTree::in_store(self, listing))
    }
}
