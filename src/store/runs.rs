//! A run's way from queued to its end.

use std::fmt;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::outbox::{self, MessageKind};
use super::{Store, Transaction, jobs, now};
use crate::grade::{Job, Plan};
use crate::problem::Seed;
use crate::report::{Report, TaskReport};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(pub i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Queued,
    Running,
    Done,
    Superseded,
    Cancelled,
    Fault,
}

impl RunState {
    fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Superseded => "superseded",
            Self::Cancelled => "cancelled",
            Self::Fault => "fault",
        }
    }

    fn parse(name: String) -> Result<Self> {
        Ok(serde_json::from_value(name.into())?)
    }
}

/// A run as the API shows it.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub id: RunId,
    pub state: RunState,
    pub repo: String,
    pub pr: i64,
    pub sha: String,
    pub author: Option<String>,
    pub assignment: String,
    pub received_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub fault: Option<String>,
    pub report: Option<Report>,
}

#[derive(Debug, Default)]
pub struct RunFilter {
    pub state: Option<RunState>,
    pub before: Option<RunId>,
    pub limit: u32,
}

pub enum Rerun {
    Queued(RunId),
    /// The submission is being graded by this run.
    Busy(RunId),
    NoSuchRun,
}

/// What the results of a run's jobs add up to so far.
pub enum Progress {
    Waiting,
    Report(Report),
    Fault(String),
}

const SELECT_RUN: &str = "
    SELECT r.id, r.state, r.report, r.fault, r.finished_at, s.sha, s.assignment_id, s.received_at,
           p.repo, p.number, p.author_login
    FROM runs r JOIN submissions s ON s.id = r.submission_id JOIN pull_requests p ON p.id = s.pull_request_id";

fn run_from(row: &AnyRow) -> Result<Run> {
    let report: Option<String> = row.try_get("report")?;
    let finished_at: Option<i64> = row.try_get("finished_at")?;
    Ok(Run {
        id: RunId(row.try_get("id")?),
        state: RunState::parse(row.try_get("state")?)?,
        repo: row.try_get("repo")?,
        pr: row.try_get("number")?,
        sha: row.try_get("sha")?,
        author: row.try_get("author_login")?,
        assignment: row.try_get("assignment_id")?,
        received_at: Timestamp::from_millisecond(row.try_get("received_at")?)?,
        finished_at: finished_at.map(Timestamp::from_millisecond).transpose()?,
        fault: row.try_get("fault")?,
        report: report.as_deref().map(serde_json::from_str).transpose()?,
    })
}

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        let query = sqlx::query(AssertSqlSafe(format!("{SELECT_RUN} WHERE r.id = $1")));
        query.bind(id.0).fetch_optional(&self.pool).await?.as_ref().map(run_from).transpose()
    }

    /// Newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        let sql = format!(
            "{SELECT_RUN} WHERE r.id < $1 AND ($2 = '' OR r.state = $2) ORDER BY r.id DESC LIMIT $3"
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(filter.before.map_or(i64::MAX, |id| id.0));
        let query =
            query.bind(filter.state.map_or("", RunState::name)).bind(i64::from(filter.limit));
        query.fetch_all(&self.pool).await?.iter().map(run_from).collect()
    }

    pub async fn rerun(&self, id: RunId) -> Result<Rerun> {
        let mut tx = self.begin().await?;
        let query = sqlx::query_scalar("SELECT submission_id FROM runs WHERE id = $1").bind(id.0);
        let Some(submission) = query.fetch_optional(&mut *tx).await? else {
            return Ok(Rerun::NoSuchRun);
        };
        if let Some((active, RunState::Queued | RunState::Running)) =
            standing_of(&mut tx, submission).await?
        {
            return Ok(Rerun::Busy(active));
        }
        let run = queue(&mut tx, submission).await?;
        self.commit(tx).await?;
        Ok(Rerun::Queued(run))
    }

    /// Queued runs that have their snapshot, but no jobs yet.
    pub async fn unplanned_runs(&self) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT r.id FROM runs r JOIN submissions s ON s.id = r.submission_id
             WHERE r.state = 'queued' AND r.settled IS NULL AND s.snapshot IN ('stored', 'too_large') ORDER BY r.id",
        );
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }

    /// `progress` is what the plan adds up to without any job.
    pub async fn save_plan(&self, run: RunId, plan: &Plan, progress: &Progress) -> Result<()> {
        let mut tx = self.begin().await?;
        let query = sqlx::query(
            "UPDATE runs SET settled = $1 WHERE id = $2 AND state = 'queued' AND settled IS NULL",
        );
        if query
            .bind(serde_json::to_string(&plan.settled)?)
            .bind(run.0)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 1
        {
            for job in &plan.jobs {
                jobs::insert(&mut tx, run, job).await?;
            }
            record(&mut tx, run, progress).await?;
        }
        self.commit(tx).await
    }

    pub async fn settled_tasks(&self, run: RunId) -> Result<Vec<TaskReport>> {
        let query = sqlx::query_scalar("SELECT settled FROM runs WHERE id = $1").bind(run.0);
        let settled: Option<String> = query.fetch_one(&self.pool).await?;
        Ok(serde_json::from_str(&settled.context("the run is not planned")?)?)
    }

    /// Stores a report together with its pending comment. `ended` are the jobs that it takes in,
    /// each with those that follow it.
    pub async fn save_progress(
        &self,
        run: RunId,
        ended: &[(i64, Vec<Job>)],
        progress: &Progress,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let state =
            sqlx::query_scalar::<_, String>("SELECT state FROM runs WHERE id = $1").bind(run.0);
        let is_running = state.fetch_one(&mut *tx).await? == RunState::Running.name();
        for (job, next) in ended {
            let query =
                sqlx::query("UPDATE jobs SET is_news = 0 WHERE id = $1 AND is_news = 1").bind(job);
            let was_news = query.execute(&mut *tx).await?.rows_affected() == 1;
            for next in next.iter().filter(|_| was_news && is_running) {
                jobs::insert(&mut tx, run, next).await?;
            }
        }
        record(&mut tx, run, progress).await?;
        self.commit(tx).await
    }
}

