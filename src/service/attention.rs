//! What needs a person, in one student's assignment.

use crate::marks::{Exclusion, GradingState, Hold, Mark, MarkCalculation, MarkState, RunId};
use crate::report::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Fault,
    Unjudged,
    Held(Hold),
    Flagged,
    TimeInDoubt,
    /// A pull request that had passed tasks has moved to another assignment.
    Moved,
}

#[derive(Debug, Clone)]
pub struct Attention {
    pub concern: Concern,
    pub assignment: String,
    pub run: Option<RunId>,
}

/// Approving or overriding a mark shows that a person has looked, and clears all but its faults.
pub(super) fn needed(calculation: MarkCalculation, mark: &Mark) -> Vec<Attention> {
    let is_seen = mark.is_seen();
    let head = mark.counted.as_ref().map(|counted| counted.run);
    let mut concerns: Vec<_> = mark.holds.iter().map(|hold| (Concern::Held(*hold), head)).collect();
    for submission in calculation.submissions {
        let counted =
            mark.sources().find(|counted| counted.submission == submission.id && !is_seen);
        let (run, digest) = (submission.grade.run(), submission.grade.digest());
        let holds_up_mark = mark.state == MarkState::Pending && mark.waits_for.contains(&run);
        let found = [
            (Concern::Fault, matches!(submission.grade, GradingState::Fault(_))),
            (Concern::Unjudged, holds_up_mark && digest.is_some_and(|digest| digest.is_unjudged())),
            (Concern::Flagged, counted.and(digest).is_some_and(|digest| digest.flags > 0)),
            (Concern::TimeInDoubt, counted.is_some_and(|counted| counted.time_in_doubt)),
        ];
        concerns.extend(
            found.into_iter().filter(|(_, is_so)| *is_so).map(|(concern, _)| (concern, Some(run))),
        );
    }
    let moved = calculation.submissions.iter().rfind(|it| {
        it.exclusion == Some(Exclusion::Moved)
            && it
                .grade
                .digest()
                .is_some_and(|digest| digest.has(|verdict| verdict == Verdict::Passed))
    });
    let moved = moved.filter(|_| mark.state == MarkState::Missing);
    concerns.extend(moved.map(|moved| (Concern::Moved, Some(moved.grade.run()))));
    let attention =
        |(concern, run)| Attention { concern, assignment: mark.assignment.clone(), run };
    concerns.into_iter().map(attention).collect()
}
