use super::*;
use crate::protocol::DeviceId;

/// Each is an API, a name and, for a GPU, a PCI address.
pub fn devices(seen: &[(Api, &str, Option<&str>)]) -> Vec<Device> {
    let interface = |&(api, name, address): &(Api, &str, Option<&str>)| Interface {
        api,
        access: Access::default(),
        facts: DeviceFacts {
            id: DeviceId {
                platform: String::new(),
                name: name.into(),
                pci_address: address.map(Into::into),
            },
            kind: if address.is_some() { DeviceKind::Gpu } else { DeviceKind::Cpu },
            driver: String::new(),
            memory: 0,
            max_buffer: 0,
            local_memory: 0,
            max_work_group: 0,
            max_work_group_sides: vec![],
            max_groups: vec![],
            extensions: vec![],
            peak: None,
            library: None,
        },
    };
    discovery::merge(seen.iter().map(interface).collect())
}

#[test]
fn one_gpu_seen_through_three_apis_is_one_device() {
    let devices = devices(&[
        (Api::OpenCl, "pthread", None),
        (Api::OpenCl, "Tesla T4", Some("a")),
        (Api::OpenCl, "Tesla T4", Some("b")),
        (Api::OpenCl, "Tesla T4", Some("a")),
        (Api::Cuda, "Tesla T4", Some("b")),
        (Api::Cuda, "Tesla T4", Some("a")),
        (Api::Vulkan, "llvmpipe", None),
        (Api::Vulkan, "NVIDIA Tesla T4", Some("b")),
    ]);
    let matching = |spec| -> Vec<usize> {
        devices.iter().filter(|device| device.matches(spec)).map(|device| device.index).collect()
    };
    assert_eq!(devices.iter().map(|device| device.interfaces.len()).collect::<Vec<_>>(), [2, 3, 2]);
    assert_eq!(["gpu", "CUDA", "t4"].map(matching), [[0, 1]; 3]);
    assert_eq!(["cpu", "llvmpipe", "2"].map(matching), [[2]; 3]);
    assert_eq!(matching("vulkan"), [1, 2]);
}

#[test]
fn a_class_is_no_longer_model_and_no_cpu_by_its_api() {
    let devices =
        devices(&[(Api::OpenCl, "NVIDIA A100-SXM4", Some("a")), (Api::OpenCl, "pthread", None)]);
    let classed = |spec: &str| [0, 1].map(|at| devices[at].is_of_class(&[spec.to_owned()]));
    assert_eq!(
        ["A10", "a100", "opencl", "cpu"].map(classed),
        [[false; 2], [true, false], [true, false], [false, true]]
    );
}
