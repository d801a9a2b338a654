use anyhow::Result;
use gpugrade::launch::Launch;
use gpugrade::protocol::{Argument, Compile, Compiled, Range};

/// One device, through one API. Every call returns once the device has done the work.
pub trait Backend {
    /// Also returns the compiler's log.
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)>;
    fn allocate(&mut self, buffer: String, words: usize, guard: usize) -> Result<()>;
    fn fill(&mut self, range: &Range, word: u32) -> Result<()>;
    fn write(&mut self, buffer: &str, start: usize, words: &[u32]) -> Result<()>;
    fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<()>;

    /// Calls `started` when the kernel begins to run, and returns its time in nanoseconds.
    fn launch(
        &mut self,
        arguments: &[Argument],
        launch: &Launch,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64>;
}
