//! How Oclgrind is started, and the device that it simulates.

use std::path::Path;

use crate::api::Api;
use crate::device::Interface;
use crate::protocol::{DeviceFacts, DeviceId, DeviceKind};

const LOCAL_MEMORY: u64 = 1 << 20;
const MAX_WORK_GROUP: u64 = 4096;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// This check is the one that crashes on some right kernels.
    pub uninitialized: bool,
    pub only_first_and_last_group: bool,
}

/// What goes before the runner's command.
pub fn launcher(program: &Path, options: Options) -> Vec<String> {
    let mut words = vec![program.display().to_string()];
    // The optimiser hides races. The log's size is bounded by the sandbox instead of by a count.
    let flags = format!(
        "--data-races --uniform-writes --build-options -cl-opt-disable --max-errors 100000000 --num-threads 1 \
         --local-mem-size {LOCAL_MEMORY} --max-wgsize {MAX_WORK_GROUP}"
    );
    words.extend(flags.split(' ').map(String::from));
    words.extend(options.uninitialized.then(|| "--uninitialized".to_owned()));
    words.extend(options.only_first_and_last_group.then(|| "--quick".to_owned()));
    words
}

pub fn device(program: &Path) -> Interface {
    let facts = DeviceFacts {
        id: DeviceId {
            platform: "Oclgrind".to_owned(),
            name: "Oclgrind Simulator".to_owned(),
            pci_address: None,
        },
        kind: DeviceKind::Cpu,
        driver: String::new(),
        memory: 128 << 20,
        max_buffer: 128 << 20,
        local_memory: LOCAL_MEMORY,
        max_work_group: MAX_WORK_GROUP,
        max_work_group_sides: vec![MAX_WORK_GROUP; 3],
        max_groups: Vec::new(),
        extensions: Vec::new(),
        peak: None,
        library: None,
    };
    let toolchain = crate::device::toolchain([program.to_owned()]);
    Interface {
        api: Api::OpenCl,
        facts,
        access: crate::sandbox::Access { toolchain, ..Default::default() },
    }
}
