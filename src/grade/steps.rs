//! The launches of one shape: the task's one, or those of the student's pipeline.

use super::blame::Halt;
use super::compile::Prepared;
use super::fit::Misfit;
use super::session::Session;
use super::signature;
use super::subject::Subject;
use crate::api::Api;
use crate::launch::{Argument, Geometry, LaunchError, Pipeline, Script, ScriptError, Shape, Step};
use crate::messages::say;
use crate::problem::{Buffer, Element, Role};
use crate::protocol::{DeviceFacts, KernelFacts};
use crate::report::{FindingKind, Verdict};
use crate::text::Name;

/// What any CUDA device lets a block have without asking.
const USUAL_SHARED_MEMORY: u64 = 48 << 10;
/// A pipeline's scratch buffers hold this many times the problem's words, and a few more.
const SCRATCH_FACTOR: u64 = 4;
const SPARE_SCRATCH_WORDS: u64 = 1 << 20;

impl Subject<'_> {
    /// Also returns every buffer that they may use. There is at least one step.
    pub fn steps(
        &self,
        session: &mut Session,
        prepared: &Prepared,
        shape: &Shape,
    ) -> Result<(Vec<Buffer>, Vec<Step>), Halt> {
        let mut buffers = self.posed.buffers(shape)?;
        let steps = match &self.script {
            None => vec![self.only_step(prepared, shape)?],
            Some((first_line, text)) => {
                let in_file =
                    |line: Option<u16>| first_line + u32::from(line.unwrap_or(1).saturating_sub(1));
                let script = self.script_at(text, shape, &buffers)?;
                let Pipeline { scratch, steps } =
                    session.plan(&script)?.map_err(|ScriptError { line, mistake }| {
                        let message = mistake.describe(&script, self.language);
                        self.mistake_at(FindingKind::Launch, message, in_file(line), shape)
                    })?;
                buffers.extend(scratch.iter().enumerate().map(|(index, scratch)| {
                    let name = Name::new(Pipeline::scratch_name(index)).as_ref().as_str();
                    Buffer::scratch(name, scratch.words as usize, scratch.is_zeroed)
                }));
                let check = |(line, step)| {
                    self.pipeline_step(session, &prepared.device, shape, (in_file(line), step))
                };
                steps.into_iter().map(check).collect::<Result<_, _>>()?
            }
        };
        buffers.retain(|buffer| buffer.role != Role::Local);
        Ok((buffers, steps))
    }

    fn only_step(&self, prepared: &Prepared, shape: &Shape) -> Result<Step, Halt> {
        let Prepared { facts, device, geometry, comment_line, task_launch, .. } = prepared;
        let courses = Geometry::resolve(None, &Default::default(), task_launch);
        let courses = courses.and_then(|geometry| geometry.at(shape));
        let launch = geometry.at(shape).map_err(|error| {
            match comment_line.is_none() || courses.as_ref().err() == Some(&error) {
                true => self.course_is_at_fault(error.describe(self.language)),
                false => self.bad_launch(&error, *comment_line),
            }
        })?;
        let all = self.posed.arguments(shape)?;
        let named =
            |name: &String| Some(all.iter().find(|(known, _)| known.name == name)?.1.clone());
        let arguments: Vec<_> = self.kernel.args.iter().filter_map(named).collect();
        let mut asked = self.check_local_memory(local_bytes(&arguments), device);
        if courses.as_ref() == Ok(&launch) {
            let shared = launch.shared.filter(|_| facts.has_dynamic_local_memory).unwrap_or(0);
            asked = asked.and(self.check_local_memory(shared.into(), device));
            asked = asked.and(self.check_groups(&launch, shape, device));
        }
        if let Err(Misfit::Kernel(why)) = asked {
            return Err(self.course_is_at_fault(why));
        }
        let step = Step { kernel: self.kernel.kernel.clone(), arguments, launch };
        self.for_api(step, facts, device, shape).map_err(|misfit| self.over_limit(misfit, None))
    }

    fn script_at(&self, text: &str, shape: &Shape, buffers: &[Buffer]) -> Result<Script, Halt> {
        let words: u64 = buffers.iter().map(|buffer| buffer.words() as u64).sum();
        let mut script = Script {
            text: text.to_owned(),
            numbers: shape.iter().map(|(name, size)| (name.to_owned(), size.into())).collect(),
            arguments: Vec::new(),
            max_scratch_words: SCRATCH_FACTOR * words + SPARE_SCRATCH_WORDS,
        };
        for (parameter, argument) in self.posed.arguments(shape)? {
            let name = parameter.name.to_owned();
            match (argument, parameter.element) {
                _ if shape.get(&name).is_some() => {}
                (Argument::Word(word), Element::Int) => {
                    script.numbers.push((name, word.cast_signed().into()))
                }
                (Argument::Word(word), _) => script.numbers.push((name, word.into())),
                (argument, _) => script.arguments.push((name, argument)),
            }
        }
        Ok(script)
    }

    fn pipeline_step(
        &self,
        session: &mut Session,
        device: &DeviceFacts,
        shape: &Shape,
        (line, step): (u32, Step),
    ) -> Result<Step, Halt> {
        let (language, facts) = (self.language, self.compile(session, &step.kernel)?);
        if !signature::fits(self.sources.api, &step.arguments, &facts.parameters) {
            let [takes, given] = signature::kinds(&step.arguments, &facts.parameters);
            let message = say!(
                language,
                "pipeline-signature",
                name = &step.kernel,
                takes = takes,
                given = given
            );
            return Err(self.mistake_at(FindingKind::Signature, message, line, shape));
        }
        if let Some(required) =
            facts.required_work_group.filter(|sides| *sides != step.launch.group())
        {
            let message = LaunchError::ConflictsWithKernel { required }.describe(language);
            return Err(self.mistake_at(FindingKind::Launch, message, line, shape));
        }
        let fits = self.check_fit(&facts, &step.launch.local, device);
        let step = fits.and_then(|()| self.for_api(step, &facts, device, shape));
        step.map_err(|misfit| self.over_limit(misfit, Some(line)))
    }

    fn mistake_at(&self, kind: FindingKind, message: String, line: u32, shape: &Shape) -> Halt {
        let message =
            say!(self.language, "pipeline-at-shape", shape = shape.to_string(), mistake = message);
        Halt::failed(Verdict::CompileError, self.error_at(kind, message, Some(line)))
    }

    /// Only OpenCL takes local memory as arguments. CUDA gets it as its dynamic shared memory.
    fn for_api(
        &self,
        mut step: Step,
        facts: &KernelFacts,
        device: &DeviceFacts,
        shape: &Shape,
    ) -> Result<Step, Misfit> {
        let (api, given) = (self.sources.api, local_bytes(&step.arguments));
        let usual =
            if given > 0 { given } else { USUAL_SHARED_MEMORY.saturating_sub(facts.local_memory) };
        let shared = (api == Api::Cuda && facts.has_dynamic_local_memory)
            .then(|| step.launch.shared.map_or(usual, u64::from));
        let dynamic = if api == Api::OpenCl { given } else { shared.unwrap_or(0) };
        self.check_local_memory(facts.local_memory.saturating_add(dynamic), device)?;
        self.check_groups(&step.launch, shape, device)?;
        step.launch.shared = shared.map(|bytes| bytes as u32);
        step.arguments.retain(|argument| signature::is_passed(api, argument));
        Ok(step)
    }
}

fn local_bytes(arguments: &[Argument]) -> u64 {
    let bytes = |argument: &Argument| {
        if let Argument::Local(words) = argument { 4 * u64::from(*words) } else { 0 }
    };
    arguments.iter().map(bytes).sum()
}
