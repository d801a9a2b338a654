//! What a run found, as plain data, and its Markdown and terminal forms.
//!
//! Reports are stored as JSON, so a field added to one needs a default.

pub mod comment;
mod markdown;
mod summary;
pub mod terminal;

use serde::{Deserialize, Serialize};

use crate::course::{Assignment, Points, RepoPath, Task};
use crate::launch::Launch;
use crate::messages::Language;
use crate::problem::{Accuracy, Seed};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub passed: bool,
    pub score: Points,
    pub max_score: Points,
    /// The score is no mark yet, because a task is unjudged.
    pub pending: bool,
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
            assignment: assignment.id.clone(),
            language: assignment.language,
            seed,
            tasks,
        }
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
            log: String::new(),
        }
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
    CompileError,
    RuntimeError,
    Timeout,
    ResourceLimit,
    Missing,
    Unjudged,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    /// One paragraph of plain text, in which backticks mark code.
    pub message: String,
    /// Preformatted text, such as the source lines.
    pub detail: Option<String>,
}

impl Finding {
    pub fn error(kind: FindingKind, message: String) -> Self {
        Self { kind, severity: Severity::Error, file: None, line: None, message, detail: None }
    }

    pub fn advice(kind: FindingKind, message: String) -> Self {
        Self::error(kind, message).into_advice()
    }

    pub fn into_advice(self) -> Self {
        Self { severity: Severity::Advice, ..self }
    }

    pub fn at(self, file: &RepoPath, line: Option<u32>) -> Self {
        Self { file: Some(file.clone()), line, ..self }
    }

    pub fn with_detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    /// As in `multiply.cl:21`.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.to_string(), |line| format!("{file}:{line}")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Advice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// About which file was graded, or why none was.
    Source,
    Compile,
    Signature,
    Launch,
    Mismatch,
    UnwrittenOutput,
    OutOfBounds,
    Assertion,
    Crash,
    Timeout,
    ResourceLimit,
    Unsupported,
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

pub use summary::{Outcome, headline, task_count, verdict_name};

#[cfg(test)]
mod tests;
