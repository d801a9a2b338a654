//! Records what the forge says about a pull request, in whatever order it is heard.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::{Any, Executor};

use super::dating::Dated;
use super::lifecycle::{self, Cause};
use super::outbox::{self, Note};
use super::snapshots::Blob;
use super::{RunId, RunState, Store, StudentId, SubmissionId, Transaction, now, students};
use crate::course::Assignment;

#[derive(Clone)]
pub struct Delivery {
    pub id: String,
    pub digest: String,
}

/// How we came to see a pull request.
#[derive(Clone)]
pub enum Source {
    Delivery(Delivery),
    /// The forge's list, which doesn't say when a commit was pushed.
    Listing {
        opened_at: Option<Timestamp>,
        /// When the list was read before.
        last_check: Option<Timestamp>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub id: i64,
    pub login: String,
}

/// A pull request as one event shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Observation {
    pub repo: String,
    pub number: i64,
    pub title: String,
    pub author: Option<Account>,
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
    /// The forge is known to set `at` to the time of a push.
    pub dates_pushes: bool,
}

/// What the course makes of a pull request.
pub struct Placement<'a> {
    pub is_course_repo: bool,
    pub assignment: Option<&'a Assignment>,
    pub note: Option<Note>,
}

/// All that a transaction needs to record a pull request.
pub(super) struct Arrival {
    source: Source,
    seen: Observation,
    is_course_repo: bool,
    /// Its id, and itself as it is stored.
    assignment: Option<(String, Blob)>,
    note: Option<Note>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Duplicate,
    /// Stored, with nothing to grade.
    Noted,
    Run(RunId),
}

#[derive(sqlx::FromRow)]
pub(super) struct Known {
    id: i64,
    pub event_at: i64,
    author_login: Option<String>,
    sha: String,
    replaced_sha: Option<String>,
    base_branch: Option<String>,
    wants_grade: i64,
    submission_id: Option<i64>,
    submission_sha: Option<String>,
    submission_event_at: Option<i64>,
    assignment_id: Option<String>,
}

impl Known {
    pub fn is_as(&self, seen: &Observation) -> bool {
        self.has_head_of(seen) && (self.wants_grade == 1) == seen.wants_grade
    }

    pub fn has_head_of(&self, seen: &Observation) -> bool {
        self.sha == seen.sha && self.base_branch.as_ref() == Some(&seen.base_branch)
    }

    /// For an event that comes late: whether what came after it was a push, and not only a withdrawal.
    fn has_later_submission(&self, seen: &Observation) -> bool {
        self.submission_sha.as_ref() == Some(&self.sha)
            || self.submission_event_at >= Some(seen.at.as_millisecond())
    }

    fn has_handed_in(&self, seen: &Observation, assignment: &Assignment) -> bool {
        self.submission_sha.as_ref() == Some(&seen.sha)
            && self.assignment_id.as_ref() == Some(&assignment.id)
    }

    /// Event times are whole seconds, so within one the order comes from what an event replaced.
    pub fn is_newer_than(&self, seen: &Observation) -> bool {
        let at = seen.at.as_millisecond();
        let was_replaced = self.replaced_sha.as_ref() == Some(&seen.sha)
            && seen.replaced_sha.as_ref() != Some(&self.sha);
        at < self.event_at || (at == self.event_at && (seen.is_opening || was_replaced))
    }
}

impl Store {
    /// Stores a delivery together with its run.
    pub async fn accept(
        &self,
        source: Source,
        seen: &Observation,
        placement: &Placement<'_>,
    ) -> Result<Receipt> {
        let assignment = placement.assignment.filter(|_| seen.wants_grade);
        if matches!(source, Source::Listing { .. })
            && let Some(known) = find(&self.pool, seen).await?
            && known.is_as(seen)
            && seen
                .author
                .as_ref()
                .is_none_or(|author| known.author_login.as_ref() == Some(&author.login))
            && assignment.is_none_or(|assignment| known.has_handed_in(seen, assignment))
        {
            return Ok(Receipt::Duplicate);
        }
        let stored =
            |assignment: &Assignment| anyhow::Ok((assignment.id.clone(), Blob::of(assignment)?));
        self.admit(Arrival {
            source,
            seen: seen.clone(),
            is_course_repo: placement.is_course_repo,
            assignment: placement.assignment.map(stored).transpose()?,
            note: placement.note.clone(),
        })
        .await
    }

