//! Answers the judge's requests until it hangs up.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use gpugrade::protocol::{
    Checksum, Compiled, Drawer, HostRequest, Reply, Request, Runs, receive, send,
};
use gpugrade::sandbox::ANSWERS_APART;
use gpugrade_numbers::CHUNK_BYTES;

use crate::backend::{Backend, Fetch, HostBackend, TRANSFER_BYTES, WORD};
use crate::helper::Helper;

pub struct Channel {
    from_judge: File,
    to_judge: File,
}

impl Channel {
    /// A container's standard input goes only one way, so there the answers go to descriptor 3.
    pub fn inherited() -> io::Result<Self> {
        let is_in_container = std::env::var_os(ANSWERS_APART).is_some();
        // SAFETY: the sandbox opened it for us, and nothing closes it.
        let answers = unsafe { BorrowedFd::borrow_raw(if is_in_container { 3 } else { 0 }) };
        let to_judge = answers.try_clone_to_owned()?.into();
        Ok(Self { from_judge: io::stdin().as_fd().try_clone_to_owned()?.into(), to_judge })
    }

    /// For the simulator's threads. With the judge gone there is nothing left to do.
    fn fetcher(&self) -> io::Result<Fetch> {
        let ends = Mutex::new((self.from_judge.try_clone()?, self.to_judge.try_clone()?));
        Ok(Arc::new(move |buffer, start, bytes| {
            let (from_judge, to_judge) = &mut *ends.lock().unwrap_or_else(PoisonError::into_inner);
            let wants = Reply::Wants { buffer: buffer.to_owned(), start, bytes: bytes.len() };
            if send(to_judge, &wants).and_then(|()| from_judge.read_exact(bytes)).is_err() {
                std::process::exit(1);
            }
        }))
    }
}

pub fn serve(mut channel: Channel) -> Result<()> {
    let Request::Open(api, device) = receive(&mut channel.from_judge)? else {
        bail!("no device was named")
    };
    let backend = match crate::open(api, &device) {
        // Never dropped: `ocl` panics when it releases the objects of a device in error.
        Ok(backend) => Box::leak(backend),
        Err(error) => return Ok(send(&mut channel.to_judge, &failed(&error))?),
    };
    send(&mut channel.to_judge, &Reply::Done)?;
    let mut helper = Helper::default();
    loop {
        let request = match receive(&mut channel.from_judge) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            request => request?,
        };
        let reply = match request {
            Request::Open(again, id) if (again, &id) == (api, &device) => Reply::Done,
            request => answer(backend, &mut helper, request, &mut channel)
                .unwrap_or_else(|error| failed(&error)),
        };
        // SAFETY: a null stream asks for all to be flushed. Drivers buffer what kernels print.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        send(&mut channel.to_judge, &reply)?;
    }
}

fn failed(error: &anyhow::Error) -> Reply {
    Reply::Failed(format!("{error:#}"))
}

