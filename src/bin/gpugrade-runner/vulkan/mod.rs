//! The Vulkan back end. The loader is found at run time. The runner's exit frees every object.

mod devices;
mod features;
pub mod glslc;
mod gpu;
mod pipeline;
pub mod spirv;
mod steps;

use std::collections::HashMap;

use anyhow::{Context as _, Result, ensure};
use ash::vk;
use gpugrade::launch::Step;
use gpugrade::protocol::{Compile, Compiled, DeviceFacts, DeviceId};

use crate::backend::{Backend, Cache, TRANSFER_BYTES, WORD, flush_bytes};
use crate::helper;
use gpu::{Buffer, Gpu};
use pipeline::Pipeline;
use spirv::Shader;

/// For each buffer that a shader declares outside set 0, such as one for its assertions.
const SCRATCH_BYTES: usize = 4096;
/// For all of a shader's loops together.
const LAVAPIPE_ITERATIONS: u32 = 65_535;

pub fn devices() -> Result<Vec<DeviceFacts>> {
    Ok(devices::list(&devices::instance()?)?.into_iter().map(|found| found.facts).collect())
}

pub struct Vulkan {
    gpu: Gpu,
    /// An NVIDIA card whose clocks are not held yet.
    unheld: Option<DeviceId>,
    staging: Buffer,
    staged: &'static mut [u8],
    scratch: Buffer,
    flush: Option<Buffer>,
    shaders: HashMap<String, Shader>,
    requests: Vec<Compile>,
    /// Made at the first launch, once the judge has seen that the shader fits the device.
    pipelines: HashMap<(String, [u32; 3]), Pipeline>,
    buffers: HashMap<String, Guarded>,
}

struct Guarded {
    whole: Buffer,
    /// What `whole` has room for.
    capacity: usize,
    bytes: usize,
    guard: usize,
}

impl Vulkan {
    pub fn open(id: &DeviceId) -> Result<Self> {
        let gpu = Gpu::open(id)?;
        let (staging, staged) = gpu.mapped_buffer(TRANSFER_BYTES)?;
        let scratch = gpu.buffer(SCRATCH_BYTES)?;
        let buffers = HashMap::new();
        Ok(Self {
            gpu,
            unheld: id.platform.contains("NVIDIA").then(|| id.clone()),
            staging,
            staged,
            scratch,
            flush: None,
            shaders: HashMap::new(),
            requests: Vec::new(),
            pipelines: HashMap::new(),
            buffers,
        })
    }

    fn buffer(&self, name: &str) -> Result<&Guarded> {
        self.buffers.get(name).with_context(|| format!("no buffer `{name}`"))
    }

    /// Vulkan checks no range itself.
    fn holding(&self, name: &str, start: usize, bytes: usize) -> Result<vk::Buffer> {
        let buffer = self.buffer(name)?;
        ensure!(start + bytes <= buffer.bytes + 2 * buffer.guard, "outside the buffer `{name}`");
        Ok(buffer.whole.handle)
    }

    fn copy(&self, from: (vk::Buffer, usize), to: (vk::Buffer, usize), bytes: usize) -> Result<()> {
        let region = vk::BufferCopy {
            src_offset: from.1 as u64,
            dst_offset: to.1 as u64,
            size: bytes as u64,
        };
        // SAFETY: the callers have checked both ranges.
        self.gpu.run(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, from.0, to.0, &[region])
        })
    }
}

