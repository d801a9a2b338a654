use anyhow::{Result, ensure};
use cudarc::driver::result::{self as driver, device};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUdevice};
use gpugrade::protocol::{DeviceFacts, DeviceId, DeviceKind, Peak};

use super::{Checked, nvrtc};

/// Of the widest tensor cores, since a kernel may use those for fp32 as well.
const MAX_OPERATIONS_PER_CLOCK: u64 = 16_384;

pub struct Gpu {
    pub handle: CUdevice,
    pub architecture: i32,
    pub facts: DeviceFacts,
}

pub fn list() -> Result<Vec<Gpu>> {
    // SAFETY: it only loads the driver's library. Without that, any other call would panic.
    ensure!(unsafe { sys::is_culib_present() }, "NVIDIA's driver is not installed");
    driver::init().checked()?;
    let mut version = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().checked()?;
    let (major, minor) = nvrtc::version()?;
    let supported = version / 1000;
    ensure!(
        (12..=supported).contains(&major),
        "the toolkit is CUDA {major}, but must be at least 12 and at most the driver's {supported}"
    );
    let release = std::fs::read_to_string("/sys/module/nvidia/version");
    let release = release.map_or_else(|_| version.to_string(), |text| text.trim().to_owned());
    let versions = format!("{release}, NVRTC {major}.{minor}");
    let cards = (0..device::get_count().checked()?)
        .map(|index| gpu(device::get(index).checked()?, &versions));
    usable(cards)
}

/// A card that the toolkit is too new for hides no other.
pub(super) fn usable<T>(cards: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (usable, refused): (Vec<_>, Vec<_>) = cards.partition(Result::is_ok);
    if usable.is_empty() { refused } else { usable }.into_iter().collect()
}

fn attribute(handle: CUdevice, attribute: sys::CUdevice_attribute) -> Result<u64> {
    // SAFETY: the driver listed the device.
    Ok(unsafe { device::get_attribute(handle, attribute) }.checked()?.try_into()?)
}

pub fn pci_address(handle: CUdevice) -> Result<String> {
    Ok(format!(
        "{:04x}:{:02x}:{:02x}.0",
        attribute(handle, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        attribute(handle, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        attribute(handle, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?
    ))
}

fn gpu(handle: CUdevice, versions: &str) -> Result<Gpu> {
    let number = |name| attribute(handle, name);
    let numbers = |attributes: [_; 3]| attributes.into_iter().map(number).collect::<Result<_>>();
    // SAFETY: the driver listed the device.
    let memory = unsafe { device::total_mem(handle) }.checked()? as u64;
    // Clocks are in kilohertz, and memory moves data on both edges of its clock.
    let peak = || {
        let transfers = 2000 * number(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).ok()?;
        let bits = number(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).ok()?;
        let clocks = 1000 * number(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).ok()?;
        let multiprocessors = number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).ok()?;
        let (bytes_per_second, operations_per_second) =
            (transfers * bits / 8, clocks * multiprocessors * MAX_OPERATIONS_PER_CLOCK);
        (bytes_per_second > 0 && operations_per_second > 0)
            .then_some(Peak { bytes_per_second, operations_per_second })
    };
    let architecture = 10 * number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    nvrtc::newest_supported(architecture.try_into()?)?;
    let facts = DeviceFacts {
        id: DeviceId {
            platform: "NVIDIA CUDA".to_owned(),
            name: device::get_name(handle).checked()?,
            pci_address: Some(pci_address(handle)?),
        },
        kind: DeviceKind::Gpu,
        driver: versions.to_owned(),
        memory,
        max_buffer: memory,
        local_memory: number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        max_work_group: number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_work_group_sides: numbers([
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ])?,
        max_groups: numbers([
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ])?,
        extensions: vec![format!("sm_{architecture}")],
        peak: peak(),
        library: None,
    };
    Ok(Gpu { handle, architecture: architecture.try_into()?, facts })
}
