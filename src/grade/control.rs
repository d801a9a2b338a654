//! Checks the grader itself with a kernel that is known to be right.

use super::gate::Gate;
use super::judge::Judge;
use super::{Attempt, Entry, Fault, Grading, Station, Tree};
use crate::course::{Assignment, RepoPath, sample};
use crate::report::{TaskReport, Verdict};

struct KnownKernel;

impl Tree for KnownKernel {
    fn read(&self, _: &RepoPath) -> Result<Entry, Fault> {
        Ok(Entry::File(sample::KERNELS[0].solution.into()))
    }
}

/// Whether a lost device, a broken toolchain or too tight a limit would give these verdicts too.
pub fn is_called_for(reports: &[TaskReport]) -> bool {
    let has =
        |verdicts: &[Verdict]| reports.iter().any(|report| verdicts.contains(&report.verdict));
    has(&[Verdict::RuntimeError, Verdict::Timeout, Verdict::ResourceLimit])
        || !has(&[Verdict::Passed])
}

/// A fault, unless the known kernel passes on this device under this assignment's limits.
pub fn run(grading: &Grading, station: &Station) -> Result<(), Fault> {
    let assignment = Assignment {
        limits: grading.assignment.limits,
        ..sample::course().assignments.swap_remove(0)
    };
    let source = RepoPath::try_from(sample::KERNELS[0].file.to_owned())
        .map_err(|error| Fault::new("the control", error))?;
    let attempt = Attempt { task: assignment.tasks[0].id.clone(), source, notes: Vec::new() };
    let (seed, cancel) = (grading.seed.child("control"), grading.cancel.clone());
    let grading = Grading {
        assignment: &assignment,
        source: &KnownKernel,
        seed,
        cancel,
        progress: &|_, _| {},
    };
    Judge { grading: &grading, station, gate: Gate::default() }
        .small_cases(&attempt)
        .map_err(|why| Fault::new("a kernel that is known to be right fails here too", why))
}
