//! What needs a person, in one student's assignment.

use crate::marks::{Grade, Mark, MarkState, Reckoning, RunId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Fault,
    Unjudged,
    Flagged,
    TimeInDoubt,
}

#[derive(Debug, Clone)]
pub struct Attention {
    pub concern: Concern,
    pub assignment: String,
    pub run: RunId,
}

/// Approving or overriding a mark shows that a person has looked, and clears all but its faults.
pub(super) fn needed(reckoning: Reckoning, mark: &Mark) -> Vec<Attention> {
    let is_seen = mark.is_seen();
    let mut concerns = Vec::new();
    for submission in reckoning.submissions {
        let counted =
            mark.counted.as_ref().filter(|counted| counted.submission == submission.id && !is_seen);
        let (run, digest) = (submission.grade.run(), submission.grade.digest());
        let holds_up_mark = mark.state == MarkState::Pending && mark.waits_for.contains(&run);
        let found = [
            (Concern::Fault, matches!(submission.grade, Grade::Fault(_))),
            (Concern::Unjudged, holds_up_mark && digest.is_some()),
            (Concern::Flagged, counted.and(digest).is_some_and(|digest| digest.flags > 0)),
            (Concern::TimeInDoubt, counted.is_some_and(|counted| counted.time_in_doubt)),
        ];
        let found = found.into_iter().filter(|(_, is_so)| *is_so);
        concerns.extend(found.map(|(concern, _)| Attention {
            concern,
            assignment: mark.assignment.clone(),
            run,
        }));
    }
    concerns
}
