//! What a run found, as plain data, and its Markdown and terminal forms.
//!
//! Reports are stored as JSON, so a field added to one needs a default.

pub mod comment;
mod digest;
mod finding;
pub mod markdown;
pub mod summary;
pub mod terminal;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use crate::course::Severity;
pub use digest::{Digest, Pace, TaskDigest};
pub use finding::{Finding, FindingKind};
pub use summary::{Outcome, first_line, headline, three_digits, verdict_name};

use crate::course::{Assignment, Points, RepoPath, Rules, Task, TaskRules};
use crate::launch::Launch;
use crate::messages::Language;
use crate::problem::{Accuracy, Seed};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub passed: bool,
    pub score: Points,
    pub max_score: Points,
    /// The part of the score that `max_score` leaves out.
    #[serde(default)]
    pub bonus: Points,
    /// The score is no mark yet: the report is partial, or a task is unjudged.
    pub pending: bool,
    /// Sanitizers or programs are still running.
    pub partial: bool,
    pub assignment: String,
    pub language: Language,
    pub seed: Seed,
    /// The digest of the image that it was graded in.
    #[serde(default)]
    pub image: Option<String>,
    /// For staff. They cost nothing.
    #[serde(default)]
    pub flags: Vec<Flag>,
    pub tasks: Vec<TaskReport>,
}

/// An edit that the course wants to hear of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Flag {
    pub kind: FlagKind,
    pub file: RepoPath,
    pub line: Option<u32>,
    /// The watched lines that went and came, marked `-` and `+`.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    Edited,
    /// The base's file was graded instead.
    Replaced,
    WatchedLine,
}

/// A number that a student's program printed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figure {
    pub section: Option<String>,
    pub name: String,
    /// None if it was no finite number.
    pub value: Option<f64>,
    pub unit: String,
    pub self_reported: bool,
    /// The course lets it earn a rank all the same.
    pub ranked: bool,
}

impl Report {
    pub fn new(assignment: &Assignment, seed: Seed, tasks: Vec<TaskReport>) -> Self {
        let pending = tasks.iter().any(|task| task.verdict == Verdict::Unjudged);
        let is_excused =
            |task: &TaskReport| task.optional && tasks.iter().any(|other| !other.optional);
        Self {
            passed: !pending
                && tasks.iter().all(|task| task.verdict == Verdict::Passed || is_excused(task)),
            score: tasks.iter().map(|task| task.points).sum(),
            max_score: tasks.iter().map(|task| task.max_points).sum(),
            bonus: tasks.iter().map(|task| task.bonus).sum(),
            pending,
            partial: false,
            assignment: assignment.id.clone(),
            language: assignment.language,
            seed,
            image: tasks.iter().find_map(|task| task.image.clone()),
            flags: Vec::new(),
            tasks,
        }
    }

    /// With the results in `earlier` in place of its own, but for tasks that it doesn't attempt.
    pub fn keeping(self, earlier: &[TaskReport], assignment: &Assignment) -> Self {
        let keep = |fresh: TaskReport| {
            let before = earlier.iter().find(|before| before.id == fresh.id);
            before.filter(|_| fresh.verdict != Verdict::Missing).cloned().unwrap_or(fresh)
        };
        let merged = Self::new(assignment, self.seed, self.tasks.into_iter().map(keep).collect());
        let merged = Self { flags: self.flags, ..merged };
        if self.partial { merged.into_partial() } else { merged }
    }

