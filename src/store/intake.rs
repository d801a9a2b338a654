//! Records what the forge says about a pull request, in whatever order it is heard.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{Any, Executor};

use super::credit::{self, Credit};
use super::dating::Dated;
use super::lifecycle::{self, Cause};
use super::missed::Missed;
use super::outbox::{self, Note};
use super::snapshots::Blob;
use super::{RunId, RunState, Store, StudentId, SubmissionId, Transaction, named, now, students};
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
    /// Its head has moved.
    pub is_push: bool,
    pub opened_at: Option<Timestamp>,
    pub at: Timestamp,
    /// The forge is known to set `at` to the time of a push.
    pub dates_pushes: bool,
}

/// What the course makes of a pull request.
pub struct Placement<'a> {
    pub is_course_repo: bool,
    pub assignment: Option<&'a Assignment>,
    pub note: Option<Note>,
    pub credit: Credit,
    pub base_owner: BaseOwner,
}

/// Who can push to a pull request's base branch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseOwner {
    #[default]
    Course,
    /// The student can too.
    Shared,
    /// The repository was made for the student, from the course's starting files.
    Own,
}

/// All that a transaction needs to record a pull request.
pub(super) struct Arrival {
    source: Source,
    seen: Observation,
    is_course_repo: bool,
    /// Its id, and itself as it is stored.
    assignment: Option<(String, Blob)>,
    note: Option<Note>,
    credit: Credit,
    base_owner: BaseOwner,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Duplicate,
    /// Stored, with nothing to grade.
    Noted,
    Run(RunId),
}

pub struct PullRequest {
    pub student: Option<StudentId>,
    /// Its repository's.
    pub is_private: bool,
    pub base_branch: String,
    /// The assignment that it last handed a commit in for, and the base branch at the time.
    pub handed_in: Option<(String, String)>,
}

#[derive(sqlx::FromRow)]
pub(super) struct Known {
    pub id: i64,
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

    /// Whether it was handing work in, and has a head that we never heard of.
    pub fn missed_head_of(&self, seen: &Observation) -> bool {
        self.wants_grade == 1 && self.sha != seen.sha && !self.is_newer_than(seen)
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
            credit: placement.credit.clone(),
            base_owner: placement.base_owner,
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

        let missed = match (source, &arrival.assignment) {
            (Source::Listing { .. }, _) if seen.wants_grade => None,
            (_, Some(_)) => self.missed_before(tx, seen, known.as_ref()).await?,
            _ => None,
        };
        let pull_request = match known.as_ref().filter(|known| known.is_newer_than(seen)) {
            Some(known) => known.id,
            None => save_pull_request(tx, seen).await?,
        };
        let Credit { student, staff_author, .. } = &arrival.credit;
        if let Some(account) =
            student.as_ref().or(staff_author.as_ref()).filter(|_| arrival.assignment.is_some())
        {
            // A list has the logins of today, however old its pull requests are.
            let at =
                if matches!(source, Source::Listing { .. }) { Timestamp::now() } else { seen.at };
            students::meet(tx, account, at).await?;
        }
        let account = credit::assign(tx, pull_request, &arrival.credit).await?;
        if arrival.credit.by_staff(account) == Some(1) && !seen.wants_grade {
            credit::note_staff_head(tx, pull_request, &seen.sha).await?;
        }
        let mut dated = self.date(source, seen, known.as_ref());
        if let Some(Missed::Perhaps(since)) = missed {
            dated.unheard_since = Some(since);
        }
        let entry = Entry { pull_request, account, arrival, sha: &seen.sha, dated };
        let receipt = record_head(tx, &entry, known.as_ref()).await?;
        if let (Some(Missed::Commit(sha, dated)), Some(assignment)) = (&missed, &arrival.assignment)
        {
            record_missed(tx, &Entry { sha, dated: *dated, ..entry }, assignment).await?;
        }
        Ok(receipt)
    }