/// Does nothing to a run that has ended meanwhile.
pub(super) async fn record(tx: &mut Transaction, run: RunId, progress: &Progress) -> Result<()> {
    let (state, report, fault) = match progress {
        Progress::Waiting => return Ok(()),
        Progress::Report(report) => (
            if report.partial { RunState::Running } else { RunState::Done },
            Some(serde_json::to_string(report)?),
            None,
        ),
        Progress::Fault(fault) => (RunState::Fault, None, Some(fault)),
    };
    let query = sqlx::query(
        "UPDATE runs SET report = $1, fault = $2 WHERE id = $3 AND state IN ('queued', 'running')",
    );
    if query.bind(report).bind(fault).bind(run.0).execute(&mut **tx).await?.rows_affected() == 0 {
        return Ok(());
    }
    if state != RunState::Running {
        end(tx, run, state).await?;
    }
    if state == RunState::Done {
        let query = sqlx::query(
            "UPDATE submissions SET counted_run_id = $1 WHERE id = (SELECT submission_id FROM runs WHERE id = $1)",
        );
        query.bind(run.0).execute(&mut **tx).await?;
    }
    outbox::enqueue(tx, MessageKind::Comment, run).await
}

pub(super) async fn end(tx: &mut Transaction, run: RunId, state: RunState) -> Result<()> {
    let query = sqlx::query("UPDATE runs SET state = $1, finished_at = $2 WHERE id = $3");
    query.bind(state.name()).bind(now()).bind(run.0).execute(&mut **tx).await?;
    // A partial report's comment would otherwise promise more for ever.
    let query = sqlx::query(
        "UPDATE runs SET report = NULL WHERE id = $1 AND state = 'cancelled' AND report IS NOT NULL",
    );
    if query.bind(run.0).execute(&mut **tx).await?.rows_affected() == 1 {
        outbox::enqueue(tx, MessageKind::Comment, run).await?;
    }
    let query = sqlx::query(
        "UPDATE jobs SET state = 'cancelled' WHERE run_id = $1 AND state IN ('queued', 'leased')",
    );
    query.bind(run.0).execute(&mut **tx).await?;
    outbox::enqueue(tx, MessageKind::Status, run).await
}

pub(super) async fn queue(tx: &mut Transaction, submission: i64) -> Result<RunId> {
    let retry = "UPDATE submissions SET snapshot = 'wanted', snapshot_tries = 0, snapshot_due_at = 0 WHERE id = $1 AND snapshot = 'failed'";
    sqlx::query(retry).bind(submission).execute(&mut **tx).await?;
    let run = insert(tx, submission, RunState::Queued).await?;
    outbox::enqueue(tx, MessageKind::Status, run).await?;
    Ok(run)
}

pub(super) async fn insert(
    tx: &mut Transaction,
    submission: i64,
    state: RunState,
) -> Result<RunId> {
    let query = sqlx::query_scalar(
        "INSERT INTO runs (submission_id, state, seed, created_at) VALUES ($1, $2, $3, $4) RETURNING id",
    );
    let query =
        query.bind(submission).bind(state.name()).bind(Seed::fresh()?.to_string()).bind(now());
    Ok(RunId(query.fetch_one(&mut **tx).await?))
}

/// The run that speaks for a submission: one under way, or else the counted one, or the last.
pub(super) async fn standing_of(
    tx: &mut Transaction,
    submission: i64,
) -> Result<Option<(RunId, RunState)>> {
    let query = sqlx::query_as(
        "SELECT r.id, r.state FROM runs r JOIN submissions s ON s.id = r.submission_id WHERE s.id = $1
         ORDER BY CASE WHEN r.state IN ('queued', 'running') THEN 0 WHEN r.id = s.counted_run_id THEN 1 ELSE 2 END, r.id DESC
         LIMIT 1",
    );
    query.bind(submission).fetch_optional(&mut **tx).await?.map(with_state).transpose()
}

pub(super) async fn active_of(
    tx: &mut Transaction,
    pull_request: i64,
) -> Result<Vec<(RunId, RunState)>> {
    let query = sqlx::query_as(
        "SELECT r.id, r.state FROM runs r JOIN submissions s ON s.id = r.submission_id
         WHERE s.pull_request_id = $1 AND r.state IN ('queued', 'running')",
    );
    query.bind(pull_request).fetch_all(&mut **tx).await?.into_iter().map(with_state).collect()
}

fn with_state((id, state): (i64, String)) -> Result<(RunId, RunState)> {
    Ok((RunId(id), RunState::parse(state)?))
}
