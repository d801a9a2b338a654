//! Records a launch's steps into one command buffer, and runs it.

use anyhow::{Context, Result, bail};
use ash::vk;
use gpugrade::launch::{Argument, BufferCopy, KernelCall, Launch, Step};

use super::pipeline::{self, Pipeline};
use super::spirv::{MAX_BLOCK_BYTES, Resource, Shader, pack};
use super::{Guarded, Vulkan};
use crate::backend::Cache;

/// The strictest alignment that a device may ask of a uniform block.
const UNIFORM_STRIDE: usize = 256;

/// One step, ready to be recorded.
enum Prepared {
    Dispatch {
        pipeline: (String, [u32; 3]),
        sets: Vec<vk::DescriptorSet>,
        constants: [u8; MAX_BLOCK_BYTES],
        groups: [u32; 3],
    },
    Copy {
        from: vk::Buffer,
        to: vk::Buffer,
        region: vk::BufferCopy,
    },
}

/// The uniform blocks of all the steps.
struct Uniforms<'a> {
    buffer: vk::Buffer,
    bytes: &'a mut [u8],
    used: usize,
}

impl Uniforms<'_> {
    fn add(&mut self, block: &[u8]) -> vk::DescriptorBufferInfo {
        let offset = self.used;
        self.bytes[offset..][..block.len()].copy_from_slice(block);
        self.used += UNIFORM_STRIDE;
        vk::DescriptorBufferInfo {
            buffer: self.buffer,
            offset: offset as u64,
            range: block.len() as u64,
        }
    }
}

impl Vulkan {
    pub(super) fn run_steps(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        let calls = steps.iter().filter_map(Step::call);
        let shaders: Vec<_> = calls
            .map(|call| self.shaders.get(&call.kernel).context("the shader is not compiled"))
            .collect::<Result<_>>()?;
        let pool = pipeline::descriptor_pool(&self.gpu.device, &shaders)?;
        let blocks: usize = shaders.iter().map(|shader| shader.blocks().count() - 1).sum();
        let mapped =
            (blocks > 0).then(|| self.gpu.mapped_buffer(blocks * UNIFORM_STRIDE)).transpose()?;
        let (uniform_buffer, bytes) = mapped.unzip();
        let buffer = uniform_buffer.as_ref().map(|buffer| buffer.handle).unwrap_or_default();
        let mut uniforms = Uniforms { buffer, bytes: bytes.unwrap_or_default(), used: 0 };
        let prepare = |step: &Step| match step {
            Step::Launch(call) => self.prepare_dispatch(call, pool, &mut uniforms),
            Step::Copy(copy) => self.prepare_copy(copy),
            Step::Fill(_) => bail!("only host code fills a buffer"),
        };
        let prepared: Vec<_> = steps.iter().map(prepare).collect::<Result<_>>()?;
        let flush = self.flush.as_ref().filter(|_| cache == Cache::Cold).map(|flush| flush.handle);

        // SAFETY: none can be promised for a student's shader. That is what the sandbox is for.
        self.gpu.submit(|device, commands| unsafe {
            for buffer in [self.scratch.handle].into_iter().chain(flush) {
                device.cmd_fill_buffer(commands, buffer, 0, vk::WHOLE_SIZE, 0);
            }
            self.gpu.record_timed(|| {
                for (index, step) in prepared.iter().enumerate() {
                    if index > 0 {
                        self.gpu.record_barrier();
                    }
                    match step {
                        Prepared::Dispatch { pipeline, sets, constants, groups } => {
                            self.pipelines[pipeline].record_use(device, commands, sets, constants);
                            device.cmd_dispatch(commands, groups[0], groups[1], groups[2]);
                        }
                        Prepared::Copy { from, to, region } => {
                            device.cmd_copy_buffer(commands, *from, *to, &[*region])
                        }
                    }
                }
            });
        })?;
        started()?;
        self.gpu.wait()?;
        // SAFETY: the submission that used its sets has ended.
        unsafe { self.gpu.device.destroy_descriptor_pool(pool, None) };
        uniform_buffer.into_iter().for_each(|buffer| self.gpu.free(buffer));
        self.gpu.nanoseconds_timed()
    }

    /// Many devices drop what is written past a binding, where no check would see it. So the guard
    /// behind the buffer is bound too, unless the shader asks for a buffer's length.
    fn binding(&self, name: &str, shader: &Shader) -> Result<vk::DescriptorBufferInfo> {
        let Guarded { whole, bytes, guard, .. } = self.buffer(name)?;
        let range = if shader.reads_lengths { *bytes } else { bytes + guard };
        Ok(vk::DescriptorBufferInfo {
            buffer: whole.handle,
            offset: *guard as u64,
            range: range as u64,
        })
    }

    fn prepare_copy(&self, BufferCopy { from, to, bytes, .. }: &BufferCopy) -> Result<Prepared> {
        let place = |name: &str| {
            let start = self.buffer(name)?.guard;
            anyhow::Ok((self.holding(name, start, *bytes as usize)?, start as u64))
        };
        let ((from, src_offset), (to, dst_offset)) = (place(from)?, place(to)?);
        Ok(Prepared::Copy {
            from,
            to,
            region: vk::BufferCopy { src_offset, dst_offset, size: *bytes },
        })
    }

    fn prepare_dispatch(
        &mut self,
        call: &KernelCall,
        pool: vk::DescriptorPool,
        uniforms: &mut Uniforms,
    ) -> Result<Prepared> {
        let shader = &self.shaders[&call.kernel];
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for argument in &call.arguments {
            match argument {
                Argument::Buffer(name) => buffers.push(self.binding(name, shader)?),
                Argument::Scalar(scalar) => scalars.push(scalar.bytes()),
                Argument::Local(_) | Argument::Real(_) | Argument::Bytes(_) => {
                    bail!("{argument:?} is no argument in Vulkan")
                }
            }
        }
        let mut scalars = scalars.into_iter();
        let mut pack = |block: &_| pack(block, &mut scalars);
        let constants = pack(&shader.push_constants);
        let scratch =
            vk::DescriptorBufferInfo::default().buffer(self.scratch.handle).range(vk::WHOLE_SIZE);
        let bound = |(&(set, binding), resource): (&(u32, u32), &Resource)| match resource {
            Resource::Uniform(block) => Ok(uniforms.add(&pack(block))),
            Resource::Storage(_) if set > 0 => Ok(scratch),
            Resource::Storage(_) => buffers
                .get(shader.buffer_index(binding))
                .copied()
                .with_context(|| format!("no buffer for binding {binding}")),
        };
        let bound: Vec<_> = shader.bindings.iter().map(bound).collect::<Result<_>>()?;

        let (device, group) = (&self.gpu.device, shader.work_group_near(call.launch.group()));
        let pipeline = (call.kernel.clone(), group);
        if !self.pipelines.contains_key(&pipeline) {
            self.pipelines.insert(pipeline.clone(), Pipeline::new(device, shader, group)?);
        }
        let sets = self.pipelines[&pipeline].bind_buffers((device, pool), shader, &bound)?;
        let groups = Launch { local: group.to_vec(), ..call.launch.clone() }.groups();
        Ok(Prepared::Dispatch { pipeline, sets, constants, groups })
    }
}
