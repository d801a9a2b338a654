//! The Vulkan back end. The loader is found at run time. The runner's exit frees every object.

mod devices;
mod glslc;
mod gpu;
mod pipeline;
mod spirv;

use std::collections::HashMap;

use anyhow::{Context as _, Result, bail, ensure};
use ash::vk;
use gpugrade::launch::{Argument, Launch, Step};
use gpugrade::protocol::{Compile, Compiled, DeviceFacts, DeviceId};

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
    shaders: HashMap<String, Shader>,
    /// Made at the first launch, once the judge has seen that the shader fits the device.
    pipelines: HashMap<(String, [u32; 3]), Pipeline>,
    buffers: HashMap<String, Guarded>,
}

struct Guarded {
    whole: Buffer,
    words: usize,
    guard: usize,
}

/// One launch, ready to be recorded.
struct Dispatch {
    pipeline: (String, [u32; 3]),
    sets: Vec<vk::DescriptorSet>,
    constants: Vec<u32>,
    groups: [u32; 3],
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
            shaders: HashMap::new(),
            pipelines: HashMap::new(),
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

    fn prepare(&mut self, step: &Step, pool: vk::DescriptorPool) -> Result<Dispatch> {
        let shader = self.shaders.get(&step.kernel).context("the shader is not compiled")?;
        let (mut bindings, mut constants) = (Vec::new(), Vec::new());
        for argument in &step.arguments {
            match argument {
                Argument::Buffer(name) => bindings.push(self.binding(name, shader)?),
                Argument::Word(value) | Argument::Float(value) => constants.push(*value),
                Argument::Local(_) => bail!("shared memory is no argument in Vulkan"),
            }
        }
        let (device, group) = (&self.gpu.device, shader.work_group_near(step.launch.group()));
        let pipeline = (step.kernel.clone(), group);
        if !self.pipelines.contains_key(&pipeline) {
            self.pipelines.insert(pipeline.clone(), Pipeline::new(device, shader, group)?);
        }
        let sets = self.pipelines[&pipeline].bind_buffers(
            (device, pool),
            shader,
            &bindings,
            self.scratch.handle,
        )?;
        let groups = Launch { local: group.to_vec(), ..step.launch.clone() }.groups();
        Ok(Dispatch { pipeline, sets, constants, groups })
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
        self.shaders.insert(request.kernel.clone(), shader);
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
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        let pool = pipeline::descriptor_pool(&self.gpu.device, steps.len())?;
        let dispatches: Vec<_> =
            steps.iter().map(|step| self.prepare(step, pool)).collect::<Result<_>>()?;
        let flush = self.flush.as_ref().filter(|_| cache == Cache::Cold).map(|flush| flush.handle);

        // SAFETY: none can be promised for a student's shader. That is what the sandbox is for.
        self.gpu.submit(|device, commands| unsafe {
            for buffer in [self.scratch.handle].into_iter().chain(flush) {
                device.cmd_fill_buffer(commands, buffer, 0, vk::WHOLE_SIZE, 0);
            }
            self.gpu.record_timed(|| {
                for (index, Dispatch { pipeline, sets, constants, groups }) in
                    dispatches.iter().enumerate()
                {
                    if index > 0 {
                        self.gpu.record_barrier();
                    }
                    self.pipelines[pipeline].record_use(device, commands, sets, constants);
                    device.cmd_dispatch(commands, groups[0], groups[1], groups[2]);
                }
            });
        })?;
        started()?;
        self.gpu.wait()?;
        // SAFETY: the submission that used its sets has ended.
        unsafe { self.gpu.device.destroy_descriptor_pool(pool, None) };
        self.gpu.nanoseconds_timed()
    }
}
