//! Runs a kernel under its API's sanitizer, to find the defects that a passing run hides.
//!
//! Uses: `buffers`, `compile`, `fault`, `files`, `grading`, `oracle`, `parallel`, `plan`, `runner`.

mod compute_sanitizer;
mod compute_sanitizer_log;
mod defect;
mod findings;
mod launcher;
mod oclgrind;
mod oclgrind_device;
mod oclgrind_log;
mod task;

#[cfg(any(test, feature = "fuzz"))]
pub use task::read_as_each_tool;
pub use task::sanitize;
