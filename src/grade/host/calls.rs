//! A call from host code, once it is known to be well-formed and of bounded size.

use std::io::{self, Read};
use std::sync::Arc;

use crate::api::{Api, Element};
use crate::host_calls::{ADDRESS_TAG, CUDA, Call, Head, OPENCL, Subject};
use crate::launch::Launch;
use crate::problem::Values;

const MAX_NAME_BYTES: u64 = 64 << 10;
const MAX_CALL_SOURCE_BYTES: u64 = 4 << 20;
const MAX_IMAGE_BYTES: u64 = 24 << 20;
const MAX_ARGUMENT_BYTES: u64 = 32 << 10;
const MAX_PRINTED_BYTES: u64 = 64 << 20;

pub enum HostCall {
    Query { api: Api, subject: Subject, code: u32 },
    Build { options: String, source: String },
    Load(Vec<u8>),
    FindKernel { module: usize, name: String },
    FindVariable { module: usize, name: String },
    Allocate { api: Api, bytes: usize },
    Free(u64),
    Upload { address: u64, data: Arc<Values> },
    Download { address: u64, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
    Fill { address: u64, bytes: usize, word: u32 },
    Launch(LaunchCall),
    Lack(String),
    Print(String),
    Next(Values),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LaunchCall {
    pub kernel: usize,
    /// Both have from one to three sides.
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub shared: u64,
    /// Of each argument.
    pub sizes: Vec<u64>,
    /// Of those that are not local memory, one after another.
    pub values: Vec<u8>,
}

/// The first launch of one of a program's kernels.
pub struct SeenLaunch {
    pub api: Api,
    pub kernel: String,
    pub launch: Launch,
    pub arguments: Vec<SeenArgument>,
}

pub enum SeenArgument {
    Buffer {
        bytes: usize,
        is_uploaded: bool,
    },
    /// Its first bits.
    Value(u64),
    Local,
}

impl LaunchCall {
    /// What stays the same when buffers swap their roles.
    pub fn without_pointers(&self) -> Self {
        let (mut call, mut start) = (self.clone(), 0usize);
        for size in &self.sizes {
            let value = call
                .values
                .get_mut(start..start.saturating_add(*size as usize))
                .unwrap_or_default();
            value
                .as_chunks_mut::<8>()
                .0
                .iter_mut()
                .filter(|word| u64::from(word[7]) == ADDRESS_TAG)
                .for_each(|word| word.fill(0));
            start += value.len();
        }
        call
    }
}

impl HostCall {
    /// Reads the rest of a message. Anything that the stand-ins would not send is `InvalidData`.
    pub fn read(head: &Head, channel: &mut impl Read, max_transfer: u64) -> io::Result<Self> {
        let invalid = || io::Error::from(io::ErrorKind::InvalidData);
        let call = Call::of(head.code).ok_or_else(invalid)?;
        let limit = match (call, &head.numbers[..]) {
            (Call::Upload | Call::Next, _) => max_transfer,
            (Call::Load, [CUDA, ..]) => MAX_IMAGE_BYTES,
            (Call::Load, _) => MAX_CALL_SOURCE_BYTES,
            (Call::Launch, _) => MAX_ARGUMENT_BYTES,
            (Call::Print, _) => MAX_PRINTED_BYTES,
            _ => MAX_NAME_BYTES,
        };
        if head.bytes > limit {
            return Err(invalid());
        }
        let mut data = Values::zeroed(Element::Uchar, head.bytes as usize)?;
        channel.read_exact(data.bytes_mut())?;
        Self::of(call, &head.numbers, data, max_transfer).ok_or_else(invalid)
    }

    fn of(call: Call, numbers: &[u64], data: Values, max_transfer: u64) -> Option<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let api = |code| {
            [(OPENCL, Api::OpenCl), (CUDA, Api::Cuda)]
                .into_iter()
                .find_map(|(known, api)| (known == code).then_some(api))
        };
        Some(match (call, numbers) {
            (Call::Query, &[of, subject, code]) => Self::Query {
                api: api(of)?,
                subject: Subject::of(subject)?,
                code: code.try_into().ok()?,
            },
            (Call::Load, &[OPENCL, length]) => {
                let (options, source) = data.bytes().split_at_checked(length as usize)?;
                Self::Build {
                    options: text(options).replace('\0', ""),
                    source: text(source).replace('\0', ""),
                }
            }
            (Call::Load, &[CUDA, 0]) => Self::Load(data.bytes().to_vec()),
            (Call::FindKernel, &[module]) => Self::FindKernel {
                module: module as usize,
                name: text(data.bytes()).replace('\0', ""),
            },
            (Call::FindVariable, &[module]) => {
                Self::FindVariable { module: module as usize, name: text(data.bytes()) }
            }
            (Call::Allocate, &[of, bytes @ 1..=u64::MAX]) => {
                Self::Allocate { api: api(of)?, bytes: bytes as usize }
            }
            (Call::Free, &[address]) => Self::Free(address),
            (Call::Upload, &[address]) => Self::Upload { address, data: Arc::new(data) },
            (Call::Download, &[address, bytes]) if bytes <= max_transfer => {
                Self::Download { address, bytes: bytes as usize }
            }
            (Call::Copy, &[to, from, bytes]) => Self::Copy { to, from, bytes: bytes as usize },
            (Call::Fill, &[address, bytes, word]) => {
                Self::Fill { address, bytes: bytes as usize, word: word.try_into().ok()? }
            }
            (Call::Launch, &[kernel, rank @ 1..=3, x, y, z, i, j, k, shared, ref sizes @ ..]) => {
                Self::Launch(LaunchCall {
                    kernel: kernel as usize,
                    global: [x, y, z][..rank as usize].to_vec(),
                    local: [i, j, k][..rank as usize].to_vec(),
                    shared,
                    sizes: sizes.to_vec(),
                    values: data.bytes().to_vec(),
                })
            }
            (Call::Lack, []) => Self::Lack(text(data.bytes())),
            (Call::Print, []) => Self::Print(text(data.bytes())),
            (Call::Next, []) => Self::Next(data),
            _ => return None,
        })
    }

    /// The API, for a call that may be a program's first use of one.
    pub fn api(&self) -> Option<Api> {
        match self {
            Self::Query { api, .. } | Self::Allocate { api, .. } => Some(*api),
            Self::Build { .. } => Some(Api::OpenCl),
            Self::Load(_) => Some(Api::Cuda),
            _ => None,
        }
    }
}
