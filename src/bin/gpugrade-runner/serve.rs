//! Answers the judge's requests until it hangs up.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Result, bail};
use gpugrade::protocol::{Reply, Request, Runs, receive, send};

use crate::backend::{Backend, CHUNK_WORDS};

pub fn serve(mut channel: UnixStream) -> Result<()> {
    let Request::Open(api, device) = receive(&mut channel)? else { bail!("no device was named") };
    let backend = match crate::open(api, &device) {
        // Never dropped: `ocl` panics when it releases the objects of a device in error.
        Ok(backend) => Box::leak(backend),
        Err(error) => return Ok(send(&mut channel, &failed(&error))?),
    };
    send(&mut channel, &Reply::Done)?;
    loop {
        let request = match receive(&mut channel) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            request => request?,
        };
        let reply = answer(backend, request, &mut channel).unwrap_or_else(|error| failed(&error));
        // SAFETY: a null stream asks for all to be flushed. Drivers buffer what kernels print.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        send(&mut channel, &reply)?;
    }
}

fn failed(error: &anyhow::Error) -> Reply {
    Reply::Failed(format!("{error:#}"))
}

fn answer(backend: &mut dyn Backend, request: Request, channel: &mut UnixStream) -> Result<Reply> {
    match request {
        Request::Open(..) => bail!("a device is already open"),
        Request::Compile(compile) => {
            let (log, outcome) = backend.compile(&compile)?;
            return Ok(Reply::Compiled {
                log: gpugrade::text::head_and_tail(&log, 128 << 10),
                outcome,
            });
        }
        Request::Launch { arguments, launch, cache } => {
            let mut started = || Ok(send(channel, &Reply::Started)?);
            return Ok(Reply::Finished {
                nanoseconds: backend.launch(&arguments, &launch, cache, &mut started)?,
            });
        }
        Request::ReserveFlush => backend.reserve_flush()?,
        Request::Allocate { buffer, words, guard } => backend.allocate(buffer, words, guard)?,
        Request::Fill { buffer, start, words, word } => {
            backend.fill(&buffer, start, words, word)?
        }
        Request::Write(runs) => in_chunks(&runs, |start, chunk| {
            channel.read_exact(bytemuck::cast_slice_mut(chunk))?;
            backend.write(&runs.buffer, start, chunk)
        })?,
        Request::Read(runs) => in_chunks(&runs, |start, chunk| {
            let result = backend.read(&runs.buffer, start, chunk);
            channel.write_all(bytemuck::cast_slice(chunk))?;
            result
        })?,
    }
    Ok(Reply::Done)
}

/// Goes on after an error, so that both ends still agree on where the next message starts.
fn in_chunks(runs: &Runs, mut transfer: impl FnMut(usize, &mut [u32]) -> Result<()>) -> Result<()> {
    let mut chunk = vec![0; CHUNK_WORDS.min(runs.words)];
    let mut result = Ok(());
    for start in &runs.starts {
        for done in (0..runs.words).step_by(CHUNK_WORDS) {
            let words = CHUNK_WORDS.min(runs.words - done);
            result = result.and(transfer(start + done, &mut chunk[..words]));
        }
    }
    result
}
