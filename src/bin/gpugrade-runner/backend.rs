use anyhow::Result;
use gpugrade::launch::Launch;
pub use gpugrade::protocol::Cache;
use gpugrade::protocol::{Argument, Compile, Compiled};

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
    /// Also returns the compiler's log.
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)>;
    fn allocate(&mut self, buffer: String, words: usize, guard: usize) -> Result<()>;
    fn reserve_flush(&mut self) -> Result<()>;
    fn fill(&mut self, buffer: &str, start: usize, words: usize, word: u32) -> Result<()>;
    fn write(&mut self, buffer: &str, start: usize, words: &[u32]) -> Result<()>;
    fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<()>;

    /// Calls `started` when the kernel begins to run, and returns its time in nanoseconds.
    fn launch(
        &mut self,
        arguments: &[Argument],
        launch: &Launch,
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64>;
}
