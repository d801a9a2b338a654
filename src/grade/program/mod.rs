//! Program tasks: one job builds a project, and then others run its programs, each on a device.

mod build;
mod describe;
mod errors;
mod figures;
mod shelf;
mod stage;
mod verdict;
mod workspace;

use std::fs::File;
use std::io::{self, Seek};

use serde::{Deserialize, Serialize};

use super::plan::group_by_need;
use super::{Fault, Grading, Host, Job, Need, Station, control};
use crate::course::{Limits, ProgramTask, Task, TaskKind};
use crate::device::Device;
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind, TaskReport, Verdict};
use crate::text::{head_and_tail, one_line};
use build::{Build, Builder};
#[cfg(any(test, feature = "fuzz"))]
pub(super) use errors::first as first_error;
use shelf::Shelf;
use stage::Stage;
pub(super) use verdict::Trial;
use workspace::{Outcome, Overlay, Purpose, Visit};

/// Of a build, and of each program.
const MAX_LOG_BYTES: usize = 1 << 20;
/// An unpacked workspace may take that many times its archive's size, if its files are tiny.
const UNPACKING_GROWTH: u64 = 6;

/// What a build job leaves.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Built {
    /// Its tasks, if it failed.
    pub failed: Vec<TaskReport>,
    /// The jobs that run its programs, if it didn't.
    pub next: Vec<Job>,
    /// The first of its tasks, whose log starts with the build's.
    pub task: String,
    pub log: String,
}

fn programs<'a>(
    ids: &[String],
    grading: &Grading<'a>,
) -> Result<Vec<(&'a Task, &'a ProgramTask)>, Fault> {
    let find = |id: &String| match grading.assignment.tasks.iter().find(|task| task.id == *id) {
        Some(task @ Task { kind: TaskKind::Program(program), .. }) => Ok((task, &**program)),
        _ => Err(Fault::new("the job names no program task", id)),
    };
    let programs: Vec<_> = ids.iter().map(find).collect::<Result<_, _>>()?;
    Some(programs)
        .filter(|programs| !programs.is_empty())
        .ok_or_else(|| Fault::new("the job", "it has no task"))
}

fn unwritable(error: io::Error) -> Fault {
    Fault::new("cannot keep a build", error)
}

fn lacking(tool: &str, language: Language) -> (Verdict, Finding) {
    let message = say!(language, "unsupported-tool", tool = one_line(tool, 100));
    (Verdict::Unjudged, Finding::error(FindingKind::Unsupported, message))
}

fn all_fail(
    programs: &[(&Task, &ProgramTask)],
    (verdict, finding): &(Verdict, Finding),
) -> Vec<TaskReport> {
    programs
        .iter()
        .map(|(task, _)| TaskReport::new(task, *verdict, vec![finding.clone()]))
        .collect()
}

/// The tasks all have the same build commands.
pub fn build(ids: &[String], grading: &Grading, host: &Host) -> Result<Built, Fault> {
    let (programs, shelf) = (programs(ids, grading)?, Shelf::of(host).map_err(unwritable)?);
    shelf.tidy();
    let Build { log, result } = Builder::new(programs[0], grading, host, &shelf).build()?;
    let mut built = Built {
        failed: Vec::new(),
        next: Vec::new(),
        task: ids[0].clone(),
        log: head_and_tail(&log, MAX_LOG_BYTES),
    };
    match result {
        Err(failure) => built.failed = all_fail(&programs, &failure),
        Ok(workspace) => {
            workspace.as_file().sync_all().map_err(unwritable)?;
            let need = |(task, program): &(&Task, &ProgramTask)| {
                (Need::of(task, program.api, grading.assignment), task.id.clone())
            };
            for (need, tasks) in group_by_need(programs.iter().map(need)) {
                let name = crate::problem::Seed::fresh().map_err(unwritable)?.to_string();
                std::fs::hard_link(workspace.path(), shelf.path(&name, "built"))
                    .map_err(unwritable)?;
                built.next.push(Job::Programs { need, tasks, workspace: name });
            }
        }
    }
    Ok(built)
}

pub fn run(
    ids: &[String],
    workspace: &str,
    grading: &Grading,
    host: &Host,
    device: &Device,
) -> Result<Vec<TaskReport>, Fault> {
    let (programs, shelf) = (programs(ids, grading)?, Shelf::of(host).map_err(unwritable)?);
    let path = shelf.path(workspace, "built");
    let workspace = match File::open(&path) {
        Ok(file) => file,
        // The cache was emptied in between.
        Err(_) => match Builder::new(programs[0], grading, host, &shelf).build()?.result {
            Ok(file) => file.into_file(),
            Err(failure) => return Ok(all_fail(&programs, &failure)),
        },
    };
    let reports = programs.iter().map(|(task, program)| {
        let run = || run_one(task, program, &workspace, grading, host, device);
        // A time-out counts only if it recurs, since the machine may have been busy.
        run().and_then(|report| if report.verdict == Verdict::Timeout { run() } else { Ok(report) })
    });
    let reports: Vec<TaskReport> = reports.collect::<Result<_, _>>()?;

    // A lost GPU makes a program crash, hang, or say that it has no such API.
    let has_failed =
        reports.iter().any(|report| !matches!(report.verdict, Verdict::Passed | Verdict::Unjudged));
    let interface = host.view_of(device).and_then(|seen| seen.interfaces().first());
    if let Some(interface) = interface.filter(|interface| has_failed && !interface.is_cpu()) {
        control::run(grading, Station { host, device: interface }, Limits::default())?;
    }
    let _ = std::fs::remove_file(path);
    Ok(reports)
}

fn run_one(
    task: &Task,
    program: &ProgramTask,
    workspace: &File,
    grading: &Grading,
    host: &Host,
    device: &Device,
) -> Result<TaskReport, Fault> {
    let (language, limits) = (grading.assignment.language, grading.assignment.limits);
    (grading.progress)(&task.id, &say!(language, "progress-running"));
    let seen = host.view_of(device);
    let stage = Stage::new(program, seen.unwrap_or(device), seen.is_some(), &host.seen.tools.build);
    let mut cached = workspace.try_clone().map_err(unwritable)?;
    cached.rewind().map_err(unwritable)?;
    let unpacked = cached
        .metadata()
        .map_err(unwritable)?
        .len()
        .saturating_mul(UNPACKING_GROWTH)
        .min(limits.build_disk);
    let visit = Visit {
        purpose: Purpose::Run,
        commands: std::slice::from_ref(&program.run),
        cached: Some(cached),
        overlay: Overlay::default(),
        files: stage.files(),
        access: &stage.access,
        limits: Limits { disk: limits.disk + unpacked, ..limits },
        time: task.timeout,
    };
    let ending = match visit.pay(grading, host, &mut io::sink())? {
        Outcome::Ended(ending) => ending,
        Outcome::Lacks(tool) => {
            return Ok(all_fail(&[(task, program)], &lacking(&tool, language)).swap_remove(0));
        }
    };
    let files = grading.source.list()?.unwrap_or_default();
    let trial =
        Trial { task: program, files: &files, limits: &limits, time: task.timeout, language };
    let (verdict, findings, figures) =
        trial.judge(&ending).map_err(|error| Fault::new("the task's patterns", error))?;
    let log = format!("$ {}\n{}", program.run, errors::without_root(&ending.output));
    Ok(TaskReport {
        device: Some(seen.unwrap_or(device).name().to_owned()),
        figures,
        log: head_and_tail(&log, MAX_LOG_BYTES),
        ..TaskReport::new(task, verdict, findings)
    })
}
