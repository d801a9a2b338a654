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
mod gate;
mod hearing;
mod judge;
mod lanes;
mod plan;
mod probe;
mod sanitizer;
mod schedule;
mod session;
mod sources;
mod style;
mod timing;
mod tree;
mod trial;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use assemble::assemble;
pub use plan::{Attempt, Job, Plan, plan};
pub use sanitizer::{Sanitized, find_oclgrind};
pub use tree::{Entry, Folder, MAX_SOURCE_BYTES, Tree};

use crate::course::Assignment;
use crate::device::Device;
use crate::problem::Seed;
use crate::report::TaskReport;
use crate::sandbox::Sandbox;

/// The grader's own failure. It is retried and shown to staff, and never becomes a mark.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{what}: {cause:#}"))
    }
}

/// One device, and the means to run code on it safely.
#[derive(Clone)]
pub struct Station {
    pub sandbox: Arc<dyn Sandbox>,
    pub runner: PathBuf,
    pub device: Device,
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
        let Self::Sanitize { attempts } = self else { return None };
        Some(JobResult::Sanitized(
            attempts
                .iter()
                .map(|attempt| Sanitized::given_up(attempt, assignment.language))
                .collect(),
        ))
    }
}

pub fn run_job(job: &Job, grading: &Grading, station: &Station) -> Result<JobResult, Fault> {
    let result = match job {
        Job::Sanitize { attempts } => {
            schedule::sanitize_all(attempts, grading, station).map(JobResult::Sanitized)
        }
        Job::Kernels { attempts, .. } => {
            schedule::judge_all(attempts, grading, station).map(JobResult::Judged)
        }
    };
    match grading.cancel.is_cancelled() {
        true => Err(Fault("the job was cancelled".to_owned())),
        false => result,
    }
}

/// Runs all the jobs of a plan in this process, side by side.
pub fn run_jobs(
    jobs: &[Job],
    grading: &Grading,
    station: &Station,
) -> Result<Vec<JobResult>, Fault> {
    lanes::in_lanes(jobs, jobs.len(), |job| run_job(job, grading, station)).into_iter().collect()
}
