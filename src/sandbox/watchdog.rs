//! Ends a sandbox whose grader has died while it was starting.
//!
//! Bubblewrap's `--die-with-parent` holds only once the sandbox is set up. Until then its first
//! process may wait for ever for a parent that is gone.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Kills its process group when it is dropped, or when this process ends in any way.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn process_group(&self) -> i32 {
        self.0.id().cast_signed()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // This closes its standard input first.
        let _ = self.0.wait();
    }
}
