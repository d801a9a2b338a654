//! Decides which source of each task is graded, and by which job.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::edits::Enforced;
use super::sources::includes;
use super::{Demand, Entry, Fault, MAX_LISTED, MAX_TREE_BYTES, Need, Tree};
use crate::api::Api;
use crate::course::{Assignment, KernelTask, RepoPath, SourceDigest, Task, TaskKind};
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
    /// For the program tasks that have the same build commands.
    Build { tasks: Vec<String> },
    /// Follows a build, and finds what that left by the name `workspace`.
    Programs { need: Need, tasks: Vec<String>, workspace: String },
}

/// A task that the student worked on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    pub source: RepoPath,
    pub notes: Vec<Finding>,
}

impl Job {
    pub fn demand(&self) -> Demand {
        match self {
            Self::Kernels { need, .. } | Self::Programs { need, .. } => {
                Demand::Device(need.clone())
            }
            Self::Sanitize { need, .. } => need.clone().map_or(Demand::Nothing, Demand::Device),
            Self::Build { .. } => Demand::Builder,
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
    let source = &Enforced::new(assignment, source, base)?;
    let (mut plan, mut attempts, mut builds) =
        (Plan::default(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for task in &assignment.tasks {
        let kernel = match &task.kind {
            TaskKind::Kernel(kernel) => kernel,
            TaskKind::Program(program) => {
                builds.entry(&program.build).or_default().push(task.id.clone());
                continue;
            }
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
        let prefers = kernel.speed.iter().flat_map(|speed| speed.device.clone()).collect();
        attempts.push((Need { prefers, ..Need::of(task, chosen.api(), assignment) }, attempt));
    }
    plan.jobs = jobs(group_by_need(attempts), assignment.sanitize);
    plan.jobs.extend(builds.into_values().map(|tasks| Job::Build { tasks }));
    Ok(plan)
}

/// Those that differ only in what they prefer go together.
pub(super) fn group_by_need<T>(items: impl IntoIterator<Item = (Need, T)>) -> Vec<(Need, Vec<T>)> {
    let mut groups: Vec<(Need, Vec<T>)> = Vec::new();
    for (need, item) in items {
        match groups
            .iter_mut()
            .find(|(known, _)| (known.api, &known.device) == (need.api, &need.device))
        {
            Some((known, items)) => {
                known.prefers.extend(need.prefers);
                items.push(item);
            }
            None => groups.push((need, vec![item])),
        }
    }
    groups
}

/// Those that give verdicts come first, so that a device's sanitizing doesn't hold them up.
fn jobs(groups: Vec<(Need, Vec<Attempt>)>, sanitize: bool) -> Vec<Job> {
    let kernels = groups.iter().cloned().map(|(need, attempts)| Job::Kernels { need, attempts });
    let mut jobs: Vec<Job> = kernels.collect();
    for (need, attempts) in groups.into_iter().filter(|_| sanitize) {
        let need = (need.api == Some(Api::Cuda)).then_some(Need { prefers: Vec::new(), ..need });
        jobs.push(Job::Sanitize { need, attempts });
    }
    jobs
}

/// The reports of a job's tasks, when no device can run it.
pub(super) fn without_device(job: &Job, need: &Need, assignment: &Assignment) -> Vec<TaskReport> {
    let (language, api) = (assignment.language, need.api.map_or("OpenCL, CUDA, Vulkan", Api::name));
    let message = match need.device.is_empty() {
        true => say!(language, "unsupported-api", api = api),
        false => say!(language, "unsupported-device", api = api, device = need.device.join("`, `")),
    };
    let report = |task: &Task| match job {
        Job::Kernels { attempts, .. } => {
            attempts.iter().find(|attempt| attempt.task == task.id).map(|attempt| TaskReport {
                source: Some(attempt.source.clone()),
                ..unjudged(task, message.clone(), attempt.notes.clone())
            })
        }
        Job::Programs { tasks, .. } => {
            tasks.contains(&task.id).then(|| unjudged(task, message.clone(), Vec::new()))
        }
        Job::Sanitize { .. } | Job::Build { .. } => None,
    };
    assignment.tasks.iter().filter_map(report).collect()
}

pub fn too_large(language: Language) -> Finding {
    let message = say!(
        language,
        "submission-too-large",
        files = MAX_LISTED,
        mebibytes = MAX_TREE_BYTES >> 20
    );
    Finding::error(FindingKind::ResourceLimit, message)
}

/// The alternatives that differ from the starting files. If none does itself, those that include
/// a file that does.
fn changed_sources(
    kernel: &KernelTask,
    source: &dyn Tree,
    base: Option<&dyn Tree>,
) -> Result<Vec<RepoPath>, Fault> {
    let differs = |path: &RepoPath, templates: &[SourceDigest]| {
        let before = base.map_or(Ok(Entry::Absent), |base| base.read(path))?;
        Ok::<_, Fault>(match (source.read(path)?, before) {
            (Entry::Absent, _) => false,
            (Entry::File(now), before) => {
                let now = SourceDigest::of(&now);
                let is_base =
                    matches!(before, Entry::File(before) if SourceDigest::of(&before) == now);
                !is_base && !templates.contains(&now)
            }
            (now, before) => now != before,
        })
    };
    let mut changed = Vec::new();
    for path in &kernel.sources {
        changed.extend(differs(path, &kernel.templates)?.then(|| path.clone()));
    }
    if changed.is_empty() && base.is_some() {
        for path in &kernel.sources {
            for header in includes(path, kernel, source)? {
                if differs(&header, &[])? {
                    changed.push(path.clone());
                    break;
                }
            }
        }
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
