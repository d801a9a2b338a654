//! Puts the judge's inputs in place of a program's own, and finds the answer among its downloads.
//!
//! A right answer is not passed on. The program gets the oracle's answer for its own inputs instead,
//! so its own checks agree and it goes on to its next algorithm.
//!
//! Uses: `recording`, `round`, `sections`, `uploads`.

mod transfers;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::recording::{Operation, Recording};
use super::round::{Layout, Round, RoundEnd, RoundOutcome, Secret, input_unseen};
use super::sections::Sections;
use super::uploads::{Choice, Content, Data, Uploads};
use crate::course::ProgramProblem;
use crate::grade::fault::{Failure, Fault};
use crate::grade::host::{HostCall, LaunchCall, POISON, Response, Server, beyond_latency};
use crate::grade::oracle::Oracle;
use crate::grade::runner::{LaunchTime, RunnerClient};
use crate::host_calls::Status;
use crate::problem::Seed;
use crate::report::{Finding, HostFinding};

const LARGE_UPLOAD_BYTES: usize = 1 << 20;
const MAX_PARTIAL_COPIES: usize = 1 << 16;
const MAX_ROUNDS: usize = 1000;
/// With speed points, and without.
const MIN_SAMPLES: [usize; 2] = [5, 1];

pub struct Substitution<'a> {
    oracle: Oracle<'a>,
    layouts: Vec<Rc<Layout>>,
    choice: Choice,
    seed: Seed,
    uploads: Uploads,
    /// By their addresses.
    holdings: BTreeMap<u64, Holding>,
    /// Out of holdings, since the last launch: to, from and size.
    partial_copies: Vec<(u64, u64, usize)>,
    round: Option<Round>,
    /// An instance whose inputs were worked on before the first algorithm. They stay for all.
    prepared: Option<(usize, Rc<Secret>)>,
    ended: Vec<RoundEnd>,
    recording: Recording,
    /// Since the last launch, the program has downloaded something that it may be working on.
    is_reading_back: bool,
    has_shown_secrets: bool,
}

/// A place on the device to which a possible input was uploaded or copied.
#[derive(Clone, Copy)]
struct Holding {
    content: u64,
    bytes: usize,
    /// Of what was put there: the program's data, or ours.
    fingerprint: u64,
    /// No kernel can have changed it.
    is_intact: bool,
}

pub struct Substituted {
    pub rounds: Vec<RoundEnd>,
    /// For each instance, what to say if it was never begun.
    pub unseen: Vec<Option<Finding>>,
    /// Or why there are too many.
    pub other_choices: Result<Vec<Choice>, HostFinding>,
    /// The program has seen data that its own checks can't agree with.
    pub has_shown_secrets: bool,
}

