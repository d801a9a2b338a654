//! Keeps the disk from filling with what nobody needs.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::store::{Leftovers, Store};

const DAY: Duration = Duration::from_hours(24);
const WORKING_DAYS: u32 = 7;
const GIT_CACHE_DAYS: u32 = 30;

pub async fn run(store: &Store, git_cache: &Path, log_days: Option<u16>) {
    loop {
        if let Err(error) = tidy(store, git_cache, log_days).await {
            tracing::warn!("cannot drop old logs and caches: {error:#}");
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

async fn tidy(store: &Store, git_cache: &Path, log_days: Option<u16>) -> Result<()> {
    let logs = log_days.map(|days| (Leftovers::Logs, days.into()));
    for (what, days) in logs.into_iter().chain([(Leftovers::Working, WORKING_DAYS)]) {
        while store.prune(what, DAY * days).await? {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    for mirror in std::fs::read_dir(git_cache).into_iter().flatten().flatten() {
        // Each fetch makes and removes files in it.
        if mirror.metadata()?.modified()?.elapsed().is_ok_and(|age| age > DAY * GIT_CACHE_DAYS) {
            tokio::fs::remove_dir_all(mirror.path()).await?;
        }
    }
    Ok(())
}
