//! Claims jobs for one device, or those that need none, one at a time, and runs them from their snapshots.

mod memory;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::course::Api;
use crate::grade::{self, Grading, JobResult, Station};
use crate::store::{Lease, Store};

const LEASE_TERM: Duration = Duration::from_secs(30);
/// Also how soon a cancelled job gives up its device.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Worker {
    pub store: Store,
    pub name: String,
    pub station: Station,
    /// The API of the jobs that it takes, or `None` for those that need no device.
    pub serves: Option<Api>,
}

impl Worker {
    /// Dropping the future stops the job in hand.
    pub async fn run(&self) {
        memory::map_large_blocks();
        self.store.keep_doing("working", || self.step()).await;
    }

    async fn step(&self) -> Result<bool> {
        let Some(lease) = self.store.claim(&self.name, self.serves, LEASE_TERM).await? else {
            return Ok(false);
        };
        tracing::info!(run = %lease.run, worker = self.name, "job started");
        let cancel = CancellationToken::new();
        let _stop_with_worker = cancel.clone().drop_guard();
        let outcome = tokio::select! {
            outcome = self.work(&lease, cancel.clone()) => outcome.map_err(|error| format!("{error:#}")),
            never = self.keep_lease(&lease, &cancel) => match never {},
        };
        if let Err(fault) = &outcome {
            tracing::warn!(run = %lease.run, worker = self.name, "job failed: {fault}");
        }
        self.store.finish(&lease, &outcome).await?;
        Ok(true)
    }

    async fn work(&self, lease: &Lease, cancel: CancellationToken) -> Result<JobResult> {
        let (job, station) = (lease.job()?, self.station.clone());
        let snapshot = self.store.snapshot(lease.run).await?;
        let work = move || {
            let (source, _) = snapshot.trees.as_ref().context("the run has no snapshot")?;
            let progress = &|task: &str, step: &str| tracing::debug!(task, step);
            let grading = Grading {
                assignment: &snapshot.assignment,
                source,
                seed: snapshot.seed,
                cancel,
                progress,
            };
            let result = grade::run_job(&job, &grading, &station);
            memory::return_freed();
            Ok(result?)
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// Never returns, so that the device stays ours until a cancelled job has really stopped.
    async fn keep_lease(
        &self,
        lease: &Lease,
        cancel: &CancellationToken,
    ) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            match self.store.renew(lease, LEASE_TERM).await {
                Ok(true) => {}
                Ok(false) => cancel.cancel(),
                Err(error) => tracing::warn!(run = %lease.run, "cannot renew the lease: {error:#}"),
            }
        }
    }
}