type Device<'d, 'r> = (&'d mut Server, &'d mut RunnerClient<'r>);

/// Each is an address and a size.
fn overlap(one: (u64, usize), other: (u64, usize)) -> bool {
    one.0 < other.0 + other.1 as u64 && other.0 < one.0 + one.1 as u64
}

impl<'a> Substitution<'a> {
    pub fn new(
        oracle: Oracle<'a>,
        problem: &ProgramProblem,
        choice: Choice,
        seed: Seed,
    ) -> Result<Self, Fault> {
        let mut layouts = Vec::new();
        for shape in problem.shapes(oracle.spec) {
            layouts.push(Rc::new(Layout {
                buffers: oracle.spec.buffers(&shape)?,
                case: shape.into(),
            }));
        }
        Ok(Self {
            oracle,
            layouts,
            choice,
            seed,
            uploads: Uploads::default(),
            holdings: BTreeMap::new(),
            partial_copies: Vec::new(),
            round: None,
            prepared: None,
            ended: Vec::new(),
            recording: Recording::default(),
            is_reading_back: false,
            has_shown_secrets: false,
        })
    }

    /// Answers any call but a launch.
    pub fn answer(
        &mut self,
        (server, runner): Device,
        call: &HostCall,
        section: usize,
    ) -> Result<Response, Failure> {
        let response = match *call {
            HostCall::Upload { address, ref data }
                if server.session.holds(address, data.bytes().len()) =>
            {
                self.upload((server, runner), address, data)?;
                return Ok(Response::new(Status::Done, &[]));
            }
            HostCall::Download { address, bytes } if self.round.is_some() => {
                match server.session.read(runner, address, bytes)? {
                    Some(data) => {
                        return self
                            .download((server, runner), address, data, section)
                            .map(Response::of_data);
                    }
                    None => server.answer(runner, call)?,
                }
            }
            _ => server.answer(runner, call)?,
        };
        match *call {
            _ if response.status != Status::Done => {}
            HostCall::Allocate { bytes, .. } => {
                self.recording.add(Operation::Allocate { address: response.numbers[0], bytes })
            }
            HostCall::Free(address) => {
                self.holdings.retain(|place, _| server.session.holds(*place, 0));
                self.recording.add(Operation::Free(address));
            }
            HostCall::Fill { address, bytes, word } => {
                self.overwrite(address, bytes);
                self.offer(
                    address,
                    Content { id: address, bytes, data: Data::Uniform(word), is_unlikely: true },
                );
                self.round.iter_mut().for_each(|round| round.traffic.passed(&(address, word), 1));
                self.recording.add(Operation::Fill { address, bytes, word });
            }
            HostCall::Copy { to, from, bytes } => {
                let copied = self.holdings.get(&from).copied().filter(|held| held.bytes <= bytes);
                self.overwrite(to, bytes);
                self.holdings.extend(copied.map(|held| (to, held)));
                let is_from_input = self
                    .holdings
                    .iter()
                    .any(|(place, held)| overlap((*place, held.bytes), (from, bytes)));
                if copied.is_none()
                    && is_from_input
                    && self.partial_copies.len() < MAX_PARTIAL_COPIES
                {
                    self.partial_copies.push((to, from, bytes));
                }
                self.recording.add(Operation::Copy { to, from, bytes });
            }
            _ => {}
        }
        Ok(response)
    }

    /// The program has worked this long since its last call.
    pub fn worked(&mut self, time: Duration) {
        if self.is_reading_back && !self.is_answered() {
            self.recording.add(Operation::HostWork(beyond_latency(time)));
        }
    }

    fn is_answered(&self) -> bool {
        self.round.as_ref().is_some_and(Round::is_answered)
    }

    /// Starts a round if this launch does, and puts the secret inputs wherever the program's own are.
    pub fn before_launch(
        &mut self,
        (server, runner): Device,
        sections: &Sections,
    ) -> Result<(), Failure> {
        let section = sections.current();
        let matched = |layout: &Rc<Layout>| self.uploads.matched(&layout.inputs(), &self.choice);
        let is_open = self
            .round
            .as_ref()
            .is_some_and(|round| round.section == section && !round.is_answered());
        if !is_open {
            // The instance that has the most inputs, some of them new. Among equals, one that is not yet solved.
            let rank = |(instance, layout): (usize, &Rc<Layout>)| {
                let found: Vec<_> = matched(layout).into_iter().flatten().collect();
                let is_unsolved = self
                    .ended
                    .iter()
                    .map(|end| end.instance)
                    .chain(self.round.iter().map(|round| round.instance))
                    .all(|solved| solved != instance);
                let has_news = found.iter().any(|content| self.uploads.is_new(content))
                    || (layout.inputs().is_empty() && self.round.is_none());
                has_news.then_some((found.len(), is_unsolved, std::cmp::Reverse(instance)))
            };
            let new = self
                .layouts
                .iter()
                .enumerate()
                .filter_map(rank)
                .max()
                .map(|(.., instance)| instance.0);
            let same = self
                .round
                .as_ref()
                .filter(|round| round.section != section)
                .map(|round| round.instance);
            if let Some(instance) = new.or(same) {
                self.start_round((server, runner), instance, new.is_some(), sections)?;
            }
        }
        self.is_reading_back = false;
        let Some(round) = &mut self.round else { return Ok(()) };
        round.other_downloads.clear();
        for (own, found) in round
            .own
            .iter_mut()
            .zip(self.uploads.matched(&round.secret.layout.inputs(), &self.choice))
        {
            *own = own.take().or(found);
        }
        let mut copies = std::mem::take(&mut self.partial_copies);
        let mut replaced = Vec::new();
        for (address, mut held) in std::mem::take(&mut self.holdings) {
            if let Some(index) = round
                .input_of(held.content)
                .filter(|index| round.secret.fingerprints[*index] != held.fingerprint)
            {
                if !held.is_intact
                    && server
                        .session
                        .read(runner, address, held.bytes)?
                        .is_none_or(|now| now.fingerprint() != held.fingerprint)
                {
                    continue;
                }
                server.session.write(
                    runner,
                    address,
                    round.secret.drawn.inputs()[index].bytes(),
                )?;
                held.fingerprint = round.secret.fingerprints[index];
                self.recording.add(Operation::Input { address, index });
                replaced.push((address, held.bytes));
            }
            self.holdings.insert(address, Holding { is_intact: false, ..held });
        }
        copies.retain(|&(_, from, bytes)| {
            replaced.iter().any(|input| overlap(*input, (from, bytes)))
        });
        for (to, from, bytes) in copies {
            server.session.copy(runner, to, from, bytes)?;
            self.recording.add(Operation::Copy { to, from, bytes });
        }
        Ok(())
    }

    fn start_round(
        &mut self,
        (server, runner): Device,
        instance: usize,
        has_new_inputs: bool,
        sections: &Sections,
    ) -> Result<(), Failure> {
        if self.ended.len() >= MAX_ROUNDS {
            return Err(Finding::error(HostFinding::Lacks("this many instances".to_owned())).into());
        }
        let (section, mut last) = (sections.current(), self.round.take());
        let found = self.uploads.matched(&self.layouts[instance].inputs(), &self.choice);
        let is_preparation = |last: &&Round| last.section == 0 && !last.is_answered();
        let prepared =
            last.as_ref().filter(is_preparation).map(|last| (last.instance, last.secret.clone()));
        let goes_on = prepared.as_ref().is_some_and(|(known, _)| *known == instance);
        self.prepared = prepared
            .or(self.prepared.take())
            .filter(|(known, _)| *known == instance && (goes_on || !has_new_inputs));
        let seed = self.seed.child(format!("{section} {}", self.ended.len()));
        let secret = match &self.prepared {
            Some((_, secret)) => secret.clone(),
            None => Rc::new(Secret::draw(&mut self.oracle, &self.layouts[instance], seed)?),
        };
        let mut round = Round::new(section, instance, sections.counts(section), secret);
        round.own = found.into_iter().map(|found| found.filter(|_| has_new_inputs)).collect();
        if let Some(last) = &mut last {
            self.erase_answers((server, runner), last)?;
            if last.instance == instance {
                round.follow(last, |old| self.holdings.values().any(|held| held.content == old));
            }
            match goes_on {
                true => round.traffic = std::mem::take(&mut last.traffic),
                false => self.recording.start_algorithm(&server.session),
            }
        } else if round.own.is_empty() {
            round.traffic.passed(&"before the first launch", self.uploads.varied_bytes);
        }
        self.round = Some(round);
        Ok(self.end(last)?)
    }

    /// Poisons what a round has left of its answer. If its inputs stay, that may be in any buffer.
    fn erase_answers(&mut self, (server, runner): Device, last: &Round) -> Result<(), Failure> {
        for (index, (output, state)) in last.secret.layout.outputs().zip(&last.outputs).enumerate()
        {
            let downloaded = state.right.iter().map(|(address, ..)| *address);
            let any = server.allocations().into_iter().filter(|_| self.prepared.is_some());
            for address in Vec::from_iter(downloaded.chain(any)) {
                if let Some(mut now) = server.session.read(runner, address, output.bytes())?
                    && !last.secret.fingerprints.contains(&now.fingerprint())
                    && last.secret.findings(&mut self.oracle, index, &mut now)?.is_empty()
                {
                    server.session.fill(runner, address, output.bytes() / 4 * 4, POISON)?;
                }
            }
        }
        Ok(())
    }

    pub fn launched(&mut self, call: &LaunchCall, time: LaunchTime) {
        self.round.iter_mut().for_each(|round| round.traffic.passed(call, call.values.len()));
        if !self.is_answered() {
            self.recording.add(Operation::Launch(call.clone(), time));
        }
    }

    fn end(&mut self, round: Option<Round>) -> Result<(), Fault> {
        if let Some(round) = round.filter(|round| round.counts) {
            self.ended.push(round.end(&mut self.oracle, &self.uploads)?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Substituted, Fault> {
        let (last, failed) = (self.round.take(), |end: &&RoundEnd| {
            !matches!(end.outcome, RoundOutcome::Right { .. })
        });
        self.end(last)?;
        let unseen = |layout: &Rc<Layout>| {
            layout.inputs().first().map(|input| input_unseen(input, &layout.case, &self.uploads))
        };
        let doubted = &self.layouts[self.ended.iter().find(failed).map_or(0, |end| end.instance)];
        let other_choices =
            match !self.ended.is_empty() && !self.ended.iter().any(|end| failed(&end)) {
                true => Ok(Vec::new()),
                false => self.uploads.other_choices(&doubted.inputs(), &self.choice),
            };
        Ok(Substituted {
            unseen: self.layouts.iter().map(unseen).collect(),
            other_choices: other_choices
                .map_err(|(input, count)| HostFinding::Ambiguous { input, count }),
            rounds: self.ended,
            has_shown_secrets: self.has_shown_secrets,
        })
    }
}
