//! Kernel tasks from start to end: `judge` for one task, and `schedule` for all of one job.
//!
//! Uses: `compile`, `fault`, `grading`, `host`, `oracle`, `parallel`, `plan`, `runner`,
//! `sanitize`, `timing`, `verify`.

mod host_launch;
mod judge;
mod lints;
mod schedule;
mod simulated;
mod spares;
mod verdicts;

pub use host_launch::judge_with_launch;
pub use judge::Judge;
pub use schedule::judge_all;
pub use spares::judge_with_spares;

#[cfg(test)]
mod tests;
