//! Puts the end of a build or of a program into words.

use std::time::Duration;

use super::errors::without_root;
use crate::course::Limits;
use crate::grade::blame::{signal_name, size};
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind, Verdict};
use crate::sandbox::{Exit, Limit};
use crate::text::one_line;

const LAST_LINES: usize = 10;

pub fn limit(
    limit: Limit,
    limits: &Limits,
    time: Duration,
    is_build: bool,
    language: Language,
) -> (Verdict, Finding) {
    let (step, seconds) = (if is_build { "build" } else { "program" }, time.as_secs_f64());
    let message = match limit {
        Limit::WallTime => {
            let message = say!(language, "program-timeout", step = step, seconds = seconds);
            return (Verdict::Timeout, Finding::error(FindingKind::Timeout, message));
        }
        Limit::Memory => say!(language, "limit-memory", limit = size(limits.memory)),
        Limit::Disk => say!(language, "limit-disk", limit = size(limits.disk)),
        Limit::Processes => say!(language, "limit-processes", limit = limits.processes),
        Limit::Output => say!(language, "program-output", step = step, limit = size(limits.output)),
    };
    (Verdict::ResourceLimit, Finding::error(FindingKind::ResourceLimit, message))
}

pub fn cause(exit: Exit) -> String {
    match exit {
        Exit::Signal(signal) => signal_name(signal),
        Exit::Code(code) => format!("exit {code}"),
        other => format!("{other:?}"),
    }
}

pub fn last_lines(output: &str) -> Option<String> {
    let mut lines: Vec<String> = output
        .trim_end()
        .lines()
        .rev()
        .take(LAST_LINES)
        .map(|line| one_line(&without_root(line), 200))
        .collect();
    lines.reverse();
    Some(lines.join("\n")).filter(|text| !text.trim().is_empty())
}
