//! The order in which the tasks of one job use their device.

use super::gate::Gate;
use super::hearing::FULL_SCALE_MEMORY;
use super::judge::{Judge, add_remarks};
use super::lanes::{cores, in_lanes};
use super::sanitizer::{Sanitized, sanitize};
use super::subject::task_of;
use super::yardstick::Yardsticks;
use super::{Attempt, Fault, Grading, Host, Station, control, style};
use crate::course::Ragged;
use crate::device::{Device, Interface};
use crate::messages::say;
use crate::report::{TaskReport, Verdict, verdict_name};

const MAX_LANES: usize = 4;

pub fn judge_all(
    attempts: &[Attempt],
    grading: &Grading,
    station: Station,
    device: &Device,
) -> Result<Vec<TaskReport>, Fault> {
    let (gate, answers) = (&Gate::default(), &Default::default());
    let (judge, yardsticks) = (
        Judge { grading, station, gate, answers },
        Yardsticks::new(grading, station, device, gate),
    );
    let by_memory =
        usize::try_from(station.device.facts.memory / FULL_SCALE_MEMORY).unwrap_or(MAX_LANES);
    // One lane's memory is kept for a reference.
    let lanes = cores().min(by_memory.saturating_sub(1)).clamp(1, MAX_LANES);

    let reports = std::thread::scope(|scope| {
        // With room to spare, a reference that is yet to be measured need not wait until a task passes.
        if !station.device.is_cpu() && cores().min(by_memory) >= 2 * MAX_LANES {
            for (task, kernel) in
                attempts.iter().filter_map(|attempt| task_of(attempt, grading).ok()).take(MAX_LANES)
            {
                scope.spawn(|| yardsticks.rate(task, kernel));
            }
        }
        in_lanes(attempts, lanes, |attempt| judge.verdict(attempt, &yardsticks))
    });
    let mut reports: Vec<TaskReport> = reports.into_iter().collect::<Result<_, _>>()?;
    for (attempt, report) in attempts.iter().zip(&mut reports) {
        // A time-out counts only if it recurs with the device to itself.
        if report.verdict == Verdict::Timeout {
            *report = judge.verdict(attempt, &yardsticks)?;
        }
        let language = grading.assignment.language;
        let step = match report.verdict {
            // A sanitizer may yet fail it.
            Verdict::Passed => say!(language, "progress-output-right"),
            verdict => verdict_name(verdict, language),
        };
        (grading.progress)(&report.id, &step);
    }

    if control::is_called_for(&reports) {
        control::run(grading, station, grading.assignment.limits)?;
    }
    if !station.device.is_cpu() {
        let remarks: Vec<_> = reports
            .iter()
            .map(|report| style::no_speedup(report, &reports, grading.assignment))
            .collect();
        for (report, remark) in reports.iter_mut().zip(remarks) {
            add_remarks(report, remark, grading.assignment);
        }
    }

    if grading.assignment.ragged == Ragged::Advice {
        let judged: Vec<_> =
            attempts.iter().zip(reports.iter().map(|report| report.verdict)).collect();
        let advice = in_lanes(&judged, lanes, |(attempt, verdict)| {
            (*verdict == Verdict::Passed).then(|| judge.advice(attempt))?
        });
        for (report, advice) in reports.iter_mut().zip(advice) {
            report.findings.extend(advice);
        }
    }
    Ok(reports)
}

/// On the CPU it leaves a quarter of the cores, and at least one, to the device's job beside it.
pub fn sanitize_all(
    attempts: &[Attempt],
    grading: &Grading,
    host: &Host,
    device: Option<&Interface>,
) -> Result<Vec<Sanitized>, Fault> {
    let ours = if device.is_some() { cores() } else { (cores() * 3 / 4).max(1) };
    // A sanitizer takes GPU memory for each of its processes.
    let by_memory = device.map_or(u64::MAX, |device| device.facts.memory / FULL_SCALE_MEMORY);
    let ours = usize::try_from(by_memory).map_or(ours, |by_memory| ours.min(by_memory.max(1)));
    let lanes = attempts.len().clamp(1, ours.div_ceil(if device.is_some() { 4 } else { 3 }));
    let results = in_lanes(attempts, lanes, |attempt| {
        sanitize(attempt, grading, host, device, ours.div_ceil(lanes))
    });
    results.into_iter().collect()
}
