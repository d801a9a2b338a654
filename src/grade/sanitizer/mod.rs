//! Finds the faults that a passing run hides, and decides which of them count.

mod defect;
mod describe;
mod oclgrind;
mod simulation;

use serde::{Deserialize, Serialize};

pub use oclgrind::find as find_oclgrind;

use super::blame::Halt;
use super::compile::Subject;
use super::{Attempt, Fault, Grading, Station};
use crate::course::Ragged;
use crate::messages::{Language, say};
use crate::problem::Simulated;
use crate::report::{Finding, FindingKind};
use defect::Defect;
use oclgrind::Options;
use simulation::{Gap, Simulation, Simulator};

/// What the sanitizers have to add to one task's report.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sanitized {
    pub task: String,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<FindingKind>,
    /// Why something is unchecked.
    pub excuse: Option<Finding>,
}

pub fn sanitize(
    attempt: &Attempt,
    grading: &Grading,
    station: &Station,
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
    let mut examination = Examination { simulator, uninitialized: true };

    let (mut findings, mut gap) = examination.required_shapes()?;
    if findings.is_empty() && gap.is_none() && grading.assignment.ragged != Ragged::Off {
        let ragged = examination.run(Simulated::Ragged, false)?;
        match grading.assignment.ragged {
            Ragged::Required => (findings, gap) = (ragged.findings, ragged.gap),
            _ => result.findings.extend(
                ragged.findings.into_iter().next().map(|finding| finding.on_ragged_shape(language)),
            ),
        }
    }
    result.findings.extend(
        findings.into_iter().map(|finding| finding.weighed(&grading.assignment.severities)),
    );
    match gap {
        Some(gap) => result.leave_unchecked(&Defect::KINDS, gap, language),
        None if !examination.uninitialized => {
            result.leave_unchecked(&[FindingKind::Uninitialized], Gap::Crashed, language)
        }
        None => {}
    }
    Ok(result)
}

impl Sanitized {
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
    /// Turned off once it has crashed Oclgrind.
    uninitialized: bool,
}

impl Examination<'_> {
    /// A kernel's tile may be larger than the small shape, so what that shows has to recur on an
    /// aligned one. Its first and last work groups are usually enough, and much quicker.
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let small = self.run(Simulated::Small, false)?;
        let is_telling = small.is_output_right || small.gap.is_some();
        if small.is_aligned || (small.findings.is_empty() && is_telling) {
            return Ok((small.findings, small.gap));
        }
        let recurs_in = |other: &Simulation| {
            small.findings.iter().all(|x| other.findings.iter().any(|y| x.kind == y.kind))
        };
        let corners = self.run(Simulated::Aligned, true)?;
        if recurs_in(&corners) {
            return Ok((corners.findings, corners.gap));
        }
        let whole = self.run(Simulated::Aligned, false)?;
        let findings = if whole.findings.is_empty() { corners.findings } else { whole.findings };
        // Where every access was in bounds, too small a shape can't have caused a race.
        let has_only_races =
            small.findings.iter().all(|finding| finding.kind == FindingKind::DataRace);
        let is_undecided = findings.is_empty() && whole.gap.is_some();
        Ok((if is_undecided && has_only_races { small.findings } else { findings }, whole.gap))
    }

    fn run(
        &mut self,
        size: Simulated,
        only_first_and_last_group: bool,
    ) -> Result<Simulation, Fault> {
        let simulation = self
            .simulator
            .run(size, Options { uninitialized: self.uninitialized, only_first_and_last_group })?;
        if self.uninitialized && simulation.gap == Some(Gap::Crashed) {
            let again = self
                .simulator
                .run(size, Options { uninitialized: false, only_first_and_last_group })?;
            self.uninitialized = size == Simulated::Ragged
                && self.simulator.grading.assignment.ragged != Ragged::Required;
            return Ok(again);
        }
        Ok(simulation)
    }
}
