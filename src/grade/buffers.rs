//! One case on the device: its buffers, their guards and its launches. It knows no right answer.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use gpugrade_simulator::{Observations, Options, Purpose, Stop};

use super::compile::CompiledKernel;
use super::fault::{Failure, Fault, out_of_memory};
use super::host::{FunctionCall, HostFunction, stop_finding};
use super::profile::Part;
use super::runner::{LaunchTime, RunnerClient};
use crate::api::Element;
use crate::course::RepoPath;
use crate::launch::Step;
use crate::problem::{Buffer, CHUNK_BYTES, Case, Instance, RandomArray, Role, Seed, Spots, Values};
use crate::protocol::{Cache, Checksum, SimulatedBuffer};
use crate::report::{Diagnosis, Finding, FindingKind, OutputFinding, Setting};

/// On each side of each buffer: a few rows of the widest shape.
pub const GUARD_BYTES: usize = 256 << 10;
/// As a device the simulator can't sample a shape, so it may go on until its time is really up.
const DEVICE_STEPS_FACTOR: u64 = 8;

pub struct DeviceBuffers {
    pub setting: Setting,
    pub buffers: Vec<Buffer>,
    /// Those that the kernel takes as another type, with that type.
    pub mistyped: Vec<(Buffer, Element)>,
    steps: Vec<Step>,
    /// If there is one, the only step is its call.
    function: Option<Rc<RefCell<HostFunction>>>,
    guard: usize,
    /// The source that findings are about.
    main: RepoPath,
}

/// How a launch finds the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Usual,
    ColdCache,
    /// Where there would be poison.
    Zeros,
}

impl DeviceBuffers {
    pub fn plan(
        kernel: &CompiledKernel,
        runner: &mut RunnerClient,
        case: Case,
    ) -> Result<Self, Failure> {
        let (buffers, steps) = kernel.steps(runner, &case.shape)?;
        let launches = || steps.iter().filter_map(Step::call);
        let setting = Setting {
            case,
            launch: launches().next().map(|first| first.launch.clone()).unwrap_or_default(),
            pipeline: kernel.is_pipeline().then(|| launches().count()),
        };
        let mistyped = kernel.mistyped(runner, &buffers, &steps);
        Ok(Self {
            setting,
            buffers,
            mistyped,
            steps,
            function: kernel.function.clone(),
            // The simulator sees where a buffer ends.
            guard: if runner.device().is_simulator() { 0 } else { GUARD_BYTES },
            main: kernel.main().clone(),
        })
    }

    pub fn case(&self) -> &Case {
        &self.setting.case
    }

    pub fn instance<'a>(&'a self, inputs: &'a [Values]) -> Instance<'a> {
        Instance { case: self.case(), buffers: &self.buffers, values: inputs }
    }

    /// The names of the kernels that it launches.
    pub fn kernels(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().filter_map(Step::call).map(|call| &call.kernel)
    }

    /// There is at least one.
    pub fn outputs(&self) -> impl Iterator<Item = &Buffer> {
        self.instance(&[]).outputs()
    }

    pub fn upload(&self, runner: &mut RunnerClient, inputs: &[Values]) -> Result<(), Failure> {
        self.allocate(runner)?;
        self.write_all(runner, inputs, Role::In)
    }

    pub fn allocate(&self, runner: &mut RunnerClient) -> Result<(), Failure> {
        for buffer in &self.buffers {
            self.with_setting(runner.allocate(buffer.name, buffer.bytes(), self.guard))?;
            let zone = self.guard_zone(buffer)?;
            for start in self.guard_starts(buffer) {
                self.with_setting(runner.write(buffer.name, start, zone.bytes()))?;
            }
        }
        Ok(())
    }

    pub fn write_all(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
        role: Role,
    ) -> Result<(), Failure> {
        let mut chosen = self.instance(inputs).inputs().filter(|(buffer, _)| buffer.role == role);
        self.with_setting(
            chosen.try_for_each(|(buffer, values)| {
                runner.write(buffer.name, self.guard, values.bytes())
            }),
        )
    }

    /// Has the runner draw the inputs with that `role`. There is an array for each input.
    pub fn draw_all(
        &self,
        runner: &mut RunnerClient,
        arrays: &[RandomArray],
        role: Role,
    ) -> Result<(), Failure> {
        let inputs = self.buffers.iter().filter(|buffer| buffer.role.is_input()).zip(arrays);
        let mut chosen = inputs.filter(|(buffer, _)| buffer.role == role);
        self.with_setting(
            chosen.try_for_each(|(buffer, array)| runner.draw(buffer.name, self.guard, array)),
        )
    }

