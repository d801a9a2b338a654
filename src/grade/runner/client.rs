//! The requests that the judge makes of one runner, each within its time and the device's lock.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use super::device_lock::LockMode;
use super::failure::{Actor, RunnerError, classify};
use super::interface::{Runner, Setup, Target, Transfer};
use crate::device::Interface;
use crate::grade::fault::{Failure, Fault};
use crate::grade::files::{Sources, without_mount};
use crate::launch::{Pipeline, Script, ScriptError, Step};
use crate::problem::Spots;
use crate::protocol::{Cache, Compile, Compiled, KernelFacts, Reply, Request, Runs};
use crate::report::LogEntry;
use crate::sandbox::{Exit, Limit};
use crate::text::{head_and_tail, printable};

/// For opening a device or copying a buffer.
const HOUSEKEEPING_TIME: Duration = Duration::from_secs(120);
const DYING_TIME: Duration = Duration::from_secs(20);

pub struct RunnerClient<'a> {
    runner: Box<dyn Runner>,
    target: Target<'a>,
    setup: Setup,
    holds_lock: bool,
    has_launched: bool,
    /// Those that are compiled.
    kernels: BTreeMap<String, KernelFacts>,
    log: Vec<LogEntry>,
    /// What the sandbox printed, once it has ended.
    output: String,
    was_killed: bool,
}

impl<'a> RunnerClient<'a> {
    pub fn start(target: Target<'a>, sources: &Sources, setup: Setup) -> Result<Self, Fault> {
        let runner = target
            .runners
            .start(target, sources, &setup)
            .map_err(|error| Fault::new("the sandbox did not start", error))?;
        Ok(Self {
            runner,
            target,
            setup,
            holds_lock: false,
            has_launched: false,
            kernels: BTreeMap::new(),
            log: Vec::new(),
            output: String::new(),
            was_killed: false,
        })
    }

