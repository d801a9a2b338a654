//! The requests that the judge makes of one runner, each within its time and the device's lock.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use gpugrade_simulator::{Observations, Options};

use super::device_lock::LockMode;
use super::failure::{Actor, RunnerError, classify};
use super::interface::{Runner, Target, Transfer};
use super::launch_time::LaunchTime;
use crate::course::Limits;
use crate::device::Interface;
use crate::grade::fault::{Failure, Fault};
use crate::grade::files::{Sources, without_mount};
use crate::grade::parallel::cores;
use crate::grade::profile::Part;
use crate::launch::{Pipeline, Script, ScriptError, Step};
use crate::problem::{ChecksumKey, RandomArray};
use crate::protocol::{
    Cache, Checksum, Compile, Compiled, Drawer, KernelFacts, Reply, Request, Runs, SimulatedBuffer,
};
use crate::report::{Finding, Gap, LogEntry, Unsupported, Verdict};
use crate::sandbox::{Exit, Limit};
use crate::text::{head_and_tail, printable};

/// For opening a device or copying a buffer.
const HOUSEKEEPING_TIME: Duration = Duration::from_secs(120);
/// About what one core simulates. So a limit on time is, as a rule, met at the same step every time.
const STEPS_PER_SECOND: f64 = 2e8;
const DYING_TIME: Duration = Duration::from_secs(20);

const MAX_FETCHED_BYTES: usize = 1 << 20;
/// Together they draw about as fast as a GPU takes bytes in.
const MAX_DRAWING_THREADS: usize = 6;

type Fetch<'f> = dyn FnMut(&str, usize, &mut [u8]) -> Result<(), Failure> + 'f;

pub struct RunnerClient<'a> {
    runner: Box<dyn Runner>,
    /// Of each buffer that has any.
    guards: BTreeMap<String, usize>,
    target: Target<'a>,
    limits: Limits,
    holds_lock: bool,
    /// What the last request's time counts as.
    part: Part,
    has_launched: bool,
    has_ended: bool,
    /// The verdict is settled, so nothing more is noted or held against the kernel.
    is_advisory: bool,
    /// Those that are compiled.
    kernels: BTreeMap<String, KernelFacts>,
    log: Vec<LogEntry>,
    /// What the sandbox printed, once it has ended.
    output: String,
}

impl<'a> RunnerClient<'a> {
    pub fn start(target: Target<'a>, sources: &Sources, limits: Limits) -> Result<Self, Fault> {
        let _timed = Part::Sandbox.start();
        let runner = target
            .runners
            .start(target, sources, limits)
            .map_err(|error| Fault::new("the sandbox did not start", error))?;
        Ok(Self {
            runner,
            guards: BTreeMap::new(),
            target,
            limits,
            holds_lock: false,
            part: Part::Sandbox,
            has_launched: false,
            has_ended: false,
            is_advisory: false,
            kernels: BTreeMap::new(),
            log: Vec::new(),
            output: String::new(),
        })
    }

