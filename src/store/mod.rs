//! All SQL: submissions, snapshots, runs, the job queue and the outbox.
//!
//! Queries keep to what SQLite and PostgreSQL share.

mod intake;
mod jobs;
mod outbox;
mod runs;
mod snapshots;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyPool, Executor};
use tokio::sync::watch;

pub use intake::{Delivery, Observation, Receipt};
pub use jobs::{JobOutcome, Lease};
pub use outbox::{Allowance, IN_DOUBT, Message, MessageKind};
pub use runs::{Progress, Rerun, Run, RunFilter, RunId, RunState};
pub use snapshots::{FileRecord, Listing, Snapshot, SnapshotTree, WantedSnapshot};

/// How long a loop sleeps when nothing in this process has changed the store.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    changes: watch::Sender<()>,
}

impl Store {
    /// The URL of an SQLite file, which is created if need be.
    pub fn sqlite_url(file: &Path) -> Result<String> {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
        let file = std::path::absolute(file)?;
        let path = percent_encode(file.as_os_str().as_encoded_bytes(), ESCAPED).to_string();
        Ok(format!("sqlite://{path}?mode=rwc"))
    }

    pub async fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().max_connections(4).after_connect(|connection, _| {
            // FULL, so that an acknowledged delivery survives a power cut too.
            let pragmas =
                "PRAGMA busy_timeout = 8000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
            Box::pin(async move { connection.execute(pragmas).await.map(drop) })
        });
        let pool = options.connect(url).await.context("cannot open the database")?;
        match sqlx::migrate!("migrations/sqlite").run(&pool).await {
            Err(MigrateError::VersionMissing(_)) => {
                anyhow::bail!("the database is from a newer gpugrade")
            }
            result => result.context("cannot migrate the database")?,
        }
        Ok(Self { pool, changes: watch::Sender::new(()) })
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1 FROM runs LIMIT 1").execute(&self.pool).await?;
        Ok(())
    }

    /// Calls `step` for ever: at once if it found work, and else when there may be some.
    pub async fn keep_doing<F: Future<Output = Result<bool>>>(
        &self,
        what: &str,
        mut step: impl FnMut() -> F,
    ) {
        let mut changes = self.changes.subscribe();
        loop {
            changes.mark_unchanged();
            match step().await {
                Ok(true) => {}
                Ok(false) => drop(tokio::time::timeout(POLL_INTERVAL, changes.changed()).await),
                Err(error) => {
                    tracing::error!("{what} failed, and will be tried again: {error:#}");
                    tokio::time::sleep(2 * POLL_INTERVAL).await;
                }
            }
        }
    }

    /// Makes every loop of this process look for work now.
    pub fn wake(&self) {
        self.changes.send_replace(());
    }

    async fn begin(&self) -> Result<Transaction> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }

    async fn commit(&self, transaction: Transaction) -> Result<()> {
        transaction.commit().await?;
        self.wake();
        Ok(())
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn after(delay: Duration) -> i64 {
    now().saturating_add(i64::try_from(delay.as_millis()).unwrap_or(i64::MAX))
}

/// One second, doubled for each earlier try, up to about an hour.
fn back_off(earlier_tries: i64) -> Duration {
    Duration::from_secs(1 << earlier_tries.clamp(0, 12))
}

#[cfg(test)]
mod tests;
