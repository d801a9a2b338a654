//! One container, from its creation to its removal.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptions, RemoveContainerOptions, UploadToContainerOptions,
};
use futures_util::StreamExt;
use tokio::io::{AsyncWriteExt, BufReader};

use super::request::Archives;
use crate::sandbox::head_and_tail::HeadAndTail;
use crate::sandbox::{Control, Ending, Exit, Limit};

const TICK: Duration = Duration::from_millis(10);

pub struct Container {
    pub request: ContainerCreateBody,
    pub archives: Archives,
    pub channel: UnixStream,
    pub control: Arc<Control>,
    pub wall_time: Duration,
    pub kept_output: usize,
    pub output_limit: u64,
    pub started: mpsc::Sender<()>,
}

impl Container {
    pub async fn run(mut self, client: &Docker) -> Result<Ending> {
        let request = std::mem::take(&mut self.request);
        let id =
            client.create_container(None, request).await.context("cannot create a container")?.id;
        let mut captured = HeadAndTail::new(self.kept_output / 2);
        let exit = self.watch(client, &id, &mut captured).await;
        let _ = self.channel.shutdown(Shutdown::Both);
        let removed = remove(client, &id)
            .await
            .context("the container can't be removed; its device may be stuck");
        Ok(Ending { exit: exit.and_then(|exit| removed.map(|()| exit))?, output: captured.text() })
    }

    async fn watch(
        &mut self,
        client: &Docker,
        id: &str,
        captured: &mut HeadAndTail,
    ) -> Result<Exit> {
        for (path, archive) in std::mem::take(&mut self.archives) {
            let options = UploadToContainerOptions { path, ..Default::default() };
            let uploaded =
                client.upload_to_container(id, Some(options), bollard::body_full(archive.into()));
            uploaded.await.context("cannot copy files into a container")?;
        }
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let AttachContainerResults { mut output, mut input } =
            client.attach_container(id, Some(streams)).await?;
        client.start_container(id, None).await.context("cannot start a container")?;
        *self.control.deadline() = Some(Instant::now() + self.wall_time);
        let _ = self.started.send(());

        self.channel.set_nonblocking(true)?;
        let (from_judge, mut to_judge) =
            tokio::net::UnixStream::from_std(self.channel.try_clone()?)?.into_split();
        let feed = async {
            let _ =
                tokio::io::copy_buf(&mut BufReader::with_capacity(1 << 18, from_judge), &mut input)
                    .await;
            let _ = input.shutdown().await;
            std::future::pending().await
        };
        let drain = async {
            // A stream that breaks, as when input is left unread, has ended too.
            while let Some(Ok(piece)) = output.next().await {
                match piece {
                    LogOutput::StdOut { message } => drop(to_judge.write_all(&message).await),
                    other => {
                        self.control.note_output(other.as_ref());
                        captured.push(other.as_ref());
                    }
                }
                if captured.total() > self.output_limit {
                    return Ok(Exit::Exceeded(Limit::Output));
                }
            }
            exit_of(client, id).await
        };
        let oversee = async {
            loop {
                match self.control.stop_reason() {
                    Some(exit) => return Ok(exit),
                    None => tokio::time::sleep(TICK).await,
                }
            }
        };
        tokio::select! {
            exit = feed => exit,
            exit = drain => exit,
            exit = oversee => exit,
        }
    }
}

async fn exit_of(client: &Docker, id: &str) -> Result<Exit> {
    let code = match client
        .wait_container(id, None)
        .next()
        .await
        .context("the engine gave no exit code")?
    {
        Ok(ended) => ended.status_code,
        Err(Error::DockerContainerWaitError { code, .. }) => code,
        Err(error) => return Err(error.into()),
    };
    let was_out_of_memory = async || {
        anyhow::Ok(
            client.inspect_container(id, None).await?.state.and_then(|state| state.oom_killed)
                == Some(true),
        )
    };
    // The first three are init.sh's.
    Ok(match code {
        250 => Exit::Exceeded(Limit::Processes),
        251 => Exit::Exceeded(Limit::Memory),
        252 => Exit::Exceeded(Limit::Disk),
        137 if was_out_of_memory().await? => Exit::Exceeded(Limit::Memory),
        code => Exit::of_code(code.try_into()?),
    })
}

/// With its volumes. One that is gone, or on its way, counts as removed.
pub async fn remove(client: &Docker, id: &str) -> Result<()> {
    // Podman's forced removal would first wait ten seconds for it to stop by itself.
    let _ = client.kill_container(id, None).await;
    match client
        .remove_container(id, Some(RemoveContainerOptions { force: true, v: true, link: false }))
        .await
    {
        Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(()),
        outcome => Ok(outcome?),
    }
}
