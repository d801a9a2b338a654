//! Checks the grader itself with a kernel that is known to be right.

use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use super::layers::Lone;
use super::solo::Solo;
use super::{Fault, Folder, Grading, Hosts, Station};
use crate::api::Api;
use crate::course::{Assignment, Limits, sample};
use crate::device::Device;
use crate::problem::Seed;
use crate::report::{TaskReport, Verdict};

/// Whether a lost device, a broken toolchain or too tight a limit would give these verdicts too.
pub fn is_called_for(reports: &[TaskReport]) -> bool {
    let has =
        |verdicts: &[Verdict]| reports.iter().any(|report| verdicts.contains(&report.verdict));
    has(&[Verdict::RuntimeError, Verdict::Timeout, Verdict::ResourceLimit])
        || !has(&[Verdict::Passed])
}

/// A fault, unless the known kernel passes on this device under these limits.
pub fn run(grading: &Grading, station: Station, limits: Limits) -> Result<(), Fault> {
    let assignment = Assignment { limits, ..sample::course().assignments.swap_remove(0) };
    let api = station.device.api;
    let known = Solo {
        task: assignment.tasks[0].clone(),
        kernel: Lone::known(api, sample::kernels_in(api)[0].solution),
    };
    known
        .judge(assignment, grading, (station, &Gate::default()), |judge, attempt| {
            judge.small_cases(attempt)
        })
        .map_err(|why| Fault::new("a kernel that is known to be right fails here too", why))
}

/// Whether a device works at all, apart from any course's limits. One that no kernel can be run
/// on in this image has nothing against it.
pub fn probe(
    hosts: &Hosts,
    device: &Device,
    api: Option<Api>,
    image: Option<&str>,
    cancel: CancellationToken,
) -> Result<(), Fault> {
    let Ok(host) = hosts.with_image(image) else { return Ok(()) };
    let seen = host
        .view_of(device)
        .and_then(|seen| api.map_or(seen.interfaces().first(), |api| seen.through(api)));
    let Some(device) = seen else { return Ok(()) };
    let grading = Grading {
        assignment: &sample::course().assignments[0],
        source: &Folder(Default::default()),
        base: None,
        seed: Seed::fresh().map_err(|error| Fault::new("cannot draw a seed", error))?,
        cancel,
        progress: &|_, _| {},
        echo: None,
    };
    run(&grading, Station { host: &host, device }, Limits::default())
}
