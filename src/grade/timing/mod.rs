//! Times a right kernel, compares it with the reference, and works out its speed points.
//!
//! Uses: `buffers`, `compile`, `fault`, `files`, `oracle`, `runner`, `verify`.

mod measure;
mod reference;
mod samples;
mod speed_points;
mod timed_case;

pub use measure::test_and_time;
pub use reference::References;
#[cfg(test)]
pub use samples::tests::timing;
pub use timed_case::{FULL_SCALE_MEMORY, scale_of};
