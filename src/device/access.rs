//! Works out what of the host a device's sandbox has to see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::toolkit::LIBRARY_PATH;
use crate::protocol::{DeviceFacts, DeviceKind};
use crate::sandbox::{Access, SYSTEM_FOLDERS};

const EXTRA_TOOLCHAIN: &str = "GPUGRADE_TOOLCHAIN";

pub fn for_device(device: &DeviceFacts, libraries: &[PathBuf], needs: &Access) -> Access {
    let library_folders: BTreeSet<&Path> =
        libraries.iter().filter_map(|library| library.parent()).collect();
    let installations = library_folders.iter().map(|folder| installation(folder));

    let is_used =
        |folder: &&str| fs::canonicalize(folder).is_ok_and(|real| library_folders.contains(&*real));
    let mut environment = needs.environment.clone();
    for (_, search_path) in environment.iter_mut().filter(|(name, _)| name == LIBRARY_PATH) {
        *search_path = search_path.split(':').filter(is_used).collect::<Vec<_>>().join(":");
    }
    environment.retain(|(_, value)| !value.is_empty());
    let toolchain = toolchain(needs.toolchain.iter().cloned().chain(installations));
    Access {
        device_nodes: device_nodes(device),
        nvidia_gpu: nvidia_gpu(device),
        toolchain,
        environment,
    }
}

/// Those of these paths, and of the operator's, that a sandbox would not see anyway.
pub fn toolchain(needed: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = BTreeSet::from_iter(needed);
    paths.extend(env::split_paths(&env::var_os(EXTRA_TOOLCHAIN).unwrap_or_default()));
    let is_system = |path: &Path| SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    paths
        .into_iter()
        .filter(|path| path.is_absolute() && path.exists() && !is_system(path))
        .collect()
}

/// A vendor's package under `/opt` keeps compilers and data beside its libraries.
fn installation(library_folder: &Path) -> PathBuf {
    match library_folder.starts_with("/opt") {
        true => library_folder.components().take(3).collect(),
        false => library_folder.to_owned(),
    }
}

fn device_nodes(device: &DeviceFacts) -> Vec<PathBuf> {
    if device.kind == DeviceKind::Cpu {
        return Vec::new();
    }
    let address = device.id.pci_address.as_deref();
    let mut nodes = Vec::new();
    if device.id.platform.contains("NVIDIA") {
        let minor = address
            .and_then(nvidia_minor)
            .map(|minor| PathBuf::from(format!("/dev/nvidia{minor}")));
        nodes.extend(minor.or_else(|| only_one(numbered("/dev", "nvidia"))));
        nodes.extend(["/dev/nvidiactl", "/dev/nvidia-uvm"].map(PathBuf::from));
    } else {
        let named = address.and_then(|address| {
            only_one(numbered(&format!("/sys/bus/pci/devices/{address}/drm"), "renderD"))
        });
        let named = named.and_then(|path| Some(Path::new("/dev/dri").join(path.file_name()?)));
        nodes.extend(named.or_else(|| only_one(numbered("/dev/dri", "renderD"))));
        if device.id.platform.contains("AMD") {
            nodes.push("/dev/kfd".into());
        }
    }
    nodes.retain(|node| node.exists());
    nodes
}

/// For finding out which devices a container can have.
pub fn to_every_gpu() -> Access {
    let mut device_nodes = numbered("/dev/dri", "renderD");
    device_nodes.extend(Some(PathBuf::from("/dev/kfd")).filter(|node| node.exists()));
    let nvidia_gpu = Path::new("/proc/driver/nvidia").exists().then(|| "all".to_owned());
    Access { device_nodes, nvidia_gpu, ..Access::default() }
}

fn nvidia_gpu(device: &DeviceFacts) -> Option<String> {
    device.id.platform.contains("NVIDIA").then_some(())?;
    let uuid =
        device.id.pci_address.as_deref().and_then(|address| nvidia_fact(address, "GPU UUID:"));
    uuid.or_else(|| only_one(numbered("/dev", "nvidia")).map(|_| "all".to_owned()))
}

fn nvidia_minor(address: &str) -> Option<u32> {
    nvidia_fact(address, "Device Minor:")?.parse().ok()
}

fn nvidia_fact(address: &str, name: &str) -> Option<String> {
    let information =
        fs::read_to_string(format!("/proc/driver/nvidia/gpus/{address}/information")).ok()?;
    Some(information.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
}

/// The entries of `folder` that are named `prefix` and a number.
fn numbered(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let is_numbered =
        |name: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.parse::<u32>().is_ok());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_numbered))
        .map(|entry| entry.path())
        .collect()
}

/// Among several, guessing could hand over a device that is not the assigned one.
fn only_one(mut nodes: Vec<PathBuf>) -> Option<PathBuf> {
    nodes.pop().filter(|_| nodes.is_empty())
}
