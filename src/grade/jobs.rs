//! Runs one job on one device, or all of a submission's jobs in this process.

use std::collections::BTreeMap;

use super::fault::Fault;
use super::files::{Enforced, flags};
use super::grading::Grading;
use super::kernel::{judge_all, judge_with_spares};
use super::oracle::{Oracle, OracleCache};
use super::parallel::parallel_map;
use super::plan::{
    Built, DevicePool, DeviceRequirement, Job, JobResult, Plan, WorkerKind, assemble, plan,
    without_device,
};
use super::program::{build_project, run_programs};
use super::runner::{DeviceLock, Sandboxed, Spares, Target};
use crate::course::{Assignment, KernelTask};
use crate::device::{Device, Host, Hosts};
use crate::problem::Seed;
use crate::report::Report;

/// A job that needs a device, and is given none, leaves its tasks unjudged.
pub fn run_job(
    job: &Job,
    grading: &Grading,
    hosts: &Hosts,
    device: Option<&Device>,
    spares: Option<&Spares>,
) -> Result<JobResult, Fault> {
    let host = hosts.with_image(grading.assignment.image.as_deref());
    let host = &*host.map_err(|error| Fault::new("there is no sandbox", error))?;
    let source = &Enforced::new(grading.assignment, grading.source, grading.base)?;
    let mut result = dispatch(
        job,
        &Grading { source, cancel: grading.cancel.clone(), ..*grading },
        host,
        device,
        spares,
    );
    if let Ok(JobResult::Judged(reports) | JobResult::Built(Built { failed: reports, .. })) =
        &mut result
    {
        let image = host.sandbox.image().map(|image| image.digest.clone());
        reports.iter_mut().for_each(|report| report.image.clone_from(&image));
    }
    match grading.cancel.is_cancelled() {
        true => Err(Fault::new("the job", "it was cancelled")),
        false => result,
    }
}

fn dispatch(
    job: &Job,
    grading: &Grading,
    host: &Host,
    device: Option<&Device>,
    spares: Option<&Spares>,
) -> Result<JobResult, Fault> {
    let seen = device.and_then(|device| host.view_of(device));
    let through = |need: &DeviceRequirement| seen?.through(need.api?);
    let unjudged = |need| Ok(without_device(job, need, grading.assignment));
    match job {
        Job::Kernels { need, attempts } => match seen.zip(through(need)) {
            Some((seen, device)) => {
                let target = Target {
                    host,
                    device,
                    runners: &Sandboxed,
                    lock: &DeviceLock::default(),
                    cancel: &grading.cancel,
                };
                match spares {
                    Some(spares) => judge_with_spares(attempts, grading, target, seen, spares),
                    None => judge_all(attempts, grading, target, seen),
                }
            }
            None => unjudged(need),
        }
        .map(JobResult::Judged),
        Job::Build { tasks } => build_project(tasks, grading, host).map(JobResult::Built),
        Job::Programs { need, tasks, workspace } => match device {
            Some(device) => {
                // Nothing tells how much of the device a program needs.
                spares.inspect(|spares| spares.keep_at_most(0));
                run_programs(tasks, workspace, grading, host, device)
            }
            None => unjudged(need),
        }
        .map(JobResult::Judged),
    }
}

/// Grades a submission in this process.
pub fn grade_here(grading: &Grading, pool: &DevicePool) -> Result<Report, Fault> {
    let &Grading { assignment, source, base, seed, .. } = grading;
    let Plan { settled, jobs } = plan(assignment, source, base)?;
    let results = run_jobs(&jobs, grading, pool)?;
    let report = assemble(assignment, seed, &settled, &results)
        .ok_or_else(|| Fault::new("the report", "a task has no verdict"))?;
    let flagged = base.map(|base| flags(assignment, source, base)).transpose()?;
    Ok(Report { flags: flagged.unwrap_or_default(), ..report })
}

/// The inputs and outputs of a task's small shapes, drawn from a seed that no run has.
pub fn stored_cases(
    assignment: &Assignment,
    task: &KernelTask,
    pool: &DevicePool,
) -> Result<Vec<u8>, Fault> {
    let host = pool.hosts.with_image(assignment.image.as_deref());
    let host = &*host.map_err(|error| Fault::new("there is no sandbox", error))?;
    let device =
        pool.devices.iter().filter_map(|device| host.view_of(device)?.interfaces().first()).next();
    let device = device.ok_or_else(|| Fault::new("the oracle", "it has no device"))?;
    let target = Target {
        host,
        device,
        runners: &Sandboxed,
        lock: &DeviceLock::default(),
        cancel: &Default::default(),
    };
    let (spec, seed) = (
        task.spec()?.with_stored_shapes(),
        Seed::fresh().map_err(|error| Fault::new("the seed", error))?,
    );
    Oracle::new(task, &spec, seed, target, &OracleCache::default()).store()
}

/// Side by side, but one at a time on each device.
fn run_jobs(jobs: &[Job], grading: &Grading, pool: &DevicePool) -> Result<Vec<JobResult>, Fault> {
    let mut queues: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for job in jobs {
        let device = pool.best_for(&job.worker_kind()).first().copied();
        let queue = (device.map(|device| device.index), job.worker_kind() == WorkerKind::Builder);
        queues.entry(queue).or_default().push((job, device));
    }
    let queues: Vec<_> = queues.into_values().collect();
    let results = parallel_map(&queues, queues.len(), |queue| {
        let results =
            queue.iter().map(|(job, device)| run_job(job, grading, &pool.hosts, *device, None));
        results.collect::<Result<Vec<_>, _>>()
    });
    let mut results = results.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let next: Vec<Job> = results.iter().flat_map(JobResult::next_jobs).cloned().collect();
    if !next.is_empty() {
        results.extend(run_jobs(&next, grading, pool)?);
    }
    Ok(results)
}
