use anyhow::Result;
use gpugrade::launch::Step;
pub use gpugrade::protocol::Cache;
use gpugrade::protocol::{Compile, Compiled};

pub const WORD: usize = size_of::<u32>();
/// The most that is written or read at once: small enough to stay in the processor's cache.
pub const CHUNK_WORDS: usize = 1 << 18;

/// How much is overwritten to empty a GPU's caches. Drivers misreport those, so it is twice the
/// largest there is.
pub fn flush_words(device_memory: u64) -> usize {
    (device_memory / 16).min(256 << 20) as usize / WORD
}

/// One device, through one API. Calls take effect in the order in which they are made.
pub trait Backend {
    /// Adds a kernel to those that can be launched. Also returns the compiler's log, if it had to run.
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)>;
    fn allocate(&mut self, buffer: String, words: usize, guard: usize) -> Result<()>;
    fn reserve_flush(&mut self) -> Result<()>;
    fn fill(&mut self, buffer: &str, start: usize, words: usize, word: u32) -> Result<()>;
    fn write(&mut self, buffer: &str, start: usize, words: &[u32]) -> Result<()>;
    fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<()>;

    /// Calls `started` when the first kernel begins to run. Returns the nanoseconds from then to the last one's end.
    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64>;
}
