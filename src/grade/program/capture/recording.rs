//! What a program has asked of the device, kept so that the judge can time it alone.
//!
//! A program repeats its algorithm an unknown number of times, and later repetitions could skip the
//! work. So the first one is run again on new buffers in a new runner, and must give the answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::round::Secret;
use crate::course::Limits;
use crate::grade::fault::{Failure, Fault};
use crate::grade::files::Sources;
use crate::grade::host::{LaunchCall, Server, Session};
use crate::grade::oracle::Oracle;
use crate::grade::runner::{LaunchTime, RunnerClient, Target};
use crate::problem::Values;
use crate::protocol::Cache;

const MAX_OPERATIONS: usize = 200_000;
const MAX_UPLOAD_BYTES: usize = 256 << 20;
/// Launches that may come before those that repeat.
const MAX_PRELUDE: usize = 8;
const BUDGET: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 10;

pub enum Operation {
    Allocate {
        address: u64,
        bytes: usize,
    },
    Free(u64),
    Upload {
        address: u64,
        data: Arc<Values>,
    },
    /// The secret input with this index.
    Input {
        address: u64,
        index: usize,
    },
    Fill {
        address: u64,
        bytes: usize,
        word: u32,
    },
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Launch(LaunchCall, LaunchTime),
    /// The host worked on what it had downloaded.
    HostWork(Duration),
}

#[derive(Default)]
pub struct Recording {
    operations: Vec<Operation>,
    upload_bytes: usize,
    /// Something was left out.
    is_broken: bool,
    /// Of all launches and host work since the last algorithm.
    live_time: LaunchTime,
}

pub struct Replay<'a> {
    pub target: Target<'a>,
    pub limits: Limits,
    pub timeout: Duration,
    pub server: &'a Server,
    pub secret: &'a Secret,
    /// Where each output was downloaded from.
    pub places: Vec<u64>,
    pub min_samples: usize,
}

impl Recording {
    pub fn add(&mut self, operation: Operation) {
        match &operation {
            Operation::Upload { data, .. } => self.upload_bytes += data.bytes().len(),
            Operation::Launch(_, time) => self.live_time = self.live_time + *time,
            Operation::HostWork(time) => self.live_time = self.live_time + LaunchTime::of(*time),
            _ => {}
        }
        self.is_broken |=
            self.operations.len() >= MAX_OPERATIONS || self.upload_bytes > MAX_UPLOAD_BYTES;
        self.operations.extend((!self.is_broken).then_some(operation));
    }

    /// Keeps only what the next algorithm can rely on: what the host has put in buffers that still exist.
    pub fn start_algorithm(&mut self, session: &Session) {
        self.live_time = LaunchTime::default();
        self.operations.retain(|operation| match *operation {
            Operation::Allocate { address, .. }
            | Operation::Upload { address, .. }
            | Operation::Fill { address, .. } => session.holds(address, 0),
            _ => false,
        });
    }

    fn launches(&self) -> Vec<(usize, &LaunchCall)> {
        let numbered = self.operations.iter().enumerate();
        numbered
            .filter_map(|(at, operation)| {
                if let Operation::Launch(call, _) = operation { Some((at, call)) } else { None }
            })
            .collect()
    }

    pub fn first_launch(&self) -> Option<&LaunchCall> {
        self.launches().first().map(|(_, call)| *call)
    }

    /// The times of solving it once, and the launches that this takes. Unless a replay confirms
    /// fewer, those are all the program's launches, as they ran.
    pub fn time(
        &self,
        replay: &Replay,
        oracle: &mut Oracle,
    ) -> Result<(Vec<LaunchTime>, usize), Fault> {
        let launches = self.launches();
        let kinds: Vec<_> =
            launches.iter().map(|(_, call)| (call.kernel, &call.global, &call.local)).collect();
        let passes: Vec<_> = launches.iter().map(|(_, call)| call.without_pointers()).collect();
        let mut counts = vec![first_repetition(&passes), first_repetition(&kinds), launches.len()];
        counts.dedup();
        for count in counts.into_iter().filter(|count| *count > 0 && !self.is_broken) {
            let end = launches.get(count).map_or(self.operations.len(), |(at, _)| *at);
            match replay.run(&self.operations[..end], oracle) {
                Ok(Some(times)) => return Ok((times, count)),
                Err(Failure::Fault(fault))
                    if fault.is_in_task || replay.target.cancel.is_cancelled() =>
                {
                    return Err(fault);
                }
                Ok(None) => {}
                Err(_) => break,
            }
        }
        Ok((vec![self.live_time], launches.len()))
    }
}

/// How many items there are up to the end of the first of the runs that repeat.
fn first_repetition<T: PartialEq>(items: &[T]) -> usize {
    let end_after = |prelude: usize| {
        let rest = items.get(prelude..)?;
        let repeats = |period: &usize| {
            rest.len().is_multiple_of(*period) && rest[*period..] == rest[..rest.len() - period]
        };
        // Two equal launches at the end are more likely one algorithm's.
        let period = (1..=rest.len() / 2)
            .find(repeats)
            .filter(|period| prelude == 0 || rest.len() / period > 2)?;
        Some(prelude + period)
    };
    (0..=MAX_PRELUDE).find_map(end_after).unwrap_or(items.len())
}

