//! Checks the grader itself with a kernel that is known to be right.

use tokio_util::sync::CancellationToken;

use super::test_run::Tester;
use crate::api::Api;
use crate::course::{Limits, sample};
use crate::device::{Device, Hosts};
use crate::grade::compile::KernelSource;
use crate::grade::fault::Fault;
use crate::grade::files::SingleFile;
use crate::grade::grading::Grading;
use crate::grade::oracle::OracleCache;
use crate::grade::runner::{DeviceLock, Sandboxed, Target};
use crate::problem::Seed;
use crate::report::{TaskReport, Verdict};

/// Whether a lost device, a broken toolchain or too tight a limit would give these verdicts too.
pub fn needs_health_check(reports: &[TaskReport], has_device_worked: bool) -> bool {
    let verdicts = || reports.iter().map(|report| report.verdict);
    verdicts().any(casts_doubt_on_device)
        || !(has_device_worked || verdicts().any(|verdict| verdict == Verdict::Passed))
}

/// Even where other tasks pass.
pub fn casts_doubt_on_device(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::RuntimeError | Verdict::Timeout | Verdict::ResourceLimit)
}

/// A fault, unless the known kernel passes on this device under these limits.
pub fn health_check(target: Target, limits: Limits) -> Result<(), Fault> {
    let (course, api) = (sample::course(), target.device.api);
    let source = SingleFile::known(api, sample::kernels_in(api)[0].solution);
    let seed = Seed::fresh().map_err(|error| Fault::new("cannot draw a seed", error))?;
    let (grading, answers) =
        (Grading::new(&course.assignments[0], &source, seed), OracleCache::default());
    let (task, kernel) = grading.kernel_task(&grading.assignment.tasks[0].id)?;
    let tester = Tester { limits, ..Tester::new(&grading, task, target, &answers) };
    let outcome = KernelSource::load(kernel, &source, &source.path)
        .and_then(|submission| tester.run(&submission, |run| run.small_cases()).0);
    outcome.map(drop).map_err(|failure| {
        Fault::new("a kernel that is known to be right fails here too", failure.reason())
    })
}

/// Whether a device works at all, apart from any course's limits. One that no kernel can be run
/// on in this image has nothing against it.
pub fn check_device(
    hosts: &Hosts,
    device: &Device,
    api: Option<Api>,
    image: Option<&str>,
    cancel: &CancellationToken,
) -> Result<(), Fault> {
    let Ok(host) = hosts.with_image(image) else { return Ok(()) };
    let seen = host
        .view_of(device)
        .and_then(|seen| api.map_or(seen.interfaces().first(), |api| seen.through(api)));
    let Some(device) = seen else { return Ok(()) };
    health_check(
        Target { host: &host, device, runners: &Sandboxed, lock: &DeviceLock::default(), cancel },
        Limits::default(),
    )
}
