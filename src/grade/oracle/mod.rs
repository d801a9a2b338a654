//! A case's inputs and its right outputs, from an oracle of any kind. Whatever goes wrong here is a
//! fault that names the instructor's file and line, and never a verdict.
//!
//! Uses: `buffers`, `compile`, `fault`, `files`, `profile`, `runner`.

mod answers;
mod cache;
mod command;
mod drawn;
mod kernel;
mod stored;

pub use answers::{Oracle, SpotCheck};
pub use cache::{Answer, OracleCache};
pub use drawn::Drawn;
pub use kernel::oracle_kernels;
