use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use super::host::{HostArgs, keep_from_sandbox, user_cache};
use super::selection::Selection;
use super::{Failure, Status, print, usage};
use crate::course::{Course, SampleFolders, show_deadline};
use crate::course_check::{Checker, Level};
use crate::problem::Seed;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The course file
    #[arg(long, value_name = "FILE", default_value = "course.toml")]
    course: PathBuf,
    /// Check only this assignment [default: all]
    #[arg(long, value_name = "ID")]
    assignment: Option<String>,
    /// Check only this task; may be repeated
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    let course = Course::load(&args.course).map_err(usage)?;
    let assignments =
        Selection { assignment: args.assignment.as_deref(), tasks: &args.tasks }.all_in(&course)?;
    let folders = |id: &str| {
        &course.samples[course.assignments.iter().take_while(|other| other.id != id).count()]
    };
    assignments
        .iter()
        .filter(|assignment| !assignment.tasks.is_empty())
        .try_for_each(|assignment| require(folders(&assignment.id)))?;
    let pool = args.host.device_pool(&assignments, user_cache(), None)?;
    course.private_files.iter().try_for_each(|file| keep_from_sandbox(file, &pool))?;

    let (told, mut faults) = (Mutex::new(Vec::new()), 0);
    let tell = &|level, text: String| {
        let (mut told, remark) =
            (told.lock().unwrap_or_else(PoisonError::into_inner), (level, text.clone()));
        // One about the device would come with every task.
        if level == Level::Warning && told.contains(&remark) {
            return;
        }
        told.push(remark);
        let label = match level {
            Level::Fine => "ok",
            Level::Warning => "warning",
            Level::Unsound => "FAILED",
        };
        let _ = print(&printable(&format!("  {label:8}{text}\n")));
    };
    for assignment in &assignments {
        let deadline = assignment.deadline.filter(|deadline| *deadline <= Timestamp::now());
        if let Some(deadline) = deadline {
            print(&format!("{}\n", assignment.id))?;
            tell(
                Level::Warning,
                format!(
                    "the deadline of `{}` has passed: {}",
                    assignment.id,
                    show_deadline(deadline, &course.zone)
                ),
            );
        }
        let checker = Checker {
            assignment,
            folders: folders(&assignment.id),
            pool: &pool,
            seed: Seed::fresh()?,
            tell,
        };
        for task in &assignment.tasks {
            print(&format!("{}: {}\n", assignment.id, task.id))?;
            if let Err(fault) = checker.check(task) {
                faults += 1;
                tell(Level::Unsound, fault.to_string());
            }
        }
    }

    let told = told.into_inner().unwrap_or_else(PoisonError::into_inner);
    let [fine, warnings, failures] = [Level::Fine, Level::Warning, Level::Unsound]
        .map(|level| told.iter().filter(|(told, _)| *told == level).count());
    let has_tasks = assignments.iter().any(|assignment| !assignment.tasks.is_empty());
    let (headline, status) = match () {
        () if faults > 0 || (has_tasks && fine + failures == 0) => {
            ("The check could not be finished", Status::Fault)
        }
        () if failures > 0 => ("The grading is not sound", Status::NotPassed),
        () => ("The grading is sound", Status::Success),
    };
    print(&format!("\n{headline}. Failures: {failures}. Warnings: {warnings}.\n"))?;
    Ok(status)
}

fn require(folders: &SampleFolders) -> Result<(), Failure> {
    let needed = [("template", &folders.template), ("solutions", &folders.solutions)];
    match needed.into_iter().find(|(_, folder)| !folder.is_dir()) {
        Some((key, folder)) => Err(usage(format!(
            "there is no folder {}; make it, or name another as `check.{key}` in the course file",
            folder.display()
        ))),
        None => Ok(()),
    }
}
