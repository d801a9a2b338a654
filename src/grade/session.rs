//! The judge's end of one sandboxed runner. Whatever comes back is untrusted.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::blame::{Actor, Circumstances, Halt, Trouble, blame};
use super::gate::{Gate, Turn};
use super::sources::{Sources, without_mount};
use super::{Fault, Grading, Station};
use crate::course::Limits;
use crate::device::RUNNER;
use crate::launch::{Pipeline, Script, ScriptError, Step};
use crate::problem::Spots;
use crate::protocol::{Cache, Compile, Compiled, KernelFacts, Reply, Request, Runs, receive, send};
use crate::sandbox::{Confined, Content, Exit, GivenFile, Limit, Spec};
use crate::text::{head_and_tail, printable};

/// For opening a device or copying a buffer.
const HOUSEKEEPING_TIME: Duration = Duration::from_secs(120);
const DYING_TIME: Duration = Duration::from_secs(20);
const MAX_LOG_BYTES: usize = 64 << 10;

/// How a runner is started.
pub struct Setup {
    /// A sanitizer that starts it, with its arguments. What the kernel prints is then dropped, so
    /// that it can't pass for a report.
    pub launcher: Vec<String>,
    pub limits: Limits,
    pub kept_output: usize,
    pub debug_build: bool,
}

impl Setup {
    pub fn plain(limits: Limits) -> Self {
        Self { launcher: Vec::new(), limits, kept_output: MAX_LOG_BYTES, debug_build: false }
    }
}

pub struct Session<'a> {
    limits: Limits,
    confined: Confined,
    grading: &'a Grading<'a>,
    station: Station<'a>,
    gate: &'a Gate,
    debug_build: bool,
    holds_gate: bool,
    has_launched: bool,
    /// Those that are compiled.
    kernels: BTreeMap<String, KernelFacts>,
    log: String,
    /// What the sandbox printed, once it has ended.
    output: String,
    was_killed: bool,
}

impl<'a> Session<'a> {
    pub fn start(
        grading: &'a Grading,
        station: Station<'a>,
        gate: &'a Gate,
        sources: &Sources,
        setup: Setup,
    ) -> Result<Self, Fault> {
        let runner = GivenFile {
            path: RUNNER.to_owned(),
            content: Content::Executable(&station.host.runner),
        };
        let mode = if setup.launcher.is_empty() { "serve" } else { "serve-quietly" };
        let spec = Spec {
            command: [setup.launcher, vec![RUNNER.to_owned(), mode.to_owned()]].concat(),
            files: sources.given_files().chain([runner]).collect(),
            access: &station.device.access,
            limits: setup.limits,
            kept_output: setup.kept_output,
            wall_time: HOUSEKEEPING_TIME,
            cancel: grading.cancel.clone(),
        };
        let confined = station
            .host
            .sandbox
            .spawn(spec)
            .map_err(|error| Fault::new("the sandbox did not start", error))?;
        confined.pause_clock();
        Ok(Self {
            confined,
            grading,
            station,
            gate,
            debug_build: setup.debug_build,
            holds_gate: false,
            has_launched: false,
            kernels: BTreeMap::new(),
            log: String::new(),
            output: String::new(),
            was_killed: false,
            limits: setup.limits,
        })
    }

    pub fn open_device(&mut self) -> Result<(), Halt> {
        let request = Request::Open(self.station.device.api, self.station.device.facts.id.clone());
        self.housekeeping(&request, |_| Ok(()))
    }

