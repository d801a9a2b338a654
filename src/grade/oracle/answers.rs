//! Draws inputs, and asks the problem's oracle about them.

use std::sync::Arc;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::cache::{Answer, Key, OracleCache};
use super::command::Shell;
use super::drawn::Drawn;
use super::kernel::KernelOracle;
use super::stored::{Array, StoredCases, Writer};
use crate::api::{Element, Number};
use crate::course::KernelTask;
use crate::grade::buffers::DeviceBuffers;
use crate::grade::fault::{Fault, out_of_memory};
use crate::grade::profile::Part;
use crate::grade::runner::Target;
use crate::problem::{
    Bound, Buffer, BuiltIn, Case, Comparison, Data, Expected, Instance, Mismatch, OracleSpec,
    Problem, ProblemSpec, Seed, Values, derive_bounds,
};
use crate::toml_file::FileError;

/// An element's own scale is seldom this many times the typical one.
const TYPICAL_BOUND_FACTOR: f64 = 16.0;
const REPEATED_ELEMENTS: usize = 1 << 14;

/// A few elements of each output of one launch, with their indices.
pub struct SpotCheck {
    pub launch: usize,
    key: Key,
    seen: Vec<Vec<(usize, u64)>>,
}

pub struct Oracle<'a> {
    pub task: &'a KernelTask,
    pub spec: &'a ProblemSpec,
    /// The task's.
    seed: Seed,
    target: Target<'a>,
    answers: &'a OracleCache,
    /// In a process of its own, which starts at the first question.
    kernel: Option<KernelOracle<'a>>,
    /// For each output, without its elements' own parts, as it was last derived.
    typical_bounds: Vec<Bound>,
}

impl SpotCheck {
    pub fn new(launch: usize, drawn: &Drawn, seen: Vec<Vec<(usize, u64)>>) -> Self {
        Self { launch, key: drawn.key, seen }
    }
}

impl<'a> Oracle<'a> {
    pub fn new(
        task: &'a KernelTask,
        spec: &'a ProblemSpec,
        seed: Seed,
        target: Target<'a>,
        answers: &'a OracleCache,
    ) -> Self {
        Self { task, spec, seed, target, answers, kernel: None, typical_bounds: Vec::new() }
    }

    pub fn seed_of(&self, case: &Case) -> Seed {
        self.seed.child(case)
    }

    /// `empty` has no values yet.
    pub fn draw(&self, empty: Instance, seed: Seed) -> Result<Drawn, Fault> {
        let _timed = Part::DrawInputs.start();
        if let OracleSpec::Stored = self.spec.oracle {
            let inputs =
                StoredCases::find(self.task, self.spec, empty.case)?.inputs(empty.buffers)?;
            return Ok(Drawn::whole(Key { seed, generated: None }, inputs));
        }
        let mut inputs =
            self.spec.draw(empty.case, empty.buffers, seed).map_err(out_of_memory)??;
        self.preparation().inspect(|prepare| prepare(&mut inputs));
        let Some(generator) = &self.spec.generator else {
            return Ok(Drawn::whole(Key { seed, generated: None }, inputs));
        };
        let number = seed.child("generator").below(1 << 32) as u32;
        let inputs = self.shell().exchange(
            generator,
            Instance { values: &inputs, ..empty },
            Some(number),
        )?;
        let hash =
            inputs.iter().fold(Sha256::new(), |hash, values| hash.chain_update(values.bytes()));
        Ok(Drawn::whole(Key { seed, generated: Some(hash.finalize().into()) }, inputs))
    }

    /// The same inputs as [`Self::draw`] gives, but plain random numbers are drawn only once they are
    /// asked for. `room` is the memory of other inputs of the case, or empty.
    pub fn draw_later(
        &self,
        empty: Instance,
        seed: Seed,
        room: Vec<Values>,
    ) -> Result<Drawn, Fault> {
        let has_structure = self.spec.generator.is_some()
            || matches!(self.spec.oracle, OracleSpec::Stored)
            || self.preparation().is_some();
        match ProblemSpec::random_arrays(empty.case, empty.buffers, seed).filter(|_| !has_structure)
        {
            Some(arrays) => Drawn::put_off(seed, arrays, room).map_err(out_of_memory),
            None => {
                drop(room);
                self.draw(empty, seed)
            }
        }
    }

    fn preparation(&self) -> Option<fn(&mut [Values])> {
        let OracleSpec::BuiltIn(problem) = self.spec.oracle else { return None };
        problem.preparation()
    }

