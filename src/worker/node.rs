//! A Slurm node's side: one request from standard input, and its answers as lines of JSON.
//!
//! All that a job needs comes with it, so a node needs neither the database nor a shared folder.

use std::io::{BufRead, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::live_log::LiveLog;
use super::local;
use super::local::HealthCheck;
use crate::course::Limits;
use crate::device::{Description, Device};
use crate::grade::{DevicePool, Job};
use crate::protocol::DeviceKind;
use crate::store::{Ending, PackedSnapshot};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A job grades as many tasks at once as it has CPUs.
const CPUS: u64 = 4;
/// For a task's inputs and expected outputs.
const OWN_MEBIBYTES: u64 = 2 << 10;

#[derive(Serialize, Deserialize)]
pub enum NodeRequest {
    Survey,
    HealthCheck(HealthCheck),
    Job { job: Job, snapshot: Box<PackedSnapshot>, on_device: bool, suspected: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources {
    pub mebibytes: u64,
    pub cpus: u64,
}

impl Resources {
    pub fn within(self, most: Self) -> Self {
        Self { mebibytes: self.mebibytes.min(most.mebibytes), cpus: self.cpus.min(most.cpus) }
    }
}

impl NodeRequest {
    /// With less, Slurm would end a job that keeps to the assignment's limits.
    pub fn resources(&self) -> Resources {
        let (job, limits) = match self {
            Self::Job { job, snapshot, .. } => (Some(job), snapshot.limits()),
            _ => (None, Limits::default()),
        };
        let sandbox = limits.memory.saturating_add(limits.disk);
        let (sandbox, at_once, cpus) = match job {
            Some(Job::Build { .. }) => {
                (limits.build_memory.saturating_add(limits.build_disk), 1, CPUS)
            }
            Some(Job::Kernels { attempts, .. }) => (sandbox, CPUS.min(attempts.len() as u64), CPUS),
            Some(Job::Programs { .. }) => (sandbox, 1, CPUS),
            None => (sandbox, 1, 1),
        };
        Resources { mebibytes: at_once * ((sandbox >> 20) + OWN_MEBIBYTES), cpus }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Log(String),
    Device(Description),
    Health(Option<String>),
    Ended(Ending),
}

pub struct NodeInput {
    pub request: NodeRequest,
    /// The content of a snapshot's files, in the order that it lists them.
    pub files: Vec<u8>,
}

impl NodeInput {
    pub fn of(request: NodeRequest) -> Self {
        Self { request, files: Vec::new() }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let head = format!("{VERSION}\n{}\n", serde_json::to_string(&self.request)?);
        Ok([head.into_bytes(), self.files].concat())
    }
}

fn say(answer: &Answer) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "\n{}", serde_json::to_string(answer)?)?)
}

/// `find_devices` is given the images in which to look for devices; none for a job that needs no device.
pub fn serve(find_devices: impl FnOnce(&[Option<String>]) -> Result<DevicePool>) -> Result<()> {
    let (mut input, mut version, mut line) =
        (std::io::stdin().lock(), String::new(), String::new());
    input.read_line(&mut version)?;
    ensure!(
        version.trim() == VERSION,
        "this node has gpugrade {VERSION}, and the worker {}",
        version.trim()
    );
    input.read_line(&mut line)?;
    let cancel = CancellationToken::new();
    match serde_json::from_str(&line)? {
        NodeRequest::Survey => say(&Answer::Device(allotted(&find_devices(&[None])?)?.describe())),
        NodeRequest::HealthCheck(check) => {
            let pool = find_devices(std::slice::from_ref(&check.image))?;
            say(&Answer::Health(
                check.run(&pool, allotted(&pool)?, &cancel).err().map(|why| why.to_string()),
            ))
        }
        NodeRequest::Job { job, snapshot, on_device, suspected } => {
            let snapshot = snapshot.unpack(&mut input)?;
            drop(input);
            let pool =
                find_devices(on_device.then(|| snapshot.assignment.image.clone()).as_slice())?;
            let device = on_device.then(|| allotted(&pool)).transpose()?;
            let (log, abandoned) = (Arc::new(LiveLog::default()), cancel.clone());
            std::thread::spawn(move || {
                let _ = std::io::stdin().read(&mut [0]);
                abandoned.cancel();
            });
            let ending = std::thread::scope(|scope| {
                let work = scope.spawn(|| {
                    local::run(
                        (&job, &snapshot, suspected),
                        (&pool, device, None),
                        log.clone(),
                        &cancel,
                    )
                });
                while !work.is_finished() {
                    std::thread::sleep(Duration::from_millis(50));
                    log.take().map(|text| say(&Answer::Log(text)));
                }
                work.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            say(&Answer::Ended(ending))
        }
    }
}

/// The sandbox is given device files, which only Slurm's cgroups can narrow to the job's own.
fn allotted(pool: &DevicePool) -> Result<&Device> {
    let granted = std::env::var("SLURM_STEP_GPUS").or_else(|_| std::env::var("SLURM_JOB_GPUS"));
    // A share of a GPU is told of in other variables.
    let has_share = ["SLURM_SHARDS_ON_NODE", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let granted = granted.map_or(usize::from(has_share), |ids| ids.split(',').count());
    let seen = pool.devices.iter().filter(|device| device.kind() == DeviceKind::Gpu).count();
    ensure!(
        seen <= granted,
        "the job was given {granted} GPUs and sees {seen}; pass --gres, and set ConstrainDevices=yes in cgroup.conf"
    );
    ensure!(seen > 0 || granted == 0, "the job was given a GPU, and no driver finds it");
    pool.devices.first().context("the node has no device")
}
