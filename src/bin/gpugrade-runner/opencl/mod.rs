//! The OpenCL back end.

pub mod clang;
mod compile;
mod devices;
mod host_code;

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use gpugrade::launch::{Argument, BufferCopy, BufferFill, KernelCall, Step};
use gpugrade::protocol::{Compile, Compiled, DeviceFacts, DeviceId, DeviceKind};
use ocl::core::{self, ArgVal, CommandExecutionStatus, Kernel, ProfilingInfo};
use ocl::flags::CommandQueueProperties;
use ocl::{Buffer, Context, Device, Event, Platform, Queue, ffi};

use crate::backend::{Backend, Cache, HostBackend, WORD, flush_bytes};
use crate::helper;

pub fn devices() -> Vec<DeviceFacts> {
    devices::platforms().into_iter().flat_map(devices::devices_of).map(|(_, facts)| facts).collect()
}

pub struct OpenCl {
    platform: Platform,
    device: Device,
    kind: DeviceKind,
    memory: u64,
    context: Context,
    queue: Queue,
    program: Option<core::Program>,
    modules: HashMap<usize, core::Program>,
    kernels: HashMap<String, Kernel>,
    buffers: HashMap<String, Guarded>,
    flush: Option<Buffer<u8>>,
}

struct Guarded {
    /// What the kernel is given. Declared first, so that it is released first.
    inner: Buffer<u8>,
    whole: Buffer<u8>,
}

/// Shortens `ocl`'s page-long errors to the status that they carry.
trait Checked<T> {
    fn checked(self) -> Result<T>;
}

impl<T, E: Into<ocl::Error>> Checked<T> for Result<T, E> {
    fn checked(self) -> Result<T> {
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
        let context = Context::builder().platform(platform).devices(device).build().checked()?;
        let queue = Queue::new(&context, device, Some(CommandQueueProperties::PROFILING_ENABLE))
            .checked()?;
        Ok(Self {
            platform,
            device,
            kind: facts.kind,
            memory: facts.memory,
            context,
            queue,
            program: None,
            modules: HashMap::new(),
            kernels: HashMap::new(),
            buffers: HashMap::new(),
            flush: None,
        })
    }

    fn buffer(&self, name: &str) -> Result<&Guarded> {
        self.buffers.get(name).with_context(|| format!("no buffer `{name}`"))
    }

    fn flush_cache(&self) -> Result<()> {
        let flush = self.flush.as_ref().context("no memory was reserved for flushing")?;
        self.enqueue_fill(flush, 0, flush.len(), 0)
    }

    fn enqueue_fill(
        &self,
        buffer: &Buffer<u8>,
        start: usize,
        bytes: usize,
        word: u32,
    ) -> Result<()> {
        let (after, event) = (None::<Event>, None::<&mut Event>);
        core::enqueue_fill_buffer(
            &self.queue,
            buffer.as_core(),
            word,
            start / WORD,
            bytes / WORD,
            after,
            event,
            None,
        )
        .checked()
    }

    /// The event is never released after an error, since that would panic.
    fn enqueue(&self, step: &Step) -> Result<ManuallyDrop<Event>> {
        let mut event = ManuallyDrop::new(Event::empty());
        match step {
            Step::Launch(call) => self.enqueue_kernel(call, &mut event)?,
            Step::Copy(BufferCopy { from, to, starts, bytes }) => {
                let (from, to) = (&self.buffer(from)?.inner, &self.buffer(to)?.inner);
                let [from_start, to_start] = starts.map(|start| start as usize);
                from.cmd()
                    .offset(from_start)
                    .copy(to, Some(to_start), Some(*bytes as usize))
                    .enew(&mut *event)
                    .enq()
                    .checked()?;
            }
            Step::Fill(fill @ BufferFill { buffer, start, bytes, word }) => {
                let (queue, buffer, after) =
                    (&self.queue, self.buffer(buffer)?.inner.as_core(), None::<Event>);
                let (start, bytes, event) = (*start as usize, *bytes as usize, Some(&mut *event));
                match fill.is_of_words() {
                    true => core::enqueue_fill_buffer(
                        queue,
                        buffer,
                        *word,
                        start / WORD,
                        bytes / WORD,
                        after,
                        event,
                        None,
                    ),
                    false => core::enqueue_fill_buffer(
                        queue,
                        buffer,
                        *word as u8,
                        start,
                        bytes,
                        after,
                        event,
                        None,
                    ),
                }
                .checked()?;
            }
        }
        Ok(event)
    }

