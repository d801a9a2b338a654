//! The order in which the tasks of one job use their device.

use super::judge::{Judge, Judged, add_remarks};
use super::lints::no_speedup;
use super::verdicts::{OpenVerdict, OpenVerdicts};
use crate::course::Ragged;
use crate::device::Device;
use crate::grade::fault::Fault;
use crate::grade::grading::Grading;
use crate::grade::oracle::OracleCache;
use crate::grade::parallel::{cores, parallel_map};
use crate::grade::plan::AttemptedTask;
use crate::grade::runner::Target;
use crate::grade::timing::{FULL_SCALE_MEMORY, References, memory_to_time};
use crate::grade::verify::{casts_doubt_on_device, health_check, needs_health_check};
use crate::report::{Activity, TaskReport, Verdict};

pub(super) const MAX_THREADS: usize = 4;

pub(super) fn memory_per_task(
    attempts: &[AttemptedTask],
    grading: &Grading,
    target: Target,
) -> u64 {
    let specs = attempts
        .iter()
        .filter_map(|attempt| grading.kernel_task(&attempt.task).ok()?.1.spec().ok());
    specs.map(|spec| memory_to_time(&spec, target.device)).fold(FULL_SCALE_MEMORY, u64::max)
}

pub fn judge_all(
    attempts: &[AttemptedTask],
    grading: &Grading,
    target: Target,
    device: &Device,
) -> Result<Vec<TaskReport>, Fault> {
    let (judge, references) =
        (Judge { grading, target, answers: &OracleCache::default() }, References::new(device));
    let need = memory_per_task(attempts, grading, target);
    let by_memory = usize::try_from(target.device.facts.memory / need).unwrap_or(MAX_THREADS);
    // One thread's memory is kept for a reference.
    let threads = cores().min(by_memory.saturating_sub(1)).clamp(1, MAX_THREADS);
    let is_exclusive = target.device.access.is_exclusive;
    let threads = if is_exclusive { 1 } else { threads };

    let verdicts = OpenVerdicts::new(attempts.len());
    let judged = std::thread::scope(|scope| {
        let tasks = attempts.iter().filter_map(|attempt| grading.kernel_task(&attempt.task).ok());
        if is_exclusive {
            // Later, the task's own runner would have the device.
            tasks.for_each(|(task, kernel)| drop(references.rate(judge.tester(task), kernel)));
        } else if !target.device.is_cpu() && cores().min(by_memory) >= 2 * MAX_THREADS {
            // With room to spare, a reference that is yet to be measured need not wait until a task passes.
            for (task, kernel) in tasks.take(MAX_THREADS) {
                scope.spawn(|| references.rate(judge.tester(task), kernel));
            }
        }
        parallel_map(attempts, threads, |attempt| {
            let mut open = Some(verdicts.start());
            let judged = judge.verdict(attempt, &references, &mut open);
            let is_final =
                judged.as_ref().is_ok_and(|judged| !casts_doubt_on_device(judged.report.verdict));
            open.filter(|_| !is_final).inspect(OpenVerdict::reopen);
            judged
        })
    });
    let (mut reports, mut tried) = (Vec::new(), Vec::new());
    for (attempt, mut judged) in
        attempts.iter().zip(judged.into_iter().collect::<Result<Vec<Judged>, _>>()?)
    {
        // A time-out counts only if it recurs with the device to itself.
        if judged.report.verdict == Verdict::Timeout {
            judged = judge.verdict(attempt, &references, &mut None)?;
        }
        grading.reporter(&attempt.task).tell(Activity::Judged(judged.report.verdict));
        reports.push(judged.report);
        tried.push(judged.ragged);
    }
    // Only a task that has passed on the device gets as far as the ragged shapes.
    if needs_health_check(&reports, tried.iter().any(Option::is_some)) {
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
        let judged: Vec<_> = attempts.iter().zip(&reports).zip(tried).collect();
        let advice = parallel_map(&judged, threads, |((attempt, report), tried)| {
            judge
                .has_passed_here(report)
                .then(|| tried.clone().unwrap_or_else(|| judge.ragged_advice(attempt)))?
        });
        for (report, advice) in reports.iter_mut().zip(advice) {
            report.findings.extend(advice.map(|advice| advice.worded(grading.assignment.language)));
        }
    }
    Ok(reports)
}
