//! The job queue. A worker holds a job by a lease, and writes only under that lease's attempt.

use std::time::Duration;

use anyhow::Result;

use super::{RunId, Store, Transaction, after, back_off, now, turns};
use crate::course::Api;
use crate::grade::{Demand, Job, JobResult, Need};

const MAX_FAULTS: i64 = 3;
/// A lost lease is usually a restart, so it takes many to suggest that the job is the cause.
const MAX_ATTEMPTS: i64 = 50;

#[derive(Debug, Clone)]
pub struct Lease {
    pub run: RunId,
    job: i64,
    attempt: i64,
    faults: i64,
    spec: String,
}

impl Lease {
    pub fn job(&self) -> Result<Job> {
        anyhow::ensure!(self.attempt <= MAX_ATTEMPTS, "its worker was lost {MAX_ATTEMPTS} times");
        Ok(serde_json::from_str(&self.spec)?)
    }
}

pub enum JobOutcome {
    Open,
    Done(JobResult),
    Failed(Job, String),
}

/// An API's name if that is all that a device must have, and else the need's JSON.
fn write_demand(demand: Demand) -> Result<String> {
    Ok(match demand {
        Demand::Nothing => "none".to_owned(),
        Demand::Builder => "builder".to_owned(),
        Demand::Device(need) => match need.api.filter(|api| need == Need::from(*api)) {
            Some(api) => api.name().to_owned(),
            None => serde_json::to_string(&need)?,
        },
    })
}

fn read_demand(text: &str) -> Result<Demand> {
    Ok(match (text, Api::named(text)) {
        ("none", _) => Demand::Nothing,
        ("builder", _) => Demand::Builder,
        (_, Some(api)) => Demand::Device(api.into()),
        (_, None) => Demand::Device(serde_json::from_str(text)?),
    })
}

pub(super) async fn insert(tx: &mut Transaction, run: RunId, jobs: &[Job]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let (owner, ticket) = turns::place_of(tx, run).await?;
    for job in jobs {
        let query = sqlx::query(
            "INSERT INTO jobs (run_id, spec, needs, state, owner, ticket) VALUES ($1, $2, $3, 'queued', $4, $5)",
        );
        let query =
            query.bind(run.0).bind(serde_json::to_string(job)?).bind(write_demand(job.demand())?);
        query.bind(owner).bind(ticket).execute(&mut **tx).await?;
    }
    turns::line_up(tx, owner).await
}

pub(super) async fn cancel(tx: &mut Transaction, run: RunId) -> Result<()> {
    let query = sqlx::query_scalar(
        "UPDATE jobs SET state = 'cancelled' WHERE run_id = $1 AND state IN ('queued', 'leased') RETURNING owner",
    );
    match query.bind(run.0).fetch_all(&mut **tx).await?.pop() {
        Some(owner) => turns::line_up(tx, owner).await,
        None => Ok(()),
    }
}

impl Store {
    /// The first job in the queue whose demand the worker `takes`.
    pub async fn claim(
        &self,
        worker: &str,
        takes: impl Fn(&Demand) -> bool,
        term: Duration,
    ) -> Result<Option<Lease>> {
        // An idle worker takes no write lock.
        let waiting = sqlx::query_scalar::<_, String>(
            "SELECT needs FROM jobs WHERE state IN ('queued', 'leased') AND due_at <= $1 GROUP BY needs ORDER BY MIN(ticket), MIN(id)",
        );
        let waiting = waiting.bind(now()).fetch_all(&self.pool).await?;
        let is_taken = |needs: &String| read_demand(needs).is_ok_and(|demand| takes(&demand));
        let Some(needs) = waiting.into_iter().find(is_taken) else { return Ok(None) };
        let next = sqlx::query_scalar::<_, i64>(
            "SELECT id FROM jobs WHERE needs = $1 AND state IN ('queued', 'leased') AND due_at <= $2 ORDER BY ticket, id LIMIT 1",
        );
        let mut tx = self.begin().await?;
        let Some(job) = next.bind(needs).bind(now()).fetch_optional(&mut *tx).await? else {
            return Ok(None);
        };
        let query = sqlx::query_as(
            "UPDATE jobs SET state = 'leased', attempt = attempt + 1, worker = $1, due_at = $2 WHERE id = $3
             RETURNING run_id, attempt, faults, spec",
        );
        let (run, attempt, faults, spec) =
            query.bind(worker).bind(after(term)).bind(job).fetch_one(&mut *tx).await?;
        sqlx::query("UPDATE runs SET state = 'running' WHERE id = $1 AND state = 'queued'")
            .bind(run)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await?;
        Ok(Some(Lease { run: RunId(run), job, attempt, faults, spec }))
    }

