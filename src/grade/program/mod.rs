//! Program tasks: one job builds a project, and then others run its programs, each on a device.
//!
//! Uses: `fault`, `files`, `grading`, `parallel`, `plan`, `runner`, `verify`.

mod build;
mod build_cache;
mod device_view;
mod errors;
mod figures;
mod jobs;
mod verdict;
mod workspace;

pub use jobs::{build_project, run_programs};
#[cfg(any(test, feature = "fuzz"))]
pub use {errors::first as first_error, verdict::OutputCheck};
