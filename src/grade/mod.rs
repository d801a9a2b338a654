//! Grades a submission. It knows nothing of GitHub, HTTP or the database.
//!
//! The stages, in a submission's order, are `files`, `plan`, `runner`, `host`, `compile`, `buffers`,
//! `oracle`, `verify`, `timing`, `sanitize`, `kernel`, `program` and `jobs`.
//!
//! Uses: `api`, `course`, `device`, `host_calls`, `launch`, `messages`, `problem`, `protocol`, `report`,
//! `sandbox`, `source`, `text`, `toml_file`.

mod buffers;
mod compile;
mod fault;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod grading;
mod host;
mod jobs;
mod kernel;
mod oracle;
mod parallel;
mod plan;
mod profile;
mod program;
mod runner;
mod sanitize;
mod timing;
mod verify;

pub use buffers::DeviceBuffers;
pub use compile::KernelSource;
pub use fault::{Failure, Fault};
pub use files::{
    Entry, FileRecord, Files, Folder, Layers, Listed, Listing, MAX_LISTED, MAX_SOURCE_BYTES, Mode,
    SingleFile, Tree, changes_between, files_of, flags, listing_of, listing_of_base, readable,
    starting_files, template_of, without_bulk,
};
pub use grading::Grading;
pub use jobs::{grade_here, run_job, stored_cases};
pub use kernel::Judge;
pub use oracle::OracleCache;
pub use parallel::{cores, parallel_map};
pub use plan::{AttemptedTask, DevicePool, DeviceRequirement, Plan, WorkerKind, assemble, plan};
pub use plan::{Job, JobResult};
pub use profile::Part;
pub use runner::{DeviceLock, Sandboxed, Spares, Target};
pub use timing::scale_of;
pub use verify::{TestRun, check_device};
