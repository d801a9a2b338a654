//! States and verdicts in words and signs, so that none is told by colour alone.

use std::borrow::Borrow;

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::{SignedDuration, Timestamp};

use crate::marks::{CountedResult, Exclusion, GradingState, Hold, Mark, MarkState};
use crate::messages::Language;
use crate::policy::{Cause, RunState};
use crate::report::{Verdict, verdict_name};
use crate::service::Concern;
use crate::text::named;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Wait,
    Off,
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["good", "bad", "warn", "wait", "off"][self as usize]
    }

    pub fn sign(self) -> &'static str {
        ["✓", "✕", "!", "…", "–"][self as usize]
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="badge {{ tone.class() }}"><i aria-hidden="true">{{ tone.sign() }}</i>{{ text }}</span>"#
)]
pub struct Badge {
    tone: Tone,
    text: String,
}

impl HtmlSafe for Badge {}

impl Tone {
    pub fn badge(self, text: impl Into<String>) -> Badge {
        Badge { tone: self, text: text.into() }
    }
}

/// A message, in which backticks mark code.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for part in text.split('`') %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub struct Prose {
    text: String,
}

impl HtmlSafe for Prose {}

pub fn prose(text: impl AsRef<str>) -> Prose {
    Prose { text: crate::text::printable(text.as_ref()) }
}

/// A variant's name as words.
pub fn words(variant: impl serde::Serialize) -> String {
    named(variant).replace('_', " ")
}

pub fn verdict(verdict: impl Borrow<Verdict>, language: Language) -> Badge {
    let tone = match verdict.borrow() {
        Verdict::Passed => Tone::Good,
        Verdict::Missing => Tone::Off,
        Verdict::Waiting => Tone::Wait,
        Verdict::Unjudged => Tone::Warn,
        _ => Tone::Bad,
    };
    tone.badge(verdict_name(*verdict.borrow(), language))
}

pub fn run_state(state: impl Borrow<RunState>) -> Badge {
    let tone = match state.borrow() {
        RunState::Queued | RunState::Running => Tone::Wait,
        RunState::Fault => Tone::Warn,
        // Done is no verdict.
        RunState::Done | RunState::Superseded | RunState::Cancelled => Tone::Off,
    };
    tone.badge(words(state.borrow()))
}

pub fn cause(cause: impl Borrow<Cause>) -> &'static str {
    match cause.borrow() {
        Cause::Push => "push",
        Cause::Import => "import",
        Cause::CatchUp => "overtaken push",
        Cause::Staff => "staff's rerun",
        Cause::Retry | Cause::Practice => "student's rerun",
        Cause::Regrade => "regrade",
    }
}

pub fn grade(grade: &GradingState) -> Badge {
    match grade {
        GradingState::Counted(_, CountedResult { digest, .. }) => {
            let passed = digest.tasks.iter().filter(|task| task.verdict == Verdict::Passed).count();
            let is_failure = |verdict| !matches!(verdict, Verdict::Passed | Verdict::Missing);
            let tone = match () {
                () if digest.is_unjudged() => Tone::Warn,
                () if digest.has(is_failure) => Tone::Bad,
                () if passed == 0 => Tone::Off,
                () => Tone::Good,
            };
            tone.badge(format!("{passed} of {} passed", digest.tasks.len()))
        }
        GradingState::UnderWay(_) => Tone::Wait.badge("being graded"),
        GradingState::Fault(_) => Tone::Warn.badge("fault"),
        GradingState::Skipped(_) => Tone::Off.badge("not graded"),
        GradingState::Dismissed(_) => Tone::Off.badge("set aside"),
    }
}

pub fn mark_state(mark: &Mark) -> Badge {
    match mark.state {
        MarkState::Final if mark.decisions.overridden.is_some() => Tone::Good.badge("overridden"),
        _ if mark.proposed.is_some() => Tone::Warn.badge("changed since approval"),
        MarkState::Final if mark.decisions.approval.is_some() => Tone::Good.badge("approved"),
        MarkState::Missing => Tone::Off.badge("nothing handed in"),
        MarkState::Pending => Tone::Wait.badge("pending"),
        MarkState::Unmarked => Tone::Warn.badge("a task to mark"),
        MarkState::Provisional => Tone::Warn.badge("to approve"),
        MarkState::Final => Tone::Good.badge("final"),
    }
}

pub fn concern(concern: impl Borrow<Concern>) -> &'static str {
    match concern.borrow() {
        Concern::Fault => "The grader failed",
        Concern::Unjudged => "A task could not be judged",
        Concern::Flagged => "An edit is flagged",
        Concern::TimeInDoubt => "A push was missed, so the mark is in doubt",
        Concern::Moved => "Moved to another assignment after it had passed tasks",
        Concern::Held(held) => hold(held).0,
    }
}

pub fn exclusion(why: impl Borrow<Exclusion>) -> &'static str {
    match why.borrow() {
        Exclusion::PushedByStaff => "pushed by staff",
        Exclusion::Moved => "moved to another assignment",
    }
}

/// What is the matter, and what to do.
pub fn hold(hold: impl Borrow<Hold>) -> (&'static str, &'static str) {
    match hold.borrow() {
        Hold::RegradeNeeded => {
            ("A task has changed since it was graded", "Regrade the assignment.")
        }
        Hold::AboveMaximum => {
            ("Staff's points are above the maximum", "Give them again, or withdraw them.")
        }
        Hold::MaximumChanged => (
            "The maximum has changed since staff gave points",
            "Approve the mark, or give the points again.",
        ),
        Hold::UnknownTask => (
            "Staff marked a task that the course no longer has",
            "Withdraw those points, or approve the mark without them.",
        ),
        Hold::Unchecked => (
            "Passed without every check",
            "Read the kernel, and approve the mark or mark the task.",
        ),
        Hold::UntrustedBase => (
            "Protected files came from a branch that the student can push to",
            "Give the assignment a `template` and regrade it, or check the files and approve the mark.",
        ),
        Hold::AnswerTimeUnclear => (
            "A written answer may be late",
            "Its files came on different days, and the latest counts. Approve the mark, or give the task a `source`.",
        ),
    }
}

/// From now, in either direction, as in `3 h 5 min`.
pub fn span(at: impl Borrow<Timestamp>) -> String {
    let span: SignedDuration = at.borrow().duration_since(Timestamp::now()).abs();
    match (span.as_hours(), span.as_mins()) {
        (_, 0) => format!("{} s", span.as_secs()),
        (0, minutes) => format!("{minutes} min"),
        (hours @ ..48, minutes) => format!("{hours} h {} min", minutes % 60),
        (hours, _) => format!("{} days", hours / 24),
    }
}

pub fn short(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

/// As in `1 student` and `3 students`.
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
