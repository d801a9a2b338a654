//! The order in which the tasks of one job use their device.

use super::gate::Gate;
use super::hearing::FULL_SCALE_MEMORY;
use super::judge::{Judge, add_remarks};
use super::lanes::{cores, in_lanes};
use super::sanitizer::{Sanitized, sanitize};
use super::{Attempt, Fault, Grading, Station, control, style};
use crate::course::Ragged;
use crate::report::{TaskReport, Verdict, verdict_name};

const MAX_LANES: usize = 4;

pub fn judge_all(
    attempts: &[Attempt],
    grading: &Grading,
    station: &Station,
) -> Result<Vec<TaskReport>, Fault> {
    let judge = Judge { grading, station, gate: Gate::default() };
    let by_memory =
        usize::try_from(station.device.facts.memory / FULL_SCALE_MEMORY).unwrap_or(MAX_LANES);
    let lanes = cores().min(by_memory).clamp(1, MAX_LANES);

    let reports = in_lanes(attempts, lanes, |attempt| judge.verdict(attempt));
    let mut reports: Vec<TaskReport> = reports.into_iter().collect::<Result<_, _>>()?;
    for (attempt, report) in attempts.iter().zip(&mut reports) {
        // A time-out counts only if it recurs with the device to itself.
        if report.verdict == Verdict::Timeout {
            *report = judge.verdict(attempt)?;
        }
        (grading.progress)(&report.id, &verdict_name(report.verdict, grading.assignment.language));
    }

    if control::is_called_for(&reports) {
        control::run(grading, station)?;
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

/// Leaves a quarter of the cores, and at least one, to the device's job, which runs beside it.
pub fn sanitize_all(
    attempts: &[Attempt],
    grading: &Grading,
    station: &Station,
) -> Result<Vec<Sanitized>, Fault> {
    let ours = (cores() * 3 / 4).max(1);
    let lanes = attempts.len().clamp(1, ours.div_ceil(3));
    in_lanes(attempts, lanes, |attempt| sanitize(attempt, grading, station, ours.div_ceil(lanes)))
        .into_iter()
        .collect()
}