    pub(super) async fn record_arrival(
        &self,
        tx: &mut Transaction,
        arrival: &Arrival,
    ) -> Result<Receipt> {
        let Arrival { source, seen, .. } = arrival;
        let known = find(&mut **tx, seen).await?;
        if known.is_none() && !arrival.is_course_repo {
            return Ok(Receipt::Noted);
        }
        if let Source::Delivery(delivery) = source
            && !is_first(tx, delivery).await?
        {
            return Ok(Receipt::Duplicate);
        }

        let newer = known.as_ref().filter(|known| known.is_newer_than(seen));
        let pull_request = match newer {
            Some(known) => known.id,
            None => save_pull_request(tx, seen).await?,
        };
        if let Some(author) = seen.author.as_ref().filter(|_| arrival.assignment.is_some()) {
            // A list has the logins of today, however old its pull requests are.
            let at =
                if matches!(source, Source::Listing { .. }) { Timestamp::now() } else { seen.at };
            students::meet(tx, author, at).await?;
        }
        if let Some(note) = arrival.note.as_ref().filter(|_| newer.is_none() && seen.wants_grade) {
            outbox::enqueue_note(tx, pull_request, note).await?;
        }
        let dated = self.date(source, seen, known.as_ref());
        let assignment = arrival.assignment.as_ref().filter(|_| seen.wants_grade);
        let cause = match source {
            Source::Listing { last_check: None, .. } => Cause::Import,
            _ => Cause::Push,
        };
        // A new pull request has nothing to find or to stop.
        if let (None, Some(assignment), None) = (&known, assignment, dated.until) {
            let submission = insert_submission(tx, pull_request, seen, assignment, dated).await?;
            point_to(tx, pull_request, submission).await?;
            return Ok(Receipt::Run(lifecycle::queue_first(tx, submission, cause).await?));
        }
        let submission = match assignment {
            Some(assignment) => {
                Some(save_submission(tx, pull_request, seen, assignment, dated).await?)
            }
            None => None,
        };
        let current = known.as_ref().and_then(|known| known.submission_id).map(SubmissionId);
        // One commit has one status, so it can't be graded for two assignments at once.
        let is_moved =
            known.as_ref().is_some_and(|known| known.sha == seen.sha) && submission != current;
        if newer.is_none() && (is_moved || submission.is_none()) {
            for (run, _) in lifecycle::asked_for_by_author(tx, pull_request).await? {
                lifecycle::end(tx, run, RunState::Cancelled).await?;
            }
        }
        let run = match (submission, newer) {
            (Some(submission), None) => {
                if current != Some(submission) {
                    make_head(tx, pull_request, submission, dated).await?;
                }
                Some(grade_head(tx, submission, cause).await?)
            }
            (Some(submission), Some(newer))
                if current != Some(submission) && !newer.has_later_submission(seen) =>
            {
                make_head(tx, pull_request, submission, dated).await?;
                Some(keep_overtaken(tx, submission, None).await?)
            }
            (Some(submission), Some(_)) => Some(keep_overtaken(tx, submission, current).await?),
            (None, _) => None,
        };
        Ok(run.map_or(Receipt::Noted, Receipt::Run))
    }

    /// A pull request's author and base branch, even if it has handed nothing in.
    pub async fn author_and_base(
        &self,
        repo: &str,
        pr: i64,
    ) -> Result<Option<(StudentId, String)>> {
        let query = sqlx::query_as(
            "SELECT t.id, COALESCE(p.base_branch, '') FROM pull_requests p JOIN students t ON t.account_id = p.author_id
             WHERE p.repo = $1 AND p.number = $2",
        );
        let found = query.bind(repo).bind(pr).fetch_optional(&self.pool).await?;
        Ok(found.map(|(student, base)| (StudentId(student), base)))
    }

