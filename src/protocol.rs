//! What the judge and the runner say to each other.
//!
//! A message is a little-endian length and that much JSON. The words of a `Write` follow its
//! request, and those of a `Read` precede its reply, unframed. Both ends come from one build.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::launch::{Argument, Pipeline, Script, ScriptError, Step};

/// The variables that tell the runner where its compilers' parts are.
pub const CUDA_INCLUDE: &str = "GPUGRADE_CUDA_INCLUDE";
pub const GLSLC: &str = "GPUGRADE_GLSLC";

const MAX_MESSAGE_BYTES: u32 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Open(Api, DeviceId),
    /// May be repeated for each kernel of one source.
    Compile(Compile),
    Plan(Script),
    /// Replaces any buffer of that name. Kernels see `words`; a start counts from the first guard.
    Allocate {
        buffer: String,
        words: usize,
        guard: usize,
    },
    Fill {
        buffer: String,
        start: usize,
        words: usize,
        word: u32,
    },
    Write(Runs),
    Read(Runs),
    /// Allocates what a launch with a cold cache overwrites.
    ReserveFlush,
    /// Answered twice: `Started`, and then `Finished`.
    Launch {
        steps: Vec<Step>,
        cache: Cache,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Compiled {
        log: String,
        outcome: Compiled,
    },
    Planned(Result<Pipeline, ScriptError>),
    /// The driver has done whatever compiling it had put off.
    Started,
    Finished {
        nanoseconds: u64,
    },
    Failed(String),
}

/// Stretches of one buffer, each `words` long.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Runs {
    pub buffer: String,
    pub starts: Vec<usize>,
    pub words: usize,
}

/// The state of the device's caches when a kernel starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cache {
    AsLeft,
    Cold,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Compile {
    /// Paths are those inside the sandbox.
    pub source: String,
    pub include_dirs: Vec<String>,
    pub defines: Vec<(String, String)>,
    /// For CUDA: each name that an `#include` finds in memory, and the file with its text.
    pub headers: Vec<(String, String)>,
    pub kernel: String,
    /// For CUDA: the kernel as its host code launches it, as in `multiply<16>`.
    pub instance: Option<String>,
    /// For CUDA: optimise nothing, so that each instruction keeps its own line.
    pub debug: bool,
}

impl Compile {
    /// The source is included rather than pasted, so that the compiler itself resolves relative
    /// includes and names the student's files and lines.
    pub fn unit(&self) -> String {
        let defines = self.defines.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        format!("{}#include \"{}\"\n", defines.collect::<String>(), self.source)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Compiled {
    Kernel(KernelFacts),
    Errors,
    NoSuchKernel {
        found: Vec<String>,
    },
    /// The device or its compiler lacks this feature.
    Lacks(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KernelFacts {
    pub parameters: Vec<ParameterKind>,
    pub required_work_group: Option<[u32; 3]>,
    /// If its registers or its `__launch_bounds__` allow less than the device does.
    pub max_work_group: Option<u64>,
    pub local_memory: u64,
    /// It has an `extern __shared__` array or a `__local` parameter, which the launch gives a size.
    pub has_dynamic_local_memory: bool,
    /// Known only for CUDA.
    pub may_synchronize: bool,
}

impl KernelFacts {
    /// What any of a pipeline's kernels uses.
    pub fn together<'a>(kernels: impl Iterator<Item = &'a Self>) -> Self {
        kernels.fold(Self::default(), |all, one| Self {
            local_memory: all.local_memory.max(one.local_memory),
            has_dynamic_local_memory: all.has_dynamic_local_memory || one.has_dynamic_local_memory,
            may_synchronize: all.may_synchronize || one.may_synchronize,
            ..all
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterKind {
    Buffer,
    /// A whole number.
    Word,
    Float,
    /// Four bytes of a type that the source names itself.
    Scalar,
    Local,
    Other,
}

impl ParameterKind {
    pub fn takes(self, argument: &Argument) -> bool {
        matches!(
            (self, argument),
            (Self::Buffer, Argument::Buffer(_))
                | (Self::Word | Self::Scalar, Argument::Word(_))
                | (Self::Float | Self::Scalar, Argument::Float(_))
                | (Self::Local, Argument::Local(_))
        )
    }
}

/// Finds one device again inside the sandbox, where others are hidden and positions change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceId {
    pub platform: String,
    pub name: String,
    pub pci_address: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    Gpu,
    Accelerator,
    Cpu,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceFacts {
    #[serde(flatten)]
    pub id: DeviceId,
    pub kind: DeviceKind,
    pub driver: String,
    pub memory: u64,
    pub max_buffer: u64,
    pub local_memory: u64,
    pub max_work_group: u64,
    pub max_work_group_sides: Vec<u64>,
    /// Along each axis. OpenCL has no limit.
    pub max_groups: Vec<u64>,
    pub extensions: Vec<String>,
    pub peak: Option<Peak>,
    /// The OpenCL driver's own library.
    pub library: Option<PathBuf>,
}

/// What no kernel can exceed on a device, by its clocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peak {
    pub bytes_per_second: u64,
    pub operations_per_second: u64,
}

/// What `gpugrade-runner devices API` prints.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inventory {
    pub version: String,
    /// Or why the API is not there.
    pub devices: Result<Vec<DeviceFacts>, String>,
    /// Every shared library that the drivers loaded.
    pub libraries: Vec<PathBuf>,
}

pub fn send(channel: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u32::try_from(json.len()).map_err(io::Error::other)?;
    channel.write_all(&[&length.to_le_bytes(), &json[..]].concat())
}

/// Anything but a well-formed message of bounded size is `InvalidData`.
pub fn receive<T: DeserializeOwned>(channel: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    channel.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > MAX_MESSAGE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut json = vec![0; length as usize];
    channel.read_exact(&mut json)?;
    serde_json::from_slice(&json).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn garbage_is_refused_and_a_cut_message_is_an_early_end() {
        let kind = |mut bytes: &[u8]| receive::<Reply>(&mut bytes).unwrap_err().kind();
        assert_eq!(kind(b"\xff\xff\xff\xff"), io::ErrorKind::InvalidData);
        assert_eq!(kind(b"\x02\0\0\0{\""), io::ErrorKind::InvalidData);
        assert_eq!(kind(b"\x06\0\0\0\"Do"), io::ErrorKind::UnexpectedEof);
    }
}
