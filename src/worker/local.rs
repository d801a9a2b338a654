//! Runs a job on this machine, and finds out whether a fault has left its device broken.

use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::memory;
use crate::api::Api;
use crate::device::Device;
use crate::grade;
use crate::grade::{DevicePool, Fault, Grading, Job, Spares, Tree, WorkerKind};
use crate::sandbox::Echo;
use crate::store::{Ending, Snapshot};

/// Is told what a job says while it works.
pub trait Listener: Send + Sync + 'static {
    fn step(&self, task: &str, step: &str);
    fn output(&self, bytes: &[u8]);
}

/// What a device is checked with: the API and the image in which it failed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HealthCheck {
    api: Option<Api>,
    pub image: Option<String>,
}

impl HealthCheck {
    pub fn after(job: &Job) -> Self {
        match job.worker_kind() {
            WorkerKind::Device(need) => Self { api: need.api, image: need.image },
            WorkerKind::Builder => Self::default(),
        }
    }

    /// Blocks.
    pub fn run(
        &self,
        pool: &DevicePool,
        device: &Device,
        cancel: &CancellationToken,
    ) -> Result<(), Fault> {
        grade::check_device(&pool.hosts, device, self.api, self.image.as_deref(), cancel)
    }
}

/// Blocks. A job that is `suspected` of breaking devices starts only on one that is shown to work.
pub fn run(
    (job, snapshot, suspected): (&Job, &Snapshot, bool),
    (pool, device, spares): (&DevicePool, Option<&Device>, Option<&Spares>),
    listener: Arc<dyn Listener>,
    cancel: &CancellationToken,
) -> Ending {
    let trouble = || {
        // The device may have to be reset.
        spares.inspect(|spares| spares.keep_at_most(0));
        HealthCheck::after(job).run(pool, device?, cancel).err().filter(|_| !cancel.is_cancelled())
    };
    if let Some(why) = suspected.then(trouble).flatten() {
        return Ending::DeviceWasBroken(why.to_string());
    }
    let for_output = listener.clone();
    let echo: Echo = Arc::new(move |output| for_output.output(output));
    let result =
        snapshot.trees.as_ref().context("the run has no snapshot").and_then(|(source, base)| {
            let grading = Grading {
                assignment: &snapshot.assignment,
                source,
                base: Some(base as &dyn Tree),
                seed: snapshot.seed,
                cancel: cancel.clone(),
                progress: &|task, step| listener.step(task, step),
                echo: Some(&echo),
            };
            Ok(grade::run_job(job, &grading, &pool.hosts, device, spares)?)
        });
    memory::return_freed();
    match result {
        Ok(result) => Ending::Done(result),
        Err(fault) => trouble().map_or(Ending::Fault(format!("{fault:#}")), |why| {
            Ending::BrokeDevice(why.to_string())
        }),
    }
}
