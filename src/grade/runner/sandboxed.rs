//! The real runner: `gpugrade-runner` in a sandbox of its own.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::interface::{MAX_LOG_BYTES, Runner, StartRunner, Target, Transfer};
use crate::course::Limits;
use crate::device::{Interface, RUNNER};
use crate::grade::files::Sources;
use crate::protocol::{Reply, Request, receive, send};
use crate::sandbox::{Confined, Content, Ending, GivenFile, Sandbox, Spec};

pub(super) const START_TIME: Duration = Duration::from_secs(120);
const TUNING: [(&str, &str); 2] = [
    // Huge pages for the heap. Without them, compilers spend a fifth of their time on page faults.
    ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"),
    // A runner has one queue. Making NVIDIA's usual eight takes most of the time to open a device.
    ("CUDA_DEVICE_MAX_CONNECTIONS", "1"),
];

pub struct Sandboxed;

impl StartRunner for Sandboxed {
    fn start(
        &self,
        target: Target,
        sources: &Sources,
        limits: Limits,
    ) -> io::Result<Box<dyn Runner>> {
        let (host, files) = ((&*target.host.sandbox, &*target.host.runner), sources.given_files());
        Ok(Box::new(spawn(host, target.device, files, limits, target.cancel.clone())?))
    }
}

pub(super) fn spawn<'a>(
    (sandbox, program): (&dyn Sandbox, &'a Path),
    device: &Interface,
    files: impl IntoIterator<Item = GivenFile<'a>>,
    limits: Limits,
    cancel: CancellationToken,
) -> io::Result<Confined> {
    let runner = GivenFile { path: RUNNER.to_owned(), content: Content::Executable(program) };
    let mut access = device.access.clone();
    access.environment.extend(TUNING.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let confined = sandbox.spawn(Spec {
        command: vec![RUNNER.to_owned(), "serve".to_owned()],
        files: files.into_iter().chain([runner]).collect(),
        access: &access,
        limits,
        kept_output: MAX_LOG_BYTES,
        wall_time: START_TIME,
        cancel,
    })?;
    confined.pause_clock();
    Ok(confined)
}

impl Runner for Confined {
    fn exchange(
        &mut self,
        request: Option<&Request>,
        bytes: Transfer,
        time: Duration,
    ) -> io::Result<Reply> {
        self.restart_clock(time);
        let channel = &mut self.channel;
        let sent = request.map_or(Ok(()), |request| send(channel, request));
        let moved = sent.and_then(|()| match bytes {
            Transfer::None => Ok(()),
            Transfer::Send(bytes) => channel.write_all(bytes),
            Transfer::Receive(bytes) => channel.read_exact(bytes),
        });
        let reply = moved.and_then(|()| receive(channel));
        self.pause_clock();
        reply
    }

    fn wait(&mut self, time: Duration) -> io::Result<Ending> {
        self.restart_clock(time);
        Confined::wait(self)
    }

    fn stop(&mut self) -> io::Result<Ending> {
        Confined::stop(self)
    }

    fn bytes_printed(&self) -> u64 {
        Confined::bytes_printed(self)
    }
}
