//! What the judge needs of a runner, so that tests can give it one with no compiler or device.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::device_lock::DeviceLock;
use crate::course::Limits;
use crate::device::{Host, Interface};
use crate::grade::files::Sources;
use crate::protocol::{Reply, Request};
use crate::sandbox::Ending;

pub const MAX_LOG_BYTES: usize = 64 << 10;

pub trait Runner {
    /// Sends any request, moves its bytes, and waits for one reply, all within `time`.
    /// A reply that makes no sense is `InvalidData`.
    fn exchange(
        &mut self,
        request: Option<&Request>,
        bytes: Transfer,
        time: Duration,
    ) -> io::Result<Reply>;
    /// Gives it `time` to end by itself.
    fn wait(&mut self, time: Duration) -> io::Result<Ending>;
    fn stop(&mut self) -> io::Result<Ending>;
    fn bytes_printed(&self) -> u64;
}

pub trait StartRunner: Sync {
    fn start(
        &self,
        target: Target,
        sources: &Sources,
        limits: Limits,
    ) -> io::Result<Box<dyn Runner>>;

    /// One of its runners has had the device to itself.
    fn note_timed(&self) {}
}

/// The bytes that go with a request.
pub enum Transfer<'a> {
    None,
    Send(&'a [u8]),
    Receive(&'a mut [u8]),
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
