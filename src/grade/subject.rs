//! One attempted kernel task, with its problem and its files.

use std::borrow::Cow;

use super::blame::Halt;
use super::sources::Sources;
use super::{Attempt, Fault, Grading, Tree};
use crate::course::{KernelTask, RepoPath, Task, TaskKind};
use crate::launch::pipeline_comment;
use crate::messages::{Language, say};
use crate::problem::{Parameter, Posed};
use crate::report::{Finding, FindingKind, Verdict};

pub struct Subject<'a> {
    pub task: &'a Task,
    pub kernel: Cow<'a, KernelTask>,
    pub posed: Posed,
    pub sources: Sources,
    /// The first line of its pipeline's script, and the script.
    pub script: Option<(u32, String)>,
    pub language: Language,
}

pub fn task_of<'a>(
    attempt: &Attempt,
    grading: &Grading<'a>,
) -> Result<(&'a Task, &'a KernelTask), Fault> {
    match grading.assignment.tasks.iter().find(|task| task.id == attempt.task) {
        Some(task @ Task { kind: TaskKind::Kernel(kernel), .. }) => Ok((task, kernel)),
        _ => Err(Fault::new("the job names no kernel task", &attempt.task)),
    }
}

impl<'a> Subject<'a> {
    pub fn gather(attempt: &Attempt, grading: &Grading<'a>) -> Result<Self, Halt> {
        let (task, kernel) = task_of(attempt, grading)?;
        let language = grading.assignment.language;
        Self::new(task, Cow::Borrowed(kernel), (grading.source, &attempt.source), language)
    }

    pub fn new(
        task: &'a Task,
        kernel: Cow<'a, KernelTask>,
        (tree, main): (&dyn Tree, &RepoPath),
        language: Language,
    ) -> Result<Self, Halt> {
        let (posed, sources) = (kernel.posed()?, Sources::gather(main, &kernel, tree, language)?);
        let script =
            pipeline_comment(sources.main_text()).map(|found| (found.line, found.text.to_owned()));
        let subject = Self { task, kernel, posed, sources, script, language };
        match &subject.script {
            Some((line, _)) if !subject.takes_pipelines() => {
                let message = say!(language, "pipeline-not-taken");
                Err(Halt::failed(
                    Verdict::CompileError,
                    subject.error_at(FindingKind::Launch, message, Some(*line)),
                ))
            }
            _ => Ok(subject),
        }
    }

    pub fn takes_pipelines(&self) -> bool {
        self.kernel.pipeline.unwrap_or(self.posed.takes_pipelines)
    }

    /// In the kernel's order.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        let named = |name: &String| self.posed.parameters.iter().find(|known| known.name == name);
        self.kernel.args.iter().filter_map(named)
    }

    /// An error in the main source.
    pub fn error(&self, kind: FindingKind, message: String) -> Finding {
        self.error_at(kind, message, None)
    }

    /// Quotes the line.
    pub fn error_at(&self, kind: FindingKind, message: String, line: Option<u32>) -> Finding {
        let main = &self.sources.main;
        let quote = line.and_then(|line| self.sources.quote(main, line));
        Finding::error(kind, message).at(main, line).with_detail(quote)
    }

    pub fn course_is_at_fault(&self, why: String) -> Halt {
        let message = say!(self.language, "unsupported-launch", why = why);
        Halt::failed(Verdict::Unjudged, Finding::error(FindingKind::Unsupported, message))
    }
}
