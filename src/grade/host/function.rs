//! Calls a student's host function, in a process that lasts as long as its runner.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpugrade_simulator::{Observations, Options};

use super::calls::HostCall;
use super::memory::Owner;
use super::process::{CAPTURE_SCRIPT, HostProcess, stand_in_files};
use super::server::{Response, Server};
use super::traffic::{Traffic, beyond_latency};
use crate::api::{Element, Number};
use crate::course::KernelTask;
use crate::grade::fault::{Failure, Fault, out_of_memory};
use crate::grade::runner::{LaunchTime, MAX_LOG_BYTES, RunnerClient, crash_cause, over_limit};
use crate::host_calls::Status;
use crate::launch::Argument;
use crate::problem::{Buffer, Role, Values};
use crate::protocol::Cache;
use crate::report::{CrashCause, Finding, HostFinding, LogEntry, Phase, RunFinding};
use crate::sandbox::{Access, Content, Exit, GivenFile, Spec};

const EXECUTABLE: &str = "/gpugrade/host";
const START_TIME: Duration = Duration::from_secs(60);
/// Host buffers start on this many bytes.
const ALIGNMENT: usize = 64;
/// The simulator would spend its time on copying more.
const MAX_SAMPLED_HOST_BYTES: usize = 64 << 20;
/// So that a function can't hide its work between calls that do nothing.
const MAX_EXCUSED_CALLS: usize = 256;

pub struct HostFunction {
    executable: Arc<[u8]>,
    takes_host_pointers: bool,
    server: Server,
    /// It waits for its next arguments.
    process: Option<HostProcess>,
    /// Of the last call: the first thing that the device refused, and whether the host did the work.
    pub refusal: Option<Finding>,
    pub host_work: Option<Finding>,
}

pub struct FunctionCall<'a> {
    pub arguments: &'a [Argument],
    /// The runner has them all.
    pub buffers: &'a [Buffer],
    pub cache: Cache,
    pub timeout: Duration,
    /// For the simulator.
    pub options: Options,
}

/// What one call has done so far.
struct Progress {
    traffic: Traffic,
    host_time: Duration,
    calls: usize,
    launches: usize,
    downloaded: usize,
    /// The allocations that it has used.
    touched: HashSet<u64>,
    /// With host pointers: each buffer as it was given, and how much of it has been uploaded in order.
    given: Vec<(Values, usize)>,
    /// And the latest downloads, up to twice the size of those.
    downloads: Vec<Values>,
}

impl HostFunction {
    pub fn new(executable: Arc<[u8]>, task: &KernelTask, runner: &RunnerClient) -> Self {
        Self {
            executable,
            takes_host_pointers: task.host_pointers,
            server: Server::new(runner, Duration::ZERO, &task.forbidden_libraries),
            process: None,
            refusal: None,
            host_work: None,
        }
    }

    /// The observations are the simulator's, if that is the runner.
    pub fn call(
        &mut self,
        runner: &mut RunnerClient,
        call: &FunctionCall,
    ) -> Result<(LaunchTime, Observations), Failure> {
        let bytes: usize = call.buffers.iter().map(Buffer::bytes).sum();
        if self.takes_host_pointers
            && runner.device().is_simulator()
            && call.options.sample_above.is_some()
            && bytes > MAX_SAMPLED_HOST_BYTES
        {
            return Ok((
                LaunchTime::default(),
                Observations { is_partial: true, ..Observations::default() },
            ));
        }
        let session = &mut self.server.session;
        (session.cache, session.timeout, session.options) =
            (call.cache, call.timeout, call.options);
        session.is_abandoned = false;
        (self.server.refusal, self.host_work) = (None, None);
        let mut progress = Progress {
            traffic: Traffic::new(call.buffers),
            host_time: Duration::ZERO,
            calls: 0,
            launches: 0,
            downloaded: 0,
            touched: HashSet::new(),
            given: Vec::new(),
            downloads: Vec::new(),
        };
        let outcome = self.serve(runner, call, &mut progress);
        if !matches!(outcome, Ok(true)) {
            self.stop(runner)?;
            self.server.session.drop_queue();
        }
        let session = &mut self.server.session;
        let lent: Vec<_> = session
            .memory
            .all()
            .filter(|(_, known)| known.owner == Owner::Judge)
            .map(|(address, _)| address)
            .collect();
        lent.into_iter().for_each(|address| drop(session.memory.remove(address)));
        let (time, seen) = (std::mem::take(&mut session.time), std::mem::take(&mut session.seen));
        self.refusal = self.server.refusal.take();
        match outcome {
            // After a defect, what the host makes of the results says nothing new.
            Err(Failure::Verdict(..)) if !seen.defects.is_empty() => {
                Ok((time, Observations { is_partial: true, ..seen }))
            }
            Err(Failure::Verdict(verdict, findings)) => Err(Failure::Verdict(
                verdict,
                self.refusal.take().into_iter().chain(findings).collect(),
            )),
            outcome => outcome.map(|_| (time + LaunchTime::of(progress.host_time), seen)),
        }
    }

