//! Works out one student's mark for one assignment.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{Counted, Decisions, Grade, Mark, MarkState, Submission, TaskMark};
use crate::course::{Counts, Lateness, MarkedTask, Points, Scheme};
use crate::report::Verdict;

#[derive(Clone, Copy)]
pub struct Reckoning<'a> {
    pub scheme: &'a Scheme,
    pub submissions: &'a [Submission],
    pub decisions: &'a Decisions,
}

/// The submission that counts so far, and those without a result that could yet take its place.
#[derive(Default)]
struct Choice<'a> {
    chosen: Option<&'a Submission>,
    open: Vec<&'a Submission>,
}

impl<'a> Reckoning<'a> {
    pub fn mark(self) -> Mark {
        let Choice { chosen, open } = self.choose();
        let tasks = self.tasks(chosen);
        let earned = tasks.iter().filter_map(|task| task.points).sum();
        let penalty = chosen.map_or(Points::ZERO, |chosen| self.penalty(chosen, earned));
        let is_marked = |task: &MarkedTask| {
            !task.manual || task.optional || self.decisions.tasks.contains_key(&task.id)
        };
        let state = match chosen {
            None if self.decisions.tasks.is_empty() => MarkState::Missing,
            _ if !open.is_empty() => MarkState::Pending,
            Some(chosen) if self.is_void(chosen) => self.settled(),
            _ if !self.scheme.tasks.iter().all(is_marked) => MarkState::Unmarked,
            _ => self.settled(),
        };
        let worked_out = (state == self.settled()).then_some(earned - penalty);
        let (state, points, proposed) = match (&self.decisions.overridden, &self.decisions.approval)
        {
            (Some(overridden), _) => (MarkState::Final, Some(overridden.value), None),
            (None, Some(approval)) => {
                let proposed = worked_out.filter(|points| *points != approval.value);
                (MarkState::Final, Some(approval.value), proposed)
            }
            (None, None) => (state, worked_out, None),
        };
        Mark {
            assignment: self.scheme.id.clone(),
            state,
            points,
            max_points: self.scheme.max_points(),
            earned,
            penalty,
            proposed,
            deadline: self.deadline(),
            counted: chosen.map(|chosen| self.counted(chosen)),
            tasks,
            waits_for: open.iter().map(|submission| submission.grade.run()).collect(),
            decisions: self.decisions.clone(),
        }
    }

