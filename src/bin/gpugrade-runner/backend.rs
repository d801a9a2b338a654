use std::sync::Arc;

use anyhow::{Result, bail};
use gpugrade::host_calls::Subject;
use gpugrade::launch::Step;
pub use gpugrade::protocol::Cache;
use gpugrade::protocol::{Compile, Compiled, SimulatedBuffer};
use gpugrade_simulator::{Observations, Options};

pub const WORD: usize = size_of::<u32>();
/// The most that is written or read at once: small enough to stay in the processor's cache.
pub const TRANSFER_BYTES: usize = 1 << 20;

/// How much is overwritten to empty a GPU's caches. Drivers misreport those, so it is twice the
/// largest there is.
pub fn flush_bytes(device_memory: u64) -> usize {
    (device_memory / 16).min(256 << 20) as usize / WORD * WORD
}

/// Gets bytes of a remote buffer from the judge.
pub type Fetch = Arc<dyn Fn(&str, usize, &mut [u8]) + Send + Sync>;

/// What host code needs of a back end besides.
pub trait HostBackend {
    fn query(&self, subject: Subject, code: u32) -> Option<Vec<u8>>;
    /// Also returns the compiler's log.
    fn load(&mut self, module: usize, source: &Compile, image: &[u8])
    -> Result<(String, Compiled)>;
    fn find_kernel(&mut self, module: usize, name: &str, alias: String) -> Result<Compiled>;
    fn free(&mut self, buffer: &str) -> Result<()>;

    /// Returns its size.
    fn find_variable(&mut self, _module: usize, _name: &str, _buffer: String) -> Option<u64> {
        None
    }

    fn locate(&self, _buffer: &str) -> Option<u64> {
        None
    }
}

/// One device, through one API. Calls take effect in the order in which they are made.
pub trait Backend {
    /// Adds a kernel to those that can be launched. Also returns the compiler's log, if it had to run.
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)>;
    fn allocate(&mut self, buffer: String, bytes: usize, guard: usize) -> Result<()>;
    fn reserve_flush(&mut self) -> Result<()>;
    /// `start` and `bytes` are multiples of a word.
    fn fill(&mut self, buffer: &str, start: usize, bytes: usize, word: u32) -> Result<()>;
    fn write(&mut self, buffer: &str, start: usize, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, buffer: &str, start: usize, bytes: &mut [u8]) -> Result<()>;

    /// Fills `bytes` with stretches of equal length, one from each start.
    fn gather(&mut self, buffer: &str, starts: &[usize], bytes: &mut [u8]) -> Result<()> {
        let stretches = bytes.chunks_mut(bytes.len() / starts.len());
        starts.iter().zip(stretches).try_for_each(|(start, bytes)| self.read(buffer, *start, bytes))
    }

    /// Keeps the device at its full clocks from now on, if being open is not enough for that.
    fn hold_clocks(&mut self) {}

    /// Does now what the first compile would have to.
    fn load_compiler(&mut self) -> Result<()> {
        Ok(())
    }

    /// Launches then know it as [`crate::helper::NAME`].
    fn compile_helper(&mut self, _source: &str) -> Result<()> {
        bail!("this is no real device")
    }

    fn for_host_code(&mut self) -> Option<&mut dyn HostBackend> {
        None
    }

    /// The number of iterations after which the driver ends a loop of these steps, if it does.
    fn loop_limit(&mut self, _steps: &[Step]) -> Result<Option<u32>> {
        Ok(None)
    }

    fn simulate(
        &mut self,
        _steps: &[Step],
        _buffers: &[SimulatedBuffer],
        _options: Options,
        _fetch: &Fetch,
    ) -> Result<Observations> {
        bail!("this is a real device")
    }

    /// Calls `started` when the first kernel begins to run. Returns the nanoseconds from then to the last one's end.
    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64>;
}
