//! The core: plans the jobs of a submission, runs one job on one device, and assembles a report.
//!
//! It knows nothing of GitHub, HTTP or the database.

mod assemble;
mod blame;
mod code;
mod compile;
mod control;
mod diagnostics;
mod explain;
mod fleet;
mod gate;
mod headers;
mod hearing;
pub mod host_code;
mod judge;
mod lanes;
mod measure;
mod plan;
mod probe;
mod sanitizer;
mod schedule;
mod session;
mod signature;
mod solo;
mod sources;
mod speed;
mod stopwatch;
mod style;
mod timing;
mod tree;
mod trial;
mod yardstick;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use assemble::assemble;
use fleet::Station;
pub use fleet::{Fleet, Host, Need};
pub use plan::{Attempt, Job, Plan, plan};
pub use sanitizer::{Sanitized, find_oclgrind};
pub use tree::{Entry, Folder, MAX_SOURCE_BYTES, Tree};

use crate::course::Assignment;
use crate::device::Device;
use crate::problem::Seed;
use crate::report::TaskReport;

/// The grader's own failure. It is retried and shown to staff, and never becomes a mark.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{what}: {cause:#}"))
    }
}

/// Everything that the jobs of one run share.
pub struct Grading<'a> {
    pub assignment: &'a Assignment,
    pub source: &'a dyn Tree,
    pub seed: Seed,
    pub cancel: CancellationToken,
    /// Told a task's id and what is happening to it.
    pub progress: &'a (dyn Fn(&str, &str) + Sync),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobResult {
    Judged(Vec<TaskReport>),
    Sanitized(Vec<Sanitized>),
}

impl Job {
    /// What stands in for a job that keeps failing, if a run can do without it.
    pub fn fallback(&self, assignment: &Assignment) -> Option<JobResult> {
        let Self::Sanitize { attempts, .. } = self else { return None };
        Some(JobResult::Sanitized(
            attempts
                .iter()
                .map(|attempt| Sanitized::given_up(attempt, assignment.language))
                .collect(),
        ))
    }
}

/// A job that needs a device, and is given none, leaves its tasks unjudged.
pub fn run_job(
    job: &Job,
    grading: &Grading,
    host: &Host,
    device: Option<&Device>,
) -> Result<JobResult, Fault> {
    let interface = job.needs().zip(device).and_then(|(need, device)| device.through(need.api));
    let result = match (job, device.zip(interface)) {
        (Job::Sanitize { attempts, .. }, _) => {
            schedule::sanitize_all(attempts, grading, host, interface).map(JobResult::Sanitized)
        }
        (Job::Kernels { attempts, .. }, Some((device, interface))) => {
            let station = Station { host, device: interface };
            schedule::judge_all(attempts, grading, station, device).map(JobResult::Judged)
        }
        (Job::Kernels { need, attempts }, None) => {
            let reports =
                attempts.iter().map(|attempt| plan::without_device(attempt, need, grading));
            reports.collect::<Result<_, _>>().map(JobResult::Judged)
        }
    };
    match grading.cancel.is_cancelled() {
        true => Err(Fault("the job was cancelled".to_owned())),
        false => result,
    }
}

/// Runs all the jobs of a plan in this process: side by side, but one at a time on each device.
pub fn run_jobs(jobs: &[Job], grading: &Grading, fleet: &Fleet) -> Result<Vec<JobResult>, Fault> {
    let mut queues: BTreeMap<Option<usize>, Vec<_>> = BTreeMap::new();
    for job in jobs {
        let device = job.needs().and_then(|need| fleet.best_for(need).first().copied());
        queues.entry(device.map(|device| device.index)).or_default().push((job, device));
    }
    let queues: Vec<_> = queues.into_values().collect();
    let results = lanes::in_lanes(&queues, queues.len(), |queue| {
        let results = queue.iter().map(|(job, device)| run_job(job, grading, &fleet.host, *device));
        results.collect::<Result<Vec<_>, _>>()
    });
    Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}