    pub fn device(&self) -> &'a Interface {
        self.target.device
    }

    pub fn open_device(&mut self) -> Result<(), Failure> {
        let device = self.device();
        self.housekeeping(&Request::Open(device.api, device.facts.id.clone()), Transfer::None)
    }

    /// Also returns the compiler's log.
    pub fn compile(&mut self, compile: Compile) -> Result<(String, Compiled), Failure> {
        let (name, time) = (compile.kernel.clone(), self.setup.limits.compile);
        let request = Request::Compile(Compile { debug: self.setup.debug_build, ..compile });
        let reply = self.locked(LockMode::Shared, |client| {
            client.exchange(Actor::Compiler, time, Some(&request), Transfer::None)
        })?;
        let Reply::Compiled { log, outcome } = reply else {
            return Err(self.garbled(Actor::Compiler));
        };
        let log = without_mount(&log);
        if !log.trim().is_empty() {
            self.note(LogEntry::Output(format!("{}\n", log.trim_matches('\n'))));
        }
        if let Compiled::Kernel(facts) = &outcome {
            self.kernels.insert(name, facts.clone());
        }
        Ok((log, outcome))
    }

    pub fn kernel(&self, name: &str) -> Option<&KernelFacts> {
        self.kernels.get(name)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &KernelFacts> {
        self.kernels.values()
    }

    /// A pipeline that it returns is within its bounds.
    pub fn plan(&mut self, script: &Script) -> Result<Result<Pipeline, ScriptError>, Failure> {
        let (actor, time) =
            (self.unless_after_cpu_kernel(Actor::Compiler), self.setup.limits.compile);
        let request = Request::Plan(script.clone());
        match self.locked(LockMode::Shared, |client| {
            client.exchange(actor, time, Some(&request), Transfer::None)
        })? {
            Reply::Planned(Ok(pipeline)) if pipeline.check(script).is_ok() => Ok(Ok(pipeline)),
            Reply::Planned(Err(error)) => Ok(Err(error)),
            _ => Err(self.garbled(actor)),
        }
    }

    pub fn allocate(&mut self, buffer: &str, words: usize, guard: usize) -> Result<(), Failure> {
        self.housekeeping(
            &Request::Allocate { buffer: buffer.to_owned(), words, guard },
            Transfer::None,
        )
    }

    pub fn reserve_flush(&mut self) -> Result<(), Failure> {
        self.housekeeping(&Request::ReserveFlush, Transfer::None)
    }

    pub fn fill(
        &mut self,
        buffer: &str,
        start: usize,
        words: usize,
        word: u32,
    ) -> Result<(), Failure> {
        self.housekeeping(
            &Request::Fill { buffer: buffer.to_owned(), start, words, word },
            Transfer::None,
        )
    }

    /// Copies those `spots` of `words`, which start at `offset` in the buffer.
    pub fn write(
        &mut self,
        buffer: &str,
        offset: usize,
        spots: &Spots,
        words: &[u32],
    ) -> Result<(), Failure> {
        self.housekeeping(
            &Request::Write(runs(buffer, offset, spots)),
            Transfer::Send(spots, words),
        )
    }

    pub fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<(), Failure> {
        self.gather(buffer, start, &Spots::whole(words.len()), words)
    }

    /// Fills `words` with the `spots`, one after another.
    pub fn gather(
        &mut self,
        buffer: &str,
        offset: usize,
        spots: &Spots,
        words: &mut [u32],
    ) -> Result<(), Failure> {
        self.housekeeping(&Request::Read(runs(buffer, offset, spots)), Transfer::Receive(words))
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
            let (asked, compile_time) = (Instant::now(), client.setup.limits.compile);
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

    /// Runs `work` while no other task of the job uses the device.
    pub fn alone<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.locked(LockMode::Alone, |client| {
            client.holds_lock = true;
            let result = work(client);
            client.holds_lock = false;
            result
        })
    }

    pub fn note(&mut self, entry: LogEntry) {
        self.log.push(entry);
    }

    /// Ends the runner. A limit that was met after the last answer still counts.
    pub fn close(&mut self) -> Result<(), Failure> {
        let ending = self.runner.stop().map_err(sandbox_failed)?;
        self.output = without_mount(&ending.output);
        match ending.exit {
            Exit::Exceeded(Limit::Output) => {
                Err(self.failure(RunnerError::Ended(ending.exit), Actor::Kernel, Duration::ZERO))
            }
            _ => Ok(()),
        }
    }

    /// Lets the runner end by itself, for a launcher that reports only then.
    pub fn hang_up(&mut self, time: Duration) {
        self.runner.hang_up();
        let _ = self.wait(time);
    }

    /// Whether something outside ended the runner while we still needed it.
    pub fn was_killed(&self) -> bool {
        self.was_killed
    }

    /// Our notes, and then what was printed.
    pub fn into_log(mut self) -> Vec<LogEntry> {
        let mut log = std::mem::take(&mut self.log);
        log.push(LogEntry::Output(self.into_output()));
        log
    }

    pub fn into_output(mut self) -> String {
        // After a verdict, only the output is still of interest.
        let _ = self.close();
        self.output
    }

    fn locked<T>(&mut self, mode: LockMode, work: impl FnOnce(&mut Self) -> T) -> T {
        let lock = self.target.lock;
        lock.with(if self.holds_lock { LockMode::Held } else { mode }, || work(self))
    }

    fn unless_after_cpu_kernel(&self, actor: Actor) -> Actor {
        if self.has_launched && self.device().is_cpu() { Actor::AfterCpuKernel } else { actor }
    }

    fn housekeeping(&mut self, request: &Request, words: Transfer) -> Result<(), Failure> {
        let actor = self.unless_after_cpu_kernel(Actor::Grader);
        match self.locked(LockMode::Shared, |client| {
            client.exchange(actor, HOUSEKEEPING_TIME, Some(request), words)
        })? {
            Reply::Done => Ok(()),
            _ => Err(self.garbled(actor)),
        }
    }

    fn exchange(
        &mut self,
        actor: Actor,
        time: Duration,
        request: Option<&Request>,
        words: Transfer,
    ) -> Result<Reply, Failure> {
        let trouble = match self.runner.exchange(request, words, time) {
            Ok(Reply::Failed(error)) => RunnerError::Refused(error),
            Ok(reply) => return Ok(reply),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => RunnerError::Garbled,
            Err(_) => RunnerError::Ended(self.wait(DYING_TIME)?),
        };
        Err(self.failure(trouble, actor, time))
    }

    fn wait(&mut self, time: Duration) -> Result<Exit, Fault> {
        let ending = self.runner.wait(time).map_err(sandbox_failed)?;
        self.output = without_mount(&ending.output);
        self.was_killed = ending.exit.is_from_outside();
        Ok(ending.exit)
    }

    fn garbled(&self, actor: Actor) -> Failure {
        self.failure(RunnerError::Garbled, actor, Duration::ZERO)
    }

    fn failure(&self, trouble: RunnerError, actor: Actor, time_allowed: Duration) -> Failure {
        match classify(trouble, actor, time_allowed, &self.setup.limits) {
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

/// How long one launch took.
#[derive(Debug, Clone, Copy)]
pub struct LaunchTime {
    /// From the device's events.
    pub device: Duration,
    /// By the judge's own clock, which alone bounds what the judge does next.
    pub wall: Duration,
    /// The same from the request on, so with any compiling that the driver had put off.
    pub round_trip: Duration,
}

fn runs(buffer: &str, offset: usize, spots: &Spots) -> Runs {
    let starts = spots.starts.iter().map(|start| offset + start).collect();
    Runs { buffer: buffer.to_owned(), starts, words: spots.words }
}
