//! The CUDA back end. The driver and NVRTC are loaded at run time, from CUDA 12 or 13.

mod clocks;
mod devices;
mod host_code;
pub mod nvrtc;
mod nvrtc_library;
pub mod ptx;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ffi::{CString, c_void};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use cudarc::driver::result::{self as driver, DriverError, event, function, module, stream};
use cudarc::driver::sys::{self, CUdeviceptr, CUevent, CUfunction, CUfunction_attribute, CUmodule};
use gpugrade::launch::{Argument, BufferCopy, BufferFill, KernelCall, Launch, Step};
use gpugrade::protocol::{CUDA_INCLUDE, Compile, Compiled, DeviceFacts, DeviceId, KernelFacts};

pub use self::clocks::hold_clocks;
use self::nvrtc::Build;
use crate::backend::{Backend, Cache, HostBackend, WORD, flush_bytes};
use crate::helper;

pub fn devices() -> Result<Vec<DeviceFacts>> {
    Ok(devices::list()?.into_iter().map(|gpu| gpu.facts).collect())
}

pub struct Cuda {
    /// The compute capability, as in 90.
    architecture: i32,
    handle: sys::CUdevice,
    facts: DeviceFacts,
    events: [CUevent; 2],
    program: Option<(nvrtc::Program, CUmodule)>,
    modules: HashMap<usize, CUmodule>,
    kernels: HashMap<String, CUfunction>,
    buffers: HashMap<String, Guarded>,
    flush: Option<CUdeviceptr>,
}

struct Guarded {
    whole: CUdeviceptr,
    bytes: usize,
    guard: usize,
}

/// A step with its addresses looked up, so that this takes none of its time.
enum Resolved<'a> {
    /// The driver reads as much of each value as the parameter takes.
    Launch {
        kernel: CUfunction,
        values: Vec<Vec<u8>>,
        launch: &'a Launch,
    },
    Copy {
        from: CUdeviceptr,
        to: CUdeviceptr,
        bytes: usize,
    },
    Fill(CUdeviceptr, &'a BufferFill),
}

impl Resolved<'_> {
    /// # Safety
    /// None can be promised for a student's kernel.
    unsafe fn enqueue(&mut self) -> Result<()> {
        match self {
            Self::Launch { kernel, values, launch } => {
                let mut pointers: Vec<*mut c_void> =
                    values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
                let (grid, block) = (launch.groups().into(), launch.group().into());
                let shared = launch.shared.unwrap_or(0);
                // SAFETY: the caller's.
                unsafe {
                    driver::launch_kernel(
                        *kernel,
                        grid,
                        block,
                        shared,
                        stream::null(),
                        &mut pointers,
                    )
                }
                .map_err(|error| launch_error(*kernel, error))
            }
            Self::Copy { from, to, bytes } => {
                // SAFETY: both ranges have been checked.
                unsafe { driver::memcpy_dtod_async(*to, *from, *bytes, stream::null()) }.checked()
            }
            Self::Fill(start, fill) => {
                let (bytes, stream) = (fill.bytes as usize, stream::null());
                // SAFETY: the range has been checked.
                unsafe {
                    match fill.is_of_words() {
                        true => sys::cuMemsetD32Async(*start, fill.word, bytes / WORD, stream),
                        false => sys::cuMemsetD8Async(*start, fill.word as u8, bytes, stream),
                    }
                }
                .result()
                .checked()
            }
        }
    }
}

/// Shortens the driver's errors to their names.
trait Checked<T> {
    fn checked(self) -> Result<T>;
}

impl<T> Checked<T> for Result<T, DriverError> {
    fn checked(self) -> Result<T> {
        self.map_err(driver_error)
    }
}

fn driver_error(error: DriverError) -> anyhow::Error {
    match error.error_name() {
        Ok(name) => anyhow!("{}", name.to_string_lossy()),
        Err(_) => anyhow!("an unknown CUDA error"),
    }
}

/// A launch reserves local arrays for every thread that the GPU can hold. Only large ones make
/// running out of memory the kernel's doing.
fn launch_error(kernel: CUfunction, error: DriverError) -> anyhow::Error {
    const LARGE_BYTES: i32 = 32 << 10;
    let local_size = CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    // SAFETY: the kernel's module is never unloaded.
    match unsafe { function::get_function_attribute(kernel, local_size) } {
        Ok(bytes @ LARGE_BYTES..) if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            anyhow!("the GPU has no room for {bytes} bytes of local arrays in each thread")
        }
        _ => driver_error(error),
    }
}

fn toolkit() -> Result<String> {
    std::env::var(CUDA_INCLUDE).context("the toolkit's headers were not named")
}

