//! The core: plans the jobs of a submission, runs one job on one device, and assembles a report.
//!
//! It knows nothing of GitHub, HTTP or the database.

mod assemble;
mod blame;
mod bulk;
mod code;
mod compile;
mod control;
mod diagnostics;
mod edits;
mod explain;
mod fit;
mod fleet;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod gate;
mod headers;
mod hearing;
mod host;
pub mod host_code;
mod judge;
mod lanes;
mod layers;
mod local_memory;
mod measure;
mod oracle;
mod plan;
mod probe;
mod program;
mod readable;
mod rig;
mod sanitizer;
mod schedule;
mod session;
mod signature;
mod solo;
pub mod soundness;
mod sources;
mod speed;
mod steps;
mod stopwatch;
mod style;
mod subject;
mod template;
mod timing;
mod tree;
mod trial;
mod yardstick;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use assemble::assemble;
pub use bulk::without_bulk;
pub use control::probe;
pub use edits::{flags, listing_of_base};
use fleet::Station;
pub use fleet::{Demand, Fleet, Need};
pub use host::{Host, Hosts, Images};
pub use plan::{Attempt, Job, Plan, plan, too_large};
pub use program::Built;
pub use readable::readable;
pub use sanitizer::Sanitized;
pub use template::template_of;
pub use tree::{
    Entry, Files, Folder, Listed, MAX_FILE_BYTES, MAX_FILES, MAX_LISTED, MAX_SOURCE_BYTES,
    MAX_TREE_BYTES, Mode, Tree, files_of,
};

use crate::course::Assignment;
use crate::device::Device;
use crate::problem::Seed;
use crate::report::{Report, TaskReport};
use crate::toml_file::FileError;

/// The grader's own failure. It is retried and shown to staff, and never becomes a mark.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{what}: {cause:#}"))
    }
}

impl From<FileError> for Fault {
    fn from(error: FileError) -> Self {
        Self::new("the course's problem is broken", error)
    }
}

fn out_of_memory(error: std::io::Error) -> Fault {
    Fault::new("the judge has no memory for a case", error)
}

/// Everything that the jobs of one run share.
pub struct Grading<'a> {
    pub assignment: &'a Assignment,
    pub source: &'a dyn Tree,
    pub base: Option<&'a dyn Tree>,
    pub seed: Seed,
    pub cancel: CancellationToken,
    /// Told a task's id and what is happening to it.
    pub progress: &'a (dyn Fn(&str, &str) + Sync),
    /// For what builds and programs print.
    pub echo: Option<&'a crate::sandbox::Echo>,
}

impl Grading<'_> {
    fn of<'a>(&'a self, assignment: &'a Assignment) -> Grading<'a> {
        Grading { assignment, cancel: self.cancel.clone(), ..*self }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobResult {
    Judged(Vec<TaskReport>),
    Sanitized(Vec<Sanitized>),
    Built(Built),
}

impl JobResult {
    /// The jobs that could only be planned once this one was done.
    pub fn next_jobs(&self) -> &[Job] {
        if let Self::Built(built) = self { &built.next } else { &[] }
    }
}

/// A job that needs a device, and is given none, leaves its tasks unjudged.
pub fn run_job(
    job: &Job,
    grading: &Grading,
    hosts: &Hosts,
    device: Option<&Device>,
) -> Result<JobResult, Fault> {
    let host = hosts.with_image(grading.assignment.image.as_deref());
    let host = &*host.map_err(|error| Fault::new("there is no sandbox", error))?;
    let source = &edits::Enforced::new(grading.assignment, grading.source, grading.base)?;
    let mut result = dispatch(
        job,
        &Grading { source, cancel: grading.cancel.clone(), ..*grading },
        host,
        device,
    );
    if let Ok(JobResult::Judged(reports) | JobResult::Built(Built { failed: reports, .. })) =
        &mut result
    {
        let image = host.sandbox.image().map(|image| image.digest.clone());
        reports.iter_mut().for_each(|report| report.image.clone_from(&image));
    }
    match grading.cancel.is_cancelled() {
        true => Err(Fault("the job was cancelled".to_owned())),
        false => result,
    }
}

fn dispatch(
    job: &Job,
    grading: &Grading,
    host: &Host,
    device: Option<&Device>,
) -> Result<JobResult, Fault> {
    let seen = device.and_then(|device| host.view_of(device));
    let through = |need: &Need| seen?.through(need.api?);
    let unjudged = |need| Ok(plan::without_device(job, need, grading.assignment));
    match job {
        Job::Kernels { need, attempts } => match seen.zip(through(need)) {
            Some((seen, device)) => {
                schedule::judge_all(attempts, grading, Station { host, device }, seen)
            }
            None => unjudged(need),
        }
        .map(JobResult::Judged),
        Job::Sanitize { need, attempts } => {
            schedule::sanitize_all(attempts, grading, host, need.as_ref().and_then(through))
                .map(JobResult::Sanitized)
        }
        Job::Build { tasks } => program::build(tasks, grading, host).map(JobResult::Built),
        Job::Programs { need, tasks, workspace } => match device {
            Some(device) => program::run(tasks, workspace, grading, host, device),
            None => unjudged(need),
        }
        .map(JobResult::Judged),
    }
}

/// Grades a submission in this process.
pub fn grade_here(grading: &Grading, fleet: &Fleet) -> Result<Report, Fault> {
    let &Grading { assignment, source, base, seed, .. } = grading;
    let plan = plan(assignment, source, base)?;
    let results = run_jobs(&plan.jobs, grading, fleet)?;
    let report = assemble(assignment, seed, &plan.settled, &results)
        .ok_or_else(|| Fault("a task has no verdict".to_owned()))?;
    let flags = base.map(|base| flags(assignment, source, base)).transpose()?;
    Ok(Report { flags: flags.unwrap_or_default(), ..report })
}

/// Side by side, but one at a time on each device.
fn run_jobs(jobs: &[Job], grading: &Grading, fleet: &Fleet) -> Result<Vec<JobResult>, Fault> {
    let mut queues: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for job in jobs {
        let device = fleet.best_for(&job.demand()).first().copied();
        let queue = (device.map(|device| device.index), job.demand() == Demand::Builder);
        queues.entry(queue).or_default().push((job, device));
    }
    let queues: Vec<_> = queues.into_values().collect();
    let results = lanes::in_lanes(&queues, queues.len(), |queue| {
        let results =
            queue.iter().map(|(job, device)| run_job(job, grading, &fleet.hosts, *device));
        results.collect::<Result<Vec<_>, _>>()
    });
    let mut results = results.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let next: Vec<Job> = results.iter().flat_map(JobResult::next_jobs).cloned().collect();
    if !next.is_empty() {
        results.extend(run_jobs(&next, grading, fleet)?);
    }
    Ok(results)
}
