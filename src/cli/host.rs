//! Finds this machine's sandbox and devices, for the commands that grade.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};

use super::{Failure, usage};
use crate::device::{self, Device};
use crate::grade::Station;
use crate::sandbox::{Access, Bubblewrap, Sandbox, proofs};

pub const NO_DEVICE_REMEDY: &str = "Install your GPU's OpenCL driver, or PoCL to grade on the CPU: `apt-get install pocl-opencl-icd`.";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum SandboxKind {
    #[default]
    Bubblewrap,
}

#[derive(Default, clap::Args)]
pub struct HostArgs {
    /// An index from `gpugrade devices`, `gpu`, `cpu`, or a part of a name [default: GPUs first]
    #[arg(long, value_name = "SPEC")]
    device: Option<String>,
    /// What confines student code
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
}

impl HostArgs {
    /// The devices that were asked for, or else those of the best kind. Never empty.
    pub fn stations(&self) -> Result<Vec<Station>, Failure> {
        let sandbox = self
            .working_sandbox()
            .context("there is no sandbox, so nothing is graded (see `gpugrade doctor`)")?;
        let runner = device::find_runner()?;
        let mut devices = device::discover(&runner)?;
        let best = devices
            .first()
            .ok_or_else(|| anyhow!("there is no OpenCL device. {NO_DEVICE_REMEDY}"))?;
        let spec = self.device.as_deref().unwrap_or(best.kind_name());
        devices.retain(|device| device.matches(spec));
        if devices.is_empty() {
            return Err(usage(format!(
                "no device matches `{spec}`; `gpugrade devices` lists them"
            )));
        }
        let station =
            |device: Device| Station { sandbox: sandbox.clone(), runner: runner.clone(), device };
        Ok(devices.into_iter().map(station).collect())
    }

    fn working_sandbox(&self) -> anyhow::Result<Arc<dyn Sandbox>> {
        let sandbox: Arc<dyn Sandbox> = match self.sandbox {
            SandboxKind::Bubblewrap => Arc::new(Bubblewrap::find()?),
        };
        proofs::STARTS.run(&*sandbox, &Access::default())?;
        Ok(sandbox)
    }
}

/// Refuses a path whose content must stay secret, if student code could read it.
pub fn keep_from_sandbox(path: &Path, stations: &[Station]) -> Result<(), Failure> {
    let real = path.canonicalize()?;
    match stations.iter().any(|station| station.sandbox.shows(&real, &station.device.access)) {
        true => Err(usage(format!(
            "{} is visible inside the sandbox; move it, say under /var/lib or /etc",
            real.display()
        ))),
        false => Ok(()),
    }
}
