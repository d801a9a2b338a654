//! The real runner: `gpugrade-runner` in a sandbox of its own.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use super::interface::{Runner, Setup, StartRunner, Target, Transfer};
use crate::device::RUNNER;
use crate::grade::files::Sources;
use crate::protocol::{Reply, Request, receive, send};
use crate::sandbox::{Confined, Content, Ending, GivenFile, Spec};

const START_TIME: Duration = Duration::from_secs(120);

pub struct Sandboxed;

impl StartRunner for Sandboxed {
    fn start(
        &self,
        target: Target,
        sources: &Sources,
        setup: &Setup,
    ) -> io::Result<Box<dyn Runner>> {
        let runner = GivenFile {
            path: RUNNER.to_owned(),
            content: Content::Executable(&target.host.runner),
        };
        let mode = if setup.launcher.is_empty() { "serve" } else { "serve-quietly" };
        let confined = target.host.sandbox.spawn(Spec {
            command: [setup.launcher.clone(), vec![RUNNER.to_owned(), mode.to_owned()]].concat(),
            files: sources.given_files().chain([runner]).collect(),
            access: &target.device.access,
            limits: setup.limits,
            kept_output: setup.kept_output,
            wall_time: START_TIME,
            cancel: target.cancel.clone(),
        })?;
        confined.pause_clock();
        Ok(Box::new(confined))
    }
}

impl Runner for Confined {
    fn exchange(
        &mut self,
        request: Option<&Request>,
        words: Transfer,
        time: Duration,
    ) -> io::Result<Reply> {
        self.allow(time);
        let channel = &mut self.channel;
        let sent = request.map_or(Ok(()), |request| send(channel, request));
        let moved = sent.and_then(|()| match words {
            Transfer::None => Ok(()),
            Transfer::Send(spots, words) => spots
                .ranges()
                .try_for_each(|range| channel.write_all(bytemuck::cast_slice(&words[range]))),
            Transfer::Receive(words) => channel.read_exact(bytemuck::cast_slice_mut(words)),
        });
        let reply = moved.and_then(|()| receive(channel));
        self.pause_clock();
        reply
    }

    fn hang_up(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Write);
    }

    fn wait(&mut self, time: Duration) -> io::Result<Ending> {
        self.allow(time);
        Confined::wait(self)
    }

    fn stop(&mut self) -> io::Result<Ending> {
        Confined::stop(self)
    }
}
