//! What the judge and the runner say to each other.
//!
//! A message is a little-endian length and that much JSON. The words of a `Write` follow its
//! request, and those of a `Read` precede its reply, unframed. Both ends come from one build.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launch::Launch;

const MAX_MESSAGE_BYTES: u32 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Open(DeviceId),
    Compile(Compile),
    /// Replaces any buffer of that name. Kernels see `words`; a `Range` includes both guards.
    Allocate {
        buffer: String,
        words: usize,
        guard: usize,
    },
    Fill(Range, u32),
    Write(Range),
    Read(Range),
    /// Answered twice: `Started`, and then `Finished`.
    Launch {
        arguments: Vec<Argument>,
        launch: Launch,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Compiled {
        log: String,
        outcome: Compiled,
    },
    /// The driver has done whatever compiling it had put off.
    Started,
    Finished {
        nanoseconds: u64,
    },
    Failed(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Range {
    pub buffer: String,
    pub start: usize,
    pub words: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Argument {
    Buffer(String),
    Uint(u32),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compile {
    /// Paths are those inside the sandbox.
    pub source: String,
    pub include_dirs: Vec<String>,
    pub defines: Vec<(String, String)>,
    pub kernel: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Compiled {
    Kernel(KernelFacts),
    Errors,
    NoSuchKernel { found: Vec<String> },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KernelFacts {
    pub parameters: Vec<ParameterKind>,
    pub required_work_group: Option<[u32; 3]>,
    pub local_memory: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterKind {
    Buffer,
    /// Anything passed by value that holds 32 bits.
    Word,
    Other,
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
    pub extensions: Vec<String>,
}

/// What `gpugrade-runner devices` prints.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inventory {
    pub version: String,
    pub devices: Vec<DeviceFacts>,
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