    /// Also returns the compiler's log.
    pub fn compile(&mut self, compile: Compile) -> Result<(String, Compiled), Halt> {
        let (time, compile) = (self.limits.compile, Compile { debug: self.debug_build, ..compile });
        let name = compile.kernel.clone();
        let reply = self.in_turn(Turn::Shared, |session| {
            session.exchange(Actor::Compiler, time, |channel| {
                send(channel, &Request::Compile(compile))
            })
        })?;
        let Reply::Compiled { log, outcome } = reply else {
            return Err(self.garbled(Actor::Compiler));
        };
        let log = without_mount(&log);
        self.note(&log);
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
    pub fn plan(&mut self, script: &Script) -> Result<Result<Pipeline, ScriptError>, Halt> {
        let (actor, time) = (self.unless_exposed(Actor::Compiler), self.limits.compile);
        let talk = |channel: &mut UnixStream| send(channel, &Request::Plan(script.clone()));
        match self.in_turn(Turn::Shared, |session| session.exchange(actor, time, talk))? {
            Reply::Planned(Ok(pipeline)) if pipeline.check(script).is_ok() => Ok(Ok(pipeline)),
            Reply::Planned(Err(error)) => Ok(Err(error)),
            _ => Err(self.garbled(actor)),
        }
    }

    pub fn allocate(&mut self, buffer: &str, words: usize, guard: usize) -> Result<(), Halt> {
        self.housekeeping(
            &Request::Allocate { buffer: buffer.to_owned(), words, guard },
            |_| Ok(()),
        )
    }

    pub fn reserve_flush(&mut self) -> Result<(), Halt> {
        self.housekeeping(&Request::ReserveFlush, |_| Ok(()))
    }

    pub fn fill(
        &mut self,
        buffer: &str,
        start: usize,
        words: usize,
        word: u32,
    ) -> Result<(), Halt> {
        self.housekeeping(&Request::Fill { buffer: buffer.to_owned(), start, words, word }, |_| {
            Ok(())
        })
    }

    /// Copies those `spots` of `words`, which start at `offset` in the buffer.
    pub fn write(
        &mut self,
        buffer: &str,
        offset: usize,
        spots: &Spots,
        words: &[u32],
    ) -> Result<(), Halt> {
        self.housekeeping(&Request::Write(runs(buffer, offset, spots)), |channel| {
            spots
                .ranges()
                .try_for_each(|range| channel.write_all(bytemuck::cast_slice(&words[range])))
        })
    }

    pub fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<(), Halt> {
        self.gather(buffer, start, &Spots::whole(words.len()), words)
    }

    /// Fills `words` with the `spots`, one after another.
    pub fn gather(
        &mut self,
        buffer: &str,
        offset: usize,
        spots: &Spots,
        words: &mut [u32],
    ) -> Result<(), Halt> {
        self.housekeeping(&Request::Read(runs(buffer, offset, spots)), |channel| {
            channel.read_exact(bytemuck::cast_slice_mut(words))
        })
    }

    pub fn launch(&mut self, steps: &[Step], cache: Cache, timeout: Duration) -> Result<Lap, Halt> {
        let request = Request::Launch { steps: steps.to_vec(), cache };
        let turn = if self.station.device.is_cpu() { Turn::Shared } else { Turn::OnlyKernel };
        self.in_turn(turn, |session| {
            // A fast kernel can crash before the runner says that it started.
            let compile_time = session.limits.compile;
            session.has_launched = true;
            let asked = Instant::now();
            let Reply::Started =
                session.exchange(Actor::Kernel, compile_time, |channel| send(channel, &request))?
            else {
                return Err(session.garbled(Actor::Kernel));
            };
            let started = Instant::now();
            let Reply::Finished { nanoseconds } =
                session.exchange(Actor::Kernel, timeout, |_| Ok(()))?
            else {
                return Err(session.garbled(Actor::Kernel));
            };
            let device = Duration::from_nanos(nanoseconds);
            Ok(Lap { device, wall: started.elapsed(), round_trip: asked.elapsed() })
        })
    }

    /// Runs `work` while no other task of the job uses the device.
    pub fn alone<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.in_turn(Turn::Alone, |session| {
            session.holds_gate = true;
            let result = work(session);
            session.holds_gate = false;
            result
        })
    }