    /// The first elements of each input, to be repeated. `None` if the inputs need a structure.
    pub fn draw_starts(&self, buffers: &DeviceBuffers) -> Result<Option<Vec<Values>>, Fault> {
        let case = buffers.case();
        if self.spec.generator.is_some()
            || matches!(self.spec.oracle, OracleSpec::Stored | OracleSpec::BuiltIn(BuiltIn::Spmv))
            || matches!(case.data, Data::Ascending | Data::Descending)
        {
            return Ok(None);
        }
        let start = |buffer: &Buffer| Buffer {
            sides: vec![buffer.length().min(REPEATED_ELEMENTS)],
            ..buffer.clone()
        };
        let starts: Vec<_> = buffers.buffers.iter().map(start).collect();
        let mut inputs =
            self.spec.draw(case, &starts, self.seed_of(case)).map_err(out_of_memory)??;
        self.preparation().inspect(|prepare| prepare(&mut inputs));
        Ok(Some(inputs))
    }

    pub fn answer(&mut self, empty: Instance, drawn: &Drawn) -> Result<Arc<Answer>, Fault> {
        let _timed = Part::Oracle.start();
        if let Some(answer) = self.answers.get(&drawn.key) {
            return Ok(answer);
        }
        let instance = Instance { values: drawn.inputs(), ..empty };
        let expected = self.solve(instance)?;
        if let Problem::Own(_) = self.task.problem {
            self.check_numbers(instance, &expected)?;
        }
        let answer = Arc::new(Answer::new(expected, instance.outputs(), self.spec.tolerance));
        self.answers.offer(drawn.key, &answer);
        Ok(answer)
    }

    /// Of the output with that `index`. A default tolerance is derived only if the output needs it.
    pub fn mismatch(
        &mut self,
        instance: Instance,
        answer: &Answer,
        index: usize,
        actual: &Values,
    ) -> Result<Option<Mismatch>, Fault> {
        let _timed = Part::Compare.start();
        let Some(output) = instance.outputs().nth(index) else { return Ok(None) };
        if answer.may_widen(index) {
            if answer.comparison(index, output).accepts_all(actual) {
                return Ok(None);
            }
            self.derive(instance, answer)?;
        }
        Ok(answer.comparison(index, output).mismatch(actual))
    }

    /// Whether the launch that has just ended is right where it was looked at, if the oracle is quick
    /// enough to say.
    pub fn confirms_at_once(
        &self,
        empty: Instance,
        drawn: &Drawn,
        spot_check: &SpotCheck,
    ) -> Result<Option<bool>, Fault> {
        let _timed = Part::Oracle.start();
        let (OracleSpec::BuiltIn(problem), [seen], Some(output)) =
            (&self.spec.oracle, &spot_check.seen[..], empty.outputs().next())
        else {
            return Ok(None);
        };
        let (indices, bits): (Vec<_>, Vec<_>) = seen.iter().copied().unzip();
        let expected = match problem.sources_of(empty.case, &indices) {
            Some(sources) => drawn.pick(&sources).map(Expected::from),
            None => {
                let instance = || Instance { values: drawn.inputs(), ..empty };
                let Some(expected) = problem.solve_at(instance, self.task.settings, &indices)
                else {
                    return Ok(None);
                };
                expected
            }
        };
        let answer = Answer::new(
            vec![expected.map_err(out_of_memory)?],
            empty.outputs(),
            self.spec.tolerance,
        );
        Ok(Some(
            answer
                .comparison(0, output)
                .accepts_sample(&Vec::from_iter(bits.into_iter().enumerate())),
        ))
    }

