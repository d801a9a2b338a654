//! Compiles a task's kernel, and checks that it can be launched as the task asks.

use super::blame::Halt;
use super::fit::Misfit;
use super::headers::Headers;
use super::session::Session;
use super::sources::in_sandbox;
use super::subject::Subject;
use super::{Fault, diagnostics, signature};
use crate::api::Api;
use crate::course::RepoPath;
use crate::launch::{Geometry, LaunchError, LaunchRequest, launch_comments};
use crate::messages::say;
use crate::problem::{Oracle, Spans};
use crate::protocol::{Compile, Compiled, DeviceFacts, KernelFacts};
use crate::report::{Finding, FindingKind, Verdict};
use crate::text::one_line;

/// A compiled kernel, and its launch. A pipeline has only the task's, which fits the shapes.
#[derive(Clone)]
pub struct Prepared {
    /// Of all its kernels together.
    pub facts: KernelFacts,
    pub device: DeviceFacts,
    pub geometry: Geometry,
    pub spans: Spans,
    pub task_launch: LaunchRequest,
    pub comment_line: Option<u32>,
}

impl Subject<'_> {
    pub fn prepare(&self, session: &mut Session, device: &DeviceFacts) -> Result<Prepared, Halt> {
        let (student, comment_line) = self.launch_comment()?;
        let task_launch = self.task_launch()?;
        session.open_device()?;
        let mut facts = KernelFacts::default();
        if self.script.is_none() {
            facts = self.compile(session, &self.kernel.kernel)?;
            self.check_signature(&facts)?;
        }

        let geometry = Geometry::resolve(facts.required_work_group, &student, &task_launch);
        let geometry = geometry.map_err(|error| self.bad_launch(&error, comment_line))?;
        let is_students_group = facts.required_work_group.is_some() || student.has_local();
        if self.script.is_none() {
            self.check_fit(&facts, &geometry.work_group(), device).map_err(
                |misfit| match misfit {
                    Misfit::WorkGroup(message) if !is_students_group => {
                        self.course_is_at_fault(message)
                    }
                    misfit => self.over_limit(misfit, None),
                },
            )?;
        }
        let too_much = LaunchError::CoversTooMuch;
        let spans = self.spans(&geometry).ok_or_else(|| {
            match comment_line.is_some() || is_students_group {
                true => self.bad_launch(&too_much, comment_line),
                false => self.course_is_at_fault(too_much.describe(self.language)),
            }
        })?;
        let mut prepared =
            Prepared { facts, device: device.clone(), geometry, spans, task_launch, comment_line };
        if self.script.is_some() {
            for case in self.posed.shapes.required(&prepared.spans) {
                self.steps(session, &prepared, &case.shape)?;
            }
            prepared.facts = KernelFacts::together(session.kernels());
        }
        Ok(prepared)
    }

    /// An oracle's kernel gets the same shapes, so they suit the problem's own launch too.
    pub fn spans(&self, geometry: &Geometry) -> Option<Spans> {
        let (posed, extents) = (&self.posed, self.posed.shapes.extents());
        let mut spans = geometry.spans(extents)?;
        if let Oracle::Kernel { .. } = posed.oracle {
            spans = spans.common_multiple(&posed.own_geometry()?.spans(extents)?)?;
        }
        posed.spans(spans)
    }

    fn task_launch(&self) -> Result<LaunchRequest, Fault> {
        let parse = |text| LaunchRequest::parse(text, &self.posed.shapes.sizes());
        let own = self.kernel.launch.as_deref().map(parse).transpose();
        let own =
            own.map_err(|error| Fault::new("the task's launch", error.describe(self.language)))?;
        Ok(own.unwrap_or_default().or(&self.posed.launch))
    }

    fn launch_comment(&self) -> Result<(LaunchRequest, Option<u32>), Halt> {
        let mut comments = launch_comments(self.sources.main_text(), &self.kernel.kernel);
        comments.retain(|_| self.script.is_none());
        let mut request = LaunchRequest::default();
        for comment in &comments {
            request
                .add(comment.text, &self.posed.shapes.sizes())
                .map_err(|error| self.bad_launch(&error, Some(comment.line)))?;
        }
        Ok((request, comments.first().map(|comment| comment.line)))
    }

    pub fn bad_launch(&self, error: &LaunchError, line: Option<u32>) -> Halt {
        let verdict = if *error == LaunchError::CoversTooMuch {
            Verdict::ResourceLimit
        } else {
            Verdict::CompileError
        };
        Halt::failed(
            verdict,
            self.error_at(FindingKind::Launch, error.describe(self.language), line),
        )
    }

    pub fn compile(&self, session: &mut Session, name: &str) -> Result<KernelFacts, Halt> {
        if let Some(facts) = session.kernel(name) {
            return Ok(facts.clone());
        }
        // A shader has one entry, so a pipeline's source is compiled once for each kernel.
        let is_shader = self.sources.api == Api::Vulkan && self.script.is_some();
        let choice = is_shader.then(|| (format!("KERNEL_{name}"), "1".to_owned()));
        let include_dirs = [RepoPath::ROOT].into_iter().chain(self.kernel.include_dirs.clone());
        let (log, outcome) = session.compile(Compile {
            source: in_sandbox(&self.sources.main),
            include_dirs: [Headers::folder()]
                .into_iter()
                .chain(include_dirs.map(|folder| in_sandbox(&folder)))
                .collect(),
            headers: self.sources.headers.names_and_paths(),
            instance: self.sources.instance.clone().filter(|_| self.script.is_none()),
            debug: false,
            defines: self.kernel.defines.clone().into_iter().chain(choice).collect(),
            kernel: name.to_owned(),
        })?;
        let language = self.language;
        let message = match outcome {
            Compiled::Kernel(facts) => return Ok(facts),
            Compiled::NoSuchKernel { found } => {
                let (count, found) = (found.len(), one_line(&found.join(", "), 200));
                let mut message = match self.script {
                    Some(_) => say!(language, "pipeline-no-kernel", name = name),
                    None => say!(
                        language,
                        "compile-no-kernel",
                        name = name,
                        count = count,
                        found = found
                    ),
                };
                if self.script.is_none() && self.takes_pipelines() {
                    message = format!("{message} {}", say!(language, "pipeline-hint"));
                }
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
        let arguments: Vec<_> = expected.iter().map(|parameter| parameter.argument(0)).collect();
        if signature::fits(api, &arguments, &facts.parameters) {
            return Ok(());
        }
        let signature = signature::declaration(api, &self.kernel.kernel, &expected);
        let message = say!(self.language, "compile-signature", signature = signature);
        Err(Halt::failed(Verdict::CompileError, self.error(FindingKind::Signature, message)))
    }
}