    /// `None` for a pull request that is not known.
    pub async fn pull_request(&self, repo: &str, pr: i64) -> Result<Option<PullRequest>> {
        let query = sqlx::query_as(
        "SELECT t.id, COALESCE(p.base_branch, ''), s.assignment_id, s.base_branch, g.is_private
             FROM pull_requests p LEFT JOIN repositories g ON g.name = p.repo
         LEFT JOIN students t ON t.account_id = p.account_id LEFT JOIN submissions s ON s.id = p.submission_id
         WHERE p.repo = $1 AND p.number = $2",
    );
        let found: Option<(Option<i64>, _, Option<_>, Option<_>, Option<i64>)> =
            query.bind(repo).bind(pr).fetch_optional(&self.pool).await?;
        Ok(found.map(|(student, base_branch, assignment, branch, is_private)| PullRequest {
            is_private: is_private == Some(1),
            student: student.map(StudentId),
            base_branch,
            handed_in: assignment.zip(branch),
        }))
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

    /// For an event that is acted on outside the store.
    pub async fn has_delivery(&self, delivery: &Delivery) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM deliveries WHERE id = $1 OR digest = $2");
        Ok(query
            .bind(&delivery.id)
            .bind(&delivery.digest)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    pub async fn note_delivery(&self, delivery: &Delivery) -> Result<()> {
        let mut tx = self.begin().await?;
        is_first(&mut tx, delivery).await?;
        tx.commit().await
    }
}

/// A commit on its way to being a submission.
#[derive(Clone, Copy)]
struct Entry<'a> {
    pull_request: i64,
    account: Option<i64>,
    arrival: &'a Arrival,
    sha: &'a str,
    dated: Dated,
}

async fn record_head(
    tx: &mut Transaction,
    entry: &Entry<'_>,
    known: Option<&Known>,
) -> Result<Receipt> {
    let &Entry { pull_request, arrival, dated, .. } = entry;
    let Arrival { source, seen, .. } = arrival;
    let newer = known.filter(|known| known.is_newer_than(seen));
    if let Some(note) = arrival.note.as_ref().filter(|_| newer.is_none() && seen.wants_grade) {
        outbox::enqueue_note(tx, pull_request, note).await?;
    }
    let assignment = arrival.assignment.as_ref().filter(|_| seen.wants_grade);
    let cause = match source {
        Source::Listing { last_check: None, .. } => Cause::Import,
        _ => Cause::Push,
    };
    // A new pull request has nothing to find or to stop.
    if let (None, Some(assignment), None) = (known, assignment, dated.until) {
        let submission = insert_submission(tx, entry, assignment).await?;
        point_to(tx, pull_request, submission).await?;
        return Ok(Receipt::Run(lifecycle::queue_first(tx, submission, cause).await?));
    }
    let submission = match assignment {
        Some(assignment) => Some(save_submission(tx, entry, assignment).await?),
        None => None,
    };
    let current = known.and_then(|known| known.submission_id).map(SubmissionId);
    // One commit has one status, so it can't be graded for two assignments at once.
    let is_moved = known.is_some_and(|known| known.sha == seen.sha) && submission != current;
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

/// It is graded later if it could count.
async fn record_missed(
    tx: &mut Transaction,
    entry: &Entry<'_>,
    assignment: &(String, Blob),
) -> Result<()> {
    let submission = insert_submission(tx, entry, assignment).await?;
    let is_head = entry.sha == entry.arrival.seen.sha;
    if is_head {
        make_head(tx, entry.pull_request, submission, entry.dated).await?;
    }
    let next = sqlx::query_scalar(
        "SELECT MAX(id) FROM submissions WHERE pull_request_id = $1 AND sha = $2",
    );
    let next: Option<i64> =
        next.bind(entry.pull_request).bind(&entry.arrival.seen.sha).fetch_one(&mut **tx).await?;
    keep_overtaken(tx, submission, next.filter(|_| !is_head).map(SubmissionId)).await.map(drop)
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
    entry: &Entry<'_>,
    assignment: &(String, Blob),
) -> Result<SubmissionId> {
    let query = sqlx::query_as(
        "SELECT id, submitted_at, submitted_until, unheard_since FROM submissions
         WHERE pull_request_id = $1 AND sha = $2 AND assignment_id = $3",
    );
    let query = query.bind(entry.pull_request).bind(entry.sha).bind(&assignment.0);
    let Some((id, at, until, unheard_since)) = query.fetch_optional(&mut **tx).await? else {
        return insert_submission(tx, entry, assignment).await;
    };
    let dated = Dated { at, until, unheard_since }.with(entry.dated, entry.arrival.seen.at);
    let query = sqlx::query(
        "UPDATE submissions SET submitted_at = $1, submitted_until = $2, unheard_since = $3 WHERE id = $4",
    );
    query
        .bind(dated.at)
        .bind(dated.until)
        .bind(dated.unheard_since)
        .bind(id)
        .execute(&mut **tx)
        .await?;
    credit::note_pusher(tx, SubmissionId(id), entry.account, &entry.arrival.credit).await?;
    students::touch_author(tx, SubmissionId(id)).await.map(|()| SubmissionId(id))
}

async fn insert_submission(
    tx: &mut Transaction,
    &Entry { pull_request, account, arrival, sha, dated }: &Entry<'_>,
    (assignment, blob): &(String, Blob),
) -> Result<SubmissionId> {
    // The same commit in another pull request keeps its pusher, and no estimate backdates it.
    let twin = sqlx::query_as::<_, (i64, Option<i64>, Option<i64>)>(
        "SELECT submitted_at, submitted_until, by_staff FROM submissions
         WHERE sha = $1 AND assignment_id = $2 AND account_id = $3 ORDER BY submitted_at LIMIT 1",
    );
    let twin = twin.bind(sha).bind(assignment).bind(account).fetch_optional(&mut **tx).await?;
    let dated = match twin.filter(|_| dated.until.is_some()) {
        Some((at, until, _)) => Dated { at, until, ..dated },
        None => dated,
    };
    let seen = &arrival.seen;
    let by_staff = twin
        .and_then(|twin| twin.2)
        .or(arrival.credit.by_staff(account).filter(|_| sha == seen.sha));
    blob.insert(tx).await?;
    let query = sqlx::query_scalar(
        "INSERT INTO submissions (pull_request_id, sha, base_branch, base_sha, assignment_id, assignment_blob, received_at,
            event_at, submitted_at, submitted_until, head_at, snapshot, unheard_since, account_id, by_staff, base_owner)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $9, 'wanted', $11, $12,
            COALESCE((SELECT 1 FROM pull_requests WHERE id = $1 AND staff_sha = $2), $13), $14) RETURNING id",
    );
    let query = query.bind(pull_request).bind(sha).bind(&seen.base_branch).bind(&seen.base_sha);
    let query = query.bind(assignment).bind(&blob.id).bind(now()).bind(seen.at.as_millisecond());
    let query = query.bind(dated.at).bind(dated.until).bind(dated.unheard_since);
    let query = query.bind(account).bind(by_staff).bind(named(arrival.base_owner));
    Ok(SubmissionId(query.fetch_one(&mut **tx).await?))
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
