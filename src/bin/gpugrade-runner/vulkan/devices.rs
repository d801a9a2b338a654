use std::ffi::CStr;

use anyhow::{Context, Result};
use ash::{Entry, Instance, ext, vk};
use gpugrade::protocol::{DeviceFacts, DeviceId, DeviceKind};

pub struct Found {
    pub handle: vk::PhysicalDevice,
    pub facts: DeviceFacts,
    pub properties: vk::PhysicalDeviceProperties,
    /// The first queue family that computes and has timestamps, and the bits of those.
    pub queue_family: (u32, u32),
}

pub fn instance() -> Result<Instance> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the loader is leaked, so that it outlives the instance.
    unsafe {
        let loader = Entry::load().context("the Vulkan loader is not installed")?;
        Box::leak(Box::new(loader)).create_instance(&info, None).context("no Vulkan driver starts")
    }
}

pub fn list(instance: &Instance) -> Result<Vec<Found>> {
    // SAFETY: the instance is alive.
    let handles = unsafe { instance.enumerate_physical_devices() }?;
    Ok(handles.into_iter().filter_map(|handle| describe(instance, handle)).collect())
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// `None` for a device from before Vulkan 1.2, or one that can't time a dispatch.
fn describe(instance: &Instance, handle: vk::PhysicalDevice) -> Option<Found> {
    // SAFETY: the instance listed the device.
    let (properties, families, memory, extensions) = unsafe {
        (
            instance.get_physical_device_properties(handle),
            instance.get_physical_device_queue_family_properties(handle),
            instance.get_physical_device_memory_properties(handle),
            instance.enumerate_device_extension_properties(handle).ok()?,
        )
    };
    (properties.api_version >= vk::API_VERSION_1_2).then_some(())?;
    let (family, queues) = (0..).zip(families).find(|(_, family)| {
        family.queue_flags.contains(vk::QueueFlags::COMPUTE) && family.timestamp_valid_bits > 0
    })?;
    let extensions: Vec<_> =
        extensions.iter().map(|extension| text(extension.extension_name_as_c_str())).collect();
    let is_on_pci = extensions.contains(&ext::pci_bus_info::NAME.to_string_lossy().into_owned());

    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
    if is_on_pci {
        chain = chain.push_next(&mut pci);
    }
    // SAFETY: the chain holds only what the device knows.
    unsafe { instance.get_physical_device_properties2(handle, &mut chain) };

    let limits = properties.limits;
    let heaps = memory.memory_heaps_as_slice().iter();
    let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let address = format!(
        "{:04x}:{:02x}:{:02x}.{:x}",
        pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function
    );
    let facts = DeviceFacts {
        id: DeviceId {
            platform: text(driver.driver_name_as_c_str()),
            name: text(properties.device_name_as_c_str()),
            pci_address: is_on_pci.then_some(address),
        },
        kind: match properties.device_type {
            vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
            vk::PhysicalDeviceType::OTHER => DeviceKind::Accelerator,
            _ => DeviceKind::Gpu,
        },
        driver: text(driver.driver_info_as_c_str()),
        memory: local.map(|heap| heap.size).max()?,
        max_buffer: limits.max_storage_buffer_range.into(),
        local_memory: limits.max_compute_shared_memory_size.into(),
        max_work_group: limits.max_compute_work_group_invocations.into(),
        max_work_group_sides: limits.max_compute_work_group_size.map(u64::from).into(),
        max_groups: limits.max_compute_work_group_count.map(u64::from).into(),
        extensions,
        peak: None,
        library: None,
    };
    Some(Found { handle, facts, properties, queue_family: (family, queues.timestamp_valid_bits) })
}