    pub fn note(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.log += text.trim_matches('\n');
            self.log.push('\n');
        }
    }

    /// Ends the sandbox. A limit that was met after the last answer still counts.
    pub fn close(&mut self) -> Result<(), Halt> {
        let ending =
            self.confined.stop().map_err(|error| Fault::new("the sandbox failed", error))?;
        self.output = without_mount(&ending.output);
        match ending.exit {
            Exit::Exceeded(Limit::Output) => {
                Err(self.blame(Trouble::Ended(ending.exit), Actor::Kernel, Duration::ZERO))
            }
            _ => Ok(()),
        }
    }

    /// Lets the runner end by itself, for a launcher that reports only then.
    pub fn hang_up(&mut self, time: Duration) {
        self.confined.allow(time);
        let _ = self.confined.channel.shutdown(Shutdown::Write);
        if let Ok(ending) = self.confined.wait() {
            self.was_killed = ending.exit.is_from_outside();
            self.output = without_mount(&ending.output);
        }
    }

    /// Whether something outside ended the runner while we still needed it.
    pub fn was_killed(&self) -> bool {
        self.was_killed
    }

    /// Our notes, and then what was printed.
    pub fn into_log(mut self) -> String {
        let log = [std::mem::take(&mut self.log), self.into_output()].concat();
        head_and_tail(&printable(&log), MAX_LOG_BYTES)
    }

    pub fn into_output(mut self) -> String {
        // After a verdict, only the output is still of interest.
        let _ = self.close();
        self.output
    }

    fn in_turn<T>(&mut self, turn: Turn, work: impl FnOnce(&mut Self) -> T) -> T {
        let gate = self.gate;
        gate.pass(if self.holds_gate { Turn::Held } else { turn }, || work(self))
    }

    fn unless_exposed(&self, actor: Actor) -> Actor {
        if self.has_launched && self.station.device.is_cpu() { Actor::Exposed } else { actor }
    }

    fn housekeeping(
        &mut self,
        request: &Request,
        transfer: impl FnOnce(&mut UnixStream) -> io::Result<()>,
    ) -> Result<(), Halt> {
        let actor = self.unless_exposed(Actor::Grader);
        let talk =
            |channel: &mut UnixStream| send(channel, request).and_then(|()| transfer(channel));
        match self
            .in_turn(Turn::Shared, |session| session.exchange(actor, HOUSEKEEPING_TIME, talk))?
        {
            Reply::Done => Ok(()),
            _ => Err(self.garbled(actor)),
        }
    }

    /// Talks, and then waits for one reply, all within `time`.
    fn exchange(
        &mut self,
        actor: Actor,
        time: Duration,
        talk: impl FnOnce(&mut UnixStream) -> io::Result<()>,
    ) -> Result<Reply, Halt> {
        self.confined.allow(time);
        let channel = &mut self.confined.channel;
        let reply = talk(channel).and_then(|()| receive(channel));
        self.confined.pause_clock();
        let trouble = match reply {
            Ok(Reply::Failed(error)) => Trouble::Refused(error),
            Ok(reply) => return Ok(reply),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Trouble::Garbled,
            Err(_) => {
                self.confined.allow(DYING_TIME);
                let ending = self
                    .confined
                    .wait()
                    .map_err(|error| Fault::new("the sandbox failed", error))?;
                self.output = without_mount(&ending.output);
                self.was_killed = ending.exit.is_from_outside();
                Trouble::Ended(ending.exit)
            }
        };
        Err(self.blame(trouble, actor, time))
    }

    fn garbled(&self, actor: Actor) -> Halt {
        self.blame(Trouble::Garbled, actor, Duration::ZERO)
    }

    fn blame(&self, trouble: Trouble, actor: Actor, time_allowed: Duration) -> Halt {
        let assignment = self.grading.assignment;
        let circumstances = Circumstances {
            actor,
            time_allowed,
            limits: &self.limits,
            language: assignment.language,
        };
        match blame(trouble, &circumstances) {
            Halt::Fault(fault) if !self.output.trim().is_empty() => {
                Fault::new(fault, printable(&head_and_tail(self.output.trim(), 1000))).into()
            }
            halt => halt,
        }
    }
}

/// How long one launch took.
#[derive(Debug, Clone, Copy)]
pub struct Lap {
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
