//! Where this process's grading time goes. Tasks run side by side, so the parts add up to more than the wait.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Sandbox,
    OpenDevice,
    Compile,
    DrawInputs,
    Copy,
    WaitForDevice,
    Launch,
    Oracle,
    Compare,
    Simulate,
}

impl Part {
    pub const ALL: [Self; 10] = [
        Self::Sandbox,
        Self::OpenDevice,
        Self::Compile,
        Self::DrawInputs,
        Self::Copy,
        Self::WaitForDevice,
        Self::Launch,
        Self::Oracle,
        Self::Compare,
        Self::Simulate,
    ];

    /// Until the result is dropped.
    pub fn start(self) -> Stopwatch {
        Stopwatch(self, Instant::now())
    }

    pub fn spent(self) -> Duration {
        Duration::from_micros(MICROSECONDS[self as usize].load(Ordering::Relaxed))
    }
}

static MICROSECONDS: [AtomicU64; Part::ALL.len()] = [const { AtomicU64::new(0) }; Part::ALL.len()];

#[must_use]
pub struct Stopwatch(Part, Instant);

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let microseconds = self.1.elapsed().as_micros() as u64;
        MICROSECONDS[self.0 as usize].fetch_add(microseconds, Ordering::Relaxed);
        tracing::trace!(part = ?self.0, thread = ?std::thread::current().id(), microseconds);
    }
}
