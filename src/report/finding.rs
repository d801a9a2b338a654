use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::course::{RepoPath, Severities, Severity};
use crate::messages::{Language, say};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// About which file was graded, or why none was.
    Source,
    Compile,
    Signature,
    Launch,
    Mismatch,
    UnwrittenOutput,
    Assertion,
    ForbiddenOutput,
    MissingOutput,
    OutOfBounds,
    DataRace,
    BarrierDivergence,
    Uninitialized,
    Crash,
    Timeout,
    ResourceLimit,
    LocalMemory,
    SmallWorkGroup,
    DoublePrecision,
    NoSpeedup,
    /// What speed points a right kernel missed.
    Speed,
    ImplausibleTime,
    Unsupported,
    Unchecked,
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

    /// As advice, for a shape that the assignment doesn't require.
    pub fn on_ragged_shape(self, language: Language) -> Self {
        Self { message: say!(language, "ragged-advice", failure = &self.message), ..self }
            .into_advice()
    }

    /// With the severity that the course gives its kind.
    pub fn weighed(self, course: &Severities) -> Self {
        let severity = match self.kind {
            FindingKind::DataRace => course.data_race,
            FindingKind::OutOfBounds => course.out_of_bounds,
            FindingKind::BarrierDivergence => course.barrier_divergence,
            FindingKind::Uninitialized => course.uninitialized,
            FindingKind::SmallWorkGroup => course.small_work_group,
            FindingKind::DoublePrecision => course.double_precision,
            FindingKind::NoSpeedup => course.no_speedup,
            _ => self.severity,
        };
        Self { severity, ..self }
    }

    pub fn at(self, file: &RepoPath, line: Option<u32>) -> Self {
        Self { file: Some(file.clone()), line, ..self }
    }

    pub fn with_detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// As in `multiply.cl:21`.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.to_string(), |line| format!("{file}:{line}")))
    }
}