    /// Whether this head was ever handed in by its pull request.
    pub async fn has_submission(&self, seen: &Observation) -> Result<bool> {
        let query = sqlx::query(
            "SELECT s.id FROM submissions s JOIN pull_requests p ON p.id = s.pull_request_id
             WHERE p.repo = $1 AND p.number = $2 AND s.sha = $3",
        );
        let query = query.bind(&seen.repo).bind(seen.number).bind(&seen.sha);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// False if it was claimed before. For an event that is acted on outside the store.
    pub async fn claim_delivery(&self, delivery: &Delivery) -> Result<bool> {
        let mut tx = self.begin().await?;
        let is_first = is_first(&mut tx, delivery).await?;
        tx.commit().await?;
        Ok(is_first)
    }

    pub async fn forget_delivery(&self, delivery: &Delivery) -> Result<()> {
        let query = sqlx::query("DELETE FROM deliveries WHERE id = $1").bind(&delivery.id);
        self.write(query).await.map(drop)
    }
}

async fn is_first(tx: &mut Transaction, delivery: &Delivery) -> Result<bool> {
    let query = sqlx::query(
        "INSERT INTO deliveries (id, digest, received_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    );
    let query = query.bind(&delivery.id).bind(&delivery.digest).bind(now());
    Ok(query.execute(&mut **tx).await?.rows_affected() == 1)
}

async fn find(db: impl Executor<'_, Database = Any>, seen: &Observation) -> Result<Option<Known>> {
    let query = sqlx::query_as(
        "SELECT p.id, p.event_at, p.author_login, p.sha, p.replaced_sha, p.base_branch, p.wants_grade, p.submission_id,
                s.sha AS submission_sha, s.event_at AS submission_event_at, s.assignment_id
         FROM pull_requests p LEFT JOIN submissions s ON s.id = p.submission_id WHERE p.repo = $1 AND p.number = $2",
    );
    Ok(query.bind(&seen.repo).bind(seen.number).fetch_optional(db).await?)
}

async fn save_pull_request(tx: &mut Transaction, seen: &Observation) -> Result<i64> {
    let query = sqlx::query_scalar(
        "INSERT INTO pull_requests
             (repo, number, title, author_id, author_login, event_at, replaced_sha, sha, base_branch, wants_grade)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (repo, number) DO UPDATE SET
             title = $3, event_at = $6, replaced_sha = $7, sha = $8, base_branch = $9, wants_grade = $10,
             author_id = COALESCE(pull_requests.author_id, $4),
             author_login = CASE WHEN COALESCE(pull_requests.author_id, $4) = $4 THEN $5 ELSE pull_requests.author_login END
         RETURNING id",
    );
    let author = seen.author.as_ref();
    let query = query.bind(&seen.repo).bind(seen.number).bind(&seen.title);
    let query = query.bind(author.map(|who| who.id)).bind(author.map(|who| who.login.clone()));
    let query = query.bind(seen.at.as_millisecond()).bind(&seen.replaced_sha).bind(&seen.sha);
    let query = query.bind(&seen.base_branch).bind(i64::from(seen.wants_grade));
    Ok(query.fetch_one(&mut **tx).await?)
}

async fn save_submission(
    tx: &mut Transaction,
    pull_request: i64,
    seen: &Observation,
    assignment: &(String, Blob),
    dated: Dated,
) -> Result<SubmissionId> {
    let query = sqlx::query_as(
        "SELECT id, submitted_at, submitted_until FROM submissions
         WHERE pull_request_id = $1 AND sha = $2 AND assignment_id = $3",
    );
    let query = query.bind(pull_request).bind(&seen.sha).bind(&assignment.0);
    if let Some((id, at, until)) = query.fetch_optional(&mut **tx).await? {
        let Dated { at, until } = Dated { at, until }.with(dated, seen.at);
        let query = sqlx::query(
            "UPDATE submissions SET submitted_at = $1, submitted_until = $2 WHERE id = $3",
        );
        query.bind(at).bind(until).bind(id).execute(&mut **tx).await?;
        students::touch_author(tx, SubmissionId(id)).await?;
        return Ok(SubmissionId(id));
    }
    insert_submission(tx, pull_request, seen, assignment, dated).await
}

async fn insert_submission(
    tx: &mut Transaction,
    pull_request: i64,
    seen: &Observation,
    (assignment, blob): &(String, Blob),
    dated: Dated,
) -> Result<SubmissionId> {
    // A renamed repository's pull requests look new, and an estimate must not backdate them.
    let twin = sqlx::query_as(
        "SELECT s.submitted_at, s.submitted_until FROM submissions s JOIN pull_requests p ON p.id = s.pull_request_id
         WHERE s.sha = $1 AND s.assignment_id = $2 AND p.author_id = $3 ORDER BY s.submitted_at LIMIT 1",
    );
    let twin = twin.bind(&seen.sha).bind(assignment).bind(seen.author.as_ref().map(|who| who.id));
    let twin = if dated.until.is_some() { twin.fetch_optional(&mut **tx).await? } else { None };
    let dated = twin.map_or(dated, |(at, until)| Dated { at, until });
    blob.insert(tx).await?;
    let query = sqlx::query_scalar(
        "INSERT INTO submissions (pull_request_id, sha, base_branch, base_sha, assignment_id, assignment_blob,
                                  received_at, event_at, submitted_at, submitted_until, head_at, snapshot)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $9, 'wanted') RETURNING id",
    );
    let query =
        query.bind(pull_request).bind(&seen.sha).bind(&seen.base_branch).bind(&seen.base_sha);
    let query = query.bind(assignment).bind(&blob.id).bind(now()).bind(seen.at.as_millisecond());
    Ok(SubmissionId(query.bind(dated.at).bind(dated.until).fetch_one(&mut **tx).await?))
}

