//! What the judge needs of a runner, so that tests can give it one with no compiler or device.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::device_lock::DeviceLock;
use crate::course::Limits;
use crate::device::{Host, Interface};
use crate::grade::files::Sources;
use crate::problem::Spots;
use crate::protocol::{Reply, Request};
use crate::sandbox::Ending;

pub const MAX_LOG_BYTES: usize = 64 << 10;

pub trait Runner {
    /// Sends any request, moves its words, and waits for one reply, all within `time`.
    /// A reply that makes no sense is `InvalidData`.
    fn exchange(
        &mut self,
        request: Option<&Request>,
        words: Transfer,
        time: Duration,
    ) -> io::Result<Reply>;
    /// Tells it that no request will follow.
    fn hang_up(&mut self);
    /// Gives it `time` to end by itself.
    fn wait(&mut self, time: Duration) -> io::Result<Ending>;
    fn stop(&mut self) -> io::Result<Ending>;
}

pub trait StartRunner: Sync {
    fn start(
        &self,
        target: Target,
        sources: &Sources,
        setup: &Setup,
    ) -> io::Result<Box<dyn Runner>>;
}

/// The words that go with a request.
pub enum Transfer<'a> {
    None,
    Send(&'a Spots, &'a [u32]),
    Receive(&'a mut [u32]),
}

/// Where a job's runners run: one device, through one API.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub host: &'a Host,
    pub device: &'a Interface,
    pub runners: &'a dyn StartRunner,
    pub lock: &'a DeviceLock,
    pub cancel: &'a CancellationToken,
}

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
