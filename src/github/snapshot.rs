//! Copies each received commit from the forge into the store, before a force-push can lose it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::git::{Mirror, Remote};
use crate::grade::{MAX_FILE_BYTES, MAX_FILES, MAX_TREE_BYTES};
use crate::store::{Signal, Store, WantedSnapshot};

/// Keeps each transaction short, so that webhooks don't wait.
const BATCH_BYTES: usize = 4 << 20;
const PARALLEL_REPOSITORIES: usize = 4;

pub struct Snapshotter {
    store: Store,
    remote: Remote,
    cache: PathBuf,
    /// One git at a time in each repository's cache.
    busy: Mutex<HashSet<String>>,
}

impl Snapshotter {
    pub fn new(store: Store, remote: Remote, cache: PathBuf) -> Arc<Self> {
        Arc::new(Self { store, remote, cache, busy: Mutex::default() })
    }

    pub async fn run(self: Arc<Self>) {
        self.store.keep_doing("taking snapshots", || self.start_due()).await;
    }

    async fn start_due(self: &Arc<Self>) -> Result<bool> {
        // Read first: a snapshot that ends during the query may still be in its answer.
        let mut busy = self.busy().clone();
        for wanted in self.store.wanted_snapshots().await? {
            if busy.len() < PARALLEL_REPOSITORIES && busy.insert(wanted.repo.clone()) {
                self.busy().insert(wanted.repo.clone());
                let this = self.clone();
                tokio::spawn(async move {
                    if let Err(error) = this.take(&wanted).await {
                        tracing::error!("cannot record a snapshot: {error:#}");
                        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                    }
                    this.busy().remove(&wanted.repo);
                    this.store.signal(Signal::Changes);
                });
            }
        }
        Ok(false)
    }

    fn busy(&self) -> std::sync::MutexGuard<'_, HashSet<String>> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn take(&self, wanted: &WantedSnapshot) -> Result<()> {
        let mirror = match Mirror::new(&self.remote, &self.cache, &wanted.repo).await {
            Ok(mirror) => mirror,
            Err(error) => {
                let fault = format!("cannot get a token for {}: {error:#}", wanted.repo);
                tracing::warn!("{fault}");
                return self.store.snapshot_failed(wanted, fault).await;
            }
        };
        match self.copy_trees(&mirror, wanted).await {
            Ok(trees) => self.store.save_snapshot(wanted, trees).await,
            Err(error) => {
                let fault = format!("cannot take a snapshot: {error:#}");
                tracing::warn!(repo = wanted.repo, pr = wanted.number, "{fault}");
                if ["lock", "corrupt", "bad object"].iter().any(|damage| fault.contains(damage)) {
                    mirror.discard().await?;
                }
                self.store.snapshot_failed(wanted, fault).await
            }
        }
    }

    async fn copy_trees(
        &self,
        mirror: &Mirror,
        wanted: &WantedSnapshot,
    ) -> Result<Option<(String, String)>> {
        let base = mirror.fetch(wanted).await?;
        let base = self.copy_tree(mirror, &base).await?;
        // Then the course is at fault, not the student.
        let base = base.ok_or_else(|| {
            anyhow::anyhow!("the base branch is past the limits on a commit's size")
        })?;
        Ok(self.copy_tree(mirror, &wanted.sha).await?.map(|source| (source, base)))
    }

    /// Returns the id of the tree's listing, or `None` if it is too large.
    async fn copy_tree(&self, mirror: &Mirror, commit: &str) -> Result<Option<String>> {
        let tree = mirror.tree_id(commit).await?;
        if self.store.has_blob(&tree).await? {
            return Ok(Some(tree));
        }
        let Some(listing) = mirror.list(&tree, MAX_FILES).await? else { return Ok(None) };
        let kept: Vec<_> = listing.values().filter(|file| file.size <= MAX_FILE_BYTES).collect();
        if kept.iter().map(|file| file.size).sum::<u64>() > MAX_TREE_BYTES {
            return Ok(None);
        }
        let (mut reader, mut batch, mut batch_bytes) = (mirror.blobs()?, Vec::new(), 0);
        for file in kept {
            if !self.store.has_blob(&file.blob).await? {
                let content = reader.read(file).await?;
                batch_bytes += content.len();
                batch.push((file.blob.clone(), content));
            }
            if batch_bytes > BATCH_BYTES {
                self.store.save_blobs(std::mem::take(&mut batch)).await?;
                batch_bytes = 0;
            }
        }
        // Last, so that a stored listing proves that its files are stored.
        batch.push((tree.clone(), serde_json::to_vec(&listing)?));
        self.store.save_blobs(batch).await?;
        Ok(Some(tree))
    }
}