    pub fn device(&self) -> &'a Interface {
        self.target.device
    }

    pub fn target(&self) -> Target<'a> {
        self.target
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// By a crash or at a limit, so that nothing more can be asked of it.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn guard_of(&self, buffer: &str) -> usize {
        self.guards.get(buffer).copied().unwrap_or(0)
    }

    /// What kernels have printed, once it is closed.
    pub fn output(&self) -> &str {
        &self.output
    }

    pub fn open_device(&mut self) -> Result<(), Failure> {
        let device = self.device();
        self.housekeeping(&Request::Open(device.api, device.facts.id.clone()), Transfer::None)
    }

    /// Also returns the compiler's log.
    pub fn compile(&mut self, compile: Compile) -> Result<(String, Compiled), Failure> {
        let name = compile.kernel.clone();
        let request = Request::Compile(Compile {
            extensions: self.device().facts.extensions.clone(),
            ..compile
        });
        let (log, outcome) = self.ask_compiler(&request, Transfer::None)?;
        if !log.trim().is_empty() {
            self.note(LogEntry::Output(format!("{}\n", log.trim_matches('\n'))));
        }
        if let Compiled::Kernel(facts) = &outcome {
            self.kernels.insert(name, facts.clone());
        }
        Ok((log, outcome))
    }

    pub(super) fn ask_compiler(
        &mut self,
        request: &Request,
        bytes: Transfer,
    ) -> Result<(String, Compiled), Failure> {
        let time = self.limits.compile;
        match self.locked(LockMode::Shared, |client| {
            client.exchange(Actor::Compiler, time, Some(request), bytes)
        })? {
            Reply::Compiled { log, outcome } => Ok((without_mount(&log), outcome)),
            _ => Err(self.garbled(Actor::Compiler)),
        }
    }

    /// For a host function, which takes a kernel's place.
    pub fn declare(&mut self, name: &str) {
        self.kernels.insert(name.to_owned(), KernelFacts::default());
    }

    pub fn kernel(&self, name: &str) -> Option<&KernelFacts> {
        self.kernels.get(name)
    }

    pub fn kernels(&self) -> &BTreeMap<String, KernelFacts> {
        &self.kernels
    }

    /// A pipeline that it returns is within its bounds.
    pub fn plan(&mut self, script: &Script) -> Result<Result<Pipeline, ScriptError>, Failure> {
        let (actor, time) = (self.unless_after_cpu_kernel(Actor::Compiler), self.limits.compile);
        let request = Request::Plan(script.clone());
        match self.locked(LockMode::Shared, |client| {
            client.exchange(actor, time, Some(&request), Transfer::None)
        })? {
            Reply::Planned(Ok(pipeline)) if pipeline.check(script).is_ok() => Ok(Ok(pipeline)),
            Reply::Planned(Err(error)) => Ok(Err(error)),
            _ => Err(self.garbled(actor)),
        }
    }

    pub fn allocate(&mut self, buffer: &str, bytes: usize, guard: usize) -> Result<(), Failure> {
        self.guards.insert(buffer.to_owned(), guard);
        self.housekeeping(
            &Request::Allocate { buffer: buffer.to_owned(), bytes, guard },
            Transfer::None,
        )
    }

    pub fn prepare_timing(&mut self) -> Result<(), Failure> {
        self.housekeeping(&Request::PrepareTiming, Transfer::None)
    }

    pub fn fill(
        &mut self,
        buffer: &str,
        start: usize,
        bytes: usize,
        word: u32,
    ) -> Result<(), Failure> {
        self.housekeeping(
            &Request::Fill { buffer: buffer.to_owned(), start, bytes, word },
            Transfer::None,
        )
    }

    pub fn write(&mut self, buffer: &str, start: usize, bytes: &[u8]) -> Result<(), Failure> {
        let runs = Runs { buffer: buffer.to_owned(), starts: vec![start], bytes: bytes.len() };
        self.housekeeping(&Request::Write(runs), Transfer::Send(bytes))
    }

    pub fn draw(&mut self, buffer: &str, start: usize, array: &RandomArray) -> Result<(), Failure> {
        // A sandbox may have a thread for each core, and a CPU's driver has used those up.
        let by = match self.device().is_cpu() {
            true => Drawer::Host,
            false => Drawer::Device { threads: cores().div_ceil(3).min(MAX_DRAWING_THREADS) },
        };
        let request = Request::Draw { buffer: buffer.to_owned(), start, array: array.clone(), by };
        self.housekeeping(&request, Transfer::None)
    }

    pub fn checksum(
        &mut self,
        buffer: &str,
        chunks: usize,
        key: ChecksumKey,
    ) -> Result<Option<Checksum>, Failure> {
        let request = Request::Checksum { buffer: buffer.to_owned(), chunks, key };
        self.ask(&request, Transfer::None, |reply| match reply {
            Reply::Checksum(checksum) => Some(checksum),
            _ => None,
        })
    }

    /// Fills `bytes` with stretches of equal length, one from each start.
    pub fn read(
        &mut self,
        buffer: &str,
        starts: Vec<usize>,
        bytes: &mut [u8],
    ) -> Result<(), Failure> {
        let runs = Runs { buffer: buffer.to_owned(), bytes: bytes.len() / starts.len(), starts };
        self.housekeeping(&Request::Read(runs), Transfer::Receive(bytes))
    }

    /// The number of iterations after which the driver ends a loop of these steps, if it does.
    pub fn loop_limit(
        &mut self,
        steps: &[Step],
        timeout: Duration,
    ) -> Result<Option<u32>, Failure> {
        let (request, time) =
            (Request::FindSilentLimit(steps.to_vec()), self.limits.compile + timeout);
        match self.locked(LockMode::Shared, |client| {
            client.exchange(Actor::Kernel, time, Some(&request), Transfer::None)
        })? {
            Reply::LoopLimit(limit) => Ok(limit),
            _ => Err(self.garbled(Actor::Kernel)),
        }
    }

    pub fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        let request = Request::Launch { steps: steps.to_vec(), cache };
        let mode = if self.device().is_cpu() { LockMode::Shared } else { LockMode::OnlyKernel };
        self.locked(mode, |client| {
            // A fast kernel can crash before the runner says that it started.
            client.has_launched = true;
            let (asked, compile_time) = (Instant::now(), client.limits.compile);
            let Reply::Started =
                client.exchange(Actor::Kernel, compile_time, Some(&request), Transfer::None)?
            else {
                return Err(client.garbled(Actor::Kernel));
            };
            let started = Instant::now();
            let Reply::Finished { nanoseconds } =
                client.exchange(Actor::Kernel, timeout, None, Transfer::None)?
            else {
                return Err(client.garbled(Actor::Kernel));
            };
            let device = Duration::from_nanos(nanoseconds);
            Ok(LaunchTime { device, wall: started.elapsed(), round_trip: asked.elapsed() })
        })
    }

    /// How far a simulation may go, unless the caller wants less.
    pub fn simulation_limits(&self) -> Options {
        let max_steps = (self.limits.sanitize.as_secs_f64() * STEPS_PER_SECOND) as u64;
        Options { max_steps, max_bytes: self.limits.memory / 2, ..Options::default() }
    }

    /// Whatever ends the simulator is its own limit, and no verdict on the kernel.
    pub fn simulate(
        &mut self,
        steps: &[Step],
        buffers: Vec<SimulatedBuffer>,
        options: Options,
    ) -> Result<Observations, Failure> {
        self.simulate_on(steps, buffers, options, &mut |_, _, _| Ok(()))
    }

    /// `fetch` reads from a remote buffer.
    pub fn simulate_on(
        &mut self,
        steps: &[Step],
        buffers: Vec<SimulatedBuffer>,
        options: Options,
        fetch: &mut Fetch,
    ) -> Result<Observations, Failure> {
        let (request, started) =
            (Request::Simulate { steps: steps.to_vec(), buffers, options }, Instant::now());
        let mut reply =
            self.exchange(Actor::Kernel, self.limits.sanitize, Some(&request), Transfer::None);
        while let Ok(Reply::Wants { buffer, start, bytes: length @ ..=MAX_FETCHED_BYTES }) = &reply
        {
            let (mut bytes, left) =
                (vec![0; *length], self.limits.sanitize.saturating_sub(started.elapsed()));
            fetch(buffer, *start, &mut bytes)?;
            reply = match left.is_zero() {
                true => Err(self.failure(
                    RunnerError::Ended(Exit::Exceeded(Limit::WallTime)),
                    Actor::Kernel,
                    left,
                )),
                false => self.exchange(Actor::Kernel, left, None, Transfer::Send(&bytes)),
            };
        }
        let gap = match reply {
            Ok(Reply::Simulated(seen)) => return Ok(seen),
            Err(Failure::Fault(fault)) => return Err(Fault::new("the simulator", fault).into()),
            Err(Failure::Verdict(Verdict::Timeout, _)) => Gap::TimedOut,
            Err(Failure::Verdict(Verdict::ResourceLimit, _)) => Gap::OutOfMemory,
            _ => Gap::Crashed,
        };
        Err(Finding::error(Unsupported::Simulator(gap)).into())
    }

    /// Runs `work` while no other task of the job uses the device.
    pub fn alone<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let result = self.locked(LockMode::Alone, |client| {
            client.holds_lock = true;
            let result = work(client);
            client.holds_lock = false;
            result
        });
        self.target.runners.note_timed();
        result
    }

    pub fn note(&mut self, entry: LogEntry) {
        self.log.extend((!self.is_advisory).then_some(entry));
    }

    /// The sandbox enforces the limit only every so often, which may be after the verdict.
    pub fn check_output_limit(&self) -> Result<(), Failure> {
        if self.runner.bytes_printed() <= self.limits.output {
            return Ok(());
        }
        Err(self.output_limit_failure())
    }

    fn output_limit_failure(&self) -> Failure {
        let ended = RunnerError::Ended(Exit::Exceeded(Limit::Output));
        self.failure(ended, Actor::Kernel, Duration::ZERO)
    }

    pub fn turn_advisory(&mut self) {
        self.is_advisory = true;
    }

    /// Ends the runner. A limit that was met after the last answer still counts.
    pub fn close(&mut self) -> Result<(), Failure> {
        let _timed = Part::Sandbox.start();
        let ending = match self.runner.stop() {
            // An advisory shape may have ended it already.
            Err(_) if self.is_advisory => return Ok(()),
            ending => ending.map_err(sandbox_failed)?,
        };
        self.output = without_mount(&ending.output);
        match ending.exit {
            Exit::Exceeded(Limit::Output) if !self.is_advisory => Err(self.output_limit_failure()),
            _ => Ok(()),
        }
    }

    /// Our notes, and then what was printed.
    pub fn into_log(mut self) -> Vec<LogEntry> {
        // After a verdict, only the output is still of interest.
        let _ = self.close();
        self.log.push(LogEntry::Output(self.output));
        self.log
    }

    fn locked<T>(&mut self, mode: LockMode, work: impl FnOnce(&mut Self) -> T) -> T {
        let lock = self.target.lock;
        lock.with(if self.holds_lock { LockMode::Held } else { mode }, || work(self))
    }

    fn unless_after_cpu_kernel(&self, actor: Actor) -> Actor {
        if self.has_launched && self.device().is_cpu() { Actor::AfterCpuKernel } else { actor }
    }

    fn housekeeping(&mut self, request: &Request, bytes: Transfer) -> Result<(), Failure> {
        self.ask(request, bytes, |reply| matches!(reply, Reply::Done).then_some(()))
    }

    /// For work that no student's code takes part in. `read` gives `None` for the wrong kind of reply.
    pub(super) fn ask<T>(
        &mut self,
        request: &Request,
        bytes: Transfer,
        read: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, Failure> {
        let actor = self.unless_after_cpu_kernel(Actor::Grader);
        let reply = self.locked(LockMode::Shared, |client| {
            client.exchange(actor, HOUSEKEEPING_TIME, Some(request), bytes)
        })?;
        read(reply).ok_or_else(|| self.garbled(actor))
    }

    fn exchange(
        &mut self,
        actor: Actor,
        time: Duration,
        request: Option<&Request>,
        bytes: Transfer,
    ) -> Result<Reply, Failure> {
        self.part = match request {
            None => self.part,
            Some(Request::Open(..)) => Part::OpenDevice,
            Some(Request::Launch { .. } | Request::FindSilentLimit(_)) => Part::Launch,
            Some(Request::Simulate { .. }) => Part::Simulate,
            Some(_) if matches!(actor, Actor::Compiler) => Part::Compile,
            Some(_) => Part::Copy,
        };
        let _timed = if self.device().is_simulator() { Part::Simulate } else { self.part }.start();
        let trouble = match self.runner.exchange(request, bytes, time) {
            Ok(Reply::Failed(error)) => RunnerError::Refused(error),
            Ok(reply) => return Ok(reply),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => RunnerError::Garbled,
            Err(_) => RunnerError::Ended(self.wait(DYING_TIME)?),
        };
        Err(self.failure(trouble, actor, time))
    }

    fn wait(&mut self, time: Duration) -> Result<Exit, Fault> {
        self.has_ended = true;
        let ending = self.runner.wait(time).map_err(sandbox_failed)?;
        self.output = without_mount(&ending.output);
        Ok(ending.exit)
    }

    fn garbled(&self, actor: Actor) -> Failure {
        self.failure(RunnerError::Garbled, actor, Duration::ZERO)
    }

    fn failure(&self, trouble: RunnerError, actor: Actor, time_allowed: Duration) -> Failure {
        // PoCL compiles at the first launch, so its compiler's crash looks like the kernel's.
        let is_assertion = |line: &str| line.contains("llvm") && line.contains("Assertion `");
        if matches!(trouble, RunnerError::Ended(Exit::Signal(libc::SIGABRT)))
            && self.device().is_cpu()
            && !self.device().is_simulator()
            && self.output.lines().any(is_assertion)
        {
            return Finding::error(Unsupported::DriverCompiler).into();
        }
        match classify(trouble, actor, time_allowed, &self.limits) {
            Failure::Fault(fault) if !self.output.trim().is_empty() => {
                Fault::new(fault, printable(&head_and_tail(self.output.trim(), 1000))).into()
            }
            failure => failure,
        }
    }
}

fn sandbox_failed(error: io::Error) -> Fault {
    Fault::new("the sandbox failed", error)
}