fn limits_of(kernel: CUfunction) -> Result<KernelFacts> {
    use CUfunction_attribute::*;
    // SAFETY: the kernel's module is never unloaded.
    let fact = |fact| unsafe { function::get_function_attribute(kernel, fact) }.checked();
    Ok(KernelFacts {
        max_work_group: Some(fact(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?.try_into()?),
        local_memory: fact(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.try_into()?,
        architecture: fact(CU_FUNC_ATTRIBUTE_PTX_VERSION)?.try_into()?,
        ..KernelFacts::default()
    })
}

impl Cuda {
    pub fn open(id: &DeviceId) -> Result<Self> {
        let gpu = devices::list()?.into_iter().find(|gpu| gpu.facts.id == *id);
        let gpu = gpu.with_context(|| format!("the device {} is not visible", id.name))?;
        // SAFETY: the driver listed the device, and its context is never released.
        unsafe { driver::ctx::set_current(driver::primary_ctx::retain(gpu.handle).checked()?) }
            .checked()?;
        let event = || event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).checked();
        Ok(Self {
            architecture: gpu.architecture,
            handle: gpu.handle,
            facts: gpu.facts,
            events: [event()?, event()?],
            program: None,
            modules: HashMap::new(),
            kernels: HashMap::new(),
            buffers: HashMap::new(),
            flush: None,
        })
    }

    /// Returns the log, and why there is no program.
    fn build(&mut self, request: &Compile) -> Result<(String, Compiled)> {
        let toolkit = toolkit()?;
        let (log, program) =
            nvrtc::compile(request, self.architecture, &toolkit, Build::Optimised)?;
        let Some(program) = program else {
            let lacking = nvrtc::lacking(request, self.architecture, &toolkit, &log)?;
            return Ok((log, lacking.map_or(Compiled::Errors, Compiled::Lacks)));
        };
        // SAFETY: the image is NVRTC's own.
        let module = unsafe { module::load_data(program.image.as_ptr().cast()) }.checked()?;
        self.program = Some((program, module));
        Ok((log, Compiled::Errors))
    }

    fn resolve<'a>(&self, step: &'a Step) -> Result<Resolved<'a>> {
        let start = |name: &str, start: u64, bytes: u64| {
            self.address(name, self.buffer(name)?.guard + start as usize, bytes as usize)
        };
        let value = |argument: &Argument| match argument {
            Argument::Buffer(name) => Ok(start(name, 0, 0)?.to_le_bytes().into()),
            Argument::Scalar(scalar) => Ok(scalar.bits.to_le_bytes().into()),
            Argument::Bytes(bytes) => Ok(bytes.clone()),
            Argument::Local(_) | Argument::Real(_) => bail!("{argument:?} is no argument in CUDA"),
        };
        Ok(match step {
            Step::Launch(KernelCall { kernel, arguments, launch }) => Resolved::Launch {
                kernel: *self.kernels.get(kernel).context("the kernel is not compiled")?,
                values: arguments.iter().map(value).collect::<Result<_>>()?,
                launch,
            },
            Step::Copy(BufferCopy { from, to, starts, bytes }) => Resolved::Copy {
                from: start(from, starts[0], *bytes)?,
                to: start(to, starts[1], *bytes)?,
                bytes: *bytes as usize,
            },
            Step::Fill(fill) => Resolved::Fill(start(&fill.buffer, fill.start, fill.bytes)?, fill),
        })
    }

    fn buffer(&self, name: &str) -> Result<&Guarded> {
        self.buffers.get(name).with_context(|| format!("no buffer `{name}`"))
    }

    fn address(&self, name: &str, start: usize, bytes: usize) -> Result<CUdeviceptr> {
        let buffer = self.buffer(name)?;
        ensure!(start + bytes <= buffer.bytes + 2 * buffer.guard, "outside the buffer `{name}`");
        Ok(buffer.whole + start as u64)
    }

    /// Not waited for: the launch is queued behind it, so that no gap falls between the events.
    fn flush_cache(&self) -> Result<()> {
        let flush = self.flush.context("no memory was reserved for flushing")?;
        // SAFETY: it was allocated with that size.
        unsafe {
            sys::cuMemsetD32Async(flush, 0, flush_bytes(self.facts.memory) / WORD, stream::null())
        }
        .result()
        .checked()
    }

    /// Not through `cudarc`, which calls a later name of this that drivers before 12.8 lack.
    fn milliseconds_between_events(&self) -> Result<f32> {
        type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> sys::CUresult;
        let mut milliseconds = 0.0;
        // SAFETY: that is the function's type, and both events have been recorded.
        unsafe {
            let elapsed = sys::culib().get::<Elapsed>(b"cuEventElapsedTime\0")?;
            elapsed(&mut milliseconds, self.events[0], self.events[1]).result().checked()?;
        }
        Ok(milliseconds)
    }
}

