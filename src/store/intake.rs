//! Records what a delivery says about a pull request, in whatever order deliveries arrive.

use anyhow::Result;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::outbox::{self, MessageKind};
use super::runs::{self, RunId, RunState};
use super::{Store, Transaction, now, snapshots};
use crate::course::Assignment;

pub struct Delivery {
    pub id: String,
    pub digest: String,
}

/// A pull request as one event shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Observation {
    pub repo: String,
    pub number: i64,
    pub title: String,
    pub author: Option<(i64, String)>,
    pub sha: String,
    /// The head before this push, where the forge says.
    pub replaced_sha: Option<String>,
    pub base_branch: String,
    pub base_sha: String,
    /// Open, and no draft.
    pub wants_grade: bool,
    /// The event that opened it, which precedes all others.
    pub is_opening: bool,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Duplicate,
    /// Stored, with nothing to grade.
    Noted,
    Run(RunId),
}

#[derive(sqlx::FromRow)]
struct PullRequest {
    id: i64,
    event_at: i64,
    sha: String,
    replaced_sha: Option<String>,
    submission_id: Option<i64>,
}

impl Store {
    /// Stores a delivery together with its run.
    pub async fn accept(
        &self,
        delivery: &Delivery,
        seen: &Observation,
        assignment: Option<&Assignment>,
    ) -> Result<Receipt> {
        let mut tx = self.begin().await?;
        let known = find_pull_request(&mut tx, seen).await?;
        if known.is_none() && assignment.is_none() {
            return Ok(Receipt::Noted);
        }
        let stored = sqlx::query(
            "INSERT INTO deliveries (id, digest, received_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        if stored
            .bind(&delivery.id)
            .bind(&delivery.digest)
            .bind(now())
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(Receipt::Duplicate);
        }

        let late = known.as_ref().filter(|known| is_late(seen, known));
        let pull_request = match late {
            Some(known) => known.id,
            None => save_pull_request(&mut tx, seen).await?,
        };
        let submission = match assignment.filter(|_| seen.wants_grade) {
            Some(assignment) => {
                Some(save_submission(&mut tx, pull_request, seen, assignment).await?)
            }
            None => None,
        };
        let current = known.as_ref().and_then(|known| known.submission_id);
        // One commit has one status, so it can't be graded for two assignments at once.
        let is_moved =
            known.as_ref().is_some_and(|known| known.sha == seen.sha) && submission != current;
        if late.is_none() && (is_moved || submission.is_none()) {
            withdraw(&mut tx, pull_request).await?;
        }
        let run = match (submission, late) {
            (Some(submission), None) => {
                Some(make_current(&mut tx, pull_request, submission, current).await?)
            }
            (Some(submission), Some(_)) => {
                Some(keep_overtaken(&mut tx, submission, current).await?)
            }

            (None, _) => None,
        };
        self.commit(tx).await?;
        Ok(run.map_or(Receipt::Noted, Receipt::Run))
    }
}

/// Event times are whole seconds, so within one the order comes from what an event replaced.
fn is_late(seen: &Observation, known: &PullRequest) -> bool {
    let at = seen.at.as_millisecond();
    let was_replaced = known.replaced_sha.as_ref() == Some(&seen.sha)
        && seen.replaced_sha.as_ref() != Some(&known.sha);
    at < known.event_at || (at == known.event_at && (seen.is_opening || was_replaced))
}

async fn find_pull_request(
    tx: &mut Transaction,
    seen: &Observation,
) -> Result<Option<PullRequest>> {
    let query = sqlx::query_as(
        "SELECT id, event_at, sha, replaced_sha, submission_id FROM pull_requests WHERE repo = $1 AND number = $2",
    );
    Ok(query.bind(&seen.repo).bind(seen.number).fetch_optional(&mut **tx).await?)
}

async fn save_pull_request(tx: &mut Transaction, seen: &Observation) -> Result<i64> {
    let (author_id, author_login) = seen.author.clone().unzip();
    let query = sqlx::query_scalar(
        "INSERT INTO pull_requests (repo, number, title, author_id, author_login, event_at, replaced_sha, sha)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (repo, number) DO UPDATE SET
             title = $3, event_at = $6, replaced_sha = $7, sha = $8,
             author_login = CASE WHEN pull_requests.author_id = $4 THEN $5 ELSE pull_requests.author_login END
         RETURNING id",
    );
    let query = query
        .bind(&seen.repo)
        .bind(seen.number)
        .bind(&seen.title)
        .bind(author_id)
        .bind(author_login);
    Ok(query
        .bind(seen.at.as_millisecond())
        .bind(&seen.replaced_sha)
        .bind(&seen.sha)
        .fetch_one(&mut **tx)
        .await?)
}

async fn save_submission(
    tx: &mut Transaction,
    pull_request: i64,
    seen: &Observation,
    assignment: &Assignment,
) -> Result<i64> {
    let json = serde_json::to_vec(assignment)?;
    let blob = hex::encode(Sha256::digest(&json));
    snapshots::insert_blob(tx, &blob, json).await?;
    // The update changes nothing, but makes the known row's id come back.
    let query = sqlx::query_scalar(
        "INSERT INTO submissions
             (pull_request_id, sha, base_branch, base_sha, assignment_id, assignment_blob, received_at, event_at, snapshot)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'wanted')
         ON CONFLICT (pull_request_id, sha, assignment_id) DO UPDATE SET sha = $2
         RETURNING id",
    );
    let query =
        query.bind(pull_request).bind(&seen.sha).bind(&seen.base_branch).bind(&seen.base_sha);
    let query = query.bind(&assignment.id).bind(blob).bind(now()).bind(seen.at.as_millisecond());
    Ok(query.fetch_one(&mut **tx).await?)
}

/// A commit that has a grade keeps it, so that reopening or pushing it again rerolls nothing.
async fn make_current(
    tx: &mut Transaction,
    pull_request: i64,
    submission: i64,
    current: Option<i64>,
) -> Result<RunId> {
    let is_new = current != Some(submission);
    if is_new {
        for (run, state) in runs::active_of(tx, pull_request).await? {
            if state == RunState::Queued {
                runs::end(tx, run, RunState::Superseded).await?;
            }
        }
    }
    let point = sqlx::query("UPDATE pull_requests SET submission_id = $1 WHERE id = $2");
    point.bind(submission).bind(pull_request).execute(&mut **tx).await?;
    match runs::standing_of(tx, submission).await? {
        Some((run, RunState::Done)) => {
            outbox::enqueue(tx, MessageKind::Comment, run).await?;
            outbox::enqueue(tx, MessageKind::Status, run).await.map(|()| run)
        }
        Some((run, RunState::Queued | RunState::Running)) => Ok(run),
        _ => runs::queue(tx, submission).await,
    }
}

/// A push that was overtaken before we heard of it still gets its snapshot.
async fn keep_overtaken(
    tx: &mut Transaction,
    submission: i64,
    current: Option<i64>,
) -> Result<RunId> {
    let state = if current.is_some() { RunState::Superseded } else { RunState::Cancelled };
    match runs::standing_of(tx, submission).await? {
        Some((run, _)) => Ok(run),
        None => runs::insert(tx, submission, state).await,
    }
}

async fn withdraw(tx: &mut Transaction, pull_request: i64) -> Result<()> {
    for (run, _) in runs::active_of(tx, pull_request).await? {
        runs::end(tx, run, RunState::Cancelled).await?;
    }
    Ok(())
}
