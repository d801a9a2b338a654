//! Where student code runs. One interface, and one set of limits.
//!
//! Uses: `course`, `text`.

mod bubblewrap;
mod detour;
pub mod docker;
mod head_and_tail;
pub mod proofs;
mod seccomp;
mod supervisor;
mod usage;
mod watchdog;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use bubblewrap::{Bubblewrap, SYSTEM_FOLDERS};

use crate::course::Limits;

const NOBODY: u32 = 65534;
/// Set where a command answers on descriptor 3, and not on its standard input.
pub const ANSWERS_APART: &str = "GPUGRADE_ANSWERS_APART";
/// Unless one is given, the only folder that can be written to.
pub const SCRATCH: &str = "/tmp";

/// Looks a program up on the host's `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    found?.canonicalize().ok()
}

pub trait Sandbox: Send + Sync {
    /// Returns once every limit is in force. The command has not run before that.
    fn spawn(&self, spec: Spec) -> io::Result<Confined>;

    /// Whether code inside could see this path of the host.
    fn shows(&self, path: &Path, access: &Access) -> bool;

    /// The image that is its root, if that is not the host's own system.
    fn image(&self) -> Option<&docker::Image> {
        None
    }
}

pub struct Spec<'a> {
    pub command: Vec<String>,
    pub files: Vec<GivenFile<'a>>,
    pub access: &'a Access,
    pub limits: Limits,
    /// Holds until [`Confined::restart_clock`] replaces it.
    pub wall_time: Duration,
    /// How many bytes of output to keep, half from its start and half from its end.
    pub kept_output: usize,
    pub cancel: CancellationToken,
}

/// A file inside the sandbox, in a top folder that the system lacks.
pub struct GivenFile<'a> {
    pub path: String,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Data(&'a [u8]),
    Executable(&'a Path),
    Folder,
    /// The only kind that is not read-only: a folder that holds that much. Not every sandbox can give one.
    Writable {
        bytes: u64,
    },
}

/// What one device needs of the host, besides the system's programs and libraries.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub device_nodes: Vec<PathBuf>,
    /// The UUID by which a container engine hands an NVIDIA GPU over, or `all`.
    pub nvidia_gpu: Option<String>,
    /// The card's nodes that an engine may add to those that were asked for.
    pub companion_nodes: Vec<PathBuf>,
    /// Its driver keeps memory in anonymous files.
    pub needs_memfd: bool,
    /// Only one process at a time can open it.
    pub is_exclusive: bool,
    pub toolchain: Vec<PathBuf>,
    pub environment: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    WallTime,
    Memory,
    Processes,
    Disk,
    Output,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    Exceeded(Limit),
    /// By [`Confined::stop`], or by cancellation.
    Stopped,
}

#[derive(Debug)]
pub struct Ending {
    pub exit: Exit,
    /// The head and tail of standard output and error.
    pub output: String,
}

/// A running sandbox. Dropping it ends every process inside.
pub struct Confined {
    /// The command reads it as standard input. It answers there too, unless [`ANSWERS_APART`] is set.
    /// It is shut when the sandbox ends.
    pub channel: UnixStream,
    control: Arc<Control>,
    supervisor: Option<JoinHandle<io::Result<Ending>>>,
}

#[derive(Default)]
struct Control {
    deadline: Mutex<Option<Instant>>,
    stop: CancellationToken,
    /// Of a job that came after the start.
    later_stop: OnceLock<CancellationToken>,
    echo: OnceLock<Echo>,
    bytes_printed: AtomicU64,
}

/// Is given a sandbox's output as it comes.
pub type Echo = Arc<dyn Fn(&[u8]) + Send + Sync>;

impl Exit {
    /// By an operator, or by a host that ran out of memory.
    pub fn is_from_outside(self) -> bool {
        use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
        matches!(self, Self::Stopped | Self::Signal(SIGKILL | SIGTERM | SIGINT | SIGHUP))
    }

    /// From a shell, or anything that passes a signal on as one does.
    fn of_code(code: i32) -> Self {
        if (129..=192).contains(&code) { Self::Signal(code - 128) } else { Self::Code(code) }
    }
}

impl Control {
    fn note_output(&self, output: &[u8]) {
        self.bytes_printed.fetch_add(output.len() as u64, Ordering::Relaxed);
        self.echo.get().inspect(|echo| echo(output));
    }

    /// Why the sandbox must end now, if it must.
    fn stop_reason(&self) -> Option<Exit> {
        let is_late = self.deadline().is_some_and(|deadline| Instant::now() > deadline);
        (self.stop.is_cancelled()
            || self.later_stop.get().is_some_and(CancellationToken::is_cancelled))
        .then_some(Exit::Stopped)
        .or(is_late.then_some(Exit::Exceeded(Limit::WallTime)))
    }

    fn deadline(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Confined {
    pub fn echo_to(&self, echo: Echo) {
        self.control.echo.get_or_init(|| echo);
    }

    pub fn bytes_printed(&self) -> u64 {
        self.control.bytes_printed.load(Ordering::Relaxed)
    }

    pub fn stop_with(&self, cancel: CancellationToken) {
        self.control.later_stop.get_or_init(|| cancel);
    }

    /// Restarts the wall clock with this much time.
    pub fn restart_clock(&self, time: Duration) {
        *self.control.deadline() = Some(Instant::now() + time);
    }

    /// Stops the wall clock, while it is the command that waits for us.
    pub fn pause_clock(&self) {
        *self.control.deadline() = None;
    }

    /// Waits until the command ends by itself or meets a limit.
    pub fn wait(&mut self) -> io::Result<Ending> {
        let supervisor =
            self.supervisor.take().ok_or_else(|| io::Error::other("the sandbox has ended"))?;
        supervisor.join().map_err(|_| io::Error::other("the sandbox's supervisor panicked"))?
    }

    pub fn stop(&mut self) -> io::Result<Ending> {
        self.control.stop.cancel();
        self.wait()
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