impl Backend for Cuda {
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)> {
        let (log, failure) = match self.program {
            None => self.build(request)?,
            Some(_) => (String::new(), Compiled::Errors),
        };
        let Some((program, module)) = &self.program else { return Ok((log, failure)) };
        let entries = ptx::entries(&program.ptx);
        let Some(entry) = ptx::choose(&entries, &request.kernel, program.instance.as_deref())
        else {
            let found = entries.iter().map(|entry| entry.name.clone()).collect();
            return Ok((log, Compiled::NoSuchKernel { found }));
        };
        // SAFETY: the module is never unloaded.
        let kernel =
            unsafe { module::get_function(*module, CString::new(entry.symbol)?) }.checked()?;
        self.kernels.insert(request.kernel.clone(), kernel);
        let facts = KernelFacts {
            parameters: entry.parameters.clone(),
            has_dynamic_local_memory: entry.has_dynamic_shared_memory,
            ..limits_of(kernel)?
        };
        Ok((log, Compiled::Kernel(facts)))
    }

    fn compile_helper(&mut self, source: &str) -> Result<()> {
        let request = Compile { text: Some(source.to_owned()), ..Compile::default() };
        let (log, program) =
            nvrtc::compile(&request, self.architecture, &toolkit()?, Build::Optimised)?;
        let (image, entry) = (program.context(log)?.image, CString::new(helper::ENTRY)?);
        // SAFETY: the image is NVRTC's own, and the module is never unloaded.
        let kernel = unsafe {
            module::get_function(module::load_data(image.as_ptr().cast()).checked()?, entry)
        };
        self.kernels.insert(helper::NAME.to_owned(), kernel.checked()?);
        Ok(())
    }

    fn allocate(&mut self, name: String, bytes: usize, guard: usize) -> Result<()> {
        // SAFETY: no launch is in flight, and the freed address is forgotten.
        let whole = unsafe {
            if let Some(old) = self.buffers.remove(&name) {
                driver::free_sync(old.whole).checked()?;
            }
            driver::malloc_sync(bytes + 2 * guard).checked()?
        };
        self.buffers.insert(name, Guarded { whole, bytes, guard });
        Ok(())
    }

    fn for_host_code(&mut self) -> Option<&mut dyn HostBackend> {
        Some(self)
    }

    fn reserve_flush(&mut self) -> Result<()> {
        // SAFETY: the memory is only ever written.
        self.flush =
            Some(unsafe { driver::malloc_sync(flush_bytes(self.facts.memory)) }.checked()?);
        Ok(())
    }

    fn fill(&mut self, buffer: &str, start: usize, bytes: usize, word: u32) -> Result<()> {
        let address = self.address(buffer, start, bytes)?;
        // SAFETY: `address` checked the range.
        unsafe { sys::cuMemsetD32_v2(address, word, bytes / WORD) }.result().checked()?;
        driver::ctx::synchronize().checked()
    }

    fn write(&mut self, buffer: &str, start: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: `address` checks the range.
        unsafe { driver::memcpy_htod_sync(self.address(buffer, start, bytes.len())?, bytes) }
            .checked()
    }

    fn read(&mut self, buffer: &str, start: usize, bytes: &mut [u8]) -> Result<()> {
        let address = self.address(buffer, start, bytes.len())?;
        // SAFETY: `address` checked the range.
        unsafe { driver::memcpy_dtoh_sync(bytes, address) }.checked()
    }

    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        let mut resolved: Vec<_> =
            steps.iter().map(|step| self.resolve(step)).collect::<Result<_>>()?;
        // SAFETY: none can be promised for a student's kernel. That is what the sandbox is for.
        unsafe {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            for (name, kernel) in &self.kernels {
                let own = steps.iter().filter_map(Step::call).filter(|call| call.kernel == *name);
                let most = own.filter_map(|call| call.launch.shared).max().unwrap_or(0);
                function::set_function_attribute(*kernel, limit, most.try_into()?).checked()?;
            }
            if cache == Cache::Cold {
                self.flush_cache()?;
            }
            event::record(self.events[0], stream::null()).checked()?;
            resolved.iter_mut().try_for_each(|step| step.enqueue())?;
            event::record(self.events[1], stream::null()).checked()?;
        }
        started()?;
        driver::ctx::synchronize().checked()?;
        Ok((f64::from(self.milliseconds_between_events()?) * 1e6) as u64)
    }
}
