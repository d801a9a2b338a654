//! The order in which the tasks of one job use their device.

use super::judge::{Judge, add_remarks};
use super::lints::no_speedup;
use crate::course::Ragged;
use crate::device::{Device, Host, Interface};
use crate::grade::fault::Fault;
use crate::grade::grading::Grading;
use crate::grade::oracle::OracleCache;
use crate::grade::parallel::{cores, parallel_map};
use crate::grade::plan::{AttemptedTask, Sanitized};
use crate::grade::runner::Target;
use crate::grade::sanitize::sanitize;
use crate::grade::timing::{FULL_SCALE_MEMORY, References};
use crate::grade::verify::{health_check, needs_health_check};
use crate::report::{Activity, TaskReport, Verdict};

const MAX_THREADS: usize = 4;

pub fn judge_all(
    attempts: &[AttemptedTask],
    grading: &Grading,
    target: Target,
    device: &Device,
) -> Result<Vec<TaskReport>, Fault> {
    let (judge, references) =
        (Judge { grading, target, answers: &OracleCache::default() }, References::new(device));
    let by_memory =
        usize::try_from(target.device.facts.memory / FULL_SCALE_MEMORY).unwrap_or(MAX_THREADS);
    // One thread's memory is kept for a reference.
    let threads = cores().min(by_memory.saturating_sub(1)).clamp(1, MAX_THREADS);

    let reports = std::thread::scope(|scope| {
        // With room to spare, a reference that is yet to be measured need not wait until a task passes.
        if !target.device.is_cpu() && cores().min(by_memory) >= 2 * MAX_THREADS {
            for (task, kernel) in attempts
                .iter()
                .filter_map(|attempt| grading.kernel_task(&attempt.task).ok())
                .take(MAX_THREADS)
            {
                scope.spawn(|| references.rate(judge.tester(task), kernel));
            }
        }
        parallel_map(attempts, threads, |attempt| judge.verdict(attempt, &references))
    });
    let mut reports: Vec<TaskReport> = reports.into_iter().collect::<Result<_, _>>()?;
    for (attempt, report) in attempts.iter().zip(&mut reports) {
        // A time-out counts only if it recurs with the device to itself.
        if report.verdict == Verdict::Timeout {
            *report = judge.verdict(attempt, &references)?;
        }
        grading.reporter(&attempt.task).tell(Activity::Judged(report.verdict));
    }
    if needs_health_check(&reports) {
        health_check(target, grading.assignment.limits)?;
    }
    if !target.device.is_cpu() {
        let remarks: Vec<_> =
            reports.iter().map(|report| no_speedup(report, &reports, grading.assignment)).collect();
        for (report, remark) in reports.iter_mut().zip(remarks) {
            add_remarks(report, remark, grading.assignment);
        }
    }

    if grading.assignment.ragged == Ragged::Advice {
        let judged: Vec<_> =
            attempts.iter().zip(reports.iter().map(|report| report.verdict)).collect();
        let advice = parallel_map(&judged, threads, |(attempt, verdict)| {
            (*verdict == Verdict::Passed).then(|| judge.ragged_advice(attempt))?
        });
        for (report, advice) in reports.iter_mut().zip(advice) {
            report.findings.extend(advice.map(|advice| advice.worded(grading.assignment.language)));
        }
    }
    Ok(reports)
}

/// On the CPU it leaves a quarter of the cores, and at least one, to the device's job beside it.
pub fn sanitize_all(
    attempts: &[AttemptedTask],
    grading: &Grading,
    host: &Host,
    device: Option<&Interface>,
) -> Result<Vec<Sanitized>, Fault> {
    let ours = if device.is_some() { cores() } else { (cores() * 3 / 4).max(1) };
    // A sanitizer takes GPU memory for each of its processes.
    let by_memory = device.map_or(u64::MAX, |device| device.facts.memory / FULL_SCALE_MEMORY);
    let ours = usize::try_from(by_memory).map_or(ours, |by_memory| ours.min(by_memory.max(1)));
    let threads = attempts.len().clamp(1, ours.div_ceil(if device.is_some() { 4 } else { 3 }));
    let results = parallel_map(attempts, threads, |attempt| {
        sanitize(attempt, grading, host, device, ours.div_ceil(threads))
    });
    results.into_iter().collect()
}
