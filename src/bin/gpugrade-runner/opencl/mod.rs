//! The OpenCL back end.

mod compile;
mod devices;

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use gpugrade::launch::{Argument, Step};
use gpugrade::protocol::{Compile, Compiled, DeviceFacts, DeviceId, DeviceKind};
use ocl::core::{self, ArgVal, CommandExecutionStatus, Kernel, ProfilingInfo};
use ocl::flags::CommandQueueProperties;
use ocl::{Buffer, Context, Device, Event, Queue, ffi};

use crate::backend::{Backend, Cache, flush_words};

pub fn devices() -> Vec<DeviceFacts> {
    devices::platforms().into_iter().flat_map(devices::devices_of).map(|(_, facts)| facts).collect()
}

pub struct OpenCl {
    device: Device,
    kind: DeviceKind,
    memory: u64,
    is_oclgrind: bool,
    context: Context,
    queue: Queue,
    program: Option<core::Program>,
    kernels: HashMap<String, Kernel>,
    buffers: HashMap<String, Guarded>,
    flush: Option<Buffer<u32>>,
}

struct Guarded {
    /// What the kernel is given. Declared first, so that it is released first.
    inner: Buffer<u32>,
    whole: Buffer<u32>,
}

/// Shortens `ocl`'s page-long errors to the status that they carry.
trait Api<T> {
    fn api(self) -> Result<T>;
}

impl<T, E: Into<ocl::Error>> Api<T> for Result<T, E> {
    fn api(self) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            error.api_status().map_or_else(|| anyhow!("{error}"), |status| anyhow!("{status:?}"))
        })
    }
}

impl OpenCl {
    pub fn open(id: &DeviceId) -> Result<Self> {
        let platforms = devices::platforms().into_iter();
        let (platform, (device, facts)) = platforms
            .filter(|platform| platform.name().is_ok_and(|name| name == id.platform))
            .flat_map(|platform| {
                devices::devices_of(platform).into_iter().map(move |found| (platform, found))
            })
            .find(|(_, (_, facts))| facts.id == *id)
            .with_context(|| format!("the device {} is not visible", id.name))?;
        let context = Context::builder().platform(platform).devices(device).build().api()?;
        let queue =
            Queue::new(&context, device, Some(CommandQueueProperties::PROFILING_ENABLE)).api()?;
        Ok(Self {
            device,
            kind: facts.kind,
            memory: facts.memory,
            is_oclgrind: id.platform == "Oclgrind",
            context,
            queue,
            program: None,
            kernels: HashMap::new(),
            buffers: HashMap::new(),
            flush: None,
        })
    }

    fn buffer(&self, name: &str) -> Result<&Guarded> {
        self.buffers.get(name).with_context(|| format!("no buffer `{name}`"))
    }

    /// Oclgrind takes only what the host's last write covered to be initialised.
    fn rewrite_buffers_whole(&self) -> Result<()> {
        for Guarded { whole, .. } in self.buffers.values() {
            let mut words = vec![0; whole.len()];
            whole.read(&mut words).enq().api()?;
            whole.write(&words).enq().api()?;
        }
        Ok(())
    }

    fn flush_cache(&self) -> Result<()> {
        self.flush
            .as_ref()
            .context("no memory was reserved for flushing")?
            .cmd()
            .fill(0, None)
            .enq()
            .api()
    }

