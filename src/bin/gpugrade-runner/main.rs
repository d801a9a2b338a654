//! Compiles, launches and times kernels for the judge. It alone links GPU libraries.

mod backend;
mod opencl;
mod serve;

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use gpugrade::protocol::Inventory;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpugrade-runner: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("devices") => {
            let devices = opencl::devices();
            let version = env!("CARGO_PKG_VERSION").to_owned();
            let inventory = Inventory { version, devices, libraries: loaded_libraries()? };
            println!("{}", serde_json::to_string(&inventory)?);
            Ok(())
        }
        // Standard output is taken: kernels print to it.
        Some("serve") => {
            serve::serve(UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?))
        }
        _ => bail!("this program is started by `gpugrade`"),
    }
}

fn loaded_libraries() -> Result<Vec<PathBuf>> {
    let maps = std::fs::read("/proc/self/maps")?;
    let maps = String::from_utf8_lossy(&maps);
    let paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    let libraries = paths.filter(|path| path.ends_with(".so") || path.contains(".so."));
    Ok(libraries.collect::<BTreeSet<_>>().into_iter().map(PathBuf::from).collect())
}
