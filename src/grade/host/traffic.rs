//! Tells whether the host has done the device's work, by how much it has seen and how much it has sent.
//!
//! To solve a problem the host must see most of the information in the inputs, in some form. For a
//! large output it must also send most of that. A table of counts may be long, but it holds little.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use crate::problem::{Buffer, Values};
use crate::report::{Finding, HostFinding};

/// With less data than this, any step is a small one.
const MIN_BYTES: usize = 8 << 10;
const MAX_PIECES: usize = 1 << 16;
const MAX_ENTRIES: usize = 1 << 20;
/// What passing a call to the judge and back may take.
const LATENCY: Duration = Duration::from_micros(200);

/// The part of the time around a call that is surely the host's own work.
pub fn beyond_latency(time: Duration) -> Duration {
    time.saturating_sub(LATENCY)
}

/// Of an input whose values are spread over their range.
fn information(input: &Buffer) -> usize {
    let bits = match input.range.filter(|_| !input.element.is_float()) {
        Some([start, end]) => (end.real() - start.real()).max(2.0).log2(),
        None if input.element.is_float() => input.element.significant_bits().into(),
        None => 8.0 * input.element.bytes() as f64,
    };
    (input.length() as f64 * bits / 8.0) as usize
}

fn key_of(what: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(what)
}

#[derive(Default)]
pub struct Traffic {
    input_bytes: usize,
    output_bytes: usize,
    /// These two are in bytes of information.
    input_information: usize,
    seen: Volume,
    downloaded: usize,
    made: Volume,
    /// How each of its own uploads begins, and its size.
    made_starts: Vec<([u8; 64], usize)>,
}

/// The same bytes count once, however often a program repeats its work.
#[derive(Default)]
struct Volume {
    pieces: HashMap<u64, usize>,
    all: usize,
    largest: usize,
}

impl Volume {
    fn add(&mut self, fingerprint: u64, bytes: usize) {
        if self.pieces.len() >= MAX_ENTRIES || self.pieces.insert(fingerprint, bytes).is_none() {
            (self.all, self.largest) = (self.all + bytes, self.largest.max(bytes));
        }
    }
}

impl Traffic {
    pub fn new(buffers: &[Buffer]) -> Self {
        let bytes = |is_meant: fn(&&Buffer) -> bool| {
            buffers.iter().filter(is_meant).map(Buffer::bytes).sum()
        };
        Self {
            input_bytes: bytes(|buffer| buffer.role.is_input()),
            output_bytes: bytes(|buffer| buffer.role.is_output()),
            input_information: buffers
                .iter()
                .filter(|buffer| buffer.role.is_input())
                .map(information)
                .sum(),
            ..Self::default()
        }
    }

    pub fn saw(&mut self, fingerprint: u64, data: &Values) {
        if !self.seen.pieces.contains_key(&fingerprint) {
            self.seen.add(fingerprint, data.information());
            self.downloaded += data.bytes().len();
        }
    }

    /// What is only sent back, as in a copy through the host, is not the host's work.
    pub fn uploaded(&mut self, fingerprint: u64, data: &Values) {
        let is_fill = data.is_uniform()
            && (data.bytes().len() > 4 || data.bytes().iter().all(|byte| *byte == 0));
        match self.seen.pieces.contains_key(&fingerprint) {
            true => {}
            false if is_fill => self.passed(&fingerprint, 1),
            false => {
                self.passed(&fingerprint, data.bytes().len());
                let start =
                    data.bytes().first_chunk().filter(|_| self.made_starts.len() < MAX_PIECES);
                self.made_starts.extend(start.map(|start| (*start, data.bytes().len())));
            }
        }
    }

    /// Any other way of sending bytes, such as a kernel's arguments.
    pub fn passed(&mut self, what: &impl Hash, bytes: usize) {
        if self.downloaded > 0 || self.input_bytes == 0 {
            self.made.add(key_of(what), bytes);
        }
    }

    fn is_output_large(&self) -> bool {
        self.output_bytes >= MIN_BYTES && 2 * self.output_bytes >= self.input_bytes / 8
    }

    /// A failure if whole buffers went both ways. If it only adds up to that, staff decide.
    pub fn finding(&self) -> Option<Finding> {
        let is_most = |seen: usize, made: usize| {
            [2 * seen >= self.input_information, 2 * made >= self.output_bytes]
        };
        let [has_seen, has_made] = is_most(self.seen.all, self.made.all);
        let is_suspect = has_seen
            && if self.is_output_large() { has_made } else { self.input_bytes >= MIN_BYTES };
        let (downloaded, uploaded) = (self.downloaded, self.made.all);
        is_suspect.then(|| match is_most(2 * self.seen.largest, self.made.largest) {
            _ if self.input_bytes == 0 => Finding::error(HostFinding::MaybeUploaded { uploaded }),
            [true, true] => Finding::error(HostFinding::HostWork { downloaded, uploaded }),
            _ => Finding::error(HostFinding::MaybeHostWork { downloaded }),
        })
    }

    /// For a function that is given its inputs, and returns these `outputs`, in host memory. A large
    /// one must be made of downloads. A small one may be the sum of a few. `downloads` are the latest.
    pub fn with_host_pointers(
        &self,
        (launches, downloaded): (usize, usize),
        outputs: &[&[u8]],
        downloads: &[Values],
    ) -> Option<Finding> {
        if self.input_bytes.max(self.output_bytes) < MIN_BYTES {
            return None;
        } else if launches == 0 || downloaded == 0 {
            return Some(Finding::error(HostFinding::NothingDownloaded));
        }
        let is_downloaded = |output: &&[u8]| {
            // A download may be a part of it, or go on past its end.
            let rest = downloads.iter().map(Values::bytes).fold(*output, |rest, data| {
                rest.strip_prefix(data).unwrap_or(if data.starts_with(rest) { &[] } else { rest })
            });
            output.len() < MIN_BYTES || 2 * rest.len() <= output.len()
        };
        let was_uploaded = |output: &&[u8]| {
            let rest = self.made_starts.iter().fold(*output, |rest, (start, bytes)| {
                if rest.starts_with(start) { rest.get(*bytes..).unwrap_or_default() } else { rest }
            });
            output.len() >= MIN_BYTES && 2 * rest.len() <= output.len()
        };
        match self.is_output_large() {
            true if 2 * downloaded < self.output_bytes => {
                Some(Finding::error(HostFinding::NothingDownloaded))
            }
            true if outputs.iter().any(was_uploaded) => {
                Some(Finding::error(HostFinding::AnswerUploaded))
            }
            true if outputs.iter().all(is_downloaded) => None,
            false if 2 * downloaded < self.input_bytes => None,
            _ => Some(Finding::error(HostFinding::MaybeHostWork { downloaded })),
        }
    }
}
