//! Claims jobs for one device, or those that need none, one at a time, and runs them from their snapshots.

mod memory;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::grade::{self, Fleet, Grading, JobResult, Need};
use crate::store::{Lease, Store};

const LEASE_TERM: Duration = Duration::from_secs(30);
/// Also how soon a cancelled job gives up its device.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Worker {
    pub store: Store,
    pub name: String,
    pub fleet: Arc<Fleet>,
    /// The index of its device. Without one, it takes the jobs that need none, and answers those
    /// that no device here can run.
    pub device: Option<usize>,
}

impl Worker {
    /// Dropping the future stops the job in hand.
    pub async fn run(&self) {
        memory::map_large_blocks();
        self.store.keep_doing("working", || self.step()).await;
    }

    fn takes(&self, need: Option<&Need>) -> bool {
        let mut suited = need.into_iter().flat_map(|need| self.fleet.best_for(need));
        match self.device {
            Some(ours) => suited.any(|device| device.index == ours),
            None => suited.next().is_none(),
        }
    }

    async fn step(&self) -> Result<bool> {
        let Some(lease) = self.store.claim(&self.name, |need| self.takes(need), LEASE_TERM).await?
        else {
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
        let (job, fleet, index) = (lease.job()?, self.fleet.clone(), self.device);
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
            let device = fleet.devices.iter().find(|device| Some(device.index) == index);
            let result = grade::run_job(&job, &grading, &fleet.host, device);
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
