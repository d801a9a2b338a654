//! Decides which source of each task is graded, and by which job.

use serde::{Deserialize, Serialize};

use super::compile::task_of;
use super::{Entry, Fault, Grading, Need, Tree};
use crate::course::{Api, Assignment, KernelTask, RepoPath, SourceDigest, Task, TaskKind};
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind, TaskReport, Verdict};

#[derive(Debug, Default)]
pub struct Plan {
    /// Tasks whose verdict needs no job.
    pub settled: Vec<TaskReport>,
    pub jobs: Vec<Job>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Kernels {
        #[serde(flatten)]
        need: Need,
        attempts: Vec<Attempt>,
    },
    Sanitize {
        /// Only CUDA is sanitized on a device.
        #[serde(default)]
        need: Option<Need>,
        attempts: Vec<Attempt>,
    },
}

/// A task that the student worked on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    pub source: RepoPath,
    pub notes: Vec<Finding>,
}

impl Job {
    pub fn needs(&self) -> Option<&Need> {
        match self {
            Self::Kernels { need, .. } => Some(need),
            Self::Sanitize { need, .. } => need.as_ref(),
        }
    }
}

impl Plan {
    /// For a submission that can't be graded at all.
    pub fn refusal(assignment: &Assignment, verdict: Verdict, finding: &Finding) -> Self {
        let refuse = |task| TaskReport::new(task, verdict, vec![finding.clone()]);
        Self { settled: assignment.tasks.iter().map(refuse).collect(), jobs: Vec::new() }
    }
}

pub fn plan(
    assignment: &Assignment,
    source: &dyn Tree,
    base: Option<&dyn Tree>,
) -> Result<Plan, Fault> {
    let language = assignment.language;
    let (mut plan, mut groups) = (Plan::default(), Vec::<(Need, Vec<Attempt>)>::new());
    for task in &assignment.tasks {
        let TaskKind::Kernel(kernel) = &task.kind else {
            plan.settled.push(unjudged(task, say!(language, "unsupported-program"), Vec::new()));
            continue;
        };
        let changed = changed_sources(kernel, source, base)?;
        let Some((chosen, others)) = changed.split_first() else {
            plan.settled.push(missing(task, kernel, source, language)?);
            continue;
        };
        let note = || say!(language, "source-several", others = listed(others));
        let notes = (!others.is_empty())
            .then(|| Finding::advice(FindingKind::Source, note()).at(chosen, None));
        let attempt = Attempt {
            task: task.id.clone(),
            source: chosen.clone(),
            notes: notes.into_iter().collect(),
        };
        let api = Api::of(chosen).ok_or_else(|| Fault::new("no API has this source", chosen))?;
        let need = Need { api, device: task.device.clone(), prefers: Vec::new() };
        let group =
            groups.iter().position(|(known, _)| (known.api, &known.device) == (api, &need.device));
        let group = group.unwrap_or_else(|| {
            groups.push((need, Vec::new()));
            groups.len() - 1
        });
        let (need, attempts) = &mut groups[group];
        need.prefers.extend(kernel.speed.iter().flat_map(|speed| speed.device.clone()));
        need.prefers.dedup();
        attempts.push(attempt);
    }
    plan.jobs = jobs(groups, assignment.sanitize);
    Ok(plan)
}

/// Those that give verdicts come first, so that a device's sanitizing doesn't hold them up.
fn jobs(groups: Vec<(Need, Vec<Attempt>)>, sanitize: bool) -> Vec<Job> {
    let kernels = groups.iter().cloned().map(|(need, attempts)| Job::Kernels { need, attempts });
    let mut jobs: Vec<Job> = kernels.collect();
    for (need, attempts) in groups.into_iter().filter(|_| sanitize) {
        let need = (need.api == Api::Cuda).then_some(Need { prefers: Vec::new(), ..need });
        jobs.push(Job::Sanitize { need, attempts });
    }
    jobs
}

pub(super) fn without_device(
    attempt: &Attempt,
    need: &Need,
    grading: &Grading,
) -> Result<TaskReport, Fault> {
    let (language, api) = (grading.assignment.language, need.api.name());
    let message = match need.device.is_empty() {
        true => say!(language, "unsupported-api", api = api),
        false => say!(language, "unsupported-device", api = api, device = need.device.join("`, `")),
    };
    let report = unjudged(task_of(attempt, grading)?.0, message, attempt.notes.clone());
    Ok(TaskReport { source: Some(attempt.source.clone()), ..report })
}

fn changed_sources(
    kernel: &KernelTask,
    source: &dyn Tree,
    base: Option<&dyn Tree>,
) -> Result<Vec<RepoPath>, Fault> {
    let mut changed = Vec::new();
    for path in &kernel.sources {
        let before = base.map_or(Ok(Entry::Absent), |base| base.read(path))?;
        let is_changed = match (source.read(path)?, before) {
            (Entry::Absent, _) => false,
            (Entry::File(now), before) => {
                let now = SourceDigest::of(&now);
                let is_base =
                    matches!(before, Entry::File(before) if SourceDigest::of(&before) == now);
                !is_base && !kernel.templates.contains(&now)
            }
            (now, before) => now != before,
        };
        changed.extend(is_changed.then(|| path.clone()));
    }
    Ok(changed)
}

fn missing(
    task: &Task,
    kernel: &KernelTask,
    source: &dyn Tree,
    language: Language,
) -> Result<TaskReport, Fault> {
    let mut present = Vec::new();
    for path in &kernel.sources {
        present.extend((source.read(path)? != Entry::Absent).then(|| path.clone()));
    }
    let message = match present.is_empty() {
        true => say!(language, "source-absent", files = listed(&kernel.sources)),
        false => say!(language, "source-untouched", files = listed(&present)),
    };
    Ok(TaskReport::new(task, Verdict::Missing, vec![Finding::error(FindingKind::Source, message)]))
}

fn unjudged(task: &Task, message: String, mut notes: Vec<Finding>) -> TaskReport {
    notes.insert(0, Finding::error(FindingKind::Unsupported, message));
    TaskReport::new(task, Verdict::Unjudged, notes)
}

fn listed(paths: &[RepoPath]) -> String {
    paths.iter().map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ")
}
