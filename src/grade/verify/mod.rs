//! Runs a kernel on test cases, and checks every element that it leaves. The comparison itself,
//! with its tolerance, is in `problem`.
//!
//! Uses: `buffers`, `compile`, `fault`, `files`, `grading`, `oracle`, `profile`, `runner`.

mod clues;
mod explain;
mod health_check;
mod test_case;
mod test_run;

pub use explain::output_findings;
pub use health_check::{casts_doubt_on_device, check_device, health_check, needs_health_check};
pub use test_case::TestCase;
pub use test_run::{Fastest, TestRun, TestRunRecord, Tester};
