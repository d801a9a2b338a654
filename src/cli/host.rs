//! Finds this machine's sandbox and devices, for the commands that grade.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};

use super::{Failure, usage};
use crate::course::Assignment;
use crate::device;
use crate::device::{Device, Host, Hosts, Images};
use crate::grade::DevicePool;
use crate::sandbox::docker::{Brand, Engine};
use crate::sandbox::{Access, Bubblewrap, proofs};

pub const NO_DEVICE_REMEDY: &str =
    "Install your GPU's driver, or PoCL to grade on the CPU: `apt-get install pocl-opencl-icd`.";
const NO_SANDBOX: &str = "there is no sandbox, so nothing is graded (see `gpugrade doctor`)";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum SandboxKind {
    #[default]
    Bubblewrap,
    Docker,
    Podman,
}

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// What confines student code
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    /// With Docker or Podman: the image for an assignment that names none
    #[arg(long, value_name = "NAME", default_value = "gpugrade-cpu")]
    pub image: String,
}

impl SandboxArgs {
    pub fn brand(&self) -> Option<Brand> {
        match self.sandbox {
            SandboxKind::Bubblewrap => None,
            SandboxKind::Docker => Some(Brand::Docker),
            SandboxKind::Podman => Some(Brand::Podman),
        }
    }

    /// `home` is a name that a server keeps across its restarts.
    pub fn hosts(&self, cache: Option<PathBuf>, home: Option<String>) -> anyhow::Result<Hosts> {
        let Some(brand) = self.brand() else {
            let sandbox = Bubblewrap::find().context(NO_SANDBOX)?;
            proofs::STARTS.run(&sandbox, &Access::default()).context(NO_SANDBOX)?;
            return Ok(Hosts::Own(Arc::new(Host::new(
                Arc::new(sandbox),
                device::find_runner()?,
                cache,
            )?)));
        };
        let (engine, default) =
            (Engine::connect(brand, home).context(NO_SANDBOX)?, self.image.clone());
        Ok(Hosts::Images(Arc::new(Images {
            engine,
            default,
            runner: device::find_runner()?,
            cache,
            known: Default::default(),
        })))
    }
}

#[derive(clap::Args)]
pub struct HostArgs {
    /// An index from `gpugrade devices`, `gpu`, `cpu`, an API, or a part of a name [default: GPUs first]
    #[arg(long, value_name = "SPEC")]
    device: Option<String>,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl HostArgs {
    /// For another process that should find the same.
    pub fn as_arguments(&self) -> Vec<String> {
        let kind = clap::ValueEnum::to_possible_value(&self.sandbox.sandbox)
            .map(|kind| format!("--sandbox={}", kind.get_name()));
        let device = self.device.as_ref().map(|spec| format!("--device={spec}"));
        [kind, device, Some(format!("--image={}", self.sandbox.image))]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The devices that were asked for, or else all that these assignments' systems see. There is at least one.
    pub fn device_pool(
        &self,
        assignments: &[Assignment],
        cache: Option<PathBuf>,
        home: Option<String>,
    ) -> Result<DevicePool, Failure> {
        let images: Vec<_> =
            assignments.iter().map(|assignment| assignment.image.clone()).collect();
        self.device_pool_in(&images, cache, home)
    }

    /// `None` is the default image. Without any, it has the sandbox and no device.
    pub fn device_pool_in(
        &self,
        names: &[Option<String>],
        cache: Option<PathBuf>,
        home: Option<String>,
    ) -> Result<DevicePool, Failure> {
        let (hosts, mut interfaces, mut images) =
            (self.sandbox.hosts(cache, home)?, Vec::new(), BTreeMap::new());
        if names.is_empty() {
            return Ok(DevicePool { hosts, devices: Vec::new(), images });
        }
        let in_use =
            names.iter().map(|name| name.clone().filter(|_| self.sandbox.brand().is_some()));
        for image in in_use.collect::<BTreeSet<_>>() {
            let host = hosts.with_image(image.as_deref()).context(NO_SANDBOX)?;
            interfaces.extend(host.seen.devices.iter().flat_map(Device::interfaces).cloned());
            if host.sandbox.image().is_some() && !host.seen.devices.is_empty() {
                images.insert(image, host);
            }
        }
        let mut devices = match self.sandbox.brand() {
            None => device::merge(interfaces),
            // An image that can't run the runner can still run programs on the machine's devices.
            Some(_) if interfaces.is_empty() => device::discover(&device::find_runner()?)?.devices,
            Some(_) => device::merge_systems(interfaces),
        };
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
        Ok(DevicePool { hosts, devices, images })
    }
}

/// Where the commands that have no data folder keep the references' rates and the bases' builds.
pub fn user_cache() -> Option<PathBuf> {
    let variable =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    Some(cache?.join("gpugrade"))
}

/// Refuses a path whose content must stay secret, if student code could read it.
pub fn keep_from_sandbox(path: &Path, pool: &DevicePool) -> Result<(), Failure> {
    let (Hosts::Own(host), real) = (&pool.hosts, path.canonicalize()?) else { return Ok(()) };
    let interfaces = pool.devices.iter().flat_map(Device::interfaces);
    let mut accesses =
        interfaces.map(|interface| &interface.access).chain([&host.seen.tools.build]);
    match accesses.any(|access| host.sandbox.shows(&real, access)) {
        true => Err(usage(format!(
            "{} is visible inside the sandbox; move it, say under /var/lib or /etc",
            real.display()
        ))),
        false => Ok(()),
    }
}
