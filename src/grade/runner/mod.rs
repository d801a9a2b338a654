//! Talks to a runner: the sandboxed process that compiles and launches a kernel. Whatever comes
//! back is untrusted. `failure` decides whether a runner's silence is a verdict or a fault.
//!
//! Uses: `fault`, `files`, `parallel`, `profile`.

mod client;
mod device_lock;
mod failure;
#[cfg(test)]
pub mod fake;
mod fit;
mod host_requests;
mod interface;
mod launch_time;
mod sandboxed;
mod spares;

pub use client::RunnerClient;
pub use device_lock::DeviceLock;
pub use failure::{crash_cause, over_limit};
pub use fit::{check_fit, check_groups, check_local_memory};
pub use interface::{MAX_LOG_BYTES, Target};
pub use launch_time::LaunchTime;
pub use sandboxed::Sandboxed;
pub use spares::{Spares, Wanted};
