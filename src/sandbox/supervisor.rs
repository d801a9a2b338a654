//! The thread that watches one bubblewrap process from its start to its end.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Deserialize;

use super::head_and_tail::HeadAndTail;
use super::usage::Meter;
use super::{Control, Ending, Exit, Limit};
use crate::course::Limits;

const TICK: Duration = Duration::from_millis(10);
const SETUP_TIME: Duration = Duration::from_secs(30);
/// A process can't be ended while it is stuck inside a driver.
const TEARDOWN_TIME: Duration = Duration::from_secs(30);

pub struct Supervisor {
    child: Child,
    output: Option<PipeReader>,
    captured: HeadAndTail,
    limits: Limits,
    control: Arc<Control>,
}

#[derive(Deserialize)]
struct Info {
    #[serde(rename = "child-pid")]
    init_pid: u32,
}

impl Supervisor {
    pub fn new(
        child: Child,
        output: PipeReader,
        captured: HeadAndTail,
        limits: Limits,
        control: Arc<Control>,
    ) -> Self {
        Self { child, output: Some(output), captured, limits, control }
    }

    /// Lets the command start, but only once the sandbox can be measured.
    pub fn attach(&mut self, info: PipeReader, go: &mut PipeWriter) -> io::Result<Meter> {
        let info = Info::deserialize(&mut serde_json::Deserializer::from_reader(info)).ok();
        let started = Instant::now();
        while self.child.try_wait()?.is_none() && started.elapsed() < SETUP_TIME {
            if let Some(info) = &info
                && let Some(meter) = Meter::attach(info.init_pid)
            {
                // Should the host run out of memory after all, this is what it loses.
                let _ = std::fs::write(format!("/proc/{}/oom_score_adj", info.init_pid), "1000");
                go.write_all(b"\n")?;
                return Ok(meter);
            }
            self.collect_output(Duration::from_millis(1))?;
        }
        self.collect_output(TICK)?;
        Err(io::Error::other(match self.captured.text().trim() {
            "" => "the sandbox's processes can't be watched through /proc".to_owned(),
            said => said.to_owned(),
        }))
    }

    pub fn watch(&mut self, meter: &Meter) -> io::Result<Exit> {
        loop {
            let status = self.child.try_wait()?;
            self.collect_output(if status.is_some() { Duration::ZERO } else { TICK })?;
            let flooded = (self.captured.total() > self.limits.output).then_some(Limit::Output);
            if let Some(limit) = flooded.or(meter.read()?.exceeded(&self.limits)) {
                return Ok(Exit::Exceeded(limit));
            }
            if let Some(status) = status {
                return Ok(exit_of(status));
            }
            if let Some(exit) = self.control.stop_reason() {
                return Ok(exit);
            }
        }
    }

    /// Returns when nothing of the sandbox is left.
    pub fn tear_down(mut self, meter: &Meter, exit: Exit) -> io::Result<Ending> {
        if meter.kill_all().is_err() {
            self.child.kill()?;
        }
        let started = Instant::now();
        while self.child.try_wait()?.is_none() || self.output.is_some() || meter.read()?.threads > 0
        {
            if started.elapsed() > TEARDOWN_TIME {
                return Err(io::Error::other(
                    "the sandbox can't be ended; its device may be stuck",
                ));
            }
            self.collect_output(Duration::from_millis(1))?;
        }
        Ok(Ending { exit, output: self.captured.text() })
    }

    /// Reads output for `time`, or, given no time, what is already there.
    fn collect_output(&mut self, time: Duration) -> io::Result<()> {
        let until = Instant::now() + time;
        let mut buffer = [0; 1 << 16];
        loop {
            let left = until.saturating_duration_since(Instant::now());
            let Some(output) = &mut self.output else {
                std::thread::sleep(left);
                return Ok(());
            };
            let timeout = Timespec::try_from(left).map_err(io::Error::other)?;
            match poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&timeout)) {
                Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(()),
                Ok(_) => match output.read(&mut buffer)? {
                    0 => self.output = None,
                    count => {
                        self.control.note_output(&buffer[..count]);
                        self.captured.push(&buffer[..count]);
                    }
                },
                Err(error) => return Err(error.into()),
            }
            if left.is_zero() {
                return Ok(());
            }
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    // Without a code, bubblewrap itself was signalled, which nothing inside can do.
    status.code().map_or(Exit::Signal(libc::SIGKILL), Exit::of_code)
}