    /// Puts back all that a kernel may write to, and runs the steps once. With no `inputs`, those that
    /// it changes in place are left as they are.
    pub fn run(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
        start: Start,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        if runner.device().is_simulator() {
            let (started, limits) = (Instant::now(), runner.simulation_limits());
            let options = Options {
                max_steps: limits.max_steps.saturating_mul(DEVICE_STEPS_FACTOR),
                ..limits
            };
            let stop = self.simulate(runner, inputs, start, options)?.stop;
            return stop.map_or(
                Ok(LaunchTime { wall: started.elapsed(), ..LaunchTime::default() }),
                |stop| Err(self.stopped(stop).into()),
            );
        }
        self.reset(runner, inputs, start)?;
        if self.steps.is_empty() {
            return Ok(LaunchTime::default());
        }
        let cache = if start == Start::ColdCache { Cache::Cold } else { Cache::AsLeft };
        match self.call_function(runner, cache, timeout, Options::default()) {
            Some(outcome) => outcome.map(|(time, _)| time),
            None => self.with_setting(runner.launch(&self.steps, cache, timeout)),
        }
    }

    fn call_function(
        &self,
        runner: &mut RunnerClient,
        cache: Cache,
        timeout: Duration,
        options: Options,
    ) -> Option<Result<(LaunchTime, Observations), Failure>> {
        let (function, arguments) =
            (self.function.as_ref()?, &self.steps.first()?.call()?.arguments);
        let call = FunctionCall { arguments, buffers: &self.buffers, cache, timeout, options };
        Some(self.with_setting(function.borrow_mut().call(runner, &call)))
    }

    /// Of a host function's last call: what the device refused, and whether the host did the work.
    pub fn host_findings(&self) -> [Option<Finding>; 2] {
        let Some(function) = self.function.as_deref().map(RefCell::borrow) else {
            return [None, None];
        };
        [&function.refusal, &function.host_work]
            .map(|found| found.clone().map(|found| self.placed(found)))
    }

    /// An input that is shorter than its buffer is repeated.
    pub fn simulate(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
        start: Start,
        options: Options,
    ) -> Result<Observations, Failure> {
        self.reset(runner, inputs, start)?;
        let described = |buffer: &Buffer| {
            let given = self
                .instance(inputs)
                .inputs()
                .find(|(input, _)| input.name == buffer.name)
                .map(|(_, values)| values.bytes().len());
            SimulatedBuffer {
                name: buffer.name.to_owned(),
                purpose: match buffer.role {
                    Role::In => Purpose::Input,
                    role if role.is_output() => Purpose::Output,
                    _ => Purpose::Scratch,
                },
                is_unset: buffer.role == Role::Scratch
                    || (buffer.role == Role::Out && start != Start::Zeros),
                is_remote: false,
                period: given.filter(|bytes| *bytes < buffer.bytes()),
            }
        };
        let steps = if self.function.is_some() { &[] } else { &self.steps[..] };
        let seen = self.with_setting(runner.simulate(
            steps,
            self.buffers.iter().map(described).collect(),
            options,
        ))?;
        let called = self.call_function(runner, Cache::AsLeft, runner.limits().sanitize, options);
        called.map_or(Ok(seen), |outcome| outcome.map(|(_, seen)| seen))
    }

    pub fn stopped(&self, stop: Stop) -> Finding {
        self.placed(stop_finding(stop))
    }

    /// The iterations after which the driver cuts one of the kernel's loops short, if it does.
    pub fn loop_limit(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
        timeout: Duration,
    ) -> Result<Option<u32>, Failure> {
        if !runner.device().is_cpu() || !runner.device().api.dialect().may_cut_loops {
            return Ok(None);
        }
        self.reset(runner, inputs, Start::Usual)?;
        self.with_setting(runner.loop_limit(&self.steps, timeout))
    }

    pub fn read(&self, runner: &mut RunnerClient, buffer: &Buffer) -> Result<Values, Failure> {
        self.gather(runner, buffer, &Spots { starts: vec![0], length: buffer.length() })
    }

