//! Claims jobs for one device, or those that need none, one at a time, and runs them from their snapshots.

mod live_log;
mod memory;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::grade::{self, Demand, Fleet, Grading, JobResult, Tree};
use crate::sandbox::Echo;
use crate::store::{Lease, Store};
use live_log::LiveLog;

const LEASE_TERM: Duration = Duration::from_secs(30);
/// Also how soon a cancelled job gives up its device.
const HEARTBEAT: Duration = Duration::from_secs(2);
const LOG_INTERVAL: Duration = Duration::from_millis(400);

pub struct Worker {
    pub store: Store,
    pub name: String,
    pub fleet: Arc<Fleet>,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// With its index.
    Device(usize),
    Builder,
    /// It takes the jobs that need no device, and answers those that no device here can run.
    Helper,
}

impl Worker {
    /// Dropping the future stops the job in hand.
    pub async fn run(&self) {
        memory::map_large_blocks();
        self.store.keep_doing("working", || self.step()).await;
    }

    fn takes(&self, demand: &Demand) -> bool {
        let suited = self.fleet.best_for(demand);
        match self.role {
            Role::Device(ours) => suited.iter().any(|device| device.index == ours),
            Role::Builder => *demand == Demand::Builder,
            Role::Helper => *demand != Demand::Builder && suited.is_empty(),
        }
    }

    async fn step(&self) -> Result<bool> {
        let Some(lease) =
            self.store.claim(&self.name, |demand| self.takes(demand), LEASE_TERM).await?
        else {
            return Ok(false);
        };
        tracing::info!(run = %lease.run, worker = self.name, "job started");
        let cancel = CancellationToken::new();
        let _stop_with_worker = cancel.clone().drop_guard();
        let log = Arc::new(LiveLog::default());
        let outcome = tokio::select! {
            never = self.keep_logging(&lease, &log) => match never {},
            outcome = self.work(&lease, cancel.clone(), log.clone()) => outcome.map_err(|error| format!("{error:#}")),
            never = self.keep_lease(&lease, &cancel) => match never {},
        };
        if let Err(fault) = &outcome {
            tracing::warn!(run = %lease.run, worker = self.name, "job failed: {fault}");
        }
        self.flush(&lease, &log).await;
        self.store.finish(&lease, &outcome).await?;
        Ok(true)
    }

    async fn work(
        &self,
        lease: &Lease,
        cancel: CancellationToken,
        log: Arc<LiveLog>,
    ) -> Result<JobResult> {
        let (job, fleet, role) = (lease.job()?, self.fleet.clone(), self.role);
        let snapshot = self.store.snapshot(lease.run).await?;
        let work = move || {
            let (source, base) = snapshot.trees.as_ref().context("the run has no snapshot")?;
            let progress = &|task: &str, step: &str| {
                tracing::debug!(task, step);
                log.step(task, step);
            };
            let listener = log.clone();
            let echo: Echo = Arc::new(move |output| listener.output(output));
            let grading = Grading {
                assignment: &snapshot.assignment,
                source,
                base: Some(base as &dyn Tree),
                seed: snapshot.seed,
                cancel,
                progress,
                echo: Some(&echo),
            };
            let device = fleet.devices.iter().find(|device| Role::Device(device.index) == role);
            let result = grade::run_job(&job, &grading, &fleet.hosts, device);
            memory::return_freed();
            Ok(result?)
        };
        tokio::task::spawn_blocking(work).await?
    }

    async fn keep_logging(&self, lease: &Lease, log: &LiveLog) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(LOG_INTERVAL).await;
            self.flush(lease, log).await;
        }
    }

    async fn flush(&self, lease: &Lease, log: &LiveLog) {
        if let Some(text) = log.take()
            && let Err(error) = self.store.append_live_log(lease.run, &text).await
        {
            tracing::warn!(run = %lease.run, "cannot store the live log: {error:#}");
        }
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
