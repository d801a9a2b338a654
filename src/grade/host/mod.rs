//! Serves students' host code. It runs in a sandbox with no device, where the stand-in libraries
//! pass its calls here, and from here they go to a runner.
//!
//! Uses: `fault`, `files`, `runner`.

mod calls;
mod function;
mod memory;
mod modules;
mod process;
mod server;
mod session;
mod traffic;

pub use calls::{HostCall, LaunchCall, SeenArgument, SeenLaunch};
pub use function::{FunctionCall, HostFunction};
#[cfg(any(test, feature = "fuzz"))]
pub use modules::ptx_in;
pub use process::{HostProcess, stand_in_files};
pub use server::{Response, Server};
pub use session::{POISON, Session, stop_finding};
pub use traffic::{Traffic, beyond_latency};
