//! Claims jobs for one device, or those that need none, one at a time, and runs them from their snapshots.
//!
//! Uses: `api`, `course`, `device`, `grade`, `protocol`, `sandbox`, `store`, `text`.

mod live_log;
mod local;
mod memory;
pub mod node;
mod pool;
mod slurm;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::grade::{Spares, WorkerKind};
use crate::store::{Ending, Lease, Signal, shortened};
use crate::text::one_line;
use live_log::LiveLog;
use local::HealthCheck;
use node::{Answer, NodeInput, NodeRequest};

pub use pool::{Site, WorkerPool};
pub use slurm::Slurm;

const LEASE_TERM: Duration = Duration::from_secs(20);
/// Also how soon a cancelled job gives up its device.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// A database that has died may never answer, nor close its connection.
const ANSWER_TIME: Duration = Duration::from_secs(30);
const LOG_INTERVAL: Duration = Duration::from_millis(400);
const FIRST_CHECK_REST: Duration = Duration::from_secs(2);
const LONGEST_CHECK_REST: Duration = Duration::from_secs(60);

struct Worker {
    workers: Arc<WorkerPool>,
    name: String,
    role: Role,
    spares: Arc<Spares>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// With its index.
    Device(usize),
    Builder,
    /// It answers the jobs that no device can run.
    Helper,
}

async fn in_time<T>(query: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(ANSWER_TIME, query).await.context("the database does not answer")?
}

impl Worker {
    async fn run(self) {
        let faults_in_a_row = Mutex::new(0);
        let step = || async { self.step(&mut *faults_in_a_row.lock().await).await };
        tokio::select! {
            () = self.workers.store.keep_doing_on(Signal::Jobs, "working", step) => {}
            _idle = async { self.workers.drain.cancelled().await; faults_in_a_row.lock().await } => {}
        }
    }

    async fn step(&self, faults_in_a_row: &mut u32) -> Result<bool> {
        let WorkerPool { store, drain, .. } = &*self.workers;
        if drain.is_cancelled() {
            return Ok(false);
        }
        let Some(worker_kind) = in_time(
            store.next_worker_kind(|worker_kind| self.workers.takes(self.role, worker_kind)),
        )
        .await?
        else {
            return Ok(false);
        };
        // Only on the latest news is a job one that nobody can run.
        if self.role == Role::Helper && matches!(worker_kind, WorkerKind::Device(_)) {
            self.workers.learn_of_others().await?;
            if !self.workers.takes(self.role, &worker_kind) {
                return Ok(true);
            }
        }
        let Some(lease) =
            in_time(store.claim(&self.name, &worker_kind, shortened(LEASE_TERM))).await?
        else {
            return Ok(false);
        };
        let span = tracing::info_span!("job", run = lease.run.0, worker = self.name);
        let ending = self.run_job(&lease).instrument(span).await;
        *faults_in_a_row =
            if matches!(ending, Ending::Fault(_)) { *faults_in_a_row + 1 } else { 0 };
        match ending {
            Ending::BrokeDevice(trouble) | Ending::DeviceWasBroken(trouble) => {
                self.stay_out(
                    trouble,
                    lease.job().map(|job| HealthCheck::after(&job)).unwrap_or_default(),
                )
                .await;
            }
            // A host that fails at once is always idle, and would use up every job's tries.
            Ending::Fault(_) if *faults_in_a_row > 1 => {
                drain
                    .run_until_cancelled(tokio::time::sleep(Duration::from_secs(
                        1 << (*faults_in_a_row).min(5),
                    )))
                    .await;
            }
            Ending::Fault(_) | Ending::Done(_) => {}
        }
        Ok(true)
    }