impl Replay<'_> {
    /// `None` if the operations don't give the answer.
    fn run(
        &self,
        operations: &[Operation],
        oracle: &mut Oracle,
    ) -> Result<Option<Vec<LaunchTime>>, Failure> {
        let mut runner = RunnerClient::start(
            self.target,
            &Sources::of_texts(self.target.device.api, Vec::new()),
            self.limits,
        )?;
        runner.open_device()?;
        let (mut session, mut variables) = (Session::new(&runner, self.timeout), Vec::new());
        for (variable, [address, bytes]) in self.server.variables() {
            session.place_variable(&mut runner, &self.server.modules, variable, address)?;
            variables.extend(
                session
                    .read(&mut runner, address, bytes as usize)?
                    .map(|initial| (address, initial)),
            );
        }
        if !self.target.device.is_cpu() {
            runner.prepare_timing()?;
        }
        let (mut times, mut started) = (Vec::new(), None);
        // The first run warms up.
        while times.len() <= self.min_samples
            || (times.len() <= MAX_SAMPLES
                && started.is_some_and(|start: Instant| start.elapsed() < BUDGET))
        {
            for (address, initial) in &variables {
                session.write(&mut runner, *address, initial.bytes())?;
            }
            let Some(time) = self.once(operations, &mut session, &mut runner, oracle)? else {
                return Ok(None);
            };
            times.push(time);
            started.get_or_insert_with(Instant::now);
            if time.device > BUDGET {
                return Ok(Some(vec![time]));
            }
        }
        Ok(Some(times.split_off(1)))
    }

    fn once(
        &self,
        operations: &[Operation],
        session: &mut Session,
        runner: &mut RunnerClient,
        oracle: &mut Oracle,
    ) -> Result<Option<LaunchTime>, Failure> {
        let is_launch = |operation: &Operation| matches!(operation, Operation::Launch(..));
        let (first, last) = (
            operations.iter().position(is_launch).unwrap_or(0),
            operations.iter().rposition(is_launch).unwrap_or(0),
        );
        let (mut allocated, mut host_time, mut places) =
            (Vec::new(), Duration::ZERO, self.places.clone());
        let mut is_right = false;
        for (at, operation) in operations.iter().enumerate() {
            if at == first {
                session.flush(runner)?;
                session.time = LaunchTime::default();
                session.cache =
                    if self.target.device.is_cpu() { Cache::AsLeft } else { Cache::Cold };
            }
            match *operation {
                Operation::Allocate { address, bytes } => {
                    session.allocate(runner, address, bytes)?;
                    allocated.push(address);
                }
                Operation::Free(address) if at < last => _ = session.free(runner, address)?,
                Operation::Free(_) => {}
                Operation::Upload { address, ref data } => {
                    _ = session.write(runner, address, data.bytes())?
                }
                Operation::Input { address, index } => {
                    self.secret
                        .drawn
                        .inputs()
                        .get(index)
                        .map(|input| session.write(runner, address, input.bytes()))
                        .transpose()?;
                }
                Operation::Fill { address, bytes, word } => {
                    _ = session.fill(runner, address, bytes, word)?
                }
                Operation::Copy { to, from, bytes } => _ = session.copy(runner, to, from, bytes)?,
                Operation::HostWork(time) => host_time += time,
                Operation::Launch(ref call, _) => {
                    let Ok(prepared) = session.prepare(runner, &self.server.modules, call)? else {
                        return Ok(None);
                    };
                    session.launch(runner, &self.server.modules, call, prepared)?;
                    // Buffers may swap their roles from one repetition to the next.
                    places.extend(session.buffers_of(call).into_iter().filter(|_| at == last));
                }
            }
            // What follows the last launch may copy the answer out, or prepare the next repetition.
            if at >= last
                && matches!(
                    operation,
                    Operation::Launch(..) | Operation::Copy { .. } | Operation::Upload { .. }
                )
            {
                is_right = self.has_answer(&places, session, runner, oracle)?;
                if is_right {
                    break;
                }
            }
        }
        session.flush(runner)?;
        let time = session.time + LaunchTime::of(host_time);
        allocated.into_iter().try_for_each(|address| session.free(runner, address).map(drop))?;
        Ok(is_right.then_some(time))
    }

    fn has_answer(
        &self,
        places: &[u64],
        session: &mut Session,
        runner: &mut RunnerClient,
        oracle: &mut Oracle,
    ) -> Result<bool, Failure> {
        'outputs: for (index, output) in self.secret.layout.outputs().enumerate() {
            for address in &places[index..] {
                if let Some(mut data) = session.read(runner, *address, output.bytes())?
                    && self.secret.findings(oracle, index, &mut data)?.is_empty()
                {
                    continue 'outputs;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }
}

#[test]
fn the_first_repetition_is_found_after_a_prelude() {
    let ends = ["aaaa", "abcabc", "zababab", "abcc", "abc", ""]
        .map(|text| first_repetition(text.as_bytes()));
    assert_eq!(ends, [1, 3, 3, 4, 3, 0]);
}