    /// Ends its process, and keeps what that printed.
    pub fn stop(&mut self, runner: &mut RunnerClient) -> Result<(), Fault> {
        let ending = self.process.take().map(HostProcess::stop).transpose()?;
        ending.into_iter().for_each(|ending| runner.note(LogEntry::Output(ending.output)));
        Ok(())
    }

    fn start(&self, runner: &RunnerClient) -> Result<HostProcess, Fault> {
        let (target, limits) = (runner.target(), runner.limits());
        let executable =
            GivenFile { path: EXECUTABLE.to_owned(), content: Content::Data(&self.executable) };
        let command = format!("install {EXECUTABLE} /tmp/host && exec /tmp/host");
        let confined = target.host.sandbox.spawn(Spec {
            command: ["bash", CAPTURE_SCRIPT, &command].map(String::from).into(),
            files: stand_in_files().into_iter().chain([executable]).collect(),
            access: &Access::default(),
            limits,
            wall_time: START_TIME,
            kept_output: MAX_LOG_BYTES,
            cancel: target.cancel.clone(),
        });
        let confined = confined.map_err(|error| Fault::new("the sandbox did not start", error))?;
        Ok(HostProcess::new(confined, START_TIME, limits.memory))
    }

    /// Returns whether the function came to its end.
    fn serve(
        &mut self,
        runner: &mut RunnerClient,
        call: &FunctionCall,
        progress: &mut Progress,
    ) -> Result<bool, Failure> {
        if self.process.is_none() {
            for address in self.server.allocations() {
                self.server.session.free(runner, address)?;
            }
            self.process = Some(self.start(runner)?);
            // Static objects may allocate before the function is called.
            if self.serve_calls(runner, call, progress)?.is_none() {
                return Ok(false);
            }
            (progress.host_time, progress.calls) = (Duration::ZERO, 0);
        }
        let (numbers, bytes) = self.arguments(runner, call, progress)?;
        if let Some(process) = &mut self.process {
            process.time_left = call.timeout;
            process.reply(Status::Done, &numbers, bytes.bytes());
        }
        drop(bytes);
        let Some(returned) = self.serve_calls(runner, call, progress)? else { return Ok(false) };
        self.server.session.flush(runner)?;
        self.host_work = progress.traffic.finding();
        if self.takes_host_pointers {
            self.take_outputs(runner, call, returned.bytes(), progress)?;
        }
        Ok(true)
    }

    /// Until it asks for the next arguments, with its host buffers. `None` if the simulator can't go on.
    fn serve_calls(
        &mut self,
        runner: &mut RunnerClient,
        call: &FunctionCall,
        progress: &mut Progress,
    ) -> Result<Option<Values>, Failure> {
        let started = Instant::now();
        while let Some(process) = &mut self.process {
            let Some((asked, worked)) = process.next_call()? else { break };
            progress.calls += 1;
            progress.host_time +=
                if progress.calls > MAX_EXCUSED_CALLS { worked } else { beyond_latency(worked) };
            if let HostCall::Next(returned) = asked {
                return Ok(Some(returned));
            }
            let response = self.answer(runner, &asked, progress)?;
            let (seen, is_abandoned) =
                (&self.server.session.seen, self.server.session.is_abandoned);
            if is_abandoned || seen.stop.is_some() || (seen.is_partial && response.data().is_some())
            {
                return Ok(None);
            }
            // Its own clock doesn't count what its calls take the judge.
            if started.elapsed() > call.timeout + runner.limits().compile + runner.limits().sanitize
            {
                return Err(Finding::error(RunFinding::Timeout(Phase::Launch, call.timeout)).into());
            }
            self.process.iter_mut().for_each(|process| {
                process.reply(response.status, &response.numbers, response.bytes())
            });
        }
        let ending = self
            .process
            .take()
            .ok_or_else(|| Fault::new("the host function", "it is not running"))?
            .wait()?;
        let finding = match ending.exit {
            Exit::Exceeded(limit) => {
                Finding::error(over_limit(limit, Phase::Launch, call.timeout, &runner.limits()))
            }
            exit if exit.is_from_outside() => {
                return Err(Fault::new("the host function", "it was killed").into());
            }
            exit => HostProcess::lack_in(&ending.output).unwrap_or(Finding::error(
                HostFinding::Crash(crash_cause(exit).unwrap_or(CrashCause::Garbled)),
            )),
        };
        runner.note(LogEntry::Output(ending.output));
        Err(finding.into())
    }

