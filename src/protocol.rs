//! What the judge and the runner say to each other.
//!
//! A message is a little-endian length and that much JSON. The bytes of a `Write` follow its
//! request, and those of a `Read` precede its reply, unframed. Both ends come from one build.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use gpugrade_numbers::{ChecksumKey, RandomArray};
use gpugrade_simulator::{Observations, Options, Purpose};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::api::{Api, Element};
use crate::host_calls::Subject;
use crate::launch::{Pipeline, Script, ScriptError, Step};

/// The variables that tell the runner where its compilers' parts are.
pub const CUDA_INCLUDE: &str = "GPUGRADE_CUDA_INCLUDE";
pub const NVRTC: &str = "GPUGRADE_NVRTC";
pub const GLSLC: &str = "GPUGRADE_GLSLC";
pub const CLANG: &str = "GPUGRADE_CLANG";
pub const LLVM_SPIRV: &str = "GPUGRADE_LLVM_SPIRV";
/// Where a sandbox has the student's files.
pub const SUBMISSION: &str = "/submission";

/// Room for the longest pipeline.
const MAX_MESSAGE_BYTES: u32 = 32 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Does nothing if that device is open.
    Open(Api, DeviceId),
    /// Compiles an empty kernel, after which the next source takes less time.
    LoadCompiler,
    /// Readies the helper, and shows that the device still runs a kernel.
    WarmUp,
    /// For a runner that started before its job: each path with its text, or with none for a folder.
    Place(Vec<(String, Option<String>)>),
    /// May be repeated for each kernel of one source.
    Compile(Compile),
    Plan(Script),
    /// Replaces any buffer of that name. Kernels see `bytes`; a start counts from the first guard.
    Allocate {
        buffer: String,
        bytes: usize,
        guard: usize,
    },
    /// Repeats the word from a start that is a multiple of four.
    Fill {
        buffer: String,
        start: usize,
        bytes: usize,
        word: u32,
    },
    Write(Runs),
    /// Writes the array from where a kernel sees the buffer begin, which is `start`.
    Draw {
        buffer: String,
        start: usize,
        array: RandomArray,
        by: Drawer,
    },
    /// Of that many chunks, from where a kernel sees the buffer begin. The device takes it.
    Checksum {
        buffer: String,
        chunks: usize,
        key: ChecksumKey,
    },
    Read(Runs),
    /// Allocates what a launch with a cold cache overwrites, and holds the device's clocks.
    PrepareTiming,
    /// Answered twice: `Started`, and then `Finished`.
    Launch {
        steps: Vec<Step>,
        cache: Cache,
    },
    /// Runs the steps, if the driver has a limit that it would meet without a word.
    FindSilentLimit(Vec<Step>),
    /// What only host code needs.
    Host(HostRequest),
    /// The simulator's kind of launch. It may be answered with `Wants` any number of times first.
    Simulate {
        steps: Vec<Step>,
        buffers: Vec<SimulatedBuffer>,
        options: Options,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Drawer {
    Host,
    /// That many threads of the host draw what the device can't.
    Device {
        threads: usize,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum HostRequest {
    /// With the API's own code for the fact.
    Query(#[serde(with = "SubjectDefinition")] Subject, u32),
    /// Answered as a search for a kernel that is not there. A real CUDA device gets a fat binary,
    /// which follows the request.
    Load {
        module: usize,
        source: Compile,
        image_bytes: usize,
    },
    /// Launches then know it as `alias`.
    FindKernel {
        module: usize,
        name: String,
        alias: String,
    },
    /// Makes it a buffer, and tells its size.
    FindVariable {
        module: usize,
        name: String,
        buffer: String,
    },
    /// Tells the buffer's address in CUDA.
    Locate(String),
    Free(String),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Subject")]
enum SubjectDefinition {
    Device,
    Platform,
    Name,
    Memory,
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
    /// The driver cut a loop short after this many iterations, if at all.
    LoopLimit(Option<u32>),
    Simulated(Observations),
    /// Those bytes of a remote buffer, which are sent with no request.
    Wants {
        buffer: String,
        start: usize,
        bytes: usize,
    },
    /// `None` if the device can't take one.
    Checksum(Option<Checksum>),
    Fact(Option<Vec<u8>>),
    Number(Option<u64>),
    Failed(String),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum([u8; 32]);

impl Checksum {
    pub fn of(sums: &[u64]) -> Self {
        Self(Sha256::digest(bytemuck::cast_slice::<_, u8>(sums)).into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SimulatedBuffer {
    pub name: String,
    pub purpose: Purpose,
    pub is_unset: bool,
    /// Only that many of its bytes were written, and they repeat.
    pub period: Option<usize>,
    /// A real device has its bytes, and the judge passes on those that are touched.
    pub is_remote: bool,
}

/// Stretches of one buffer, each `bytes` long.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Runs {
    pub buffer: String,
    pub starts: Vec<usize>,
    pub bytes: usize,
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
    /// In place of a file: what host code gave.
    pub text: Option<String>,
    /// For OpenCL: more options for the device's compiler.
    pub options: Vec<String>,
    pub include_dirs: Vec<String>,
    pub defines: Vec<(String, String)>,
    /// For CUDA: each name that an `#include` finds in memory, and the file with its text.
    pub headers: Vec<(String, String)>,
    /// For CUDA: the toolkit's headers that the source includes.
    pub toolkit_headers: Vec<String>,
    pub kernel: String,
    /// For CUDA: the kernel as its host code launches it, as in `multiply<16>`.
    pub instance: Option<String>,
    /// Those of the real device, so that the simulator sees the same macros.
    pub extensions: Vec<String>,
}

impl Compile {
    /// The source is included rather than pasted, so that the compiler itself resolves relative
    /// includes and names the student's files and lines.
    pub fn unit(&self) -> String {
        let defines = self.defines.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        let body = self.text.clone().unwrap_or_else(|| format!("#include \"{}\"", self.source));
        format!("{}{body}\n", defines.collect::<String>())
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
    /// For CUDA's host code: each parameter's size, and the architecture of its PTX, as in 80.
    pub parameter_bytes: Vec<u32>,
    pub architecture: u32,
}

impl KernelFacts {
    /// What any of a pipeline's kernels uses.
    pub fn together<'a>(kernels: impl Iterator<Item = &'a Self>) -> Self {
        kernels.fold(Self::default(), |all, one| Self {
            local_memory: all.local_memory.max(one.local_memory),
            has_dynamic_local_memory: all.has_dynamic_local_memory || one.has_dynamic_local_memory,
            ..all
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterKind {
    /// With the type that it points to, or whose vector it points to, if that is known.
    Buffer(Option<Element>),
    Scalar(Element),
    /// That many bytes of a type that the compiler doesn't name.
    Untyped(u8),
    /// In a CUDA kernel whose name is not mangled.
    PointerOrLong,
    Local,
    Other,
}

/// Finds one device again inside the sandbox, where others are hidden and positions change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceId {
    pub platform: String,
    pub name: String,
    pub pci_address: Option<String>,
}

impl DeviceId {
    pub fn simulator() -> Self {
        Self { platform: "gpugrade".to_owned(), name: "simulator".to_owned(), pci_address: None }
    }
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
    /// For an API that has no driver for a CPU.
    pub simulator: Option<DeviceFacts>,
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
