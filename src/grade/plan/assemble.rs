//! Makes one report from the results of a run's jobs.

use super::job::{JobResult, Sanitized};
use crate::course::{Assignment, TaskKind};
use crate::problem::Seed;
use crate::report::{Report, TaskReport, Verdict, WordedFinding};

/// `None` until every kernel has a verdict, and while there is nothing else to tell. The report is
/// partial while a sanitizer could change a verdict, or a program has none.
pub fn assemble(
    assignment: &Assignment,
    seed: Seed,
    settled: &[TaskReport],
    results: &[JobResult],
) -> Option<Report> {
    let (mut known, mut sanitized, mut builds) = (Vec::from_iter(settled), Vec::new(), Vec::new());
    for result in results {
        match result {
            JobResult::Judged(tasks) => known.extend(tasks),
            JobResult::Sanitized(tasks) => sanitized.extend(tasks),
            JobResult::Built(built) => {
                known.extend(&built.failed);
                builds.push(built);
            }
        }
    }
    let (mut tasks, mut partial) = (Vec::new(), false);
    for task in &assignment.tasks {
        let is_kernel = matches!(task.kind, TaskKind::Kernel(_));
        let waiting = || (!is_kernel).then(|| TaskReport::new(task, Verdict::Waiting, Vec::new()));
        let mut report = known
            .iter()
            .find(|known| known.id == task.id)
            .map(|known| (*known).clone())
            .or_else(waiting)?;
        partial |= report.verdict == Verdict::Waiting;
        if let Some(built) = builds.iter().find(|built| built.task == task.id) {
            report.log.insert_str(0, &built.log);
        }
        if is_kernel && assignment.sanitize && has_run(report.verdict) {
            match sanitized.iter().find(|sanitized| sanitized.task == task.id) {
                Some(sanitized) => add(&mut report, sanitized),
                None => partial = true,
            }
        }
        tasks.push(report);
    }
    if partial
        && tasks.iter().all(|task| matches!(task.verdict, Verdict::Waiting | Verdict::Missing))
    {
        return None;
    }
    let report = Report::new(assignment, seed, tasks);
    Some(if partial { report.into_partial() } else { report })
}

fn has_run(verdict: Verdict) -> bool {
    !matches!(
        verdict,
        Verdict::Missing | Verdict::Unjudged | Verdict::CompileError | Verdict::ResourceLimit
    )
}

fn add(report: &mut TaskReport, sanitized: &Sanitized) {
    let (errors, advice): (Vec<_>, Vec<_>) =
        sanitized.findings.iter().cloned().partition(WordedFinding::is_error);
    if !errors.is_empty() && matches!(report.verdict, Verdict::Passed | Verdict::UnmetRequirement) {
        report.fail(Verdict::UnsafeKernel);
    }
    // A sanitizer names the line, so its errors lead.
    report.findings.splice(..0, errors);
    report.findings.extend(advice);
    // For a task that failed anyway, these would only distract.
    if report.verdict == Verdict::Passed {
        report.findings.extend(sanitized.ragged_advice.iter().chain(&sanitized.excuse).cloned());
        report.unchecked.clone_from(&sanitized.unchecked);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::sample;

    #[test]
    fn a_pass_waits_for_its_sanitizer() {
        let mut assignment = sample::course().assignments.remove(0);
        assignment.tasks.truncate(1);
        let task = &assignment.tasks[0];
        let results = [
            JobResult::Judged(vec![TaskReport::new(task, Verdict::Passed, vec![])]),
            JobResult::Sanitized(vec![Sanitized { task: task.id.clone(), ..Sanitized::default() }]),
        ];
        let passed =
            |results| assemble(&assignment, Seed::for_tests(), &[], results).unwrap().passed;
        assert!(!passed(&results[..1]) && passed(&results));
    }
}
