//! Judges a program by what it printed and how it ended. An exit code of 0 proves nothing by itself.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::{describe, errors, figures};
use crate::course::{Limits, ProgramTask, pattern};
use crate::grade::Files;
use crate::messages::{Language, say};
use crate::report::{Figure, Finding, FindingKind, Verdict};
use crate::sandbox::{Ending, Exit};
use crate::text::one_line;

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?i)\bassert(?:ion)?\b.*\bfail(?:ed|ure)\b|\brassert code=",
        r"(?i)\bnot (?:yet )?implemented\b|\bunsupported API\b|\bsupport (?:the )?requested API\b",
        // Where the C library's `assert` says that it stands.
        r"(?:^|: )([^:]+):(\d+): ",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

pub struct Trial<'a> {
    pub task: &'a ProgramTask,
    pub files: &'a Files,
    pub limits: &'a Limits,
    pub time: Duration,
    pub language: Language,
}

impl Trial<'_> {
    pub fn judge(
        &self,
        Ending { exit, output }: &Ending,
    ) -> Result<(Verdict, Vec<Finding>, Vec<Figure>), regex::Error> {
        let language = self.language;
        let ignored = compiled(&self.task.ignore)?;
        let lines =
            output.lines().filter(|line| !ignored.iter().any(|pattern| pattern.is_match(line)));
        let heeded: String = lines.flat_map(|line| [line, "\n"]).collect();
        let reading = figures::read(self.task, &heeded, language)?;
        let failures = [self.failing_lines(&heeded)?, reading.out_of_bounds].concat();

        let mut missing = Vec::new();
        for expected in
            compiled(&self.task.expect)?.iter().filter(|pattern| !pattern.is_match(output))
        {
            let finding =
                Finding::error(FindingKind::MissingOutput, say!(language, "program-expected"));
            missing.push(finding.with_detail(Some(expected.to_string())));
        }
        missing.extend(reading.missing);

        // What an earlier algorithm printed doesn't show that the last one was checked.
        let bounded = self
            .task
            .figures
            .values()
            .filter(|rule| rule.is_bounded())
            .map(|rule| rule.pattern.clone());
        let checks = compiled(&bounded.chain(self.task.expect.clone()).collect::<Vec<_>>())?;
        let has_reached_end =
            checks.iter().any(|check| check.is_match(&heeded[reading.last_section..]));
        let has_passed_checks = failures.is_empty() && missing.is_empty() && has_reached_end;
        let (cause, last_lines) = (describe::cause(*exit), describe::last_lines(output));
        let crashed = |message| Finding::error(FindingKind::Crash, message);
        let ending = match exit {
            Exit::Code(0) => None,
            Exit::Exceeded(limit) => {
                Some(describe::limit(*limit, self.limits, self.time, false, language))
            }
            Exit::Signal(_) if self.task.tolerate_crash && has_passed_checks => Some((
                Verdict::Passed,
                crashed(say!(language, "program-crash-tolerated", cause = cause)).into_advice(),
            )),
            Exit::Signal(_) => Some((
                Verdict::RuntimeError,
                crashed(say!(language, "program-crash", cause = cause)),
            )),
            _ => Some((
                Verdict::RuntimeError,
                crashed(say!(language, "program-exit", cause = cause)),
            )),
        };
        // What went wrong first leads: a failed check, then the end, then what never came.
        let verdict = match &ending {
            _ if !failures.is_empty() => Verdict::WrongAnswer,
            Some((verdict, _)) => *verdict,
            None if missing.is_empty() => Verdict::Passed,
            None => Verdict::WrongAnswer,
        };
        if verdict == Verdict::Passed && !self.task.expects_output() {
            let finding = Finding::error(
                FindingKind::Unsupported,
                say!(language, "program-nothing-expected"),
            );
            return Ok((Verdict::Unjudged, vec![finding], reading.figures));
        }
        let last_lines = last_lines.filter(|_| failures.is_empty() && verdict != Verdict::Passed);
        let ending = ending.map(|(_, finding)| finding.with_detail(last_lines));
        Ok((verdict, failures.into_iter().chain(ending).chain(missing).collect(), reading.figures))
    }

    /// The first failed assertion, and the first forbidden line.
    fn failing_lines(&self, output: &str) -> Result<Vec<Finding>, regex::Error> {
        let ([assertion, always_forbidden, place], forbidden) =
            (&*PATTERNS, compiled(&self.task.forbid)?);
        let shown = |kind, message, line: &str| {
            Finding::error(kind, message)
                .with_detail(Some(one_line(&errors::without_root(line), 400)))
        };
        let asserted = output.lines().find(|line| assertion.is_match(line)).map(|line| {
            let finding =
                shown(FindingKind::Assertion, say!(self.language, "program-assertion"), line);
            match place
                .captures(line)
                .and_then(|at| Some((errors::identify(&at[1], self.files)?, at[2].parse().ok())))
            {
                Some((file, line)) => finding.at(&file, line),
                None => finding,
            }
        });
        // The C library's words for a system call that the sandbox refuses.
        let is_errno =
            |line: &str| line.ends_with(": Function not implemented") && !line.starts_with("Error");
        let is_forbidden = |line: &&str| {
            forbidden.iter().any(|pattern| pattern.is_match(line))
                || (always_forbidden.is_match(line) && !is_errno(line))
        };
        let forbidden = output.lines().find(is_forbidden);
        let forbidden = forbidden.map(|line| {
            let line = one_line(line, 200).replace('`', "'");
            Finding::error(
                FindingKind::ForbiddenOutput,
                say!(self.language, "program-forbidden", line = line),
            )
        });
        Ok(asserted.into_iter().chain(forbidden).collect())
    }
}

fn compiled(patterns: &[String]) -> Result<Vec<Regex>, regex::Error> {
    patterns.iter().map(|text| pattern(text)).collect()
}
