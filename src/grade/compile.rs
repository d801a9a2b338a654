//! Compiles a task's kernel, and checks that it can be launched as the task asks.

use bytesize::ByteSize;

use super::blame::Halt;
use super::headers::Headers;
use super::session::Session;
use super::sources::{Sources, in_sandbox};
use super::{Attempt, Fault, Grading, diagnostics, signature};
use crate::course::{KernelTask, RepoPath, Task, TaskKind};
use crate::launch::{Geometry, Launch, LaunchError, LaunchRequest, launch_comments, tuple};
use crate::messages::{Language, say};
use crate::problem::{Parameter, Posed, Shape, Spans};
use crate::protocol::{Argument, Compile, Compiled, DeviceFacts, KernelFacts};
use crate::report::{Finding, FindingKind, Verdict};
use crate::text::one_line;

/// What any CUDA device lets a block have without asking.
const USUAL_SHARED_MEMORY: u64 = 48 << 10;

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
    pub device: DeviceFacts,
    pub geometry: Geometry,
    pub spans: Spans,
    pub task_launch: LaunchRequest,
    pub comment_line: Option<u32>,
}

/// Why a kernel is too large for a device.
enum Misfit {
    WorkGroup(String),
    /// By what the kernel itself takes or declares.
    Kernel(String),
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
            Misfit::WorkGroup(message) | Misfit::Kernel(message) => Halt::failed(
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
            device: device.clone(),
            geometry,
            task_launch,
            comment_line,
        })
    }

    pub fn launch_at(&self, prepared: &Prepared, shape: &Shape) -> Result<Launch, Halt> {
        let Prepared { facts, device, geometry, comment_line, .. } = prepared;
        let mut launch = geometry.at(shape).map_err(|error| match comment_line {
            None => self.course_is_at_fault(error.describe(self.language)),
            line => self.bad_launch(&error, *line),
        })?;
        let usual = USUAL_SHARED_MEMORY.saturating_sub(facts.local_memory) as u32;
        launch.shared = facts.has_dynamic_local_memory.then(|| launch.shared.unwrap_or(usual));

        let local_memory = facts.local_memory + u64::from(launch.shared.unwrap_or(0));
        let groups = launch.groups();
        let message = if local_memory > device.local_memory {
            self.too_much_local_memory(local_memory, device)
        } else if groups.iter().zip(&device.max_groups).any(|(count, max)| u64::from(*count) > *max)
        {
            let limit: Vec<u32> = device.max_groups.iter().map(|max| *max as u32).collect();
            say!(
                self.language,
                "limit-groups",
                shape = shape.to_string(),
                groups = tuple(&groups),
                limit = tuple(&limit)
            )
        } else {
            return Ok(launch);
        };
        Err(Halt::failed(Verdict::ResourceLimit, self.error(FindingKind::ResourceLimit, message)))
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
            include_dirs: [Headers::folder()]
                .into_iter()
                .chain(include_dirs.map(|folder| in_sandbox(&folder)))
                .collect(),
            headers: self.sources.headers.names_and_paths(),
            instance: self.sources.instance.clone(),
            debug: false,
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
            Compiled::Lacks(feature) => {
                return Err(Halt::failed(Verdict::Unjudged, self.lacks(&feature)));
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
        errors.insert(0, self.lacks(extension));
        Err(Halt::Failed(Verdict::Unjudged, errors))
    }

    fn lacks(&self, feature: &str) -> Finding {
        let message =
            say!(self.language, "unsupported-extension", extension = one_line(feature, 100));
        self.error(FindingKind::Unsupported, message)
    }

    fn check_signature(&self, facts: &KernelFacts) -> Result<(), Halt> {
        let (api, expected): (_, Vec<_>) = (self.sources.api, self.parameters().collect());
        if signature::fits(api, &expected, &facts.parameters) {
            return Ok(());
        }
        let signature = signature::declaration(api, &self.kernel.kernel, &expected);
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
        } else if let Some(limit) =
            facts.max_work_group.filter(|limit| sides().product::<u64>() > *limit)
        {
            let group = tuple(work_group);
            Err(Misfit::Kernel(say!(
                self.language,
                "limit-kernel-work-group",
                group = group,
                limit = limit
            )))
        } else if facts.local_memory > device.local_memory {
            Err(Misfit::Kernel(self.too_much_local_memory(facts.local_memory, device)))
        } else {
            Ok(())
        }
    }

    fn too_much_local_memory(&self, used: u64, device: &DeviceFacts) -> String {
        let [used, limit] =
            [used, device.local_memory].map(|bytes| ByteSize(bytes).display().iec().to_string());
        say!(self.language, "limit-local-memory", used = used, limit = limit)
    }
}
