//! A run's way from queued to its end.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::Item;
use super::runs::RunState;
use super::signals::Signal;
use super::{Store, Transaction, jobs, live_log, now, outbox, parsed, snapshots, students, turns};
use crate::course::Assignment;
use crate::grade::{Job, Plan};
use crate::marks::{RunId, SubmissionId};
use crate::problem::Seed;
use crate::report::{Digest, Report, TaskReport};
use crate::text::named;

/// Few enough that new work never waits behind the planning of a regrade.
const PLANS_AT_ONCE: i64 = 8;

/// Why a run was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Push,
    /// Found when its repository was first checked.
    Import,
    /// It was overtaken or withdrawn, but could count.
    CatchUp,
    Staff,
    /// A student's rerun, which replaces a fault or a time-out.
    Retry,
    /// A student's rerun with nothing to replace. It never counts.
    Practice,
    /// It counts once its regrade is applied.
    Regrade,
}

impl Cause {
    pub fn is_background(self) -> bool {
        matches!(self, Self::Import | Self::CatchUp | Self::Regrade)
    }

    /// Whether its result becomes its submission's.
    pub fn counts(self) -> bool {
        !matches!(self, Self::Practice | Self::Regrade)
    }
}

/// What the results of a run's jobs add up to so far.
pub enum Progress {
    Waiting,
    Report(Report),
    Fault(String),
    /// A fault after which only staff can have the submission graded again.
    Stopped(String),
}

