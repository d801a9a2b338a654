//! Finds the faults that a passing run hides, and decides which of them count.

mod defect;
mod describe;
mod oclgrind;
mod simulation;

use serde::{Deserialize, Serialize};

pub use oclgrind::find as find_oclgrind;

use super::blame::Halt;
use super::compile::Subject;
use super::lanes::in_lanes;
use super::{Attempt, Fault, Grading, Station};
use crate::course::Ragged;
use crate::messages::{Language, say};
use crate::problem::Simulated;
use crate::report::{Finding, FindingKind};
use defect::Defect;

use simulation::{Gap, Simulation, Simulator};

/// What the sanitizers have to add to one task's report.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sanitized {
    pub task: String,
    pub findings: Vec<Finding>,
    pub ragged_advice: Option<Finding>,
    pub unchecked: Vec<FindingKind>,
    /// Why something is unchecked.
    pub excuse: Option<Finding>,
}

/// `cores` is how many this task may keep busy.
pub fn sanitize(
    attempt: &Attempt,
    grading: &Grading,
    station: &Station,
    cores: usize,
) -> Result<Sanitized, Fault> {
    let language = grading.assignment.language;
    let mut result = Sanitized { task: attempt.task.clone(), ..Sanitized::default() };
    let subject = match Subject::gather(attempt, grading) {
        Ok(subject) => subject,
        Err(Halt::Fault(fault)) => return Err(fault),
        // The device's job gives this verdict.
        Err(Halt::Failed(..)) => return Ok(result),
    };
    let Some(program) = oclgrind::find() else {
        result.leave_unchecked(&Defect::KINDS, Gap::NotInstalled, language);
        return Ok(result);
    };
    (grading.progress)(&attempt.task, &say!(language, "progress-sanitizing"));
    let simulator = Simulator { grading, station, subject: &subject, program: &program };
    let mut examination = Examination { simulator, ready: Vec::new(), uninitialized: true };
    let mut likely = vec![Simulated::Small, Simulated::Corners];
    likely.extend((grading.assignment.ragged != Ragged::Off).then_some(Simulated::Ragged));
    if cores >= likely.len() {
        examination.run_ahead(&likely)?;
    }

    let weigh = |findings: Vec<Finding>| {
        findings.into_iter().map(|finding| finding.weighed(&grading.assignment.severities))
    };
    let (findings, mut gap) = examination.required_shapes()?;
    result.findings.extend(weigh(findings));
    let has_error = result.findings.iter().any(Finding::is_error);
    if grading.assignment.ragged == Ragged::Required && !has_error && gap.is_none() {
        let ragged = examination.run(Simulated::Ragged)?;
        result.findings.extend(weigh(ragged.findings));
        gap = ragged.gap;
    }
    let has_checked_uninitialized = examination.uninitialized;
    if grading.assignment.ragged == Ragged::Advice && result.findings.is_empty() && gap.is_none() {
        let first = examination.run(Simulated::Ragged)?.findings.into_iter().next();
        result.ragged_advice = first.map(|finding| finding.on_ragged_shape(language));
    }
    match gap {
        Some(gap) => result.leave_unchecked(&Defect::KINDS, gap, language),
        None if !has_checked_uninitialized => {
            result.leave_unchecked(&[FindingKind::Uninitialized], Gap::Crashed, language)
        }
        None => {}
    }
    Ok(result)
}

impl Sanitized {
    /// For a task whose sanitizers could not be run at all.
    pub fn given_up(attempt: &Attempt, language: Language) -> Self {
        let mut result = Self { task: attempt.task.clone(), ..Self::default() };
        result.leave_unchecked(&Defect::KINDS, Gap::Crashed, language);
        result
    }

    fn leave_unchecked(&mut self, kinds: &[FindingKind], gap: Gap, language: Language) {
        let why = match gap {
            Gap::NotInstalled => say!(language, "gap-not-installed"),
            Gap::CannotCompile => say!(language, "gap-cannot-compile"),
            Gap::TimedOut => say!(language, "gap-timed-out"),
            Gap::Overflowed => say!(language, "gap-overflowed"),
            Gap::Crashed => say!(language, "gap-crashed"),
        };
        let message = say!(language, "unchecked", kinds = kinds.len(), why = why);
        self.unchecked = kinds.to_vec();
        self.excuse = Some(Finding::advice(FindingKind::Unchecked, message));
    }
}

struct Examination<'a> {
    simulator: Simulator<'a>,
    ready: Vec<(Simulated, Simulation)>,
    /// Whether every simulation so far has checked for uninitialised reads.
    uninitialized: bool,
}

impl Examination<'_> {
    /// A kernel's tile may be larger than the small shape, so what that shows has to recur on an
    /// aligned one. The corners are usually enough for that, and they also reach any path that a
    /// kernel keeps for aligned sizes.
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let small = self.run(Simulated::Small)?;
        if small.is_aligned || (small.findings.is_empty() && small.gap.is_some()) {
            return Ok((small.findings, small.gap));
        }
        let corners = self.run(Simulated::Corners)?;
        if small.findings.iter().all(|x| corners.findings.iter().any(|y| x.kind == y.kind)) {
            return Ok((corners.findings, corners.gap));
        }
        let whole = self.run(Simulated::Aligned)?;
        let mut findings = whole.findings;
        let is_new = |x: &Finding| findings.iter().all(|y| x.kind != y.kind);
        findings.extend(corners.findings.into_iter().filter(is_new).collect::<Vec<_>>());
        // Where every access was in bounds, too small a shape is unlikely to have caused a race.
        let has_only_races =
            small.findings.iter().all(|finding| finding.kind == FindingKind::DataRace);
        let is_undecided = findings.is_empty() && whole.gap.is_some();
        Ok((
            if is_undecided && has_only_races { small.findings } else { findings },
            whole.gap.or(corners.gap),
        ))
    }

    fn run_ahead(&mut self, sizes: &[Simulated]) -> Result<(), Fault> {
        let ready = in_lanes(sizes, sizes.len(), |size| Ok((*size, self.simulator.run(*size)?)));
        self.ready = ready.into_iter().collect::<Result<_, Fault>>()?;
        Ok(())
    }

    fn run(&mut self, size: Simulated) -> Result<Simulation, Fault> {
        let simulation = match self.ready.iter().position(|(ready, _)| *ready == size) {
            Some(index) => self.ready.swap_remove(index).1,
            None => self.simulator.run(size)?,
        };
        self.uninitialized &= !simulation.skips_uninitialized;
        Ok(simulation)
    }
}
