//! Sanitizes one task, and decides which findings count.

use super::compute_sanitizer::ComputeSanitizer;
use super::defect::Defect;
use super::launcher::{SanitizedLauncher, SanitizerRun};
use super::oclgrind::Oclgrind;
use crate::api::Sanitizer;
use crate::course::{Assignment, Ragged};
use crate::device::{Host, Interface};
use crate::grade::compile::KernelSource;
use crate::grade::fault::{Failure, Fault};
use crate::grade::grading::Grading;
use crate::grade::plan::{AttemptedTask, Sanitized};
use crate::report::{Activity, Finding, FindingKind, Gap, SanitizerFinding, WordedFinding};

/// `cores` is how many this task may keep busy.
pub fn sanitize(
    attempt: &AttemptedTask,
    grading: &Grading,
    host: &Host,
    device: Option<&Interface>,
    cores: usize,
) -> Result<Sanitized, Fault> {
    let &Assignment { language, limits, severities, ragged, .. } = grading.assignment;
    let mut result = Sanitized { task: attempt.task.clone(), ..Sanitized::default() };
    let submission = &match KernelSource::load(
        grading.kernel_task(&attempt.task)?.1,
        grading.source,
        &attempt.source,
    ) {
        Ok(submission) => submission,
        Err(Failure::Fault(fault)) => return Err(fault),
        // The device's job gives this verdict.
        Err(Failure::Verdict(..)) => return Ok(result),
    };
    // A problem that lists no ragged shape promises its kernels that there is none.
    let ragged = if submission.spec.shapes.ragged().is_empty() { Ragged::Off } else { ragged };
    grading.reporter(&attempt.task).tell(Activity::Sanitizing);
    let launcher = SanitizedLauncher {
        task: &attempt.task,
        submission,
        host,
        limits,
        seed: grading.seed,
        cancel: &grading.cancel,
    };
    let weigh = |findings: Vec<Finding>| {
        findings.into_iter().map(|finding| finding.weighed(&severities).worded(language))
    };

    let mut unchecked = Some((&Defect::KINDS[..], Gap::NotInstalled));
    if let Some(mut tool) = start_tool(launcher, device, ragged != Ragged::Off, cores)? {
        let (findings, mut gap) = tool.required_shapes()?;
        result.findings.extend(weigh(findings));
        if ragged == Ragged::Required
            && !result.findings.iter().any(WordedFinding::is_error)
            && gap.is_none()
        {
            let findings;
            (findings, gap) = tool.ragged_shape(true)?;
            result.findings.extend(weigh(findings));
        }
        let skipped = tool
            .has_skipped_uninitialized()
            .then_some((&[FindingKind::Uninitialized][..], Gap::Crashed));
        unchecked = gap.map(|gap| (&Defect::KINDS[..], gap)).or(skipped);
        if ragged == Ragged::Advice && result.findings.is_empty() && gap.is_none() {
            let first = tool.ragged_shape(false)?.0.into_iter().next();
            result.ragged_advice = first.map(|finding| finding.on_ragged_shape().worded(language));
        }
    }
    if let Some((kinds, gap)) = unchecked {
        let why = SanitizerFinding::Unchecked {
            kinds: kinds.len(),
            tool: submission.sources.api.dialect().sanitizer,
            gap,
        };
        (result.unchecked, result.excuse) =
            (kinds.to_vec(), Some(Finding::advice(why).worded(language)));
    }
    Ok(result)
}

/// `None` if the sanitizer is not there.
fn start_tool<'a>(
    launcher: SanitizedLauncher<'a>,
    device: Option<&Interface>,
    with_ragged: bool,
    cores: usize,
) -> Result<Option<Box<dyn SanitizerRun + 'a>>, Fault> {
    let sanitizer = launcher.submission.sources.api.dialect().sanitizer;
    Ok(
        match (
            sanitizer.and_then(|tool| Some((tool, launcher.host.seen.tools.path_of(tool)?))),
            device,
        ) {
            (Some((Sanitizer::Oclgrind, program)), _) => {
                Some(Box::new(Oclgrind::start(launcher, program, with_ragged, cores)?))
            }
            (Some((Sanitizer::ComputeSanitizer, program)), Some(device)) => Some(Box::new(
                ComputeSanitizer::start(launcher, program, device, with_ragged, cores)?,
            )),
            _ => None,
        },
    )
}

#[cfg(any(test, feature = "fuzz"))]
pub fn read_as_each_tool(log: &str, sources: &crate::grade::files::Sources) -> Vec<Finding> {
    let defects = [
        super::oclgrind_log::parse(log).defects,
        super::compute_sanitizer_log::parse(log, &|file| sources.identify(file).is_some()).defects,
    ];
    defects
        .iter()
        .flat_map(|defects| super::findings::findings_of(defects, sources, None))
        .collect()
}