async fn point_to(tx: &mut Transaction, pull_request: i64, head: SubmissionId) -> Result<()> {
    let query = sqlx::query("UPDATE pull_requests SET submission_id = $1 WHERE id = $2");
    Ok(query.bind(head.0).bind(pull_request).execute(&mut **tx).await.map(drop)?)
}

async fn make_head(
    tx: &mut Transaction,
    pull_request: i64,
    submission: SubmissionId,
    dated: Dated,
) -> Result<()> {
    for (run, state) in lifecycle::asked_for_by_author(tx, pull_request).await? {
        if state == RunState::Queued {
            lifecycle::end(tx, run, RunState::Superseded).await?;
        }
    }
    point_to(tx, pull_request, submission).await?;
    let query = sqlx::query(
        "UPDATE submissions SET head_at = (
             SELECT CASE WHEN MAX(head_at) < $1 THEN $1 ELSE MAX(head_at) + 1 END FROM submissions WHERE pull_request_id = $2)
         WHERE id = $3",
    );
    query
        .bind(dated.until.unwrap_or(dated.at))
        .bind(pull_request)
        .bind(submission.0)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// A commit that has a grade keeps it, so that reopening or pushing it again rerolls nothing.
async fn grade_head(tx: &mut Transaction, submission: SubmissionId, cause: Cause) -> Result<RunId> {
    match lifecycle::make_way(tx, submission).await? {
        Some((run, RunState::Done)) => outbox::enqueue_result(tx, run).await.map(|()| run),
        Some((run, RunState::Queued | RunState::Running)) => Ok(run),
        Some((run, _)) if lifecycle::facts_of(tx, run).await?.is_held => Ok(run),
        _ => lifecycle::queue(tx, submission, cause).await,
    }
}

/// A push that was overtaken before we heard of it still gets its snapshot, and its place in the order.
async fn keep_overtaken(
    tx: &mut Transaction,
    submission: SubmissionId,
    current: Option<SubmissionId>,
) -> Result<RunId> {
    if let Some((run, _)) = lifecycle::standing_of(tx, submission).await? {
        return Ok(run);
    }
    let query = sqlx::query(
        "UPDATE submissions SET head_at = (SELECT head_at - 1 FROM submissions WHERE id = $1)
         WHERE id = $2 AND head_at >= (SELECT head_at FROM submissions WHERE id = $1)",
    );
    query.bind(current.map(|current| current.0)).bind(submission.0).execute(&mut **tx).await?;
    let state = if current.is_some() { RunState::Superseded } else { RunState::Cancelled };
    lifecycle::insert(tx, submission, Cause::Push, state).await
}