    /// Whether an earlier launch was right where it was looked at.
    pub fn confirms(
        &mut self,
        buffers: &DeviceBuffers,
        spot_check: &SpotCheck,
    ) -> Result<bool, Fault> {
        let (spec, drawn) = (self.spec, self.draw(buffers.instance(&[]), spot_check.key.seed)?);
        if let Some(generator) = spec.generator.as_ref().filter(|_| drawn.key != spot_check.key) {
            let why = "the generator gave other inputs the second time; it must use only the seed in `seed.npy` for randomness";
            return Err(spec.error_at(generator.line, why.to_owned()).into());
        }
        let answer = self.answer(buffers.instance(&[]), &drawn)?;
        for (index, (output, seen)) in buffers.outputs().zip(&spot_check.seen).enumerate() {
            let comparison = answer.comparison(index, output);
            // A launch that was skipped is far off, so a rough bound saves asking the oracle again.
            let roughly = |bound| Comparison { bound, ..comparison }.accepts_sample(seen);
            if answer.may_widen(index) && !comparison.accepts_sample(seen) {
                if self.typical_bounds.get(index).is_some_and(roughly) {
                    continue;
                }
                self.derive(buffers.instance(drawn.inputs()), &answer)?;
            }
            if !answer.comparison(index, output).accepts_sample(seen) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The file that stands in for it, with every small case of its problem.
    pub fn store(&mut self) -> Result<Vec<u8>, Fault> {
        let (spec, mut file, mut done) = (self.spec, Writer::new(), Vec::new());
        for case in spec.shapes.small() {
            if done.contains(&case) {
                continue;
            }
            done.push(case);
            let empty = Instance { case, buffers: &spec.buffers(&case.shape)?, values: &[] };
            let drawn = self.draw(empty, self.seed_of(case))?;
            let (instance, answer) =
                (Instance { values: drawn.inputs(), ..empty }, self.answer(empty, &drawn)?);
            let mut add = |array, buffer, values: &Values| {
                file.add(case, array, buffer, values).map_err(out_of_memory)
            };
            instance.inputs().try_for_each(|(input, values)| add(Array::Input, input, values))?;
            for (index, output) in instance.outputs().enumerate() {
                if answer.may_widen(index) {
                    self.derive(instance, &answer)?;
                }
                let Comparison { expected, bound, .. } = answer.comparison(index, output);
                add(Array::Output, output, expected)?;
                if spec.tolerance.bound_of(output.element).is_none() {
                    let limit =
                        |at| Element::Double.bits(Number::Real(bound.at(at, expected.value(at))));
                    add(
                        Array::Limit,
                        output,
                        &Values::from_fn(Element::Double, output.length(), limit)
                            .map_err(out_of_memory)?,
                    )?;
                }
            }
        }
        file.finish().map_err(out_of_memory)
    }

    fn shell(&self) -> Shell<'_> {
        Shell {
            spec: self.spec,
            files: self.task.problem.own(),
            host: self.target.host,
            cancel: self.target.cancel,
        }
    }

    pub fn solve(&mut self, instance: Instance) -> Result<Vec<Expected>, Fault> {
        let outputs = match &self.spec.oracle {
            OracleSpec::BuiltIn(problem) => {
                return problem.solve(instance, self.task.settings).map_err(out_of_memory);
            }
            OracleSpec::Stored => {
                return StoredCases::find(self.task, self.spec, instance.case)?.outputs(instance);
            }
            OracleSpec::Command(command) => self.shell().exchange(command, instance, None)?,
            OracleSpec::Kernel { .. } => {
                // One that has failed is not used again.
                let mut kernel = self
                    .kernel
                    .take()
                    .map_or_else(|| KernelOracle::start(self.task, self.spec, self.target), Ok)?;
                let outputs = kernel.solve(instance)?;
                self.kernel = Some(kernel);
                outputs
            }
        };
        Ok(outputs.into_iter().map(Expected::from).collect())
    }

    fn derive(&mut self, instance: Instance, answer: &Answer) -> Result<(), Fault> {
        let seed = self.seed_of(instance.case).child("tolerance");
        let mut solve = |values: &[Values]| match self.solve(Instance { values, ..instance }) {
            // It may insist on a structure that the change has broken.
            Err(fault) if fault.is_in_task => Ok(None),
            outcome => outcome.map(Some),
        };
        let bounds = derive_bounds(instance, &answer.expected, seed, &mut solve)
            .map_err(out_of_memory)??;
        let typical = |bound: &Bound| bound.limit.times(TYPICAL_BOUND_FACTOR).into();
        self.typical_bounds = bounds.iter().map(typical).collect();
        answer.derived.get_or_init(|| bounds);
        Ok(())
    }

    fn check_numbers(&self, instance: Instance, expected: &[Expected]) -> Result<(), FileError> {
        for (output, Expected { values, .. }) in
            instance.outputs().zip(expected).filter(|(output, _)| output.element.is_float())
        {
            if let Some(index) = (0..values.length())
                .into_par_iter()
                .find_first(|index| values.value(*index).is_nan())
            {
                let why = format!(
                    "for {}, the oracle's `{}` is not a number",
                    instance.case,
                    output.place(index)
                );
                return Err(self.spec.error_of_oracle(why));
            }
        }
        Ok(())
    }
}
