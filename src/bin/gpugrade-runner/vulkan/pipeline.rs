//! A shader made ready for one work-group size, with the descriptors of its buffers.

use anyhow::{Context, Result};
use ash::{Device, vk};

use super::gpu::named;
use super::spirv::{MAX_BINDINGS, MAX_SETS, Shader};

/// The least that every device has.
const PUSH_CONSTANT_BYTES: u32 = 128;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub struct Pipeline {
    handle: vk::Pipeline,
    layout: vk::PipelineLayout,
    set_layouts: Vec<vk::DescriptorSetLayout>,
}

impl Pipeline {
    pub fn new(device: &Device, shader: &Shader, group: [u32; 3]) -> Result<Self> {
        let sets = shader.bindings.iter().map(|(set, _)| set + 1).max().unwrap_or(1);
        let constants =
            [vk::PushConstantRange::default().stage_flags(COMPUTE).size(PUSH_CONSTANT_BYTES)];
        let entries: Vec<_> = (0..)
            .zip(shader.work_group_ids())
            .filter_map(|(axis, id)| {
                Some(vk::SpecializationMapEntry { constant_id: id?, offset: 4 * axis, size: 4 })
            })
            .collect();
        let sides = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&group));
        // SAFETY: the layout is the one that the shader declares.
        unsafe {
            let layouts: Vec<_> =
                (0..sets).map(|set| set_layout(device, shader, set)).collect::<Result<_>>()?;
            let layout = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&layouts)
                .push_constant_ranges(&constants);
            let layout = device.create_pipeline_layout(&layout, None).map_err(named)?;
            let module = vk::ShaderModuleCreateInfo::default().code(&shader.code);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(COMPUTE)
                .module(device.create_shader_module(&module, None).map_err(named)?)
                .name(c"main")
                .specialization_info(&sides);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let handles = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let handle = handles.map_err(|(_, error)| named(error))?[0];
            Ok(Self { handle, layout, set_layouts: layouts })
        }
    }

    /// The descriptors of one launch. Set 0 gets `buffers`, and any other set `scratch`.
    pub fn bind_buffers(
        &self,
        (device, pool): (&Device, vk::DescriptorPool),
        shader: &Shader,
        buffers: &[vk::DescriptorBufferInfo],
        scratch: vk::Buffer,
    ) -> Result<Vec<vk::DescriptorSet>> {
        let sets = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&self.set_layouts);
        // SAFETY: the pool and the layouts are this device's.
        let sets = unsafe { device.allocate_descriptor_sets(&sets) }.map_err(named)?;
        let scratch = vk::DescriptorBufferInfo::default().buffer(scratch).range(vk::WHOLE_SIZE);
        for &(set, binding) in &shader.bindings {
            let buffer = if set == 0 { buffers.get(binding as usize) } else { Some(&scratch) };
            let buffer = [*buffer.with_context(|| format!("no buffer for binding {binding}"))?];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[set as usize])
                .dst_binding(binding)
                .descriptor_type(STORAGE)
                .buffer_info(&buffer);
            // SAFETY: the set has that binding, and no submission is using it.
            unsafe { device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(sets)
    }

    /// # Safety
    /// `commands` must be recording.
    pub unsafe fn record_use(
        &self,
        device: &Device,
        commands: vk::CommandBuffer,
        sets: &[vk::DescriptorSet],
        constants: &[u32],
    ) {
        let mut padded = constants.to_vec();
        padded.resize(PUSH_CONSTANT_BYTES as usize / 4, 0);
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the sets and the constants fit the layout.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.handle);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, sets, &[]);
            device.cmd_push_constants(
                commands,
                self.layout,
                COMPUTE,
                0,
                bytemuck::cast_slice(&padded),
            );
        }
    }
}

/// With room for the descriptors of that many launches.
pub fn descriptor_pool(device: &Device, launches: usize) -> Result<vk::DescriptorPool> {
    let sets = MAX_SETS * u32::try_from(launches)?;
    let sizes = [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: sets * MAX_BINDINGS }];
    let pool = vk::DescriptorPoolCreateInfo::default().max_sets(sets).pool_sizes(&sizes);
    // SAFETY: the description is complete.
    unsafe { device.create_descriptor_pool(&pool, None) }.map_err(named)
}

fn set_layout(device: &Device, shader: &Shader, set: u32) -> Result<vk::DescriptorSetLayout> {
    let describe = |&(_, binding): &(u32, u32)| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(binding)
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(COMPUTE)
    };
    let bindings: Vec<_> = shader.bindings.iter().filter(|at| at.0 == set).map(describe).collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    // SAFETY: no binding is repeated.
    unsafe { device.create_descriptor_set_layout(&info, None) }.map_err(named)
}
