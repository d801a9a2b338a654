//! Finds this machine's sandbox and devices, for the commands that grade.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};

use super::{Failure, usage};
use crate::device::{self, Device};
use crate::grade::{Fleet, Host};
use crate::sandbox::{Access, Bubblewrap, Sandbox, proofs};

pub const NO_DEVICE_REMEDY: &str =
    "Install your GPU's driver, or PoCL to grade on the CPU: `apt-get install pocl-opencl-icd`.";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum SandboxKind {
    #[default]
    Bubblewrap,
}

#[derive(Default, clap::Args)]
pub struct HostArgs {
    /// An index from `gpugrade devices`, `gpu`, `cpu`, an API, or a part of a name [default: GPUs first]
    #[arg(long, value_name = "SPEC")]
    device: Option<String>,
    /// What confines student code
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
}

impl HostArgs {
    /// The devices that were asked for, or else all. There is at least one.
    pub fn fleet(&self, cache: Option<PathBuf>) -> Result<Fleet, Failure> {
        let sandbox = self
            .working_sandbox()
            .context("there is no sandbox, so nothing is graded (see `gpugrade doctor`)")?;
        let runner = device::find_runner()?;
        let mut devices = device::discover(&runner)?.devices;
        if devices.is_empty() {
            return Err(
                anyhow!("there is no OpenCL device, nor any other. {NO_DEVICE_REMEDY}").into()
            );
        }
        if let Some(spec) = &self.device {
            devices.retain(|device| device.matches(spec));
            if devices.is_empty() {
                return Err(usage(format!(
                    "no device matches `{spec}`; `gpugrade devices` lists them"
                )));
            }
        }
        Ok(Fleet { host: Host { sandbox, runner, cache }, devices })
    }

    fn working_sandbox(&self) -> anyhow::Result<Arc<dyn Sandbox>> {
        let sandbox: Arc<dyn Sandbox> = match self.sandbox {
            SandboxKind::Bubblewrap => Arc::new(Bubblewrap::find()?),
        };
        proofs::STARTS.run(&*sandbox, &Access::default())?;
        Ok(sandbox)
    }
}

/// Where the commands that have no data folder keep the references' rates.
pub fn user_cache() -> Option<PathBuf> {
    let variable =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    Some(cache?.join("gpugrade"))
}

/// Refuses a path whose content must stay secret, if student code could read it.
pub fn keep_from_sandbox(path: &Path, fleet: &Fleet) -> Result<(), Failure> {
    let real = path.canonicalize()?;
    let mut interfaces = fleet.devices.iter().flat_map(Device::interfaces);
    match interfaces.any(|interface| fleet.host.sandbox.shows(&real, &interface.access)) {
        true => Err(usage(format!(
            "{} is visible inside the sandbox; move it, say under /var/lib or /etc",
            real.display()
        ))),
        false => Ok(()),
    }
}