    /// False if the job was cancelled, or has gone to another worker.
    pub async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE jobs SET due_at = $1 WHERE id = $2 AND attempt = $3 AND state = 'leased'",
        );
        Ok(query
            .bind(after(term))
            .bind(lease.job)
            .bind(lease.attempt)
            .execute(&self.pool)
            .await?
            .rows_affected()
            == 1)
    }

    /// A fault puts the job back, until it has had too many. A lost lease writes nothing.
    pub async fn finish(&self, lease: &Lease, outcome: &Result<JobResult, String>) -> Result<()> {
        let (state, result, fault) = match outcome {
            Ok(result) => ("done", Some(serde_json::to_string(result)?), None),
            Err(fault) if lease.faults + 1 < MAX_FAULTS => ("queued", None, Some(fault)),
            Err(fault) => ("failed", None, Some(fault)),
        };
        let mut tx = self.begin().await?;
        let query = sqlx::query_scalar(
            "UPDATE jobs SET state = $1, result = $2, fault = $3, faults = faults + $4, is_news = $5, due_at = $6
             WHERE id = $7 AND attempt = $8 AND state = 'leased' RETURNING owner",
        );
        let query = query
            .bind(state)
            .bind(result)
            .bind(fault)
            .bind(i64::from(outcome.is_err()))
            .bind(i64::from(state != "queued"));
        let query = query.bind(after(back_off(lease.faults))).bind(lease.job).bind(lease.attempt);
        if let Some(owner) = query.fetch_optional(&mut *tx).await? {
            turns::line_up(&mut tx, owner).await?;
        }
        self.commit(tx).await
    }

    /// Ends the leases of a worker that is known to be gone, without waiting for them to run out.
    pub async fn release(&self, worker: &str) -> Result<()> {
        let query = sqlx::query(
            "UPDATE jobs SET state = 'queued', due_at = 0 WHERE worker = $1 AND state IN ('queued', 'leased')",
        );
        query.bind(worker).execute(&self.pool).await?;
        Ok(())
    }

    /// Runs with a job that has ended since they were last looked at.
    pub async fn runs_with_news(&self) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT run_id FROM jobs WHERE is_news = 1 ORDER BY run_id",
        );
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }

    pub async fn job_outcomes(&self, run: RunId) -> Result<Vec<(i64, JobOutcome)>> {
        let query = sqlx::query_as(
            "SELECT id, spec, state, result, fault FROM jobs WHERE run_id = $1 ORDER BY id",
        );
        let outcome = |(id, spec, state, result, fault): (
            i64,
            String,
            String,
            Option<String>,
            Option<String>,
        )| match result {
            Some(result) => Ok((id, JobOutcome::Done(serde_json::from_str(&result)?))),
            None if state == "failed" => Ok((
                id,
                JobOutcome::Failed(serde_json::from_str(&spec)?, fault.unwrap_or_default()),
            )),
            None => Ok((id, JobOutcome::Open)),
        };
        query.bind(run.0).fetch_all(&self.pool).await?.into_iter().map(outcome).collect()
    }
}
