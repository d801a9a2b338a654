//! The core: plans the jobs of a submission, runs one job on one device, and assembles a report.
//!
//! It knows nothing of GitHub, HTTP or the database.

mod blame;
mod compile;
mod diagnostics;
mod gate;
mod judge;
mod plan;
mod schedule;
mod session;
mod sources;
mod timing;
mod tree;
mod trial;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use plan::{Attempt, Job, Plan, plan};
pub use tree::{Entry, Folder, MAX_SOURCE_BYTES, Tree};

use crate::course::Assignment;
use crate::device::Device;
use crate::problem::Seed;
use crate::report::{Report, TaskReport};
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
}

pub fn run_job(job: &Job, grading: &Grading, station: &Station) -> Result<JobResult, Fault> {
    let result = match job {
        Job::Kernels { attempts, .. } => {
            schedule::judge_all(attempts, grading, station).map(JobResult::Judged)
        }
    };
    match grading.cancel.is_cancelled() {
        true => Err(Fault("the job was cancelled".to_owned())),
        false => result,
    }
}

/// `None` while a task has no verdict yet.
pub fn assemble(
    assignment: &Assignment,
    seed: Seed,
    settled: &[TaskReport],
    results: &[JobResult],
) -> Option<Report> {
    let judged = results.iter().flat_map(|JobResult::Judged(tasks)| tasks);
    let known: Vec<&TaskReport> = settled.iter().chain(judged).collect();
    let tasks = assignment
        .tasks
        .iter()
        .map(|task| known.iter().copied().find(|known| known.id == task.id).cloned());
    Some(Report::new(assignment, seed, tasks.collect::<Option<_>>()?))
}