    async fn run_job(&self, lease: &Lease) -> Ending {
        tracing::info!("job started");
        let (cancel, log, started) =
            (CancellationToken::new(), Arc::new(LiveLog::default()), Instant::now());
        let _stop_with_worker = cancel.clone().drop_guard();
        let ending = tokio::select! {
            ending = self.work(lease, &cancel, log.clone()) => ending.unwrap_or_else(|error| Ending::Fault(format!("{error:#}"))),
            never = self.keep_lease(lease, &cancel) => match never {},
            never = self.keep_logging(lease, &log) => match never {},
        };
        match &ending {
            Ending::Done(_) => {
                let took = started.elapsed();
                self.workers.note(&self.name, |device| {
                    device.job_time = Some((device.job_time.unwrap_or(took) * 7 + took) / 8)
                });
            }
            Ending::Fault(why) | Ending::BrokeDevice(why) | Ending::DeviceWasBroken(why) => {
                tracing::warn!("job failed: {why}")
            }
        }
        self.flush(lease, &log).await;
        // A restart of the database is no reason to do the work again.
        let giving_up = Instant::now() + LEASE_TERM;
        while let Err(error) = in_time(self.workers.store.finish(lease, &ending)).await {
            if Instant::now() > giving_up {
                tracing::error!(
                    "cannot store the job's result, so it will be done again: {error:#}"
                );
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        ending
    }

    async fn work(
        &self,
        lease: &Lease,
        cancel: &CancellationToken,
        log: Arc<LiveLog>,
    ) -> Result<Ending> {
        let (job, suspected, role) = (lease.job()?, lease.is_suspected(), self.role);
        let snapshot = match self.workers.store.snapshot(lease.run).await {
            Ok(snapshot) => snapshot,
            Err(error) => return Ok(Ending::Fault(format!("cannot read the snapshot: {error:#}"))),
        };
        match &self.workers.site {
            Site::Here(pool) => {
                let (pool, cancel, span) = (pool.clone(), cancel.clone(), tracing::Span::current());
                let spares = self.spares.clone();
                let work = move || {
                    let device =
                        pool.devices.iter().find(|device| Role::Device(device.index) == role);
                    span.in_scope(|| {
                        local::run(
                            (&job, &snapshot, suspected),
                            (&pool, device, Some(&spares)),
                            log,
                            &cancel,
                        )
                    })
                };
                Ok(tokio::task::spawn_blocking(work).await?)
            }
            Site::Slurm(slurm, _) => {
                let (snapshot, files) = snapshot.pack().await?;
                let request = NodeRequest::Job {
                    job,
                    snapshot: Box::new(snapshot),
                    on_device: matches!(role, Role::Device(_)),
                    suspected,
                };
                match slurm
                    .send(
                        &format!("run-{}", lease.run),
                        NodeInput { request, files },
                        &*log,
                        cancel,
                    )
                    .await?
                {
                    Answer::Ended(ending) => Ok(ending),
                    _ => bail!("the node gave no result"),
                }
            }
        }
    }

    /// Until the device passes its health check.
    async fn stay_out(&self, mut trouble: String, check: HealthCheck) {
        let mut rest = FIRST_CHECK_REST;
        loop {
            tracing::error!(worker = self.name, "the device is taken out: {trouble}");
            self.tell(Some(one_line(&trouble, 500))).await;
            let checking = async {
                tokio::time::sleep(rest).await;
                self.check_health(check.clone())
                    .await
                    .unwrap_or_else(|error| Some(format!("{error:#}")))
            };
            match self.workers.drain.run_until_cancelled(checking).await {
                None => return,
                Some(Some(still)) => (trouble, rest) = (still, (2 * rest).min(LONGEST_CHECK_REST)),
                Some(None) => break,
            }
        }
        tracing::info!(worker = self.name, "the device is back");
        self.tell(None).await;
    }

    async fn check_health(&self, check: HealthCheck) -> Result<Option<String>> {
        let (role, cancel) = (self.role, self.workers.drain.clone());
        match &self.workers.site {
            Site::Here(pool) => {
                let pool = pool.clone();
                let work = move || {
                    let device =
                        pool.devices.iter().find(|device| Role::Device(device.index) == role)?;
                    check.run(&pool, device, &cancel).err().map(|why| why.to_string())
                };
                Ok(tokio::task::spawn_blocking(work).await?)
            }
            Site::Slurm(slurm, _) => match slurm
                .send(
                    "health-check",
                    NodeInput::of(NodeRequest::HealthCheck(check)),
                    &LiveLog::default(),
                    &cancel,
                )
                .await?
            {
                Answer::Health(trouble) => Ok(trouble),
                _ => bail!("the node did not check its device"),
            },
        }
    }

    async fn tell(&self, trouble: Option<String>) {
        self.workers.note(&self.name, |device| device.trouble = trouble);
        // The next round of announcing makes up for a failure.
        let _ = self.workers.announce().await;
    }

    async fn keep_logging(&self, lease: &Lease, log: &LiveLog) -> Infallible {
        loop {
            tokio::time::sleep(LOG_INTERVAL).await;
            self.flush(lease, log).await;
        }
    }

    async fn flush(&self, lease: &Lease, log: &LiveLog) {
        if let Some(text) = log.take()
            && let Err(error) = self.workers.store.append_live_log(lease.run, &text).await
        {
            tracing::warn!("cannot store the live log: {error:#}");
        }
    }

    /// Never returns, so that the device stays ours until a cancelled job has really stopped.
    async fn keep_lease(&self, lease: &Lease, cancel: &CancellationToken) -> Infallible {
        loop {
            tokio::time::sleep(shortened(HEARTBEAT)).await;
            match in_time(self.workers.store.renew(lease, shortened(LEASE_TERM))).await {
                Ok(true) => {}
                Ok(false) => cancel.cancel(),
                Err(error) => tracing::warn!("cannot renew the lease: {error:#}"),
            }
        }
    }
}
