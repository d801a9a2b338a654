//! Checks the grader itself with a kernel that is known to be right.

use super::gate::Gate;
use super::solo::Solo;
use super::{Fault, Grading, Station};
use crate::course::{Assignment, Limits, sample};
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
        api,
        source: sample::kernels_in(api)[0].solution,
    };
    known
        .judge(assignment, grading, (station, &Gate::default()), |judge, attempt| {
            judge.small_cases(attempt)
        })
        .map_err(|why| Fault::new("a kernel that is known to be right fails here too", why))
}
