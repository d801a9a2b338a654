//! The launches of one shape: the task's one, or those of the student's pipeline.

use super::compiled::CompiledKernel;
use super::fit::{check_fit, check_groups, check_local_memory};
use super::kernel::compile_kernel;
use super::signature;
use super::source::KernelSource;
use crate::api::LocalArrays;
use crate::grade::fault::Failure;
use crate::grade::runner::RunnerClient;
use crate::launch::{Argument, Geometry, LaunchError, Pipeline, Script, ScriptError, Shape, Step};
use crate::problem::{Buffer, Element, Role};
use crate::protocol::KernelFacts;
use crate::report::Diagnosis;
use crate::report::{CompileFinding, Finding, LaunchFinding, Unsupported};
use crate::text::Name;

/// What any CUDA device lets a block have without asking.
const USUAL_SHARED_MEMORY: u64 = 48 << 10;
/// A pipeline's scratch buffers hold this many times the problem's words, and a few more.
const SCRATCH_FACTOR: u64 = 4;
const SPARE_SCRATCH_WORDS: u64 = 1 << 20;

impl CompiledKernel {
    /// Also returns every buffer that they may use. There is at least one step.
    pub fn steps(
        &self,
        runner: &mut RunnerClient,
        shape: &Shape,
    ) -> Result<(Vec<Buffer>, Vec<Step>), Failure> {
        let mut buffers = self.spec().buffers(shape)?;
        let steps = match &self.submission.script {
            None => vec![self.only_step(shape)?],
            Some((first_line, text)) => {
                let in_file =
                    |line: Option<u16>| first_line + u32::from(line.unwrap_or(1).saturating_sub(1));
                let script = self.script_at(text, shape, &buffers)?;
                let Pipeline { scratch, steps } =
                    runner.plan(&script)?.map_err(|ScriptError { line, mistake }| {
                        let found = LaunchFinding::Script {
                            shape: shape.clone(),
                            mistake,
                            script: Box::new(script),
                        };
                        self.submission.sources.error_at(found, Some(in_file(line)))
                    })?;
                buffers.extend(scratch.iter().enumerate().map(|(index, scratch)| {
                    let name = Name::new(Pipeline::scratch_name(index)).as_ref().as_str();
                    Buffer::scratch(name, scratch.words as usize, scratch.is_zeroed)
                }));
                let check = |(line, step)| self.pipeline_step(runner, shape, in_file(line), step);
                steps.into_iter().map(check).collect::<Result<_, _>>()?
            }
        };
        buffers.retain(|buffer| buffer.role != Role::Local);
        Ok((buffers, steps))
    }

    /// And nothing else keeps it from being launched.
    pub fn has_too_many_groups(&self, runner: &mut RunnerClient, shape: &Shape) -> bool {
        let mut unbounded = self.clone();
        unbounded.device.max_groups.fill(u64::MAX);
        self.steps(runner, shape).is_err() && unbounded.steps(runner, shape).is_ok()
    }

    fn only_step(&self, shape: &Shape) -> Result<Step, Failure> {
        let (Self { facts, device, comment_line, .. }, KernelSource { task, spec, sources, .. }) =
            (self, &*self.submission);
        let courses = Geometry::resolve(None, &Default::default(), &self.task_launch);
        let courses = courses.and_then(|geometry| geometry.at(shape));
        let launch = self.geometry.at(shape).map_err(|error| {
            match comment_line.is_none() || courses.as_ref().err() == Some(&error) {
                true => Finding::error(Unsupported::Launch(LaunchFinding::Invalid(error))),
                false => sources.error_at(LaunchFinding::Invalid(error), *comment_line),
            }
        })?;
        let all = spec.arguments(shape)?;
        let named =
            |name: &String| Some(all.iter().find(|(known, _)| known.name == name)?.1.clone());
        let arguments: Vec<_> = task.args.iter().filter_map(named).collect();
        let mut asked = check_local_memory(local_bytes(&arguments), device);
        if courses.as_ref() == Ok(&launch) {
            let shared = launch.shared.filter(|_| facts.has_dynamic_local_memory).unwrap_or(0);
            asked = asked.and(check_local_memory(shared.into(), device));
            asked = asked.and(check_groups(&launch, shape, device));
        }
        asked.map_err(|misfit| Finding::error(Unsupported::Launch(misfit)))?;
        let step = Step { kernel: task.kernel.clone(), arguments, launch };
        Ok(self.for_api(step, facts, shape).map_err(|misfit| sources.error_at(misfit, None))?)
    }

    fn script_at(&self, text: &str, shape: &Shape, buffers: &[Buffer]) -> Result<Script, Failure> {
        let words: u64 = buffers.iter().map(|buffer| buffer.words() as u64).sum();
        let mut script = Script {
            text: text.to_owned(),
            numbers: shape.iter().map(|(name, size)| (name.to_owned(), size.into())).collect(),
            arguments: Vec::new(),
            max_scratch_words: SCRATCH_FACTOR * words + SPARE_SCRATCH_WORDS,
        };
        for (parameter, argument) in self.spec().arguments(shape)? {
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
        runner: &mut RunnerClient,
        shape: &Shape,
        line: u32,
        step: Step,
    ) -> Result<Step, Failure> {
        let (sources, facts) =
            (&self.submission.sources, compile_kernel(&self.submission, runner, &step.kernel)?);
        let error = |found: Diagnosis| Failure::from(sources.error_at(found, Some(line)));
        if !signature::fits(sources.api.dialect(), &step.arguments, &facts.parameters) {
            let [takes, given] = signature::kinds(&step.arguments, &facts.parameters);
            return Err(error(
                CompileFinding::PipelineSignature {
                    shape: shape.clone(),
                    kernel: step.kernel,
                    takes,
                    given,
                }
                .into(),
            ));
        }
        if let Some(required) =
            facts.required_work_group.filter(|sides| *sides != step.launch.group())
        {
            let conflict = LaunchError::ConflictsWithKernel { required };
            return Err(error(
                LaunchFinding::InvalidInPipeline { shape: shape.clone(), error: conflict }.into(),
            ));
        }
        let fits = check_fit(&facts, &step.launch.local, &self.device);
        fits.and_then(|()| self.for_api(step, &facts, shape)).map_err(|misfit| error(misfit.into()))
    }

    /// Gives the step its local memory in the way that the API takes it.
    fn for_api(
        &self,
        mut step: Step,
        facts: &KernelFacts,
        shape: &Shape,
    ) -> Result<Step, LaunchFinding> {
        let (dialect, given) =
            (self.submission.sources.api.dialect(), local_bytes(&step.arguments));
        let usual =
            if given > 0 { given } else { USUAL_SHARED_MEMORY.saturating_sub(facts.local_memory) };
        let shared = (dialect.local_arrays == LocalArrays::OneBlock
            && facts.has_dynamic_local_memory)
            .then(|| step.launch.shared.map_or(usual, u64::from));
        let dynamic = if dialect.local_arrays == LocalArrays::Arguments {
            given
        } else {
            shared.unwrap_or(0)
        };
        check_local_memory(facts.local_memory.saturating_add(dynamic), &self.device)?;
        check_groups(&step.launch, shape, &self.device)?;
        step.launch.shared = shared.map(|bytes| bytes as u32);
        step.arguments.retain(|argument| signature::is_passed(dialect, argument));
        Ok(step)
    }
}

fn local_bytes(arguments: &[Argument]) -> u64 {
    let bytes = |argument: &Argument| {
        if let Argument::Local(words) = argument { 4 * u64::from(*words) } else { 0 }
    };
    arguments.iter().map(bytes).sum()
}
