//! Drops what old runs no longer need. Verdicts, points, findings and snapshots always stay.

use std::time::Duration;

use anyhow::Result;

use super::{Store, Transaction, now};
use crate::report::Report;

const BATCH: i64 = 50;

/// What is dropped, and the setting that holds the last run that it was dropped from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leftovers {
    /// The jobs' own copies of results, and a fault's live log.
    Working,
    Logs,
}

impl Store {
    /// From some of the runs that ended longer ago than `age`. Returns whether there may be more.
    pub async fn prune(&self, what: Leftovers, age: Duration) -> Result<bool> {
        let cursor = if what == Leftovers::Logs { "logs_pruned_to" } else { "jobs_pruned_to" };
        let done: i64 = self.setting(cursor).await?.and_then(|id| id.parse().ok()).unwrap_or(0);
        let before = now().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
        let query = sqlx::query_as::<_, (i64, i64)>(
            "SELECT id, CASE WHEN state IN ('queued', 'running') THEN $3 ELSE COALESCE(finished_at, created_at) END
             FROM runs WHERE id > $1 ORDER BY id LIMIT $2",
        );
        let runs = query.bind(done).bind(BATCH).bind(i64::MAX).fetch_all(&self.pool).await?;
        let old: Vec<i64> = runs
            .into_iter()
            .take_while(|(_, ended_at)| *ended_at < before)
            .map(|(run, _)| run)
            .collect();
        let Some(last) = old.last() else { return Ok(false) };
        let mut tx = self.begin().await?;
        for run in &old {
            match what {
                Leftovers::Logs => drop_logs(&mut tx, *run).await?,
                Leftovers::Working => {
                    for sql in [
                        "DELETE FROM jobs WHERE run_id = $1",
                        "DELETE FROM live_logs WHERE run_id = $1",
                    ] {
                        sqlx::query(sql).bind(run).execute(&mut *tx).await?;
                    }
                }
            }
        }
        tx.commit().await?;
        self.save_setting(cursor, &last.to_string()).await.map(|()| true)
    }
}

async fn drop_logs(tx: &mut Transaction, run: i64) -> Result<()> {
    let query =
        sqlx::query_scalar::<_, Option<String>>("SELECT report FROM runs WHERE id = $1").bind(run);
    let Some(report) = query.fetch_one(&mut **tx).await? else { return Ok(()) };
    let mut report: Report = serde_json::from_str(&report)?;
    report.tasks.iter_mut().for_each(|task| task.log.clear());
    let query = sqlx::query("UPDATE runs SET report = $1 WHERE id = $2")
        .bind(serde_json::to_string(&report)?);
    Ok(query.bind(run).execute(&mut **tx).await.map(drop)?)
}
