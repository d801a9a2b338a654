//! Decides which source of each task is graded, and by which job.

use serde::{Deserialize, Serialize};

use super::{Entry, Fault, Tree};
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
    Kernels { api: Api, attempts: Vec<Attempt> },
    Sanitize { attempts: Vec<Attempt> },
}

/// A task that the student worked on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    pub source: RepoPath,
    pub notes: Vec<Finding>,
}

impl Job {
    /// The API of the device that it needs, if it needs one.
    pub fn needs(&self) -> Option<Api> {
        match self {
            Self::Kernels { api, .. } => Some(*api),
            Self::Sanitize { .. } => None,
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
    let (mut plan, mut attempts) = (Plan::default(), Vec::new());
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
        let notes = notes.into_iter().collect();
        match Api::of(chosen) {
            Some(Api::OpenCl) => {
                attempts.push(Attempt { task: task.id.clone(), source: chosen.clone(), notes })
            }
            api => {
                let message = say!(language, "unsupported-api", api = api.map_or("?", Api::name));
                plan.settled.push(TaskReport {
                    source: Some(chosen.clone()),
                    ..unjudged(task, message, notes)
                });
            }
        }
    }
    if !attempts.is_empty() {
        plan.jobs.push(Job::Kernels { api: Api::OpenCl, attempts: attempts.clone() });
        plan.jobs.extend(assignment.sanitize.then_some(Job::Sanitize { attempts }));
    }
    Ok(plan)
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
