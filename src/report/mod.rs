//! What a run found, as plain data, and its Markdown and terminal forms.
//!
//! Reports are stored as JSON, so a field added to one needs a default.

pub mod comment;
mod finding;
mod markdown;
mod summary;
pub mod terminal;

use serde::{Deserialize, Serialize};

pub use crate::course::Severity;
pub use finding::{Finding, FindingKind};
pub use summary::{Outcome, first_line, headline, verdict_name};

use crate::course::{Assignment, Points, RepoPath, Task};
use crate::launch::Launch;
use crate::messages::Language;
use crate::problem::{Accuracy, Seed};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub passed: bool,
    pub score: Points,
    pub max_score: Points,
    /// The score is no mark yet: the report is partial, or a task is unjudged.
    pub pending: bool,
    /// Sanitizers are still running, and may yet fail a task.
    pub partial: bool,
    pub assignment: String,
    pub language: Language,
    pub seed: Seed,
    pub tasks: Vec<TaskReport>,
}

impl Report {
    pub fn new(assignment: &Assignment, seed: Seed, tasks: Vec<TaskReport>) -> Self {
        Self {
            passed: tasks.iter().all(|task| task.verdict == Verdict::Passed),
            score: tasks.iter().map(|task| task.points).sum(),
            max_score: tasks.iter().map(|task| task.max_points).sum(),
            pending: tasks.iter().any(|task| task.verdict == Verdict::Unjudged),
            partial: false,
            assignment: assignment.id.clone(),
            language: assignment.language,
            seed,
            tasks,
        }
    }

    pub fn into_partial(self) -> Self {
        Self { passed: false, pending: true, partial: true, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReport {
    pub id: String,
    pub verdict: Verdict,
    pub points: Points,
    pub max_points: Points,
    /// The alternative that was graded.
    pub source: Option<RepoPath>,
    pub device: Option<String>,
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
        Self {
            id: task.id.clone(),
            verdict,
            points: if verdict == Verdict::Passed { task.points } else { Points::ZERO },
            max_points: task.points,
            source: None,
            device: None,
            timing: None,
            accuracy: None,
            findings,
            unchecked: Vec::new(),
            log: String::new(),
        }
    }

    /// Takes the points and the speed figure with the pass.
    pub fn fail(&mut self, verdict: Verdict) {
        (self.verdict, self.points, self.timing) = (verdict, Points::ZERO, None);
    }

    pub fn findings_of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.severity == severity)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub shape: String,
    pub launch: Launch,
    pub samples_ms: Vec<f64>,
    pub min_ms: f64,
    pub median_ms: f64,
    pub max_ms: f64,
    /// At the median time.
    pub rate: f64,
    pub rate_unit: RateUnit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RateUnit {
    #[serde(rename = "GB/s")]
    GigabytesPerSecond,
    #[serde(rename = "GFLOP/s")]
    GigaflopsPerSecond,
}

#[cfg(test)]
mod tests;
