//! All SQL: submissions, snapshots, runs, the job queue, the outbox, students and their ledgers.
//!
//! Queries keep to what SQLite and PostgreSQL share.

mod audit;
mod dating;
mod enrolment;
mod intake;
mod jobs;
mod keyed_requests;
mod ledger;
mod lifecycle;
mod live_log;
mod outbox;
mod pacing;
mod query;
mod queue;
mod regrades;
mod reruns;
mod runs;
mod sessions;
mod settings;
mod snapshots;
mod students;
mod tokens;
mod turns;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyPool, Executor};
use tokio::sync::watch;

pub use audit::{Act, Action, AuditEntry, AuditFilter};
pub use enrolment::Enrolment;
pub use intake::{Account, Delivery, Observation, Placement, Receipt, Source};
pub use jobs::{JobOutcome, Lease};
pub use keyed_requests::Keyed;
pub use ledger::Ledger;
pub use lifecycle::{Cause, Progress};
pub use outbox::{Allowance, IN_DOUBT, Item, Message, Note, Posted};
pub use queue::{Queue, Waiting};
pub use regrades::{Regrade, RegradeFilter, RegradeState};
pub use reruns::Rerun;
pub use runs::{Run, RunFilter, RunState};
pub use sessions::Credential;
pub use snapshots::{FileRecord, Listing, Snapshot, SnapshotTree, WantedSnapshot};
pub use tokens::{Scope, Token};

pub use crate::marks::{RunId, StudentId, SubmissionId};
use crate::text::named;

const HOUR_MS: i64 = 3_600_000;
/// How long a loop sleeps when nothing in this process has changed the store.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    changes: watch::Sender<()>,
    /// When any server first used this database, and when this process began to.
    first_start: i64,
    opened_at: i64,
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
        let first_start =
            settings::first(&pool, "first_start", &now().to_string()).await?.parse()?;
        let store = Self { pool, changes: watch::Sender::new(()), first_start, opened_at: now() };
        store.make_missing_digests().await?;
        Ok(store)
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
    Timestamp::now().as_millisecond()
}

fn timestamp(milliseconds: i64) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(milliseconds)?)
}

/// A variant is stored under the name that it has in JSON.
fn parsed<T: DeserializeOwned>(name: String) -> Result<T> {
    Ok(serde_json::from_value(name.into())?)
}

pub fn hash(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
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