    /// What grading the same files by `assignment` may not change: all but what timed out or went
    /// unjudged, and what the course has changed since it was graded by `then`.
    pub fn lasting_results(&self, then: &Rules, assignment: &Assignment) -> Vec<TaskReport> {
        let lasting = |(task, now): (&Task, &TaskRules)| {
            let then = then.same_test_as(now)?;
            let old = self.tasks.iter().find(|old| old.id == then.id)?;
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

    pub fn into_partial(self) -> Self {
        Self { passed: false, pending: true, partial: true, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TaskReport {
    pub id: String,
    pub verdict: Verdict,
    pub points: Points,
    pub max_points: Points,
    /// The part of the points that `max_points` leaves out: for speed, or for an optional task.
    #[serde(default)]
    pub bonus: Points,
    #[serde(default)]
    pub optional: bool,
    /// The alternative that was graded.
    pub source: Option<RepoPath>,
    pub device: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
    #[serde(default)]
    pub figures: Vec<Figure>,
    /// Only for a task that passed.
    pub timing: Option<Timing>,
    /// The worst figures over the shapes that count.
    pub accuracy: Option<Accuracy>,
    /// Root cause first.
    pub findings: Vec<Finding>,
    /// What a task that passed could not be checked for.
    pub unchecked: Vec<FindingKind>,
    pub log: String,
}

impl TaskReport {
    pub fn new(task: &Task, verdict: Verdict, findings: Vec<Finding>) -> Self {
        let points = if verdict == Verdict::Passed { task.points } else { Points::ZERO };
        Self {
            id: task.id.clone(),
            verdict,
            points,
            max_points: if task.optional { Points::ZERO } else { task.points },
            bonus: if task.optional { points } else { Points::ZERO },
            optional: task.optional,
            source: None,
            device: None,
            image: None,
            figures: Vec::new(),
            timing: None,
            accuracy: None,
            findings,
            unchecked: Vec::new(),
            log: String::new(),
        }
    }

    /// Takes the points and the speed figure with the pass.
    pub fn fail(&mut self, verdict: Verdict) {
        (self.verdict, self.timing) = (verdict, None);
        (self.points, self.bonus) = (Points::ZERO, Points::ZERO);
        self.findings.retain(|finding| finding.kind != FindingKind::Speed);
    }

    pub fn award(&mut self, bonus: Points) {
        (self.points, self.bonus) = (self.points + bonus, self.bonus + bonus);
    }

    pub fn findings_of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.severity == severity)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    WrongAnswer,
    UnsafeKernel,
    UnmetRequirement,
    CompileError,
    RuntimeError,
    Timeout,
    ResourceLimit,
    Missing,
    Unjudged,
    /// Only in a partial report: a program that is yet to be built or run.
    Waiting,
}

impl Verdict {
    /// Whether the same test, which gave this under the rules `then`, would give it `now`.
    pub fn holds(self, then: &TaskRules, now: &TaskRules) -> bool {
        match self {
            Self::Passed => {
                now.is_as_generous_as(then)
                    && now.speed == then.speed
                    && now.sanitize <= then.sanitize
            }
            Self::Timeout | Self::ResourceLimit => then.is_as_generous_as(now),
            Self::UnsafeKernel => now.sanitize >= then.sanitize,
            _ => true,
        }
    }

    /// It may be the machine's doing, and a second try can't hide a race.
    pub fn may_be_retried(self) -> bool {
        matches!(self, Self::Timeout | Self::Unjudged)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Timing {
    pub shape: String,
    /// A pipeline's first.
    pub launch: Launch,
    /// How many a pipeline has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launches: Option<usize>,
    pub samples_ms: Vec<f64>,
    pub min_ms: f64,
    pub median_ms: f64,
    pub max_ms: f64,
    /// At the median time.
    pub rate: f64,
    pub rate_unit: RateUnit,
    /// The median's standard error, as a share of it. One sample has none.
    #[serde(default)]
    pub noise: Option<f64>,
    /// How many more times it was measured, for lying near a tier's threshold.
    #[serde(default)]
    pub remeasured: u32,
    /// The judge's clock or the device's limits contradict it, so it earns nothing.
    #[serde(default)]
    pub flagged: bool,
    #[serde(default)]
    pub reference_rate: Option<f64>,
    /// Of the reference's rate, where 1 is all of it.
    #[serde(default)]
    pub share: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum RateUnit {
    #[serde(rename = "GB/s")]
    GigabytesPerSecond,
    #[serde(rename = "GFLOP/s")]
    GigaflopsPerSecond,
    #[serde(rename = "Gitems/s")]
    GigaitemsPerSecond,
}

impl RateUnit {
    /// As in `3550 GB/s`.
    pub fn show(self, rate: f64) -> String {
        format!("{} {}", three_digits(rate), self.name())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GigabytesPerSecond => "GB/s",
            Self::GigaflopsPerSecond => "GFLOP/s",
            Self::GigaitemsPerSecond => "Gitems/s",
        }
    }
}

#[cfg(test)]
mod tests;