    /// A skipped submission that could count. They go one at a time, since a result often
    /// makes the others pointless.
    pub fn next_to_grade(self) -> Option<&'a Submission> {
        let open = self.choose().open;
        let is_busy = open.iter().any(|open| matches!(open.grade, Grade::UnderWay(_)));
        let skipped = open.into_iter().filter(|open| matches!(open.grade, Grade::Skipped(_)));
        let promise = |skipped: &&Submission| (self.most(skipped), self.recency(skipped));
        skipped.max_by_key(promise).filter(|_| !is_busy && self.decisions.overridden.is_none())
    }

    /// An extension never shortens, even if the course's own deadline has moved past it.
    pub fn deadline(self) -> Option<Timestamp> {
        let extension = self.decisions.extension.as_ref().map(|extension| extension.value);
        self.scheme.deadline.map(|deadline| deadline.max(extension.unwrap_or(deadline)))
    }

    pub fn lateness(self, at: Timestamp) -> Lateness {
        let late = |deadline| self.scheme.late.lateness(at, deadline, &self.scheme.zone);
        self.deadline().map(late).unwrap_or_default()
    }

    /// What a submission's own tasks and those marked by staff add up to.
    pub fn earned(self, submission: &Submission) -> Points {
        self.scheme.tasks.iter().filter_map(|task| self.points(task, Some(submission))).sum()
    }

    pub fn penalty(self, submission: &Submission, earned: Points) -> Points {
        match self.is_void(submission) {
            true => earned,
            false => self.scheme.late.penalty(earned, self.lateness(submission.submitted_at).days),
        }
    }

    /// Past the cut-off, and not picked by staff.
    pub fn is_void(self, submission: &Submission) -> bool {
        let is_picked =
            self.decisions.pick.as_ref().is_some_and(|pick| pick.value == submission.id);
        !is_picked && self.lateness(submission.submitted_at).past_cutoff
    }

    fn settled(self) -> MarkState {
        if self.scheme.needs_approval { MarkState::Provisional } else { MarkState::Final }
    }

    fn choose(self) -> Choice<'a> {
        let only = |chosen: Option<&'a Submission>| Choice {
            chosen,
            open: chosen.filter(|chosen| !self.has_result(chosen)).into_iter().collect(),
        };
        let handed_in = self.submissions.iter().filter(|s| !matches!(s.grade, Grade::Dismissed(_)));
        let pick = self.decisions.pick.as_ref().map(|pick| pick.value);
        if let Some(picked) = handed_in.clone().find(|submission| Some(submission.id) == pick) {
            return only(Some(picked));
        }
        let valid: Vec<_> = handed_in.clone().filter(|s| !self.is_void(s)).collect();
        let Some(last) = valid.iter().copied().max_by_key(|valid| self.recency(valid)) else {
            return Choice { chosen: handed_in.max_by_key(|s| self.recency(s)), open: Vec::new() };
        };
        let (graded, mut open): (Vec<_>, Vec<_>) =
            valid.into_iter().partition(|valid| self.has_result(valid));
        if self.scheme.counts == Counts::Last {
            return only(Some(last));
        }
        let merit = |graded: &&Submission| {
            let days = self.lateness(graded.submitted_at).days;
            (self.net(graded, self.earned(graded)), Reverse(days), self.recency(graded))
        };
        let best = graded.into_iter().max_by_key(merit);
        let to_beat = best.map(|best| self.net(best, self.earned(best)));
        open.retain(|open| Some(self.most(open)) > to_beat);
        Choice { chosen: best.or(Some(last)), open }
    }

    /// Going back to an older commit makes it the last, unless that was past the cut-off.
    fn recency(self, submission: &Submission) -> (Timestamp, i64) {
        let Submission { head_at, submitted_at, id, .. } = *submission;
        (if self.lateness(head_at).past_cutoff { submitted_at } else { head_at }, id.0)
    }

    fn has_result(self, submission: &Submission) -> bool {
        let lacks =
            |task: &MarkedTask| !task.manual && self.points(task, Some(submission)).is_none();
        !self.scheme.tasks.iter().any(lacks)
    }

    fn net(self, submission: &Submission, earned: Points) -> Points {
        earned - self.penalty(submission, earned)
    }

    /// The best that could come of it.
    fn most(self, submission: &Submission) -> Points {
        let most = |task: &MarkedTask| {
            self.points(task, Some(submission)).or((!task.manual).then_some(task.most_points))
        };
        self.net(submission, self.scheme.tasks.iter().filter_map(most).sum())
    }

    /// A task that the course gained after a run has no points in it, until a regrade.
    fn points(self, task: &MarkedTask, submission: Option<&Submission>) -> Option<Points> {
        if let Some(decided) = self.decisions.tasks.get(&task.id) {
            return Some(decided.value);
        }
        match submission?.grade.digest().filter(|_| !task.manual)?.task(&task.id) {
            Some(judged) => (judged.verdict != Verdict::Unjudged).then_some(judged.points),
            None => Some(Points::ZERO),
        }
    }

    fn tasks(self, chosen: Option<&Submission>) -> Vec<TaskMark> {
        let digest = chosen.and_then(|chosen| chosen.grade.digest());
        let mark = |task: &MarkedTask| TaskMark {
            id: task.id.clone(),
            verdict: digest.and_then(|digest| Some(digest.task(&task.id)?.verdict)),
            points: self.points(task, chosen),
            by_staff: self.decisions.tasks.contains_key(&task.id),
        };
        self.scheme.tasks.iter().map(mark).collect()
    }

    fn counted(self, chosen: &Submission) -> Counted {
        let lateness = self.lateness(chosen.submitted_at);
        Counted {
            submission: chosen.id,
            run: chosen.grade.run(),
            repo: chosen.repo.clone(),
            pr: chosen.pr,
            sha: chosen.sha.clone(),
            submitted_at: chosen.submitted_at,
            lateness,
            time_in_doubt: chosen.submitted_until.is_some_and(|at| self.lateness(at) != lateness),
        }
    }
}
