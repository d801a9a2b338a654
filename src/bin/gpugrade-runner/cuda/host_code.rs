//! What host code asks of a CUDA device.

use std::ffi::CString;

use anyhow::{Context, Result};
use cudarc::driver::result::{self as driver, module};
use cudarc::driver::sys::{self, CUfunction, CUresult};
use gpugrade::host_calls::Subject;
use gpugrade::protocol::{Compile, Compiled, KernelFacts};

use super::{Checked, Cuda, Guarded, limits_of};
use crate::backend::HostBackend;

/// `None` with a driver before CUDA 12.4.
fn parameter_bytes(kernel: CUfunction) -> Option<Vec<u32>> {
    type Info = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult;
    // SAFETY: that is the function's type, and it writes two numbers.
    unsafe {
        let info = sys::culib().get::<Info>(b"cuFuncGetParamInfo\0").ok()?;
        let size = |index| {
            let (mut start, mut bytes) = (0, 0);
            info(kernel, index, &mut start, &mut bytes).result().ok().map(|()| bytes as u32)
        };
        Some((0..).map_while(size).collect())
    }
}

impl HostBackend for Cuda {
    fn query(&self, subject: Subject, code: u32) -> Option<Vec<u8>> {
        // Not through `cudarc`, whose type holds only the attributes that it knows.
        type Attribute = unsafe extern "C" fn(*mut i32, u32, sys::CUdevice) -> CUresult;
        match subject {
            Subject::Name => Some(self.facts.id.name.clone().into()),
            Subject::Memory => Some(self.facts.memory.to_le_bytes().into()),
            // SAFETY: that is the function's type, and it writes one number.
            Subject::Device | Subject::Platform => unsafe {
                let (attribute, mut value) =
                    (sys::culib().get::<Attribute>(b"cuDeviceGetAttribute\0").ok()?, 0);
                attribute(&mut value, code, self.handle)
                    .result()
                    .ok()
                    .map(|()| value.to_le_bytes().into())
            },
        }
    }

    fn load(&mut self, module: usize, _: &Compile, image: &[u8]) -> Result<(String, Compiled)> {
        // The driver wants it aligned, and may read it again when a kernel is first used.
        let image: &[u64] = bytemuck::pod_collect_to_vec(image).leak();
        // SAFETY: none can be promised for a student's binary. That is what the sandbox is for.
        let outcome = match unsafe { module::load_data(image.as_ptr().cast()) }.checked() {
            Ok(loaded) => {
                self.modules.insert(module, loaded);
                Compiled::NoSuchKernel { found: Vec::new() }
            }
            Err(error) => Compiled::Lacks(error.to_string()),
        };
        Ok((String::new(), outcome))
    }

    fn find_kernel(&mut self, module: usize, name: &str, alias: String) -> Result<Compiled> {
        let module = *self.modules.get(&module).context("the module is not loaded")?;
        // SAFETY: the module is never unloaded.
        let Ok(kernel) = (unsafe { module::get_function(module, CString::new(name)?) }) else {
            return Ok(Compiled::NoSuchKernel { found: Vec::new() });
        };
        let Some(parameter_bytes) = parameter_bytes(kernel) else {
            return Ok(Compiled::Lacks("CUDA 12.4".to_owned()));
        };
        self.kernels.insert(alias, kernel);
        Ok(Compiled::Kernel(KernelFacts { parameter_bytes, ..limits_of(kernel)? }))
    }

    fn find_variable(&mut self, module: usize, name: &str, buffer: String) -> Option<u64> {
        let (module, name) = (*self.modules.get(&module)?, CString::new(name).ok()?);
        let (mut whole, mut bytes) = (0, 0);
        // SAFETY: the module is never unloaded, and it writes two numbers.
        unsafe { sys::cuModuleGetGlobal_v2(&mut whole, &mut bytes, module, name.as_ptr()) }
            .result()
            .ok()?;
        self.buffers.insert(buffer, Guarded { whole, bytes, guard: 0 });
        Some(bytes as u64)
    }

    fn locate(&self, buffer: &str) -> Option<u64> {
        self.buffers.get(buffer).map(|buffer| buffer.whole + buffer.guard as u64)
    }

    fn free(&mut self, buffer: &str) -> Result<()> {
        // SAFETY: no launch is in flight, and the freed address is forgotten.
        self.buffers
            .remove(buffer)
            .map_or(Ok(()), |old| unsafe { driver::free_sync(old.whole) }.checked())
    }
}
