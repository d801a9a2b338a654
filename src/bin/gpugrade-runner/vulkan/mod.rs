//! The Vulkan back end. The loader is found at run time. The runner's exit frees every object.

mod devices;
mod glslc;
mod gpu;
mod pipeline;
mod spirv;

use std::collections::HashMap;

use anyhow::{Context as _, Result, ensure};
use ash::vk;
use gpugrade::launch::Launch;
use gpugrade::protocol::{Argument, Compile, Compiled, DeviceFacts, DeviceId};

use crate::backend::{Backend, CHUNK_WORDS, Cache, WORD, flush_words};
use gpu::{Buffer, Gpu};
use pipeline::Pipeline;
use spirv::Shader;

/// For each buffer that a shader declares outside set 0, such as one for its assertions.
const SCRATCH_WORDS: usize = 1 << 10;

pub fn devices() -> Result<Vec<DeviceFacts>> {
    Ok(devices::list(&devices::instance()?)?.into_iter().map(|found| found.facts).collect())
}

pub struct Vulkan {
    gpu: Gpu,
    staging: Buffer,
    staged: &'static mut [u32],
    scratch: Buffer,
    flush: Option<Buffer>,
    shader: Option<Shader>,
    /// Made at the first launch, once the judge has seen that the shader fits the device.
    pipeline: Option<Pipeline>,
    buffers: HashMap<String, Guarded>,
}

struct Guarded {
    whole: Buffer,
    words: usize,
    guard: usize,
}

fn bytes(words: usize) -> u64 {
    (words * WORD) as u64
}

impl Vulkan {
    pub fn open(id: &DeviceId) -> Result<Self> {
        let gpu = Gpu::open(id)?;
        let (staging, staged) = gpu.mapped_buffer(CHUNK_WORDS)?;
        let scratch = gpu.buffer(SCRATCH_WORDS)?;
        let buffers = HashMap::new();
        Ok(Self {
            gpu,
            staging,
            staged,
            scratch,
            flush: None,
            shader: None,
            pipeline: None,
            buffers,
        })
    }

    fn buffer(&self, name: &str) -> Result<&Guarded> {
        self.buffers.get(name).with_context(|| format!("no buffer `{name}`"))
    }

    /// Vulkan checks no range itself.
    fn holding(&self, name: &str, start: usize, words: usize) -> Result<vk::Buffer> {
        let buffer = self.buffer(name)?;
        ensure!(start + words <= buffer.words + 2 * buffer.guard, "outside the buffer `{name}`");
        Ok(buffer.whole.handle)
    }

    fn copy(&self, from: (vk::Buffer, usize), to: (vk::Buffer, usize), words: usize) -> Result<()> {
        let region = vk::BufferCopy {
            src_offset: bytes(from.1),
            dst_offset: bytes(to.1),
            size: bytes(words),
        };
        // SAFETY: the callers have checked both ranges.
        self.gpu.run(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, from.0, to.0, &[region])
        })
    }

    /// Many devices drop what is written past a binding, where no check would see it. So the guard
    /// behind the buffer is bound too, unless the shader asks for a buffer's length.
    fn binding(&self, name: &str, shader: &Shader) -> Result<vk::DescriptorBufferInfo> {
        let Guarded { whole, words, guard } = self.buffer(name)?;
        let range = bytes(if shader.reads_lengths { *words } else { words + guard });
        Ok(vk::DescriptorBufferInfo { buffer: whole.handle, offset: bytes(*guard), range })
    }
}

impl Backend for Vulkan {
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)> {
        let (log, code) = glslc::compile(request, self.gpu.minor_version)?;
        let Some(code) = code else {
            let outcome = glslc::unknown_extension(&log).map_or(Compiled::Errors, Compiled::Lacks);
            return Ok((log, outcome));
        };
        let shader = Shader::read(code).context("glslc wrote no compute shader")?;
        let outcome = match shader.features().find(|name| !self.gpu.features.contains(name)) {
            Some(feature) => Compiled::Lacks(feature.to_owned()),
            None => Compiled::Kernel(shader.facts()),
        };
        (self.shader, self.pipeline) = (Some(shader), None);
        Ok((log, outcome))
    }

    fn allocate(&mut self, name: String, words: usize, guard: usize) -> Result<()> {
        if let Some(old) = self.buffers.remove(&name) {
            self.gpu.free(old.whole);
        }
        let whole = self.gpu.buffer(words + 2 * guard)?;
        self.buffers.insert(name, Guarded { whole, words, guard });
        Ok(())
    }

    fn reserve_flush(&mut self) -> Result<()> {
        self.flush = Some(self.gpu.buffer(flush_words(self.gpu.memory))?);
        Ok(())
    }

    fn fill(&mut self, buffer: &str, start: usize, words: usize, word: u32) -> Result<()> {
        let buffer = self.holding(buffer, start, words)?;
        // SAFETY: `holding` checked the range.
        self.gpu.run(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, buffer, bytes(start), bytes(words), word)
        })
    }

    fn write(&mut self, buffer: &str, start: usize, words: &[u32]) -> Result<()> {
        let buffer = self.holding(buffer, start, words.len())?;
        self.staged[..words.len()].copy_from_slice(words);
        self.copy((self.staging.handle, 0), (buffer, start), words.len())
    }

    fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<()> {
        let buffer = self.holding(buffer, start, words.len())?;
        self.copy((buffer, start), (self.staging.handle, 0), words.len())?;
        words.copy_from_slice(&self.staged[..words.len()]);
        Ok(())
    }

    fn launch(
        &mut self,
        arguments: &[Argument],
        launch: &Launch,
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        let shader = self.shader.as_ref().context("no shader is compiled")?;
        let (mut bindings, mut constants) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Argument::Buffer(name) => bindings.push(self.binding(name, shader)?),
                Argument::Uint(value) => constants.push(*value),
            }
        }
        let group = shader.work_group_near(launch.group());
        let pipeline = match self.pipeline.take().filter(|pipeline| pipeline.group == group) {
            Some(pipeline) => pipeline,
            None => Pipeline::new(&self.gpu.device, shader, group)?,
        };
        let pipeline = self.pipeline.insert(pipeline);
        let scratch = self.scratch.handle;
        pipeline.bind_buffers(&self.gpu.device, shader, &bindings, scratch)?;
        let flush = self.flush.as_ref().filter(|_| cache == Cache::Cold).map(|flush| flush.handle);
        let groups = Launch { local: group.to_vec(), ..launch.clone() }.groups();

        // SAFETY: none can be promised for a student's shader. That is what the sandbox is for.
        self.gpu.submit(|device, commands| unsafe {
            for buffer in [scratch].into_iter().chain(flush) {
                device.cmd_fill_buffer(commands, buffer, 0, vk::WHOLE_SIZE, 0);
            }
            pipeline.record_use(device, commands, &constants);
            self.gpu
                .record_timed(|| device.cmd_dispatch(commands, groups[0], groups[1], groups[2]));
        })?;
        started()?;
        self.gpu.wait()?;
        self.gpu.nanoseconds_timed()
    }
}
