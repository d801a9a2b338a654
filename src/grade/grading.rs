//! What the jobs of one run share.

use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use super::files::Tree;
use crate::course::{Assignment, KernelTask, ProgramTask, Task, TaskKind};
use crate::messages::Language;
use crate::problem::Seed;
use crate::report::Activity;
use crate::sandbox::Echo;

pub struct Grading<'a> {
    pub assignment: &'a Assignment,
    pub source: &'a dyn Tree,
    /// The starting files.
    pub base: Option<&'a dyn Tree>,
    pub seed: Seed,
    pub cancel: CancellationToken,
    /// Told a task's id and what is happening to it.
    pub progress: &'a (dyn Fn(&str, &str) + Sync),
    /// For what builds and programs print.
    pub echo: Option<&'a Echo>,
}

/// Tells whoever is watching what one task is doing.
#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    pub task: &'a str,
    language: Language,
    progress: &'a (dyn Fn(&str, &str) + Sync),
}

impl<'a> Grading<'a> {
    /// One that nobody watches or cancels.
    pub fn new(assignment: &'a Assignment, source: &'a dyn Tree, seed: Seed) -> Self {
        Self {
            assignment,
            source,
            base: None,
            seed,
            cancel: CancellationToken::new(),
            progress: &|_, _| {},
            echo: None,
        }
    }

    pub fn reporter(&self, task: &'a str) -> Reporter<'a> {
        Reporter { task, language: self.assignment.language, progress: self.progress }
    }

    pub fn kernel_task(&self, id: &str) -> Result<(&'a Task, &'a KernelTask), Fault> {
        match self.assignment.tasks.iter().find(|task| task.id == id) {
            Some(task @ Task { kind: TaskKind::Kernel(kernel), .. }) => Ok((task, kernel)),
            _ => Err(Fault::new("the job names no kernel task", id)),
        }
    }

    pub fn program_task(&self, id: &str) -> Result<(&'a Task, &'a ProgramTask), Fault> {
        match self.assignment.tasks.iter().find(|task| task.id == id) {
            Some(task @ Task { kind: TaskKind::Program(program), .. }) => Ok((task, program)),
            _ => Err(Fault::new("the job names no program task", id)),
        }
    }
}

impl<'a> Reporter<'a> {
    pub fn silent(task: &'a str) -> Self {
        Self { task, language: Language::English, progress: &|_, _| {} }
    }

    pub fn tell(&self, activity: Activity) {
        (self.progress)(self.task, &activity.message(self.language));
    }
}
