//! What host code asks of an OpenCL device.

use anyhow::{Context, Result};
use gpugrade::host_calls::Subject;
use gpugrade::protocol::{Compile, Compiled};
use ocl::core::{self, KernelWorkGroupInfo, KernelWorkGroupInfoResult};
use ocl::ffi;

use super::{Checked, OpenCl, compile};
use crate::backend::HostBackend;

const MAX_FACT_BYTES: usize = 64 << 10;

impl HostBackend for OpenCl {
    fn query(&self, subject: Subject, code: u32) -> Option<Vec<u8>> {
        let (mut value, mut size) = (vec![0; MAX_FACT_BYTES], 0);
        let (room, place) = (value.len(), value.as_mut_ptr().cast());
        // SAFETY: the driver writes at most `room` bytes.
        let status = unsafe {
            match subject {
                Subject::Platform => ffi::clGetPlatformInfo(
                    self.platform.as_core().as_ptr(),
                    code,
                    room,
                    place,
                    &mut size,
                ),
                _ => ffi::clGetDeviceInfo(
                    self.device.as_core().as_raw(),
                    code,
                    room,
                    place,
                    &mut size,
                ),
            }
        };
        value.truncate(size);
        (status == ffi::CL_SUCCESS).then_some(value)
    }

    fn load(&mut self, module: usize, source: &Compile, _: &[u8]) -> Result<(String, Compiled)> {
        let (log, program) = compile::build(&self.context, self.device, source)?;
        let Some(program) = program else { return Ok((log, Compiled::Errors)) };
        let (outcome, _) = compile::kernel(&program, self.device, "")?;
        self.modules.insert(module, program);
        Ok((log, outcome))
    }

    fn find_kernel(&mut self, module: usize, name: &str, alias: String) -> Result<Compiled> {
        let program = self.modules.get(&module).context("the module is not loaded")?;
        let (mut outcome, kernel) = compile::kernel(program, self.device, name)?;
        if let (Compiled::Kernel(facts), Some(kernel)) = (&mut outcome, kernel) {
            let limit = core::get_kernel_work_group_info(
                &kernel,
                self.device,
                KernelWorkGroupInfo::WorkGroupSize,
            )
            .checked()?;
            if let KernelWorkGroupInfoResult::WorkGroupSize(items) = limit {
                facts.max_work_group = Some(items as u64);
            }
            self.kernels.insert(alias, kernel);
        }
        Ok(outcome)
    }

    fn free(&mut self, buffer: &str) -> Result<()> {
        self.buffers.remove(buffer);
        Ok(())
    }
}
