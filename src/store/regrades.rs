//! Grading every submission of an assignment again. Nothing counts until it is applied.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::Row;
use utoipa::ToSchema;

use super::audit::{Act, Action};
use super::query::Select;
use super::{
    Store, Transaction, audit, lifecycle, now, outbox, parsed, snapshots, students, timestamp,
};
use crate::course::Assignment;
use crate::marks::RunId;
use crate::policy::RunState;
use crate::problem::Seed;
use crate::text::named;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RegradeState {
    Running,
    /// Every run has ended, and it waits to be applied or discarded.
    Ready,
    Applied,
    Discarded,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Regrade {
    pub id: i64,
    pub assignment: String,
    pub state: RegradeState,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub runs: i64,
    pub runs_left: i64,
    /// Those that ended without a result. Their submissions keep the one they have.
    pub runs_failed: i64,
}

impl Regrade {
    pub fn is_open(&self) -> bool {
        matches!(self.state, RegradeState::Running | RegradeState::Ready)
    }
}

#[derive(Debug, Clone, Default)]
pub struct RegradeFilter {
    pub id: Option<i64>,
    pub assignment: Option<String>,
    pub only_open: bool,
    pub before: Option<i64>,
    pub limit: u32,
}

impl Store {
    /// Gives the new one's id, or as an error that of one which is still open.
    pub async fn start_regrade(
        &self,
        assignment: &Assignment,
        actor: &str,
    ) -> Result<Result<i64, i64>> {
        let mut tx = self.begin().await?;
        let open = sqlx::query_scalar(
            "SELECT id FROM regrades WHERE assignment_id = $1 AND state = 'open'",
        );
        if let Some(open) = open.bind(&assignment.id).fetch_optional(&mut *tx).await? {
            return Ok(Err(open));
        }
        let blob = snapshots::insert_assignment(&mut tx, assignment).await?;
        let query = sqlx::query_scalar(
            "INSERT INTO regrades (assignment_id, assignment_blob, state, created_by, created_at)
             VALUES ($1, $2, 'open', $3, $4) RETURNING id",
        );
        let id: i64 = query
            .bind(&assignment.id)
            .bind(&blob)
            .bind(actor)
            .bind(now())
            .fetch_one(&mut *tx)
            .await?;
        // The code is all in, so one seed for the class gives nothing away.
        let query = sqlx::query(
            "INSERT INTO runs (submission_id, state, seed, created_at, cause, is_background, assignment_blob, regrade_id, link_salt)
             SELECT id, 'queued', $1, $2, 'regrade', 1, $3, $4, $1 FROM submissions
             WHERE assignment_id = $5 AND snapshot <> 'failed' AND is_stopped = 0 AND (is_dismissed = 0 OR counted_run_id IS NOT NULL) ORDER BY id",
        );
        let query = query.bind(Seed::fresh()?.to_string()).bind(now()).bind(&blob).bind(id);
        let runs = query.bind(&assignment.id).execute(&mut *tx).await?.rows_affected();
        let act = Act::new(actor, Action::RegradeStarted, json!({"regrade": id, "runs": runs}));
        audit::append(&mut tx, Act { assignment: Some(&assignment.id), ..act }).await?;
        self.commit(tx).await.map(|()| Ok(id))
    }

    /// Newest first.
    pub async fn regrades(&self, filter: &RegradeFilter) -> Result<Vec<Regrade>> {
        let select = Select::new(
            "SELECT g.id, g.assignment_id, g.state, g.created_by, g.created_at,
                 (SELECT COUNT(*) FROM runs WHERE regrade_id = g.id) AS runs,
                 (SELECT COUNT(*) FROM runs WHERE regrade_id = g.id AND state IN ('queued', 'running')) AS runs_left,
                 (SELECT COUNT(*) FROM runs WHERE regrade_id = g.id AND state IN ('fault', 'cancelled')) AS runs_failed
             FROM regrades g",
        );
        let select = select.given("g.id = ?", filter.id).given("g.id < ?", filter.before);
        let select = select.given("g.assignment_id = ?", filter.assignment.clone());
        let select = select.given("g.state = ?", filter.only_open.then(|| "open".to_owned()));
        let regrade = |row: &sqlx::any::AnyRow| {
            let (state, runs_left): (String, i64) =
                (row.try_get("state")?, row.try_get("runs_left")?);
            Ok(Regrade {
                id: row.try_get("id")?,
                assignment: row.try_get("assignment_id")?,
                state: match (state.as_str(), runs_left) {
                    ("open", 0) => RegradeState::Ready,
                    ("open", _) => RegradeState::Running,
                    _ => parsed(state)?,
                },
                created_by: row.try_get("created_by")?,
                created_at: timestamp(row.try_get("created_at")?)?,
                runs: row.try_get("runs")?,
                runs_left,
                runs_failed: row.try_get("runs_failed")?,
            })
        };
        select.fetch(&self.pool, "g.id DESC", filter.limit).await?.iter().map(regrade).collect()
    }

    /// For one that is ready. False if it has been closed meanwhile.
    pub async fn apply_regrade(
        &self,
        regrade: &Regrade,
        actor: &str,
        changes: serde_json::Value,
    ) -> Result<bool> {
        let mut tx = self.begin().await?;
        if !close(&mut tx, regrade, RegradeState::Applied).await? {
            return Ok(false);
        }
        let done = sqlx::query_scalar(
            "SELECT id FROM runs WHERE regrade_id = $1 AND state = 'done' ORDER BY id",
        );
        for run in done.bind(regrade.id).fetch_all(&mut *tx).await?.into_iter().map(RunId) {
            if lifecycle::count(&mut tx, run).await? {
                outbox::enqueue_regraded(&mut tx, run).await?;
            }
        }
        // They would bring the old tasks back when they end.
        let outdated = sqlx::query_scalar(
            "SELECT r.id FROM runs r JOIN submissions s ON s.id = r.submission_id JOIN runs counted ON counted.id = s.counted_run_id
             WHERE r.state IN ('queued', 'running') AND counted.regrade_id = $1 AND r.assignment_blob <> counted.assignment_blob",
        );
        for run in outdated.bind(regrade.id).fetch_all(&mut *tx).await? {
            lifecycle::end(&mut tx, RunId(run), RunState::Cancelled).await?;
        }
        students::touch_all(&mut tx).await?;
        let act = Act::new(
            actor,
            Action::RegradeApplied,
            json!({"regrade": regrade.id, "changes": changes}),
        );
        audit::append(&mut tx, Act { assignment: Some(&regrade.assignment), ..act }).await?;
        self.commit(tx).await.map(|()| true)
    }

    /// False if it has been closed meanwhile.
    pub async fn discard_regrade(&self, regrade: &Regrade, actor: &str) -> Result<bool> {
        let mut tx = self.begin().await?;
        if !close(&mut tx, regrade, RegradeState::Discarded).await? {
            return Ok(false);
        }
        let query = sqlx::query(
            "UPDATE jobs SET state = 'cancelled'
             WHERE state IN ('queued', 'leased') AND run_id IN (SELECT id FROM runs WHERE regrade_id = $1)",
        );
        query.bind(regrade.id).execute(&mut *tx).await?;
        let query = sqlx::query(
            "UPDATE runs SET state = 'cancelled', report = NULL, finished_at = $1
             WHERE regrade_id = $2 AND state IN ('queued', 'running')",
        );
        query.bind(now()).bind(regrade.id).execute(&mut *tx).await?;
        let act = Act::new(actor, Action::RegradeDiscarded, json!({"regrade": regrade.id}));
        audit::append(&mut tx, Act { assignment: Some(&regrade.assignment), ..act }).await?;
        self.commit(tx).await.map(|()| true)
    }
}

async fn close(tx: &mut Transaction, regrade: &Regrade, state: RegradeState) -> Result<bool> {
    let query = sqlx::query("UPDATE regrades SET state = $1 WHERE id = $2 AND state = 'open'");
    Ok(query.bind(named(state)).bind(regrade.id).execute(&mut **tx).await?.rows_affected() == 1)
}