    /// Like [`Self::read`], but `None` if it holds the very bytes of `expected`. A GPU shows that by a checksum.
    pub fn read_unless(
        &self,
        runner: &mut RunnerClient,
        buffer: &Buffer,
        expected: &Values,
    ) -> Result<Option<Values>, Failure> {
        let chunks = buffer.bytes() / CHUNK_BYTES;
        // On a CPU the kernel has had the runner's memory, and reading is as quick.
        if chunks > 0 && !runner.device().is_cpu() && expected.element == buffer.element {
            let key = Seed::fresh()
                .map_err(|error| Fault::new("cannot draw a key", error))?
                .into_checksum_key();
            let theirs = self.with_setting(runner.checksum(buffer.name, chunks, key))?;
            let start = chunks * CHUNK_BYTES / buffer.element.bytes();
            let rest = Spots { starts: vec![start], length: buffer.length() - start };
            let ours = {
                let _timed = Part::Compare.start();
                Checksum::of(&key.sums(expected.bytes()))
            };
            if theirs == Some(ours)
                && (rest.length == 0
                    || self.gather(runner, buffer, &rest)?.bytes()
                        == &expected.bytes()[chunks * CHUNK_BYTES..])
            {
                return Ok(None);
            }
        }
        self.read(runner, buffer).map(Some)
    }

    pub fn gather(
        &self,
        runner: &mut RunnerClient,
        buffer: &Buffer,
        spots: &Spots,
    ) -> Result<Values, Failure> {
        let mut values = Values::zeroed(buffer.element, spots.starts.len() * spots.length)
            .map_err(out_of_memory)?;
        let starts = spots.starts.iter().map(|start| self.guard + start * buffer.element.bytes());
        self.with_setting(runner.read(buffer.name, starts.collect(), values.bytes_mut()))?;
        Ok(values)
    }

    /// Writes to where the kernel may not write.
    pub fn stray_writes(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
    ) -> Result<Vec<Finding>, Failure> {
        let mut found = Vec::new();
        let others = self.buffers.iter().filter(|buffer| !buffer.role.is_output());
        for buffer in self.outputs().chain(others) {
            let (before, mut now) = (self.guard_zone(buffer)?, self.guard_zone(buffer)?);
            for start in self.guard_starts(buffer) {
                self.with_setting(runner.read(buffer.name, vec![start], now.bytes_mut()))?;
                if let Some(offset) = now.first_difference(&before) {
                    let index =
                        (start / buffer.element.bytes() + offset) as i64 - before.length() as i64;
                    found.push(OutputFinding::WriteOutside {
                        buffer: buffer.name,
                        index,
                        length: buffer.length(),
                    });
                }
            }
        }
        for (input, before) in
            self.instance(inputs).inputs().filter(|(input, _)| input.role == Role::In)
        {
            let changed = self
                .read_unless(runner, input, before)?
                .and_then(|now| now.first_difference(before));
            found.extend(
                changed.map(|index| OutputFinding::WriteToInput { buffer: input.name, index }),
            );
        }
        Ok(found.into_iter().map(|stray| self.error(stray)).collect())
    }

    /// An error that shows this case's setting.
    pub fn error(&self, diagnosis: impl Into<Diagnosis>) -> Finding {
        self.placed(Finding::error(diagnosis))
    }

    fn placed(&self, finding: Finding) -> Finding {
        let file = finding.file.clone().or(Some(self.main.clone()));
        Finding { setting: Some(self.setting.clone()), file, ..finding }
    }

    fn reset(
        &self,
        runner: &mut RunnerClient,
        inputs: &[Values],
        start: Start,
    ) -> Result<(), Failure> {
        self.write_all(runner, inputs, Role::InPlace)?;
        for buffer in &self.buffers {
            let Some(usual) = buffer.initial() else { continue };
            let word = if start == Start::Zeros && buffer.role == Role::Out { 0 } else { usual };
            self.with_setting(runner.fill(buffer.name, self.guard, buffer.bytes(), word))?;
        }
        Ok(())
    }

    fn guard_zone(&self, buffer: &Buffer) -> Result<Values, Fault> {
        Values::repeated(buffer.element, self.guard / buffer.element.bytes(), buffer.guard())
            .map_err(out_of_memory)
    }

    /// The one behind the buffer first.
    fn guard_starts(&self, buffer: &Buffer) -> Vec<usize> {
        if self.guard == 0 { Vec::new() } else { vec![self.guard + buffer.bytes(), 0] }
    }

    fn with_setting<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        let placed = |finding: Finding| match finding.kind() {
            // A limit is noticed late, perhaps during the next case.
            FindingKind::ResourceLimit => finding,
            _ => self.placed(finding),
        };
        result.map_err(|failure| failure.map_findings(placed))
    }
}