    fn answer(
        &mut self,
        runner: &mut RunnerClient,
        call: &HostCall,
        progress: &mut Progress,
    ) -> Result<Response, Failure> {
        let Progress { traffic, touched, .. } = progress;
        match *call {
            // What earlier calls never freed makes way.
            HostCall::Allocate { bytes, .. } if !self.server.has_room(runner, bytes) => {
                for address in self
                    .server
                    .allocations()
                    .into_iter()
                    .filter(|address| !touched.contains(address))
                {
                    if !self.server.has_room(runner, bytes) {
                        self.server.session.free(runner, address)?;
                    }
                }
            }
            HostCall::Launch(ref launch) => {
                progress.launches += 1;
                touched.extend(self.server.session.buffers_of(launch));
                traffic.passed(launch, launch.values.len());
            }
            HostCall::Fill { address, word, .. } => traffic.passed(&(address, word), 1),
            HostCall::Upload { .. } | HostCall::Download { .. } => {
                self.server.session.flush(runner)?
            }
            _ => {}
        }
        let started = Instant::now();
        let response = self.server.answer(runner, call)?;
        let took = beyond_latency(started.elapsed());
        match (call, response.data()) {
            (HostCall::Allocate { .. }, _) => progress.touched.extend(response.numbers.first()),
            (HostCall::Upload { data, .. }, _) => {
                progress.host_time += took;
                let is_next = |(given, sent): &&mut (Values, usize)| {
                    given.bytes()[*sent..].starts_with(data.bytes())
                };
                match progress.given.iter_mut().find(is_next) {
                    Some((given, sent)) => {
                        *sent = (*sent + data.bytes().len()) % given.bytes().len()
                    }
                    None => progress.traffic.uploaded(data.fingerprint(), data),
                }
            }
            (_, Some(data)) => {
                progress.host_time += took;
                progress.traffic.saw(data.fingerprint(), data);
                progress.keep_download(data)?;
            }
            _ => {}
        }
        Ok(response)
    }

    /// For each its bits and any host buffer's size, and then those buffers.
    fn arguments(
        &mut self,
        runner: &mut RunnerClient,
        call: &FunctionCall,
        progress: &mut Progress,
    ) -> Result<(Vec<u64>, Values), Failure> {
        let sizes = call.given().map(|buffer| buffer.bytes().next_multiple_of(ALIGNMENT));
        let mut all =
            Values::zeroed(Element::Uchar, if self.takes_host_pointers { sizes.sum() } else { 0 })
                .map_err(out_of_memory)?;
        let (mut numbers, mut buffers, mut start) = (Vec::new(), call.given(), 0);
        for argument in call.arguments {
            if let Argument::Scalar(scalar) = argument {
                numbers.extend([
                    match scalar.number() {
                        Number::Whole(whole) => whole as u64,
                        Number::Real(real) => real.to_bits(),
                    },
                    0,
                ]);
            } else if let Some(buffer) = buffers.next() {
                let (address, session) = (self.server.next_address()?, &mut self.server.session);
                session.adopt(
                    runner,
                    address,
                    buffer.name.to_owned(),
                    buffer.bytes(),
                    Owner::Judge,
                )?;
                if !self.takes_host_pointers {
                    numbers.extend([address, 0]);
                } else if let Some(values) = session.read(runner, address, buffer.bytes())? {
                    session.memory.remove(address);
                    let padded = buffer.bytes().next_multiple_of(ALIGNMENT);
                    all.bytes_mut()[start..][..buffer.bytes()].copy_from_slice(values.bytes());
                    numbers.extend([0, padded as u64]);
                    start += padded;
                    if buffer.role.is_input() {
                        progress.traffic.saw(values.fingerprint(), &values);
                    }
                    progress.given.push((values, 0));
                }
            }
        }
        Ok((numbers, all))
    }

    /// Puts them where the judge looks for a kernel's.
    fn take_outputs(
        &mut self,
        runner: &mut RunnerClient,
        call: &FunctionCall,
        mut returned: &[u8],
        progress: &Progress,
    ) -> Result<(), Failure> {
        let (mut outputs, garbled) =
            (Vec::new(), || Finding::error(HostFinding::Crash(CrashCause::Garbled)));
        for buffer in call.given() {
            let padded = returned
                .split_off(..buffer.bytes().next_multiple_of(ALIGNMENT))
                .ok_or_else(garbled)?;
            if buffer.role != Role::Scratch {
                runner.write(
                    buffer.name,
                    runner.guard_of(buffer.name),
                    &padded[..buffer.bytes()],
                )?;
            }
            outputs.extend(buffer.role.is_output().then(|| &padded[..buffer.bytes()]));
        }
        self.host_work = progress.traffic.with_host_pointers(
            (progress.launches, progress.downloaded),
            &outputs,
            &progress.downloads,
        );
        Ok(())
    }
}

impl FunctionCall<'_> {
    /// In the arguments' order.
    fn given(&self) -> impl Iterator<Item = &Buffer> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer(name) => self.buffers.iter().find(|buffer| buffer.name == name),
            _ => None,
        })
    }
}

impl Progress {
    fn keep_download(&mut self, data: &Values) -> Result<(), Fault> {
        self.downloaded += data.bytes().len();
        let room: usize = self.given.iter().map(|(given, _)| 2 * given.bytes().len()).sum();
        if data.bytes().len() <= room {
            self.downloads.push(data.try_clone().map_err(out_of_memory)?);
        }
        while self.downloads.len() > 4096
            || self.downloads.iter().map(|kept| kept.bytes().len()).sum::<usize>() > room
        {
            self.downloads.remove(0);
        }
        Ok(())
    }
}
