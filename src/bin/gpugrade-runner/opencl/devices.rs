use std::ffi::{CStr, c_void};
use std::path::PathBuf;

use gpugrade::protocol::{DeviceFacts, DeviceId, DeviceKind};
use ocl::enums::{DeviceInfo, DeviceInfoResult};
use ocl::flags::DeviceType;
use ocl::{Device, Platform, ffi};

const CL_DEVICE_PCI_BUS_INFO_KHR: u32 = 0x410f;
const CL_DEVICE_PCI_BUS_ID_NV: u32 = 0x4008;
const CL_DEVICE_PCI_SLOT_ID_NV: u32 = 0x4009;
const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400a;
const CL_DEVICE_TOPOLOGY_AMD: u32 = 0x4037;

pub fn platforms() -> Vec<Platform> {
    // Asked first, because without a platform `ocl` sleeps for ten seconds and then panics.
    let mut count = 0;
    // SAFETY: with no room for entries, only `count` is written.
    unsafe { ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
    if count == 0 { Vec::new() } else { Platform::list() }
}

pub fn devices_of(platform: Platform) -> Vec<(Device, DeviceFacts)> {
    let devices = Device::list(platform, Some(DeviceType::ALL)).unwrap_or_default();
    devices.into_iter().filter_map(|device| Some((device, facts(platform, device)?))).collect()
}

fn facts(platform: Platform, device: Device) -> Option<DeviceFacts> {
    let text = |info| Some(device.info(info).ok()?.to_string().trim().to_owned());
    let number = |info| text(info)?.parse().ok();
    let kind = match device.info(DeviceInfo::Type).ok()? {
        DeviceInfoResult::Type(kind) if kind.contains(DeviceType::CPU) => DeviceKind::Cpu,
        DeviceInfoResult::Type(kind) if kind.contains(DeviceType::GPU) => DeviceKind::Gpu,
        _ => DeviceKind::Accelerator,
    };
    let DeviceInfoResult::MaxWorkItemSizes(sides) =
        device.info(DeviceInfo::MaxWorkItemSizes).ok()?
    else {
        return None;
    };
    let extensions: Vec<_> =
        text(DeviceInfo::Extensions)?.split_whitespace().map(String::from).collect();
    Some(DeviceFacts {
        id: DeviceId {
            platform: platform.name().ok()?,
            name: text(DeviceInfo::Name)?,
            pci_address: pci_address(device, &extensions),
        },
        kind,
        driver: text(DeviceInfo::DriverVersion)?,
        memory: number(DeviceInfo::GlobalMemSize)?,
        max_buffer: number(DeviceInfo::MaxMemAllocSize)?,
        local_memory: number(DeviceInfo::LocalMemSize)?,
        max_work_group: number(DeviceInfo::MaxWorkGroupSize)?,
        max_work_group_sides: sides.into_iter().map(|side| side as u64).collect(),
        max_groups: Vec::new(),
        extensions,
        peak: None,
        library: library_of(platform),
    })
}

/// Every platform starts with a pointer to a table of its driver's functions. The table itself may
/// lie on the heap, so this asks where its second one, `clGetPlatformInfo`, lies.
fn library_of(platform: Platform) -> Option<PathBuf> {
    // SAFETY: the loader itself reads both pointers, and `dladdr` fills `found` when it succeeds.
    let name = unsafe {
        let table = *platform.as_core().as_ptr().cast::<*const *const c_void>();
        let mut found = std::mem::zeroed();
        (libc::dladdr(*table.add(1), &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))?
    };
    let library = std::fs::canonicalize(name.to_str().ok()?).ok()?;
    // A loader may put a table of its own in between.
    (!library.file_name()?.to_str()?.starts_with("libOpenCL")).then_some(library)
}

fn pci_address(device: Device, extensions: &[String]) -> Option<String> {
    let has = |extension: &str| extensions.iter().any(|known| known == extension);
    let bytes = |query| device.info_raw(query).ok();
    let word = |query| bytemuck::try_pod_read_unaligned::<u32>(&bytes(query)?).ok();
    let [domain, bus, slot, function]: [u32; 4] = if has("cl_khr_pci_bus_info") {
        bytemuck::try_pod_read_unaligned(&bytes(CL_DEVICE_PCI_BUS_INFO_KHR)?).ok()?
    } else if has("cl_nv_device_attribute_query") {
        let slot = word(CL_DEVICE_PCI_SLOT_ID_NV)?;
        [
            word(CL_DEVICE_PCI_DOMAIN_ID_NV).unwrap_or(0),
            word(CL_DEVICE_PCI_BUS_ID_NV)?,
            slot >> 3,
            slot & 7,
        ]
    } else if has("cl_amd_device_attribute_query") {
        let [bus, slot, function] = *bytes(CL_DEVICE_TOPOLOGY_AMD)?.last_chunk()?;
        [0, bus.into(), slot.into(), function.into()]
    } else {
        return None;
    };
    Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
}
