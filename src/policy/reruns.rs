//! What a rerun may replace. A student can't draw a racy kernel's result again.

use jiff::{SignedDuration, Timestamp};

use super::runs::Cause;
use crate::course::{Assignment, Rules, Task, TaskRules};
use crate::marks::RunId;
use crate::report::{Digest, Report, TaskReport, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rerun {
    Queued(RunId),
    /// The submission is being graded by this run.
    Busy(RunId),
    /// The student has had too many. With a limit above 0, the next is free at this time.
    Limited(Option<Timestamp>),
    /// The submission is set aside or stopped.
    Dismissed,
}

/// `counted` is the submission's result, if it has one.
pub fn cause_of_students_rerun(counted: Option<&Digest>) -> Cause {
    if counted.is_none_or(|digest| digest.has(Verdict::may_be_retried)) {
        Cause::Retry
    } else {
        Cause::Practice
    }
}

/// `recent` are the times of the student's reruns within the hour, latest first.
pub fn rerun_limit(recent: &[Timestamp], per_hour: u16) -> Option<Rerun> {
    let Some(last) = per_hour.checked_sub(1) else { return Some(Rerun::Limited(None)) };
    Some(Rerun::Limited(
        recent.get(usize::from(last))?.checked_add(SignedDuration::from_hours(1)).ok(),
    ))
}

/// `report` with the results in `earlier` in place of its own, but for tasks that it doesn't attempt.
pub fn keep_results(report: Report, earlier: &[TaskReport], assignment: &Assignment) -> Report {
    let keep = |fresh: TaskReport| {
        let before = earlier.iter().find(|before| before.id == fresh.id);
        before.filter(|_| fresh.verdict != Verdict::Missing).cloned().unwrap_or(fresh)
    };
    let merged = Report::new(assignment, report.seed, report.tasks.into_iter().map(keep).collect());
    let merged = Report { flags: report.flags, ..merged };
    if report.partial { merged.into_partial() } else { merged }
}

/// What grading the same files by `assignment` may not change: all but what timed out or went
/// unjudged, and what the course has changed since it was graded by `then`.
pub fn lasting_results(report: &Report, then: &Rules, assignment: &Assignment) -> Vec<TaskReport> {
    let lasting = |(task, now): (&Task, &TaskRules)| {
        let then = then.same_test_as(now)?;
        let old = report.tasks.iter().find(|old| old.id == then.id)?;
        if old.verdict.may_be_retried()
            || old.verdict == Verdict::Missing
            || !old.verdict.holds(then, now)
        {
            return None;
        }
        let mut priced = TaskReport::new(task, old.verdict, Vec::new());
        priced.award(old.points - then.points);
        let TaskReport { id, points, max_points, bonus, optional, .. } = priced;
        Some(TaskReport { id, points, max_points, bonus, optional, ..old.clone() })
    };
    assignment.tasks.iter().zip(&Rules::of(assignment).tasks).filter_map(lasting).collect()
}
