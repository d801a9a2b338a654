//! The little of a report that marks, statistics and the leaderboard need.

use serde::{Deserialize, Serialize};

use super::{Figure, FindingKind, Report, Severity, TaskReport, Verdict};
use crate::course::Points;
use crate::text::Name;

/// A whole class's are kept in memory, so names are interned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub tasks: Vec<TaskDigest>,
    /// How many edits are flagged.
    pub flags: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskDigest {
    pub id: Name,
    pub verdict: Verdict,
    pub points: Points,
    /// Each kind once, as an error if it ever is one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<(FindingKind, Severity)>,
    /// It passed without every check.
    #[serde(default)]
    pub unchecked: bool,
    /// Only of a task that passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paces: Vec<Pace>,
}

/// A speed that can be ranked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub device: Name,
    /// The name of a program's own figure. The judge's timing has none.
    pub figure: Option<Name>,
    pub value: f64,
    pub unit: Name,
    /// Of the reference's rate.
    pub share: Option<f64>,
}

impl Pace {
    /// Higher is better.
    pub fn merit(&self) -> f64 {
        let is_time = ["s", "ms", "us", "µs", "ns"].contains(&self.unit.as_str());
        if is_time { -self.value } else { self.value }
    }
}

impl Digest {
    pub fn of(report: &Report) -> Self {
        Self { tasks: report.tasks.iter().map(TaskDigest::of).collect(), flags: report.flags.len() }
    }

    pub fn has(&self, test: impl Fn(Verdict) -> bool) -> bool {
        self.tasks.iter().any(|task| test(task.verdict))
    }

    pub fn is_unjudged(&self) -> bool {
        self.has(|verdict| verdict == Verdict::Unjudged)
    }

    pub fn task(&self, id: &str) -> Option<&TaskDigest> {
        self.tasks.iter().find(|task| *task.id == id)
    }
}

impl TaskDigest {
    fn of(task: &TaskReport) -> Self {
        let mut findings: Vec<_> = task.findings.iter().map(|f| (f.kind, f.severity)).collect();
        findings.sort_by_key(|(kind, severity)| (*kind, *severity == Severity::Advice));
        findings.dedup_by_key(|(kind, _)| *kind);
        let device = task.device.as_deref().filter(|_| task.verdict == Verdict::Passed);
        let paces = device.map(|device| paces(task, device)).unwrap_or_default();
        let (id, unchecked) = (Name::from_ref(&task.id), !task.unchecked.is_empty());
        Self { id, verdict: task.verdict, points: task.points, findings, unchecked, paces }
    }
}

fn paces(task: &TaskReport, device: &str) -> Vec<Pace> {
    let timed = task.timing.iter().filter(|timing| !timing.flagged).map(|timing| Pace {
        device: Name::from_ref(device),
        figure: None,
        value: timing.rate,
        unit: Name::from_ref(timing.rate_unit.name()),
        share: timing.share,
    });
    let reported = |figure: &Figure| {
        Some(Pace {
            device: Name::from_ref(device),
            figure: Some(Name::from_ref(&figure.name)),
            value: figure.value.filter(|_| figure.ranked)?,
            unit: Name::from_ref(&figure.unit),
            share: None,
        })
    };
    timed
        .chain(task.figures.iter().filter_map(reported))
        .filter(|pace| pace.value.is_finite())
        .collect()
}
