//! Compiles a task's kernel, and checks that it can be launched as the task asks.

use bytesize::ByteSize;

use super::blame::Halt;
use super::diagnostics;
use super::session::Session;
use super::sources::{Sources, in_sandbox};
use super::{Attempt, Fault, Grading};
use crate::course::{KernelTask, RepoPath, Task, TaskKind};
use crate::launch::{Geometry, Launch, LaunchError, LaunchRequest, launch_comments, tuple};
use crate::messages::{Language, say};
use crate::problem::{Parameter, Posed, Shape, Spans};
use crate::protocol::{Argument, Compile, Compiled, DeviceFacts, KernelFacts, ParameterKind};
use crate::report::{Finding, FindingKind, Verdict};
use crate::text::one_line;

/// One attempted kernel task, with its files.
pub struct Subject<'a> {
    pub task: &'a Task,
    pub kernel: &'a KernelTask,
    pub posed: Box<dyn Posed>,
    pub sources: Sources,
    pub language: Language,
}

/// A compiled kernel, and its launch.
#[derive(Clone)]
pub struct Prepared {
    pub facts: KernelFacts,
    pub geometry: Geometry,
    pub spans: Spans,
    pub task_launch: LaunchRequest,
    pub comment_line: Option<u32>,
}

/// Why a kernel is too large for a device.
enum Misfit {
    WorkGroup(String),
    LocalMemory(String),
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
        let sources = Sources::gather(&attempt.source, kernel, grading.source, language)?;
        Ok(Self { task, kernel, posed: kernel.posed(), sources, language })
    }

    pub fn prepare(&self, session: &mut Session, device: &DeviceFacts) -> Result<Prepared, Halt> {
        let (student, comment_line) = self.launch_comment()?;
        session.open_device()?;
        let facts = self.compile(session)?;
        self.check_signature(&facts)?;

        let of_task = self
            .kernel
            .launch
            .as_deref()
            .map(|text| LaunchRequest::parse(text, &self.posed.sizes()));
        let of_task = of_task
            .transpose()
            .map_err(|error| Fault::new("the task's launch", error.describe(self.language)))?;
        let (task_launch, extents) = (of_task.unwrap_or_default(), self.posed.extents());

        let geometry =
            Geometry::resolve(facts.required_work_group, &student, &task_launch, extents);
        let geometry = geometry.map_err(|error| self.bad_launch(&error, comment_line))?;
        let is_students_group = facts.required_work_group.is_some() || student.has_local();
        self.check_fit(&facts, &geometry.work_group(), device).map_err(|halt| match halt {
            Misfit::WorkGroup(message) if !is_students_group => self.course_is_at_fault(message),
            Misfit::WorkGroup(message) | Misfit::LocalMemory(message) => Halt::failed(
                Verdict::ResourceLimit,
                self.error(FindingKind::ResourceLimit, message),
            ),
        })?;
        let bad_launch = |error: LaunchError| match comment_line.is_some() || is_students_group {
            true => self.bad_launch(&error, comment_line),
            false => self.course_is_at_fault(error.describe(self.language)),
        };
        Ok(Prepared {
            spans: geometry.spans(extents).map_err(bad_launch)?,
            facts,
            geometry,
            task_launch,
            comment_line,
        })
    }

    pub fn launch_at(&self, prepared: &Prepared, shape: &Shape) -> Result<Launch, Halt> {
        prepared.geometry.at(shape).map_err(|error| match prepared.comment_line {
            None => self.course_is_at_fault(error.describe(self.language)),
            line => self.bad_launch(&error, line),
        })
    }

    pub fn arguments(&self, shape: &Shape) -> Vec<Argument> {
        let argument = |parameter: Parameter| match parameter.is_buffer() {
            true => Argument::Buffer(parameter.name.to_owned()),
            false => Argument::Uint(shape.size(parameter.name)),
        };
        self.parameters().map(argument).collect()
    }

    /// An error in the main source.
    pub fn error(&self, kind: FindingKind, message: String) -> Finding {
        Finding::error(kind, message).at(&self.sources.main, None)
    }

    fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let named =
            |name: &String| self.posed.parameters().iter().find(|parameter| parameter.name == name);
        self.kernel.args.iter().filter_map(named).copied()
    }

    fn launch_comment(&self) -> Result<(LaunchRequest, Option<u32>), Halt> {
        let comments = launch_comments(self.sources.main_text(), &self.kernel.kernel);
        let mut request = LaunchRequest::default();
        for comment in &comments {
            request
                .add(comment.text, &self.posed.sizes())
                .map_err(|error| self.bad_launch(&error, Some(comment.line)))?;
        }
        Ok((request, comments.first().map(|comment| comment.line)))
    }

    fn course_is_at_fault(&self, why: String) -> Halt {
        let message = say!(self.language, "unsupported-launch", why = why);
        Halt::failed(Verdict::Unjudged, Finding::error(FindingKind::Unsupported, message))
    }

    fn bad_launch(&self, error: &LaunchError, line: Option<u32>) -> Halt {
        let verdict = if *error == LaunchError::CoversTooMuch {
            Verdict::ResourceLimit
        } else {
            Verdict::CompileError
        };
        let main = &self.sources.main;
        let finding =
            Finding::error(FindingKind::Launch, error.describe(self.language)).at(main, line);
        Halt::failed(
            verdict,
            finding.with_detail(line.and_then(|line| self.sources.quote(main, line))),
        )
    }

    fn compile(&self, session: &mut Session) -> Result<KernelFacts, Halt> {
        let include_dirs = [RepoPath::ROOT].into_iter().chain(self.kernel.include_dirs.clone());
        let (log, outcome) = session.compile(Compile {
            source: in_sandbox(&self.sources.main),
            include_dirs: include_dirs.map(|folder| in_sandbox(&folder)).collect(),
            defines: self.kernel.defines.clone().into_iter().collect(),
            kernel: self.kernel.kernel.clone(),
        })?;
        let language = self.language;
        let message = match outcome {
            Compiled::Kernel(facts) => return Ok(facts),
            Compiled::NoSuchKernel { found } => {
                let (name, count, found) =
                    (&self.kernel.kernel, found.len(), one_line(&found.join(", "), 200));
                let message =
                    say!(language, "compile-no-kernel", name = name, count = count, found = found);
                return Err(Halt::failed(
                    Verdict::CompileError,
                    self.error(FindingKind::Signature, message),
                ));
            }
            Compiled::Errors => say!(language, "compile-silent"),
        };
        let mut errors = diagnostics::errors(&log, &self.sources);
        let Some(first) = errors.first() else {
            return Err(Halt::failed(
                Verdict::CompileError,
                self.error(FindingKind::Compile, message),
            ));
        };
        let Some(extension) = diagnostics::lacking_extension(&log, first) else {
            return Err(Halt::Failed(Verdict::CompileError, errors));
        };
        errors.insert(
            0,
            self.error(
                FindingKind::Unsupported,
                say!(language, "unsupported-extension", extension = extension),
            ),
        );
        Err(Halt::Failed(Verdict::Unjudged, errors))
    }

    fn check_signature(&self, facts: &KernelFacts) -> Result<(), Halt> {
        let kind = |parameter: Parameter| {
            if parameter.is_buffer() { ParameterKind::Buffer } else { ParameterKind::Word }
        };
        if self.parameters().map(kind).eq(facts.parameters.iter().copied()) {
            return Ok(());
        }
        let expected: Vec<String> =
            self.parameters().map(|parameter| parameter.to_string()).collect();
        let signature = format!("{}({})", self.kernel.kernel, expected.join(", "));
        let message = say!(self.language, "compile-signature", signature = signature);
        Err(Halt::failed(Verdict::CompileError, self.error(FindingKind::Signature, message)))
    }

    fn check_fit(
        &self,
        facts: &KernelFacts,
        work_group: &[u32],
        device: &DeviceFacts,
    ) -> Result<(), Misfit> {
        let sides = || work_group.iter().map(|side| u64::from(*side));
        let is_too_long = sides().zip(&device.max_work_group_sides).any(|(side, max)| side > *max);
        if is_too_long || sides().fold(1, u64::saturating_mul) > device.max_work_group {
            let max_sides: Vec<u32> =
                device.max_work_group_sides.iter().map(|side| *side as u32).collect();
            let (group, sides) = (tuple(work_group), tuple(&max_sides));
            Err(Misfit::WorkGroup(say!(
                self.language,
                "limit-work-group",
                group = group,
                limit = device.max_work_group,
                sides = sides
            )))
        } else if facts.local_memory > device.local_memory {
            let [used, limit] = [facts.local_memory, device.local_memory]
                .map(|bytes| ByteSize(bytes).display().iec().to_string());
            Err(Misfit::LocalMemory(say!(
                self.language,
                "limit-local-memory",
                used = used,
                limit = limit
            )))
        } else {
            Ok(())
        }
    }
}