impl Store {
    /// Some of the queued runs that have their snapshot, but no jobs yet.
    pub async fn unplanned_runs(&self) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT r.id FROM runs r JOIN submissions s ON s.id = r.submission_id
             WHERE r.state = 'queued' AND r.settled IS NULL AND s.snapshot IN ('stored', 'too_large')
             ORDER BY r.is_background, r.id LIMIT $1",
        );
        Ok(query.bind(PLANS_AT_ONCE).fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }

    /// `progress` is what the plan adds up to without any job.
    pub async fn save_plan(&self, run: RunId, plan: &Plan, progress: &Progress) -> Result<()> {
        let mut tx = self.begin().await?;
        let query = sqlx::query(
            "UPDATE runs SET settled = $1 WHERE id = $2 AND state = 'queued' AND settled IS NULL",
        );
        let query = query.bind(serde_json::to_string(&plan.settled)?).bind(run.0);
        if query.execute(&mut *tx).await?.rows_affected() == 1 {
            jobs::insert(&mut tx, run, &plan.jobs).await?;
            record(&mut tx, run, progress).await?;
        }
        self.commit(tx).await?;
        self.signal(Signal::Jobs);
        Ok(())
    }

    pub async fn settled_tasks(&self, run: RunId) -> Result<Vec<TaskReport>> {
        let query = sqlx::query_scalar("SELECT settled FROM runs WHERE id = $1").bind(run.0);
        let settled: Option<String> = query.fetch_one(&self.pool).await?;
        Ok(serde_json::from_str(&settled.context("the run is not planned")?)?)
    }

    /// The results that a run must keep, because the student's same files were graded before.
    /// Otherwise a racy kernel could be handed in until it passes.
    pub async fn lasting_results(
        &self,
        run: RunId,
        assignment: &Assignment,
    ) -> Result<Vec<TaskReport>> {
        let query = sqlx::query_as::<_, (String, String)>(
        "SELECT counted.report, counted.assignment_blob FROM runs r JOIN submissions s ON s.id = r.submission_id
         JOIN submissions twin ON twin.account_id = s.account_id AND twin.assignment_id = s.assignment_id
            AND (twin.source_tree = s.source_tree OR twin.sha = s.sha)
         JOIN runs counted ON counted.id = twin.counted_run_id
         WHERE r.id = $1 AND r.cause IN ('push', 'import', 'catch_up', 'retry') ORDER BY counted.id DESC LIMIT 1",
    );
        let Some((report, blob)) = query.bind(run.0).fetch_optional(&self.pool).await? else {
            return Ok(Vec::new());
        };
        let rules = self.rules(&blob).await?;
        Ok(serde_json::from_str::<Report>(&report)?.lasting_results(&rules, assignment))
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
        let start =
            sqlx::query("UPDATE runs SET state = 'running' WHERE id = $1 AND state = 'queued'");
        start.bind(run.0).execute(&mut *tx).await?;
        let is_running = facts_of(&mut tx, run).await?.state == RunState::Running;
        for (job, next) in ended {
            let query =
                sqlx::query("UPDATE jobs SET is_news = 0 WHERE id = $1 AND is_news = 1").bind(job);
            if query.execute(&mut *tx).await?.rows_affected() == 1 && is_running {
                jobs::insert(&mut tx, run, next).await?;
            }
        }
        record(&mut tx, run, progress).await?;
        let (owner, _) = turns::place_of(&mut tx, run).await?;
        turns::line_up(&mut tx, owner).await?;
        self.commit(tx).await?;
        if ended.iter().any(|(_, next)| !next.is_empty()) {
            self.signal(Signal::Jobs);
        }
        Ok(())
    }

    /// Marks the runs that a worker has begun, since a worker may not.
    pub async fn note_starts(&self) -> Result<()> {
        let begun = "SELECT r.id FROM jobs j CROSS JOIN runs r WHERE j.state = 'leased' AND r.id = j.run_id AND r.state = 'queued'";
        let runs: Vec<i64> = sqlx::query_scalar(begun).fetch_all(&self.pool).await?;
        if runs.is_empty() {
            return Ok(());
        }
        let mut tx = self.begin().await?;
        for run in runs {
            let query =
                sqlx::query("UPDATE runs SET state = 'running' WHERE id = $1 AND state = 'queued'");
            query.bind(run).execute(&mut *tx).await?;
        }
        tx.commit().await
    }

    /// Queues a skipped submission at low priority, unless something else has happened to it.
    pub async fn catch_up(&self, submission: SubmissionId, assignment: &Assignment) -> Result<()> {
        let mut tx = self.begin().await?;
        if let Some((run, RunState::Superseded | RunState::Cancelled)) =
            standing_of(&mut tx, submission).await?
            && !facts_of(&mut tx, run).await?.is_held
        {
            let run = queue(&mut tx, submission, Cause::CatchUp).await?;
            grade_by(&mut tx, run, assignment).await?;
        }
        self.commit(tx).await
    }

    /// For runs that an earlier release finished.
    pub(super) async fn make_missing_digests(&self) -> Result<()> {
        let query = sqlx::query_scalar(
            "SELECT id FROM runs WHERE state = 'done' AND NOT EXISTS (SELECT 1 FROM digests WHERE run_id = runs.id)",
        );
        for runs in query.fetch_all(&self.pool).await?.chunks(200) {
            let mut tx = self.begin().await?;
            for &run in runs {
                let query =
                    sqlx::query_scalar::<_, String>("SELECT report FROM runs WHERE id = $1");
                let report = serde_json::from_str(&query.bind(run).fetch_one(&mut *tx).await?)?;
                save_digest(&mut tx, RunId(run), &report).await?;
                sqlx::query("UPDATE digests SET stands = 1 WHERE run_id = $1")
                    .bind(run)
                    .execute(&mut *tx)
                    .await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}

/// What the steps below need to know of a run.
pub(super) struct Facts {
    pub state: RunState,
    pub cause: Cause,
    pub submission: SubmissionId,
    /// Its submission's.
    pub counted: Option<RunId>,
    /// It is set aside or stopped, and only staff can have it graded again.
    pub is_held: bool,
}

pub(super) async fn facts_of(tx: &mut Transaction, run: RunId) -> Result<Facts> {
    let query = sqlx::query_as::<_, (String, String, i64, Option<i64>, i64)>(
        "SELECT r.state, r.cause, s.id, s.counted_run_id, s.is_dismissed + s.is_stopped
         FROM runs r JOIN submissions s ON s.id = r.submission_id WHERE r.id = $1",
    );
    let (state, cause, submission, counted, dismissed) =
        query.bind(run.0).fetch_one(&mut **tx).await?;
    Ok(Facts {
        state: parsed(state)?,
        cause: parsed(cause)?,
        submission: SubmissionId(submission),
        counted: counted.map(RunId),
        is_held: dismissed > 0,
    })
}

/// Does nothing to a run that has ended meanwhile.
pub(super) async fn record(tx: &mut Transaction, run: RunId, progress: &Progress) -> Result<()> {
    let (report, fault) = match progress {
        Progress::Waiting => return Ok(()),
        Progress::Report(report) => (Some(report), None),
        Progress::Fault(fault) | Progress::Stopped(fault) => (None, Some(fault)),
    };
    let query = sqlx::query(
        "UPDATE runs SET report = $1, fault = $2 WHERE id = $3 AND state IN ('queued', 'running')",
    );
    let query = query.bind(report.map(serde_json::to_string).transpose()?).bind(fault).bind(run.0);
    if query.execute(&mut **tx).await?.rows_affected() == 0 {
        return Ok(());
    }
    let Facts { cause, submission, .. } = facts_of(tx, run).await?;
    let counts = cause.counts();
    if matches!(progress, Progress::Stopped(_)) {
        sqlx::query("UPDATE submissions SET is_stopped = 1 WHERE id = $1")
            .bind(submission.0)
            .execute(&mut **tx)
            .await?;
    }
    match report {
        Some(report) if report.partial => {}
        Some(report) => {
            save_digest(tx, run, report).await?;
            if counts {
                count(tx, run).await?;
            }
            end(tx, run, RunState::Done).await?;
        }
        None => end(tx, run, RunState::Fault).await?,
    }
    if counts { outbox::enqueue(tx, Item::Comment(run)).await } else { Ok(()) }
}

async fn save_digest(tx: &mut Transaction, run: RunId, report: &Report) -> Result<()> {
    let digest = Digest::of(report);
    let query = sqlx::query(
        "INSERT INTO digests (run_id, is_unjudged, digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    );
    let query = query.bind(run.0).bind(i64::from(digest.is_unjudged()));
    Ok(query.bind(serde_json::to_string(&digest)?).execute(&mut **tx).await.map(drop)?)
}

/// Makes a finished run its submission's. It doesn't displace a run that was judged in full if
/// it wasn't, nor one of a regrade that was applied since it began.
pub(super) async fn count(tx: &mut Transaction, run: RunId) -> Result<bool> {
    let query = sqlx::query(
        "UPDATE submissions SET counted_run_id = $1, assignment_blob = (SELECT assignment_blob FROM runs WHERE id = $1)
         WHERE id = (SELECT submission_id FROM runs WHERE id = $1) AND NOT EXISTS (
             SELECT 1 FROM digests old, digests new, runs r
             WHERE old.run_id = submissions.counted_run_id AND new.run_id = $1 AND r.id = $1
               AND (old.is_unjudged < new.is_unjudged OR (old.run_id > $1 AND r.cause <> 'regrade')))",
    );
    Ok(query.bind(run.0).execute(&mut **tx).await?.rows_affected() == 1)
}

pub(super) async fn end(tx: &mut Transaction, run: RunId, state: RunState) -> Result<()> {
    let query = sqlx::query("UPDATE runs SET state = $1, finished_at = $2 WHERE id = $3");
    query.bind(named(state)).bind(now()).bind(run.0).execute(&mut **tx).await?;
    let query = sqlx::query(
        "UPDATE runs SET report = NULL WHERE id = $1 AND state = 'cancelled' AND report IS NOT NULL",
    );
    let was_partial = query.bind(run.0).execute(&mut **tx).await?.rows_affected() == 1;
    jobs::cancel(tx, run).await?;
    if state != RunState::Fault {
        live_log::clear(tx, run).await?;
    }
    let Facts { cause, submission, counted, .. } = facts_of(tx, run).await?;
    students::touch_author(tx, submission).await?;
    let was_stopped = matches!(state, RunState::Cancelled | RunState::Superseded);
    match counted {
        _ if cause == Cause::Regrade => Ok(()),
        Some(counted) if was_stopped || cause == Cause::Practice => {
            outbox::enqueue_result(tx, counted).await
        }
        // Its comment would otherwise promise more for ever.
        _ if was_partial => outbox::enqueue_result(tx, run).await,
        _ => outbox::enqueue(tx, Item::Status(run)).await,
    }
}

pub(super) async fn queue(
    tx: &mut Transaction,
    submission: SubmissionId,
    cause: Cause,
) -> Result<RunId> {
    let retry = "UPDATE submissions SET snapshot = 'wanted', snapshot_tries = 0, snapshot_due_at = 0 WHERE id = $1 AND snapshot = 'failed'";
    sqlx::query(retry).bind(submission.0).execute(&mut **tx).await?;
    queue_first(tx, submission, cause).await
}

/// In place of the assignment that its submission was last graded by.
pub(super) async fn grade_by(
    tx: &mut Transaction,
    run: RunId,
    assignment: &Assignment,
) -> Result<()> {
    let blob = snapshots::insert_assignment(tx, assignment).await?;
    let query = sqlx::query("UPDATE runs SET assignment_blob = $1 WHERE id = $2");
    Ok(query.bind(blob).bind(run.0).execute(&mut **tx).await.map(drop)?)
}

/// For a submission whose snapshot is yet to be tried.
pub(super) async fn queue_first(
    tx: &mut Transaction,
    submission: SubmissionId,
    cause: Cause,
) -> Result<RunId> {
    let run = insert(tx, submission, cause, RunState::Queued).await?;
    if matches!(cause, Cause::Push | Cause::Staff | Cause::Retry) {
        outbox::enqueue(tx, Item::Status(run)).await?;
    }
    Ok(run)
}

pub(super) async fn insert(
    tx: &mut Transaction,
    submission: SubmissionId,
    cause: Cause,
    state: RunState,
) -> Result<RunId> {
    let query = sqlx::query_scalar(
        "INSERT INTO runs (submission_id, state, seed, created_at, cause, is_background, assignment_blob, link_salt)
         SELECT id, $2, $3, $4, $5, $6, assignment_blob, $3 FROM submissions WHERE id = $1 RETURNING id",
    );
    let query = query.bind(submission.0).bind(named(state)).bind(Seed::fresh()?.to_string());
    let query = query.bind(now()).bind(named(cause)).bind(i64::from(cause.is_background()));
    let run = RunId(query.fetch_one(&mut **tx).await?);
    students::touch_author(tx, submission).await.map(|()| run)
}

/// The run that speaks for a submission: one under way, or else the counted one, or the last.
pub(super) async fn standing_of(
    tx: &mut Transaction,
    submission: SubmissionId,
) -> Result<Option<(RunId, RunState)>> {
    let query = sqlx::query_as(
        "SELECT r.id, r.state FROM runs r JOIN submissions s ON s.id = r.submission_id
         WHERE s.id = $1 AND (r.cause NOT IN ('practice', 'regrade') OR r.id = s.counted_run_id)
         ORDER BY CASE WHEN r.state IN ('queued', 'running') THEN 0 WHEN r.id = s.counted_run_id THEN 1 ELSE 2 END, r.id DESC
         LIMIT 1",
    );
    query.bind(submission.0).fetch_optional(&mut **tx).await?.map(with_state).transpose()
}

/// Someone now waits for this submission, so a run that is queued at low priority gives way.
/// Returns what then stands.
pub(super) async fn make_way(
    tx: &mut Transaction,
    submission: SubmissionId,
) -> Result<Option<(RunId, RunState)>> {
    match standing_of(tx, submission).await? {
        Some((run, RunState::Queued)) if facts_of(tx, run).await?.cause.is_background() => {
            end(tx, run, RunState::Superseded).await?;
            standing_of(tx, submission).await
        }
        standing => Ok(standing),
    }
}

/// The unfinished runs that a newer push or a withdrawal may stop. One that has shown verdicts
/// goes on, or closing and reopening would have them drawn again.
pub(super) async fn asked_for_by_author(
    tx: &mut Transaction,
    pull_request: i64,
) -> Result<Vec<(RunId, RunState)>> {
    let query = sqlx::query_as(
        "SELECT r.id, r.state FROM submissions s CROSS JOIN runs r
         WHERE r.submission_id = s.id AND s.pull_request_id = $1 AND r.state IN ('queued', 'running')
           AND r.cause IN ('push', 'import', 'retry', 'practice') AND r.report IS NULL",
    );
    query.bind(pull_request).fetch_all(&mut **tx).await?.into_iter().map(with_state).collect()
}

fn with_state((id, state): (i64, String)) -> Result<(RunId, RunState)> {
    Ok((RunId(id), parsed(state)?))
}
