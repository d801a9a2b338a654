//! The sandbox in which host code runs. Its clock runs only while it is not waiting for the judge.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::calls::HostCall;
use crate::grade::fault::{Failure, Fault};
use crate::host_calls::{Status, receive, send};
use crate::report::{CrashCause, Finding, HostFinding};
use crate::sandbox::{Confined, Content, Ending, Exit, GivenFile};

/// Their paths inside a sandbox.
pub const STAND_IN: &str = "/gpugrade/lib/libstand-in.so";
pub const CAPTURE_SCRIPT: &str = "/gpugrade/capture.sh";

pub fn stand_in_files() -> [GivenFile<'static>; 2] {
    static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand-in.so"));
    [(STAND_IN, LIBRARY), (CAPTURE_SCRIPT, include_bytes!("capture.sh"))]
        .map(|(path, bytes)| GivenFile { path: path.to_owned(), content: Content::Data(bytes) })
}

pub struct HostProcess {
    confined: Confined,
    max_transfer: u64,
    /// Of its own time and the device's.
    pub time_left: Duration,
    /// When it got its last reply.
    resumed: Instant,
}

impl HostProcess {
    pub fn new(confined: Confined, time: Duration, max_transfer: u64) -> Self {
        confined.restart_clock(time);
        Self { confined, max_transfer, time_left: time, resumed: Instant::now() }
    }

    /// With how long the process worked before it. `None` once it has ended.
    pub fn next_call(&mut self) -> Result<Option<(HostCall, Duration)>, Failure> {
        let channel = &mut self.confined.channel;
        let call = receive(channel).and_then(|head| {
            let worked = self.resumed.elapsed();
            Ok((HostCall::read(&head, channel, self.max_transfer)?, worked))
        });
        match call {
            Ok(call) => {
                self.confined.pause_clock();
                self.spend(self.resumed.elapsed());
                Ok(Some(call))
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(Finding::error(HostFinding::Crash(CrashCause::Garbled)).into())
            }
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Err(Fault::new("the judge has no memory for a transfer", error).into())
            }
            Err(_) => Ok(None),
        }
    }

    pub fn reply(&mut self, status: Status, numbers: &[u64], bytes: &[u8]) {
        self.confined.restart_clock(self.time_left);
        let started = Instant::now();
        // If it has ended, the next call shows that.
        let _ = send(&mut self.confined.channel, status as u64, numbers, bytes);
        self.spend(started.elapsed());
        self.resumed = Instant::now();
    }

    pub fn spend(&mut self, time: Duration) {
        self.time_left = self.time_left.saturating_sub(time);
    }

    /// After its last call.
    pub fn wait(mut self) -> Result<Ending, Fault> {
        match self.confined.wait().map_err(|error| Fault::new("the sandbox failed", error))? {
            Ending { exit: Exit::Stopped, .. } => Err(Fault::new("the sandbox", "it was stopped")),
            ending => Ok(ending),
        }
    }

    pub fn stop(mut self) -> Result<Ending, Fault> {
        self.confined.stop().map_err(|error| Fault::new("the sandbox failed", error))
    }

    /// The GPU function or library that the loader or the linker could not find, by its `output`.
    pub fn lack_in(output: &str) -> Option<Finding> {
        static LACK: LazyLock<Regex> = LazyLock::new(|| {
            let names = r"(?:cl|cu|cuda|cublas|cufft|curand|cusparse|cusolver|cudnn)[A-Z]\w+|__cuda\w+|lib(?:cu|nv|npp)\w+\.so[.\d]*";
            Regex::new(&format!(r"(?:undefined symbol: |undefined reference to .|loading shared libraries: )({names})")).expect("a valid pattern")
        });
        LACK.captures(output).map(|found| Finding::error(HostFinding::Lacks(found[1].to_owned())))
    }
}
