//! The devices of this machine, as the runner finds them.

mod access;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub use access::toolchain;

use crate::course::Api;
use crate::protocol::{DeviceFacts, DeviceKind, Inventory};
use crate::sandbox::Access;

#[derive(Debug, Clone, Serialize)]
pub struct Device {
    /// Its place in `gpugrade devices`.
    pub index: usize,
    pub api: Api,
    #[serde(flatten)]
    pub facts: DeviceFacts,
    #[serde(skip)]
    pub access: Access,
}

impl Device {
    pub fn name(&self) -> &str {
        &self.facts.id.name
    }

    pub fn is_cpu(&self) -> bool {
        self.facts.kind == DeviceKind::Cpu
    }

    pub fn kind_name(&self) -> &'static str {
        match self.facts.kind {
            DeviceKind::Gpu => "gpu",
            DeviceKind::Accelerator => "accelerator",
            DeviceKind::Cpu => "cpu",
        }
    }

    /// `spec` is an index, a kind, an API, or a part of the device's or its platform's name.
    pub fn matches(&self, spec: &str) -> bool {
        let spec = spec.trim().to_lowercase();
        match spec.as_str() {
            "gpu" | "cpu" | "accelerator" => spec == self.kind_name(),
            "opencl" | "cuda" | "vulkan" => spec == self.api.name().to_lowercase(),
            // Longer numbers are parts of names, as in `4090`.
            index if index.len() <= 2 && index.parse::<usize>().is_ok() => {
                index.parse() == Ok(self.index)
            }
            part => [self.name(), &self.facts.id.platform]
                .iter()
                .any(|name| name.to_lowercase().contains(part)),
        }
    }
}

/// The runner is installed beside `gpugrade`.
pub fn find_runner() -> Result<PathBuf> {
    let runner = std::env::current_exe()?.with_file_name("gpugrade-runner");
    ensure!(runner.is_file(), "{} is missing", runner.display());
    Ok(runner)
}

/// GPUs first. This runs no student code, and so needs no sandbox.
pub fn discover(runner: &Path) -> Result<Vec<Device>> {
    // PoCL hides its device from a user, such as a service's, whose home it can't write to.
    let cache = tempfile::tempdir().context("cannot make a temporary folder")?;
    let output = Command::new(runner)
        .arg("devices")
        .env("POCL_CACHE_DIR", cache.path())
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| format!("cannot start {}", runner.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the runner cannot list devices: {}", complaint.trim());
    // Some drivers print a banner first.
    let listing = String::from_utf8_lossy(&output.stdout);
    let inventory = listing.lines().find_map(|line| serde_json::from_str::<Inventory>(line).ok());
    let inventory = inventory.filter(|inventory| inventory.version == env!("CARGO_PKG_VERSION"));
    let Inventory { mut devices, libraries, .. } =
        inventory.context("the runner is from another version")?;

    devices.sort_by_key(|facts| facts.kind);
    let mut found: Vec<Device> = Vec::new();
    for facts in devices {
        // A driver that is registered twice lists each device twice, and so may two drivers.
        let is_known = |known: &Device| match &facts.id.pci_address {
            Some(_) => known.facts.id.pci_address == facts.id.pci_address,
            None => known.facts.id == facts.id,
        };
        if !found.iter().any(is_known) {
            let access = access::for_device(&facts, &libraries);
            found.push(Device { index: found.len(), api: Api::OpenCl, facts, access });
        }
    }
    Ok(found)
}