    /// The event is never released after an error, since that would panic.
    fn enqueue(&self, Step { kernel, arguments, launch }: &Step) -> Result<ManuallyDrop<Event>> {
        let kernel = self.kernels.get(kernel).context("the kernel is not compiled")?;
        for (index, argument) in (0..).zip(arguments) {
            let local_words;
            let value = match argument {
                Argument::Buffer(name) => ArgVal::mem(&self.buffer(name)?.inner),
                Argument::Word(value) | Argument::Float(value) => ArgVal::scalar(value),
                Argument::Local(words) => {
                    local_words = *words as usize;
                    ArgVal::local::<u32>(&local_words)
                }
            };
            core::set_kernel_arg(kernel, index, value).api()?;
        }
        let padded =
            |sizes: &[u32]| [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |size| *size as usize));
        let (rank, global, local) =
            (launch.global.len() as u32, padded(&launch.global), Some(padded(&launch.local)));
        let (queue, after, mut event) = (&self.queue, None::<Event>, Event::empty());
        // SAFETY: none can be promised for a student's kernel. That is what the sandbox is for.
        unsafe {
            core::enqueue_kernel(queue, kernel, rank, None, &global, local, after, Some(&mut event))
        }
        .api()?;
        Ok(ManuallyDrop::new(event))
    }

    /// Not through `ocl`, which panics on the codes that NVIDIA gives for a bad address.
    fn finish(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        let code = unsafe { ffi::clFinish(self.queue.as_ptr()) };
        match code {
            ffi::CL_SUCCESS => Ok(()),
            // The judge knows these by name as the host's fault.
            ffi::CL_DEVICE_NOT_AVAILABLE => bail!("CL_DEVICE_NOT_AVAILABLE"),
            ffi::CL_OUT_OF_HOST_MEMORY => bail!("CL_OUT_OF_HOST_MEMORY"),
            ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE => bail!("CL_MEM_OBJECT_ALLOCATION_FAILURE"),
            _ => bail!("OpenCL error {code}"),
        }
    }
}

impl Backend for OpenCl {
    fn compile(&mut self, request: &Compile) -> Result<(String, Compiled)> {
        let mut log = String::new();
        if self.program.is_none() {
            (log, self.program) = compile::build(&self.context, self.device, request)?;
        }
        let Some(program) = &self.program else { return Ok((log, Compiled::Errors)) };
        let (outcome, kernel) = compile::kernel(program, self.device, &request.kernel)?;
        self.kernels.extend(kernel.map(|kernel| (request.kernel.clone(), kernel)));
        Ok((log, outcome))
    }

    fn allocate(&mut self, name: String, words: usize, guard: usize) -> Result<()> {
        self.buffers.remove(&name);
        let whole =
            Buffer::builder().queue(self.queue.clone()).len(words + 2 * guard).build().api()?;
        let inner = if guard == 0 {
            whole.clone()
        } else {
            whole.create_sub_buffer(None, guard, words).api()?
        };
        self.buffers.insert(name, Guarded { inner, whole });
        Ok(())
    }

    fn reserve_flush(&mut self) -> Result<()> {
        self.flush = Some(
            Buffer::builder()
                .queue(self.queue.clone())
                .len(flush_words(self.memory))
                .build()
                .api()?,
        );
        // A driver may allocate only on first use.
        self.flush_cache()?;
        self.finish()
    }

    fn fill(&mut self, buffer: &str, start: usize, words: usize, word: u32) -> Result<()> {
        self.buffer(buffer)?.whole.cmd().offset(start).fill(word, Some(words)).enq().api()?;
        self.finish()
    }

    fn write(&mut self, buffer: &str, start: usize, words: &[u32]) -> Result<()> {
        self.buffer(buffer)?.whole.write(words).offset(start).enq().api()
    }

    fn read(&mut self, buffer: &str, start: usize, words: &mut [u32]) -> Result<()> {
        self.buffer(buffer)?.whole.read(words).offset(start).enq().api()
    }

    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        if self.is_oclgrind {
            self.rewrite_buffers_whole()?;
        }
        if cache == Cache::Cold {
            self.flush_cache()?;
        }
        let events: Vec<_> = steps.iter().map(|step| self.enqueue(step)).collect::<Result<_>>()?;
        let (first, last) =
            events.first().zip(events.last()).context("there is nothing to launch")?;
        if self.kind == DeviceKind::Cpu {
            // PoCL generates machine code at the first launch, which is not the kernel's time.
            self.queue.flush().api()?;
            use CommandExecutionStatus::{Queued, Submitted};
            while matches!(core::event_status(&**first), Ok(Queued | Submitted)) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        started()?;
        self.finish()?;
        let time = |event: &Event, info| event.profiling_info(info).api()?.time().api();
        let span =
            time(last, ProfilingInfo::End)?.saturating_sub(time(first, ProfilingInfo::Start)?);
        events.into_iter().map(ManuallyDrop::into_inner).for_each(drop);
        Ok(span)
    }
}
