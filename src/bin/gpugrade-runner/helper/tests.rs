//! The helper against the host's code, on real devices.
#![allow(clippy::unwrap_used)]

use gpugrade::api::{Api, Number};
use gpugrade::device::CudaToolkit;
use gpugrade::protocol::{CUDA_INCLUDE, DeviceKind, GLSLC, NVRTC};

use super::*;

const GUARD: usize = 4096;

/// A runner finds its tools in the environment, which only a new process can safely be given.
fn in_runners_environment(test: &str, work: impl FnOnce()) {
    if std::env::var_os(GLSLC).is_some() {
        return work();
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args([test, "--nocapture", "--include-ignored"]).env(GLSLC, "glslc");
    if let Some(toolkit) = CudaToolkit::find() {
        command.env(CUDA_INCLUDE, toolkit.include).env(NVRTC, toolkit.nvrtc);
    }
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
}

fn agrees_with_the_host(api: Api, kind: DeviceKind) {
    let devices = crate::devices(api).unwrap();
    let device = devices.iter().find(|device| device.kind == kind).expect("such a device");
    let (backend, mut helper) =
        (Box::leak(crate::open(api, &device.id).unwrap()), Helper::default());
    helper.warm_up(backend).unwrap();
    let whole = |start: i64, end: i64| Some([start, end].map(|end| Number::Whole(end.into())));
    for (element, range, chunks) in [
        (Element::Float, None, 2),
        (Element::Half, None, 2),
        (Element::Double, None, 2),
        (Element::Uchar, None, 2),
        (Element::Int, whole(-7, 1000), 2),
        (Element::Uint, whole(0, 1 << 32), 0),
        (Element::Uchar, whole(0, 9), 0),
        (Element::Float, whole(0, 1), 0),
    ] {
        let length = 2 * CHUNK_BYTES / element.bytes() + 3;
        let array = RandomArray::new(element, length, range, |chunk| {
            std::array::from_fn(|at| (7 * at + chunk) as u8)
        });
        let (expected, key) = (array.draw().unwrap(), ChecksumKey([9; 32]));
        backend.allocate("a".to_owned(), expected.bytes().len(), GUARD).unwrap();
        assert_eq!(helper.draw(backend, "a", &array).unwrap(), chunks, "{api:?} {element:?}");
        let mut found = vec![0; chunks * CHUNK_BYTES];
        for (index, piece) in found.chunks_mut(backend::TRANSFER_BYTES).enumerate() {
            backend.read("a", GUARD + index * backend::TRANSFER_BYTES, piece).unwrap();
        }
        assert!(expected.bytes().starts_with(&found), "{api:?} {element:?}");
        if chunks > 0 {
            let sums = helper.sums(backend, "a", chunks, key).unwrap();
            assert!(sums == Some(key.sums(expected.bytes())), "{api:?} {element:?}");
        }
    }
}

#[test]
fn it_agrees_with_the_host_on_a_cpu() {
    in_runners_environment("it_agrees_with_the_host_on_a_cpu", || {
        for api in [Api::OpenCl, Api::Vulkan] {
            agrees_with_the_host(api, DeviceKind::Cpu);
        }
    });
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn it_agrees_with_the_host_on_a_gpu() {
    in_runners_environment("it_agrees_with_the_host_on_a_gpu", || {
        for api in [Api::OpenCl, Api::Vulkan, Api::Cuda] {
            agrees_with_the_host(api, DeviceKind::Gpu);
        }
    });
}

#[test]
fn a_back_end_that_cannot_run_it_leaves_the_work_to_the_host() {
    let mut backend = crate::open(Api::OpenCl, &gpugrade::protocol::DeviceId::simulator()).unwrap();
    let (mut helper, array) =
        (Helper::default(), RandomArray::new(Element::Uchar, CHUNK_BYTES, None, |_| [0; 32]));
    assert_eq!(helper.draw(&mut *backend, "a", &array).unwrap(), 0);
    assert_eq!(helper.sums(&mut *backend, "a", 1, ChecksumKey([0; 32])).unwrap(), None);
}
