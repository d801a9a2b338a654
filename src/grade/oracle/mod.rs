//! A case's inputs, and an own problem's right outputs. Whatever goes wrong here is a fault that
//! names the instructor's file and line, and never a verdict.
//!
//! Uses: `buffers`, `compile`, `fault`, `files`, `runner`.

mod answers;
mod command;
mod kernel;

pub use answers::{Drawn, Oracle, OracleCache, SpotCheck};
pub use kernel::oracle_kernels;