    fn enqueue_kernel(
        &self,
        KernelCall { kernel, arguments, launch }: &KernelCall,
        event: &mut Event,
    ) -> Result<()> {
        let kernel = self.kernels.get(kernel).context("the kernel is not compiled")?;
        for (index, argument) in (0..).zip(arguments) {
            let (scalar_bytes, local_bytes);
            let value = match argument {
                Argument::Buffer(name) => ArgVal::mem(&self.buffer(name)?.inner),
                Argument::Scalar(scalar) => {
                    scalar_bytes = scalar.bytes();
                    compile::by_value(&scalar_bytes)
                }
                Argument::Local(bytes) => {
                    local_bytes = *bytes as usize;
                    ArgVal::local::<u8>(&local_bytes)
                }
                Argument::Bytes(bytes) => compile::by_value(bytes),
                Argument::Real(_) => bail!("a number has no type"),
            };
            core::set_kernel_arg(kernel, index, value).checked()?;
        }
        let padded =
            |sizes: &[u32]| [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |size| *size as usize));
        let (rank, global, local) =
            (launch.global.len() as u32, padded(&launch.global), Some(padded(&launch.local)));
        let (queue, after) = (&self.queue, None::<Event>);
        // SAFETY: none can be promised for a student's kernel. That is what the sandbox is for.
        unsafe {
            core::enqueue_kernel(queue, kernel, rank, None, &global, local, after, Some(event))
        }
        .checked()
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

    fn load_compiler(&mut self) -> Result<()> {
        let empty = "kernel void empty() {}";
        compile::build_as(&self.context, self.device, &Compile::default(), empty, "").map(drop)
    }

    fn compile_helper(&mut self, source: &str) -> Result<()> {
        let (log, program) =
            compile::build_as(&self.context, self.device, &Compile::default(), source, "")?;
        let kernel = core::create_kernel(&program.context(log)?, helper::ENTRY).checked()?;
        self.kernels.insert(helper::NAME.to_owned(), kernel);
        Ok(())
    }

    fn allocate(&mut self, name: String, bytes: usize, guard: usize) -> Result<()> {
        self.buffers.remove(&name);
        let whole =
            Buffer::builder().queue(self.queue.clone()).len(bytes + 2 * guard).build().checked()?;
        let inner = if guard == 0 {
            whole.clone()
        } else {
            whole.create_sub_buffer(None, guard, bytes).checked()?
        };
        self.buffers.insert(name, Guarded { inner, whole });
        Ok(())
    }

    fn for_host_code(&mut self) -> Option<&mut dyn HostBackend> {
        Some(self)
    }

    fn reserve_flush(&mut self) -> Result<()> {
        self.flush = Some(
            Buffer::builder()
                .queue(self.queue.clone())
                .len(flush_bytes(self.memory))
                .build()
                .checked()?,
        );
        // A driver may allocate only on first use.
        self.flush_cache()?;
        self.finish()
    }

    fn fill(&mut self, buffer: &str, start: usize, bytes: usize, word: u32) -> Result<()> {
        self.enqueue_fill(&self.buffer(buffer)?.whole, start, bytes, word)?;
        self.finish()
    }

    fn write(&mut self, buffer: &str, start: usize, bytes: &[u8]) -> Result<()> {
        self.buffer(buffer)?.whole.write(bytes).offset(start).enq().checked()
    }

    fn read(&mut self, buffer: &str, start: usize, bytes: &mut [u8]) -> Result<()> {
        self.buffer(buffer)?.whole.read(bytes).offset(start).enq().checked()
    }

    fn launch(
        &mut self,
        steps: &[Step],
        cache: Cache,
        started: &mut dyn FnMut() -> Result<()>,
    ) -> Result<u64> {
        if cache == Cache::Cold {
            self.flush_cache()?;
        }
        let events: Vec<_> = steps.iter().map(|step| self.enqueue(step)).collect::<Result<_>>()?;
        let (first, last) =
            events.first().zip(events.last()).context("there is nothing to launch")?;
        if self.kind == DeviceKind::Cpu {
            // PoCL generates machine code at the first launch, which is not the kernel's time.
            self.queue.flush().checked()?;
            use CommandExecutionStatus::{Queued, Submitted};
            let first_kernel =
                &events[steps.iter().position(|step| step.call().is_some()).unwrap_or(0)];
            while matches!(core::event_status(&**first_kernel), Ok(Queued | Submitted)) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        started()?;
        self.finish()?;
        let time = |event: &Event, info| event.profiling_info(info).checked()?.time().checked();
        let span =
            time(last, ProfilingInfo::End)?.saturating_sub(time(first, ProfilingInfo::Start)?);
        events.into_iter().map(ManuallyDrop::into_inner).for_each(drop);
        Ok(span)
    }
}
