//! What the forge has yet to be told, and how soon it may be.
//!
//! A message only names a run. Its text is made when it is sent, so it is never stale.

use std::time::Duration;

use anyhow::Result;

use super::{RunId, Store, Transaction, after, back_off, now};

const HOUR_MS: i64 = 3_600_000;
/// GitHub gives up on a request after ten seconds. Until then, a comment whose answer we missed
/// may still appear, and looking for it proves nothing.
pub const IN_DOUBT: Duration = Duration::from_secs(10);

/// What is worth sending, as the hour's allowance for creating things runs out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    EditsOnly = 0,
    ResultsOnly = 1,
    Everything = 2,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    Comment,
    Status,
}

#[derive(Debug)]
pub struct Message {
    pub kind: MessageKind,
    pub run: RunId,
    /// The pull request's comment, if it is known to have one.
    pub comment: Option<i64>,
    pub tries: i64,
    id: i64,
    version: i64,
    pull_request: i64,
}

/// A comment is queued only for the pull request's current submission.
pub(super) async fn enqueue(tx: &mut Transaction, kind: MessageKind, run: RunId) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT p.id, s.sha, s.id, p.submission_id
         FROM runs r JOIN submissions s ON s.id = r.submission_id JOIN pull_requests p ON p.id = s.pull_request_id
         WHERE r.id = $1",
    );
    let (pull_request, sha, submission, current): (i64, String, i64, Option<i64>) =
        query.bind(run.0).fetch_one(&mut **tx).await?;
    let (kind, subject) = match kind {
        MessageKind::Comment if current != Some(submission) => return Ok(()),
        MessageKind::Comment => ("comment", pull_request.to_string()),
        MessageKind::Status => ("status", format!("{pull_request} {sha}")),
    };
    let query = sqlx::query(
        "INSERT INTO outbox (kind, subject, run_id) VALUES ($1, $2, $3)
         ON CONFLICT (kind, subject) DO UPDATE SET run_id = $3, version = outbox.version + 1,
             due_at = CASE WHEN outbox.due_at > $4 THEN $4 ELSE outbox.due_at END",
    );
    // News doesn't wait out an old back-off, but it does wait for a request that is in doubt.
    query.bind(kind).bind(subject).bind(run.0).bind(after(IN_DOUBT)).execute(&mut **tx).await?;
    Ok(())
}

impl Store {
    /// Results go before notes of progress.
    pub async fn next_message(&self, allowance: Allowance) -> Result<Option<Message>> {
        let query = sqlx::query_as(
            "SELECT o.id, o.kind, o.run_id, o.version, o.tries, p.id, p.comment_id
             FROM outbox o JOIN runs r ON r.id = o.run_id JOIN submissions s ON s.id = r.submission_id
                  JOIN pull_requests p ON p.id = s.pull_request_id
             WHERE o.due_at <= $1 AND $2 >= CASE
                 WHEN o.kind = 'comment' AND p.comment_id IS NOT NULL THEN 0
                 WHEN o.kind = 'comment' OR r.state IN ('done', 'fault') THEN 1 ELSE 2 END
             ORDER BY CASE WHEN o.kind = 'comment' THEN 0 WHEN r.state IN ('done', 'fault') THEN 1 ELSE 2 END, o.id
             LIMIT 1",
        );
        let message =
            |(id, kind, run, version, tries, pull_request, comment): (_, String, _, _, _, _, _)| {
                let kind =
                    if kind == "comment" { MessageKind::Comment } else { MessageKind::Status };
                Message { kind, run: RunId(run), comment, tries, id, version, pull_request }
            };
        Ok(query.bind(now()).bind(allowance as i64).fetch_optional(&self.pool).await?.map(message))
    }

    /// Counts a try, and holds the message back for at least `hold`. Called before it is sent,
    /// so that it also holds if we die while sending.
    pub async fn begin_sending(&self, message: &Message, hold: Duration) -> Result<()> {
        let query = sqlx::query("UPDATE outbox SET tries = $1, due_at = $2 WHERE id = $3");
        let due_at = after(hold.max(back_off(message.tries)));
        query.bind(message.tries + 1).bind(due_at).bind(message.id).execute(&self.pool).await?;
        Ok(())
    }

    /// If the message was replaced while it was on its way, the replacement stays.
    pub async fn mark_sent(&self, message: &Message) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::query("DELETE FROM outbox WHERE id = $1 AND version = $2")
            .bind(message.id)
            .bind(message.version)
            .execute(&mut *tx)
            .await?;
        sqlx::query("UPDATE outbox SET tries = 0, due_at = 0 WHERE id = $1")
            .bind(message.id)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    pub async fn remember_comment(&self, message: &Message, comment: Option<i64>) -> Result<()> {
        let query = sqlx::query("UPDATE pull_requests SET comment_id = $1 WHERE id = $2");
        query.bind(comment).bind(message.pull_request).execute(&self.pool).await?;
        Ok(())
    }

    /// Notes a request to the forge, after which none may follow for `quiet`.
    pub async fn note_forge_request(&self, creates: bool, quiet: Duration) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::query("DELETE FROM forge_requests WHERE at < $1 AND quiet_until < $1")
            .bind(now() - HOUR_MS)
            .execute(&mut *tx)
            .await?;
        let query = sqlx::query(
            "INSERT INTO forge_requests (at, creates, quiet_until) VALUES ($1, $2, $3)",
        );
        query.bind(now()).bind(i64::from(creates)).bind(after(quiet)).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// How long until the next request may be made.
    pub async fn forge_wait(&self) -> Result<Duration> {
        let query = sqlx::query_scalar(
            "SELECT quiet_until FROM forge_requests ORDER BY quiet_until DESC LIMIT 1",
        );
        let until: i64 = query.fetch_optional(&self.pool).await?.unwrap_or(0);
        Ok(Duration::from_millis(u64::try_from(until - now()).unwrap_or(0)))
    }

    pub async fn creations_this_hour(&self) -> Result<i64> {
        let query = sqlx::query_scalar(
            "SELECT COUNT(*) FROM forge_requests WHERE creates = 1 AND at >= $1",
        );
        Ok(query.bind(now() - HOUR_MS).fetch_one(&self.pool).await?)
    }
}
