//! What went wrong with a project's build, or with a program that it made.

use super::kind::FindingKind;
use super::run::CrashCause;
use crate::messages::{Language, say};
use crate::text::one_line;

#[derive(Debug, Clone)]
pub enum ProgramFinding {
    /// With the tool's error, which names none of the student's files.
    BuildFailed(String),
    BuildFailedSilently(CrashCause),
    Assertion,
    ForbiddenLine(String),
    /// The finding quotes the pattern.
    NotPrinted,
    FigureOutOfBounds {
        figure: String,
        section: Option<String>,
        bound: Bound,
    },
    FigureMissing {
        figure: String,
        section: Option<String>,
    },
    SectionsMissing {
        reached: usize,
        total: usize,
    },
    Crash(CrashCause),
    ToleratedCrash(CrashCause),
}

#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Below(f64),
    Above(f64),
}

impl ProgramFinding {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::BuildFailed(_) | Self::BuildFailedSilently(_) => FindingKind::Compile,
            Self::Assertion | Self::FigureOutOfBounds { .. } => FindingKind::Assertion,
            Self::ForbiddenLine(_) => FindingKind::ForbiddenOutput,
            Self::NotPrinted | Self::FigureMissing { .. } | Self::SectionsMissing { .. } => {
                FindingKind::MissingOutput
            }
            Self::Crash(_) | Self::ToleratedCrash(_) => FindingKind::Crash,
        }
    }

    pub fn message(&self, language: Language) -> String {
        let scope = |section: &Option<String>| if section.is_some() { "section" } else { "whole" };
        let name = |section: &Option<String>| section.clone().unwrap_or_default();
        match self {
            Self::BuildFailed(error) => say!(language, "build-failed", error = error),
            Self::BuildFailedSilently(cause) => {
                say!(language, "build-failed-silently", cause = cause.name(language))
            }
            Self::Assertion => say!(language, "program-assertion"),
            Self::ForbiddenLine(line) => {
                let line = one_line(line, 200).replace('`', "'");
                say!(language, "program-forbidden", line = line)
            }
            Self::NotPrinted => say!(language, "program-expected"),
            Self::FigureOutOfBounds { figure, section, bound } => {
                let bound = match bound {
                    Bound::Below(limit) => format!("< {limit:?}"),
                    Bound::Above(limit) => format!("> {limit:?}"),
                };
                say!(
                    language,
                    "program-figure-bound",
                    figure = figure,
                    scope = scope(section),
                    section = name(section),
                    bound = bound
                )
            }
            Self::FigureMissing { figure, section } => say!(
                language,
                "program-figure-missing",
                figure = figure,
                scope = scope(section),
                section = name(section)
            ),
            Self::SectionsMissing { reached, total } => {
                say!(language, "program-sections-missing", reached = *reached, total = *total)
            }
            Self::Crash(cause @ CrashCause::ExitCode(_)) => {
                say!(language, "program-exit", cause = cause.name(language))
            }
            Self::Crash(cause) => say!(language, "program-crash", cause = cause.name(language)),
            Self::ToleratedCrash(cause) => {
                say!(language, "program-crash-tolerated", cause = cause.name(language))
            }
        }
    }
}
