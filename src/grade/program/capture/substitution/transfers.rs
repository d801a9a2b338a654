//! What becomes of a program's uploads and downloads.

use std::sync::Arc;

use super::{Device, Holding, LARGE_UPLOAD_BYTES, MIN_SAMPLES, Substitution, overlap};
use crate::grade::fault::{Failure, Fault, out_of_memory};
use crate::grade::program::capture::recording::{Operation, Replay};
use crate::grade::program::capture::round::RoundOutcome;
use crate::grade::program::capture::uploads::{Content, Data};
use crate::launch::Launch;
use crate::problem::Values;
use crate::report::{Finding, HostFinding, Verdict};

impl Substitution<'_> {
    pub(super) fn overwrite(&mut self, address: u64, bytes: usize) {
        self.holdings.retain(|place, held| !overlap((*place, held.bytes), (address, bytes)));
        self.partial_copies.retain(|&(to, from, size)| {
            ![to, from].iter().any(|place| overlap((*place, size), (address, bytes)))
        });
    }

    fn is_input_size(&self, bytes: usize) -> bool {
        self.layouts.iter().flat_map(|layout| layout.inputs()).any(|input| input.bytes() == bytes)
    }

    /// Returns whether it could be an input.
    pub(super) fn offer(&mut self, address: u64, content: Content) -> bool {
        let is_candidate = self.is_input_size(content.bytes) && !self.is_reading_back;
        if is_candidate {
            self.holdings.insert(
                address,
                Holding {
                    content: content.id,
                    bytes: content.bytes,
                    fingerprint: content.id,
                    is_intact: true,
                },
            );
            self.uploads.add(content);
        } else if self.is_reading_back {
            self.uploads.rule_out(&content);
        }
        is_candidate
    }

    pub(super) fn upload(
        &mut self,
        (server, runner): Device,
        address: u64,
        data: &Arc<Values>,
    ) -> Result<(), Failure> {
        let (fingerprint, bytes) = (data.fingerprint(), data.bytes().len());
        self.overwrite(address, bytes);
        let word = data
            .bytes()
            .first_chunk()
            .filter(|_| data.is_uniform() && (bytes > 4 || !self.is_input_size(bytes)));
        let mut content = match word {
            Some(word) => Content {
                id: address,
                bytes,
                data: Data::Uniform(u32::from_le_bytes(*word)),
                is_unlikely: true,
            },
            None => Content {
                id: fingerprint,
                bytes,
                data: Data::Varied(data.clone()),
                is_unlikely: false,
            },
        };
        if word.is_none() {
            self.uploads.note_size(bytes, self.is_input_size(bytes));
        }
        // The same bytes in a second place are mostly the same input, but two inputs may be equal.
        if self.holdings.values().any(|held| held.content == fingerprint) {
            let twin = Content { id: fingerprint ^ address, is_unlikely: true, ..content.clone() };
            if self.choice.takes_unlikely { content = twin } else { self.uploads.add(twin) }
        }
        if let Some(round) = &mut self.round {
            if let Some(index) = round.input_of(content.id) {
                let secret = &round.secret;
                server.session.write(runner, address, secret.drawn.inputs()[index].bytes())?;
                self.holdings.insert(
                    address,
                    Holding {
                        content: content.id,
                        bytes,
                        fingerprint: secret.fingerprints[index],
                        is_intact: true,
                    },
                );
                self.uploads.add(content);
                self.recording.add(Operation::Input { address, index });
                return Ok(());
            }
            // An answer that is copied through the host goes back as it came.
            let handed = round.own_answer.iter().flatten().flatten().zip(&round.outputs);
            let mut same = handed.filter(|(own, _)| word.is_none() && own.bytes() == data.bytes());
            if let Some((.., actual)) = same.find_map(|(_, output)| output.right.as_ref()) {
                return server.session.write(runner, address, &actual.bytes()[..bytes]).map(drop);
            }
            round.traffic.uploaded(fingerprint, data);
        }
        if word.is_none()
            && self
                .layouts
                .iter()
                .flat_map(|layout| layout.outputs())
                .any(|output| output.bytes() == bytes)
        {
            self.uploads.note_output(fingerprint);
        }
        server.session.write(runner, address, data.bytes())?;
        // An input is replaced before any launch, so it need not be kept.
        let is_replaced = self.offer(address, content) && bytes > LARGE_UPLOAD_BYTES;
        if !is_replaced && (bytes <= LARGE_UPLOAD_BYTES || !self.is_answered()) {
            self.recording.add(Operation::Upload { address, data: data.clone() });
        }
        Ok(())
    }

    /// Returns what the program is given for it.
    pub(super) fn download(
        &mut self,
        (server, runner): Device,
        address: u64,
        data: Values,
        section: usize,
    ) -> Result<Arc<Values>, Failure> {
        let Some(round) = &mut self.round else { return Ok(Arc::new(data)) };
        let (fingerprint, was_answered) = (data.fingerprint(), round.is_answered());
        let (data, output) = match round.section == section {
            true => round.check(&mut self.oracle, address, fingerprint, data)?,
            // This algorithm has launched nothing.
            false => (
                Arc::new(data),
                round.outputs.iter().position(|output| {
                    output.right.as_ref().is_some_and(|right| right.1 == fingerprint)
                }),
            ),
        };
        let input = round.secret.fingerprints.iter().position(|known| *known == fingerprint);
        if let Some(own) = input.and_then(|index| round.own[index].as_ref()) {
            return Ok(own.values()?);
        }
        let own =
            output.map(|index| round.own_output(&mut self.oracle, index)).transpose()?.flatten();
        self.has_shown_secrets |=
            own.as_ref().is_none_or(|own| own.bytes().len() < data.bytes().len());
        if output.is_none() {
            round.traffic.saw(fingerprint, &data);
            self.is_reading_back = !round.is_answered();
        } else if round.is_answered() {
            self.uploads.forget();
            self.is_reading_back = false;
            if !was_answered {
                self.weigh((server, runner))?;
            }
        }
        match own {
            Some(own) if own.bytes().len() < data.bytes().len() => {
                let mut padded = data.try_clone().map_err(out_of_memory)?;
                padded.bytes_mut()[..own.bytes().len()].copy_from_slice(own.bytes());
                Ok(Arc::new(padded))
            }
            own => Ok(own.unwrap_or(data)),
        }
    }

    /// At a round's first answer: whether the device made it, and how quickly.
    fn weigh(&mut self, (server, runner): Device) -> Result<(), Fault> {
        let Some(round) = self.round.as_mut().filter(|round| round.counts) else { return Ok(()) };
        let rights = || round.outputs.iter().filter_map(|output| output.right.as_ref());
        let is_uploaded = rights().any(|(_, fingerprint, data)| {
            data.bytes().len() > 64 && round.own.is_empty() && self.uploads.has_output(*fingerprint)
        });
        let suspicion = is_uploaded
            .then(|| Finding::error(HostFinding::AnswerUploaded))
            .or(round.traffic.finding());
        let narrow = |sides: &[u64]| sides.iter().map(|side| *side as u32).collect();
        let launch = self.recording.first_launch().map(|call| Launch {
            global: narrow(&call.global),
            local: narrow(&call.local),
            shared: None,
        });
        let is_timed = self
            .ended
            .iter()
            .any(|end| (end.section, end.instance) == (round.section, round.instance));
        round.first_answer = Some(match suspicion {
            Some(finding) if finding.verdict() == Verdict::Unjudged => {
                RoundOutcome::Unsure(finding.into())
            }
            Some(finding) => RoundOutcome::Failed(vec![finding]),
            None if is_timed || runner.device().is_simulator() => {
                RoundOutcome::Right { times: Vec::new(), launch: Launch::default(), launches: 0 }
            }
            None => {
                let replay = Replay {
                    target: runner.target(),
                    limits: runner.limits(),
                    timeout: server.session.timeout,
                    server,
                    secret: &round.secret,
                    places: rights().map(|(address, ..)| *address).collect(),
                    min_samples: MIN_SAMPLES[usize::from(self.oracle.task.speed.is_none())],
                };
                let (times, launches) = self.recording.time(&replay, &mut self.oracle)?;
                RoundOutcome::Right { times, launch: launch.unwrap_or_default(), launches }
            }
        });
        Ok(())
    }
}
