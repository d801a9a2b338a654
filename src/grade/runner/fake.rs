//! A runner whose kernel is a closure, for quick tests of the judge. It knows one problem: the
//! transpose of `in` into `out`.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::interface::{Runner, StartRunner, Target, Transfer};
use crate::api::Element;
use crate::course::Limits;
use crate::grade::files::Sources;
use crate::launch::{Argument, Step};
use crate::problem::CHUNK_BYTES;
use crate::protocol::{Checksum, Compiled, KernelFacts, ParameterKind, Reply, Request};
use crate::sandbox::{Access, Confined, Ending, Exit, Sandbox, Spec};

/// What a kernel sees of one launch.
pub struct FakeLaunch<'a> {
    pub input: &'a mut [u32],
    /// With what lies past its end.
    pub output: &'a mut [u32],
    pub width: usize,
    pub height: usize,
    /// How many runners had the student's kernel before this one.
    pub runner: usize,
    /// How many launches this runner has made before.
    pub index: usize,
    pub bytes_printed: &'a mut u64,
}

/// An error is how the runner ends.
pub type FakeKernel = fn(&mut FakeLaunch) -> Result<(), Exit>;

pub fn transpose(launch: &mut FakeLaunch) -> Result<(), Exit> {
    for (index, value) in launch.input.iter().enumerate() {
        launch.output[index % launch.width * launch.height + index / launch.width] = *value;
    }
    Ok(())
}

pub struct FakeRunners {
    pub student: FakeKernel,
    /// For the health check and the reference.
    pub known: FakeKernel,
    pub started: AtomicUsize,
}

struct FakeRunner {
    kernel: FakeKernel,
    number: usize,
    launches: usize,
    /// Each with the length of its guard.
    buffers: HashMap<String, (Vec<u32>, usize)>,
    step: Option<Step>,
    exit: Exit,
    bytes_printed: u64,
}

pub struct NoSandbox;

impl Sandbox for NoSandbox {
    fn spawn(&self, _: Spec) -> io::Result<Confined> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn shows(&self, _: &Path, _: &Access) -> bool {
        false
    }
}

impl StartRunner for FakeRunners {
    fn start(&self, _: Target, sources: &Sources, _: Limits) -> io::Result<Box<dyn Runner>> {
        let (kernel, number) = match sources.main.as_str().starts_with("known.") {
            true => (self.known, 0),
            false => (self.student, self.started.fetch_add(1, Ordering::Relaxed)),
        };
        Ok(Box::new(FakeRunner {
            kernel,
            number,
            launches: 0,
            buffers: HashMap::new(),
            step: None,
            exit: Exit::Stopped,
            bytes_printed: 0,
        }))
    }
}

impl FakeRunner {
    fn bytes(&mut self, buffer: &str) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.buffers.get_mut(buffer).unwrap().0)
    }

    fn launch(&mut self) -> io::Result<Reply> {
        let [.., Argument::Scalar(width), Argument::Scalar(height)] =
            self.step.take().unwrap().call().unwrap().arguments[..]
        else {
            panic!("no transpose")
        };
        let [(input, guard), (output, _)] =
            self.buffers.get_disjoint_mut(["in", "out"]).map(Option::unwrap);
        let (width, height, started) = (width.bits as usize, height.bits as usize, Instant::now());
        let (input, output) = (&mut input[*guard..][..width * height], &mut output[*guard..]);
        let outcome = (self.kernel)(&mut FakeLaunch {
            input,
            output,
            width,
            height,
            runner: self.number,
            index: self.launches,
            bytes_printed: &mut self.bytes_printed,
        });
        self.launches += 1;
        outcome.map_err(|exit| {
            self.exit = exit;
            io::Error::from(io::ErrorKind::UnexpectedEof)
        })?;
        Ok(Reply::Finished { nanoseconds: started.elapsed().as_nanos() as u64 })
    }
}

impl Runner for FakeRunner {
    fn exchange(
        &mut self,
        request: Option<&Request>,
        bytes: Transfer,
        _: Duration,
    ) -> io::Result<Reply> {
        match (request, bytes) {
            (None, _) => return self.launch(),
            (Some(Request::Launch { steps, .. }), _) => {
                self.step = steps.first().cloned();
                return Ok(Reply::Started);
            }
            (Some(Request::Compile(_)), _) => {
                let (buffer, size) =
                    (ParameterKind::Buffer(None), ParameterKind::Scalar(Element::Uint));
                let parameters = vec![buffer, buffer, size, size];
                let outcome =
                    Compiled::Kernel(KernelFacts { parameters, ..KernelFacts::default() });
                return Ok(Reply::Compiled { log: String::new(), outcome });
            }
            (Some(Request::Allocate { buffer, bytes, guard }), _) => {
                self.buffers.insert(buffer.clone(), (vec![0; (bytes + 2 * guard) / 4], guard / 4));
            }
            (Some(Request::Fill { buffer, start, bytes, word }), _) => {
                bytemuck::cast_slice_mut(&mut self.bytes(buffer)[*start..][..*bytes]).fill(*word)
            }
            (Some(Request::Write(runs)), Transfer::Send(bytes)) => {
                self.bytes(&runs.buffer)[runs.starts[0]..][..runs.bytes].copy_from_slice(bytes);
            }
            (Some(Request::Draw { buffer, start, array, .. }), _) => {
                let values = array.draw()?;
                self.bytes(buffer)[*start..][..values.bytes().len()]
                    .copy_from_slice(values.bytes());
            }
            (Some(Request::Checksum { buffer, chunks, key }), _) => {
                let guard = 4 * self.buffers[buffer].1;
                let sums = key.sums(&self.bytes(buffer)[guard..][..chunks * CHUNK_BYTES]);
                return Ok(Reply::Checksum(Some(Checksum::of(&sums))));
            }
            (Some(Request::Read(runs)), Transfer::Receive(bytes)) => {
                for (start, chunk) in runs.starts.iter().zip(bytes.chunks_mut(runs.bytes)) {
                    chunk.copy_from_slice(&self.bytes(&runs.buffer)[*start..][..runs.bytes]);
                }
            }
            _ => {}
        }
        Ok(Reply::Done)
    }

    fn wait(&mut self, _: Duration) -> io::Result<Ending> {
        self.stop()
    }

    fn stop(&mut self) -> io::Result<Ending> {
        Ok(Ending { exit: self.exit, output: String::new() })
    }

    fn bytes_printed(&self) -> u64 {
        self.bytes_printed
    }
}