impl Backend for Vulkan {
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)> {
        let (log, code) = glslc::compile(request, self.gpu.minor_version, "-O")?;
        let Some(code) = code else {
            let outcome = glslc::unknown_extension(&log).map_or(Compiled::Errors, Compiled::Lacks);
            return Ok((log, outcome));
        };
        let shader = Shader::read(code).context("glslc wrote no compute shader")?;
        let outcome = match self.gpu.lacking.iter().find(|(capability, _)| shader.uses(*capability))
        {
            Some((_, feature)) => Compiled::Lacks(feature.to_string()),
            None => Compiled::Kernel(shader.facts()),
        };
        self.shaders.insert(request.kernel.clone(), shader);
        self.requests.push(request.clone());
        Ok((log, outcome))
    }

    fn hold_clocks(&mut self) {
        if let Some(card) = self.unheld.take()
            && let Err(error) = crate::cuda::hold_clocks(card.pci_address.as_deref())
        {
            eprintln!("gpugrade-runner: the card may lower its clocks: {error:#}");
        }
    }

    fn compile_helper(&mut self, source: &str) -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, format!("#version 450\n{source}"))?;
        let request = Compile { source: file.path().display().to_string(), ..Compile::default() };
        // The driver optimises it anyway.
        let (log, code) = glslc::compile(&request, self.gpu.minor_version, "-O0")?;
        self.shaders.insert(helper::NAME.to_owned(), code.and_then(Shader::read).context(log)?);
        Ok(())
    }

    fn allocate(&mut self, name: String, bytes: usize, guard: usize) -> Result<()> {
        // Allocating waits for any process that is opening the device.
        let needed = bytes + 2 * guard;
        let (whole, capacity) = match self.buffers.remove(&name) {
            Some(old) if old.capacity >= needed => (old.whole, old.capacity),
            old => {
                old.into_iter().for_each(|old| self.gpu.free(old.whole));
                (self.gpu.buffer(needed)?, needed)
            }
        };
        self.buffers.insert(name, Guarded { whole, capacity, bytes, guard });
        Ok(())
    }

    fn reserve_flush(&mut self) -> Result<()> {
        if self.flush.is_none() {
            self.flush = Some(self.gpu.buffer(flush_bytes(self.gpu.memory))?);
        }
        Ok(())
    }

    fn fill(&mut self, buffer: &str, start: usize, bytes: usize, word: u32) -> Result<()> {
        let buffer = self.holding(buffer, start, bytes)?;
        // SAFETY: `holding` checked the range.
        self.gpu.run(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, buffer, start as u64, bytes as u64, word)
        })
    }

    fn write(&mut self, buffer: &str, start: usize, bytes: &[u8]) -> Result<()> {
        let buffer = self.holding(buffer, start, bytes.len())?;
        self.staged[..bytes.len()].copy_from_slice(bytes);
        self.copy((self.staging.handle, 0), (buffer, start), bytes.len())
    }

    fn read(&mut self, buffer: &str, start: usize, bytes: &mut [u8]) -> Result<()> {
        self.gather(buffer, &[start], bytes)
    }

    fn gather(&mut self, buffer: &str, starts: &[usize], bytes: &mut [u8]) -> Result<()> {
        let size = bytes.len() / starts.len();
        let buffer = self.holding(buffer, starts.iter().copied().max().unwrap_or(0), size)?;
        let region = |(index, start): (usize, &usize)| vk::BufferCopy {
            src_offset: *start as u64,
            dst_offset: (index * size) as u64,
            size: size as u64,
        };
        let regions = Vec::from_iter(starts.iter().enumerate().map(region));
        ensure!(bytes.len() <= self.staged.len(), "too much for one transfer");
        // SAFETY: both ends of every region have been checked.
        self.gpu.run(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, buffer, self.staging.handle, &regions)
        })?;
        bytes.copy_from_slice(&self.staged[..bytes.len()]);
        Ok(())
    }

    fn loop_limit(&mut self, steps: &[Step]) -> Result<Option<u32>> {
        if !self.gpu.is_lavapipe {
            return Ok(None);
        }
        let mut probed = HashMap::new();
        for request in &self.requests {
            let code = glslc::compile_with_loop_probe(request, self.gpu.minor_version)?;
            let Some(shader) = code.and_then(Shader::read) else { return Ok(None) };
            probed.insert(request.kernel.clone(), shader);
        }
        let plain =
            (std::mem::replace(&mut self.shaders, probed), std::mem::take(&mut self.pipelines));
        let outcome = self.run_steps(steps, Cache::AsLeft, &mut || Ok(()));
        (self.shaders, self.pipelines) = plain;
        outcome?;
        self.copy((self.scratch.handle, glslc::LOOP_PROBE_OFFSET), (self.staging.handle, 0), WORD)?;
        Ok((self.staged[..WORD] != [0; WORD]).then_some(LAVAPIPE_ITERATIONS))
    }

    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        self.run_steps(steps, cache, started)
    }
}
