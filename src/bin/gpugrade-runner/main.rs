//! Compiles, launches and times kernels for the judge. It alone links GPU libraries.

mod backend;
mod cuda;
mod helper;
mod opencl;
mod script;
mod serve;
mod simulator;
mod vulkan;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use gpugrade::api::Api;
use gpugrade::device::{Survey, discover};
use gpugrade::protocol::{DeviceFacts, DeviceId, Inventory};

use backend::Backend;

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
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let api = arguments.get(1).and_then(|name| Api::named(name));
    match (arguments.first().map(String::as_str), api) {
        (Some("devices"), Some(api)) => {
            let inventory = Inventory {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                devices: devices(api).map_err(|error| format!("{error:#}")),
                simulator: (api == Api::Cuda).then(simulator::cuda_device).flatten(),
                libraries: loaded_libraries()?,
            };
            println!("{}", serde_json::to_string(&inventory)?);
            Ok(())
        }
        // Standard output is taken: kernels print to it.
        (Some("serve"), _) => serve::serve(serve::Channel::inherited()?),
        (Some("survey"), _) => {
            let survey = Survey::from(discover(&std::env::current_exe()?)?);
            println!("{}", serde_json::to_string(&survey)?);
            Ok(())
        }
        _ => bail!("this program is started by `gpugrade`"),
    }
}

fn devices(api: Api) -> Result<Vec<DeviceFacts>> {
    match api {
        Api::OpenCl => Ok(opencl::devices()),
        Api::Cuda => cuda::devices(),
        Api::Vulkan => vulkan::devices(),
    }
}

fn open(api: Api, device: &DeviceId) -> Result<Box<dyn Backend>> {
    Ok(match api {
        _ if *device == DeviceId::simulator() => Box::new(simulator::Simulated::new(api)),
        Api::OpenCl => Box::new(opencl::OpenCl::open(device)?),
        Api::Cuda => Box::new(cuda::Cuda::open(device)?),
        Api::Vulkan => Box::new(vulkan::Vulkan::open(device)?),
    })
}

fn loaded_libraries() -> Result<Vec<PathBuf>> {
    let maps = std::fs::read("/proc/self/maps")?;
    let maps = String::from_utf8_lossy(&maps);
    let paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    let libraries = paths.filter(|path| path.ends_with(".so") || path.contains(".so."));
    Ok(libraries.collect::<BTreeSet<_>>().into_iter().map(PathBuf::from).collect())
}
