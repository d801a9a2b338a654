//! Finds the faults that a passing run hides, and decides which of them count.

mod compute_sanitizer;
mod defect;
mod describe;
mod examination;
mod inspection;
mod observation;
mod oclgrind;
mod simulation;

use serde::{Deserialize, Serialize};

use super::blame::Halt;
use super::subject::Subject;
use super::{Attempt, Fault, Grading, Host, Station};
use crate::api::Api;
use crate::course::Ragged;
use crate::device::Interface;
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind};
use defect::Defect;
use examination::Examination;
use inspection::Inspection;
use observation::Gap;
use simulation::Simulator;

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

/// One API's sanitizer at work on one kernel. Each step gives its findings, and why it stopped early.
trait Examiner {
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault>;
    fn ragged_shape(&mut self, is_required: bool) -> Result<(Vec<Finding>, Option<Gap>), Fault>;
    fn has_skipped_uninitialized(&self) -> bool;
}

/// A problem that lists no ragged shape promises its kernels that there is none.
fn ragged_policy(subject: &Subject, grading: &Grading) -> Ragged {
    if subject.posed.shapes.ragged().is_empty() { Ragged::Off } else { grading.assignment.ragged }
}

/// `None` if the sanitizer is not there.
fn examiner<'a>(
    subject: &'a Subject,
    grading: &'a Grading,
    host: &'a Host,
    device: Option<&'a Interface>,
    cores: usize,
) -> Result<Option<Box<dyn Examiner + 'a>>, Fault> {
    let with_ragged = ragged_policy(subject, grading) != Ragged::Off;
    Ok(match (subject.sources.api, device) {
        (Api::OpenCl, _) => {
            let Some(program) = host.seen.tools.oclgrind.clone() else { return Ok(None) };
            Some(Box::new(Examination::start(
                Simulator { grading, host, subject, program },
                with_ragged,
                cores,
            )?))
        }
        (Api::Cuda, Some(device)) => {
            let Some(program) = host.seen.tools.compute_sanitizer.clone() else {
                return Ok(None);
            };
            let mut inspection =
                Inspection::new(grading, Station { host, device }, subject, program, cores);
            inspection.run_ahead(with_ragged)?;
            Some(Box::new(inspection))
        }
        _ => None,
    })
}

/// `cores` is how many this task may keep busy.
pub fn sanitize(
    attempt: &Attempt,
    grading: &Grading,
    host: &Host,
    device: Option<&Interface>,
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
    let (api, ragged) = (subject.sources.api, ragged_policy(&subject, grading));
    (grading.progress)(&attempt.task, &say!(language, "progress-sanitizing"));
    let Some(mut examination) = examiner(&subject, grading, host, device, cores)? else {
        result.leave_unchecked(&Defect::KINDS, Gap::NotInstalled, api, language);
        return Ok(result);
    };

    let weigh = |findings: Vec<Finding>| {
        findings.into_iter().map(|finding| finding.weighed(&grading.assignment.severities))
    };
    let (findings, mut gap) = examination.required_shapes()?;
    result.findings.extend(weigh(findings));
    let has_error = result.findings.iter().any(Finding::is_error);
    if ragged == Ragged::Required && !has_error && gap.is_none() {
        let findings;
        (findings, gap) = examination.ragged_shape(true)?;
        result.findings.extend(weigh(findings));
    }
    let has_checked_uninitialized = !examination.has_skipped_uninitialized();
    if ragged == Ragged::Advice && result.findings.is_empty() && gap.is_none() {
        let first = examination.ragged_shape(false)?.0.into_iter().next();
        result.ragged_advice = first.map(|finding| finding.on_ragged_shape(language));
    }
    match gap {
        Some(gap) => result.leave_unchecked(&Defect::KINDS, gap, api, language),
        None if !has_checked_uninitialized => {
            result.leave_unchecked(&[FindingKind::Uninitialized], Gap::Crashed, api, language)
        }
        None => {}
    }
    Ok(result)
}

impl Sanitized {
    fn leave_unchecked(&mut self, kinds: &[FindingKind], gap: Gap, api: Api, language: Language) {
        let tool = if api == Api::Cuda { "compute-sanitizer" } else { "Oclgrind" };
        let why = match gap {
            _ if api == Api::Vulkan => say!(language, "gap-no-sanitizer"),
            Gap::NotInstalled => say!(language, "gap-not-installed", tool = tool),
            Gap::CannotCompile => say!(language, "gap-cannot-compile", tool = tool),
            Gap::TimedOut => say!(language, "gap-timed-out", tool = tool),
            Gap::Overflowed => say!(language, "gap-overflowed", tool = tool),
            Gap::Crashed => say!(language, "gap-crashed", tool = tool),
            Gap::NotReached => say!(language, "gap-not-reached", tool = tool),
        };
        let message = say!(language, "unchecked", kinds = kinds.len(), why = why);
        self.unchecked = kinds.to_vec();
        self.excuse = Some(Finding::advice(FindingKind::Unchecked, message));
    }
}

#[cfg(any(test, feature = "fuzz"))]
pub(super) fn read_as_each_tool(log: &str, sources: &super::sources::Sources) -> Vec<Finding> {
    let defects = [
        oclgrind::parse(log).defects,
        compute_sanitizer::parse(log, &|file| sources.identify(file).is_some()).defects,
    ];
    defects
        .iter()
        .flat_map(|defects| describe::findings(defects, sources, "", Language::English))
        .collect()
}