fn answer(
    backend: &mut dyn Backend,
    helper: &mut Helper,
    request: Request,
    channel: &mut Channel,
) -> Result<Reply> {
    match request {
        Request::Open(..) => bail!("another device is open"),
        Request::LoadCompiler => backend.load_compiler()?,
        Request::WarmUp => {
            backend.hold_clocks();
            helper.warm_up(backend)?
        }
        Request::Place(files) => {
            files.iter().try_for_each(|(path, text)| place(path.as_ref(), text.as_deref()))?
        }
        Request::Compile(compile) => {
            return backend.compile(&compile).map(compiled);
        }
        Request::Plan(script) => return Ok(Reply::Planned(crate::script::run(&script))),
        Request::Launch { steps, cache } => {
            let mut started = || Ok(send(&mut channel.to_judge, &Reply::Started)?);
            return Ok(Reply::Finished {
                nanoseconds: backend.launch(&steps, cache, &mut started)?,
            });
        }
        Request::Simulate { steps, buffers, options } => {
            return backend
                .simulate(&steps, &buffers, options, &channel.fetcher()?)
                .map(Reply::Simulated);
        }
        Request::Host(request) => {
            let backend = backend.for_host_code().context("this API takes no host code")?;
            return answer_host_code(backend, request, channel);
        }
        Request::PrepareTiming => {
            backend.hold_clocks();
            backend.reserve_flush()?
        }
        Request::FindSilentLimit(steps) => {
            return Ok(Reply::LoopLimit(backend.loop_limit(&steps)?));
        }
        Request::Allocate { buffer, bytes, guard } => backend.allocate(buffer, bytes, guard)?,
        Request::Fill { buffer, start, bytes, word } => {
            let (whole, rest) = (bytes / WORD * WORD, bytes % WORD);
            if whole > 0 {
                backend.fill(&buffer, start, whole, word)?;
            }
            if rest > 0 {
                backend.write(&buffer, start + whole, &word.to_le_bytes()[..rest])?;
            }
        }
        Request::Write(runs) => in_chunks(&runs, |start, chunk| {
            channel.from_judge.read_exact(chunk)?;
            backend.write(&runs.buffer, start, chunk)
        })?,
        Request::Checksum { buffer, chunks, key } => {
            let sums = helper.sums(backend, &buffer, chunks, key)?;
            return Ok(Reply::Checksum(sums.as_deref().map(Checksum::of)));
        }
        Request::Draw { buffer, start, array, by } => {
            let (chunks, threads) = match by {
                Drawer::Host => (0, 1),
                Drawer::Device { threads } => (helper.draw(backend, &buffer, &array)?, threads),
            };
            array.after(chunks).stream(threads, |offset, bytes| {
                let starts = (start + chunks * CHUNK_BYTES + offset..).step_by(TRANSFER_BYTES);
                starts
                    .zip(bytes.chunks(TRANSFER_BYTES))
                    .try_for_each(|(start, chunk)| backend.write(&buffer, start, chunk))
            })?
        }
        Request::Read(Runs { buffer, starts, bytes })
            if (1..=TRANSFER_BYTES).contains(&(starts.len() * bytes)) =>
        {
            let mut all = vec![0; starts.len() * bytes];
            let result = backend.gather(&buffer, &starts, &mut all);
            channel.to_judge.write_all(&all)?;
            result?
        }
        Request::Read(runs) => in_chunks(&runs, |start, chunk| {
            let result = backend.read(&runs.buffer, start, chunk);
            channel.to_judge.write_all(chunk)?;
            result
        })?,
    }
    Ok(Reply::Done)
}

fn place(path: &Path, text: Option<&str>) -> io::Result<()> {
    let Some(text) = text else { return fs::create_dir_all(path) };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

fn answer_host_code(
    backend: &mut dyn HostBackend,
    request: HostRequest,
    channel: &mut Channel,
) -> Result<Reply> {
    Ok(match request {
        HostRequest::Query(subject, code) => Reply::Fact(backend.query(subject, code)),
        HostRequest::Load { module, source, image_bytes } => {
            let mut image = vec![0; image_bytes];
            channel.from_judge.read_exact(&mut image)?;
            compiled(backend.load(module, &source, &image)?)
        }
        HostRequest::FindKernel { module, name, alias } => {
            compiled((String::new(), backend.find_kernel(module, &name, alias)?))
        }
        HostRequest::FindVariable { module, name, buffer } => {
            Reply::Number(backend.find_variable(module, &name, buffer))
        }
        HostRequest::Locate(buffer) => Reply::Number(backend.locate(&buffer)),
        HostRequest::Free(buffer) => backend.free(&buffer).map(|()| Reply::Done)?,
    })
}

fn compiled((log, outcome): (String, Compiled)) -> Reply {
    Reply::Compiled { log: gpugrade::text::head_and_tail(&log, 128 << 10), outcome }
}

/// Goes on after an error, so that both ends still agree on where the next message starts.
fn in_chunks(runs: &Runs, mut transfer: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
    let mut chunk = vec![0; TRANSFER_BYTES.min(runs.bytes)];
    let mut result = Ok(());
    for start in &runs.starts {
        for done in (0..runs.bytes).step_by(TRANSFER_BYTES) {
            let bytes = TRANSFER_BYTES.min(runs.bytes - done);
            result = result.and(transfer(start + done, &mut chunk[..bytes]));
        }
    }
    result
}
