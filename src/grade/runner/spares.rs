//! Runners that open a device before their job arrives. Each is used once, like any other.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::device_lock::{DeviceLock, LockMode};
use super::interface::{Runner, StartRunner, Target, Transfer};
use super::sandboxed::{START_TIME, Sandboxed, spawn};
use crate::api::Api;
use crate::course::Limits;
use crate::grade::files::{Headers, Sources};
use crate::protocol::{DeviceId, Reply, Request, SUBMISSION};
use crate::sandbox::{Confined, Content, GivenFile};

/// After that, an idle worker leaves its device alone.
const LIFETIME: Duration = Duration::from_secs(600);
/// For one that is ready.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// They have to fit one message. Larger sources get a new sandbox.
const MAX_PLACED_BYTES: usize = 4 << 20;
const FOLDER_BYTES: u64 = 4 * MAX_PLACED_BYTES as u64;

/// One worker's.
#[derive(Default)]
pub struct Spares {
    /// It outlasts a job, so that no kernel is timed while a spare opens the device.
    pub lock: Arc<DeviceLock>,
    /// The oldest first.
    waiting: Mutex<VecDeque<Spare>>,
}

struct Spare {
    kind: Kind,
    stop: CancellationToken,
    opening: JoinHandle<io::Result<Confined>>,
}

type Kind = (Api, DeviceId, Limits);

#[derive(Clone, Copy)]
pub struct Wanted {
    /// The job's.
    pub tasks: usize,
    /// How many spares the next job like it should find.
    pub count: usize,
    /// How many spares the device can hold, of all kinds together.
    pub room: usize,
}

/// Starts one job's runners, and spares for the next job like it.
pub struct SparesFirst<'a> {
    spares: &'a Spares,
    target: Target<'a>,
    limits: Limits,
    wanted: Wanted,
    untimed_tasks: AtomicUsize,
}

impl Spares {
    pub fn for_job<'a>(
        &'a self,
        target: Target<'a>,
        limits: Limits,
        wanted: Wanted,
    ) -> SparesFirst<'a> {
        self.keep_at_most(wanted.room);
        SparesFirst { spares: self, target, limits, wanted, untimed_tasks: wanted.tasks.into() }
    }

    /// Returns when the others have ended.
    pub fn keep_at_most(&self, count: usize) {
        let mut waiting = self.waiting();
        let surplus = waiting.len().saturating_sub(count);
        let ended: Vec<_> = waiting.drain(..surplus).collect();
        drop(waiting);
        ended.iter().for_each(|spare| spare.stop.cancel());
        ended.into_iter().for_each(|spare| drop(spare.opening.join()));
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<Spare>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One that has expired, or whose device was reset, is passed over.
    fn take(&self, target: Target, limits: Limits) -> Option<Confined> {
        let kind = kind_of(target, limits);
        let probe = match target.device.is_cpu() {
            true => Request::Open(target.device.api, target.device.facts.id.clone()),
            false => Request::WarmUp,
        };
        loop {
            let mut waiting = self.waiting();
            let spare = waiting.iter().position(|spare| spare.kind == kind);
            let spare = waiting.remove(spare?)?;
            drop(waiting);
            let mut runner = spare.opening.join().ok()?.ok()?;
            runner.stop_with(target.cancel.clone());
            if self.lock.with(LockMode::Shared, || ask(&mut runner, &probe, ANSWER_TIME)).is_ok() {
                return Some(runner);
            }
        }
    }
}

impl SparesFirst<'_> {
    pub fn refill(&self) {
        let Target { host, device, .. } = self.target;
        let (kind, mut waiting) = (kind_of(self.target, self.limits), self.spares.waiting());
        let Wanted { count, room, .. } = self.wanted;
        for _ in waiting.iter().filter(|spare| spare.kind == kind).count()..count.min(room) {
            let (sandbox, program) = (host.sandbox.clone(), host.runner.clone());
            let (device, limits, lock) = (device.clone(), self.limits, self.spares.lock.clone());
            let stop = CancellationToken::new();
            let own_stop = stop.clone();
            let open = move || {
                let folders = [SUBMISSION, Headers::ROOT].map(|path| GivenFile {
                    path: path.to_owned(),
                    content: Content::Writable { bytes: FOLDER_BYTES },
                });
                let mut runner = spawn((&*sandbox, &program), &device, folders, limits, own_stop)?;
                // On a CPU the helper is of no use.
                let prepare = if device.is_cpu() { Request::LoadCompiler } else { Request::WarmUp };
                lock.with(LockMode::Shared, || {
                    ask(&mut runner, &Request::Open(device.api, device.facts.id), START_TIME)?;
                    ask(&mut runner, &prepare, START_TIME)
                })?;
                runner.restart_clock(LIFETIME);
                Ok(runner)
            };
            let opening = std::thread::Builder::new().name("spare".into()).spawn(open);
            waiting.extend(opening.map(|opening| Spare {
                kind: kind.clone(),
                stop: stop.clone(),
                opening,
            }));
        }
        drop(waiting);
        self.spares.keep_at_most(room);
    }

    fn spare_with(&self, target: Target, sources: &Sources, limits: Limits) -> Option<Confined> {
        let text = |content| match content {
            Content::Data(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            _ => None,
        };
        let files = Vec::from_iter(sources.given_files().map(|it| (it.path, text(it.content))));
        let size = |(path, text): &(String, Option<String>)| {
            path.len() + text.as_ref().map_or(0, String::len)
        };
        (files.iter().map(size).sum::<usize>() <= MAX_PLACED_BYTES).then_some(())?;
        let mut runner = self.spares.take(target, limits)?;
        ask(&mut runner, &Request::Place(files), ANSWER_TIME).ok().map(|()| runner)
    }
}

impl StartRunner for SparesFirst<'_> {
    fn start(
        &self,
        target: Target,
        sources: &Sources,
        limits: Limits,
    ) -> io::Result<Box<dyn Runner>> {
        match self.spare_with(target, sources, limits) {
            Some(runner) => Ok(Box::new(runner)),
            None => Sandboxed.start(target, sources, limits),
        }
    }

    /// A GPU is idle while the last outputs are checked.
    fn note_timed(&self) {
        if self.untimed_tasks.fetch_sub(1, Ordering::Relaxed) == 1 && !self.target.device.is_cpu() {
            self.refill();
        }
    }
}

fn kind_of(target: Target, limits: Limits) -> Kind {
    (target.device.api, target.device.facts.id.clone(), limits)
}

fn ask(runner: &mut Confined, request: &Request, time: Duration) -> io::Result<()> {
    match runner.exchange(Some(request), Transfer::None, time)? {
        Reply::Done => Ok(()),
        other => Err(io::Error::other(format!("{other:?}"))),
    }
}
