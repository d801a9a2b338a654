//! A project inside a sandbox. What comes back is an archive that only another sandbox ever opens.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use crate::course::{Limits, RepoPath};
use crate::device::Host;
use crate::grade::fault::Fault;
use crate::grade::files::{Files, Mode, Tree};
use crate::grade::grading::Grading;
use crate::sandbox::{Access, Confined, Ending, Exit, GivenFile, Limit, Spec};
use crate::text::{head_and_tail, printable};

pub const SCRIPT: &str = include_str!("workspace.sh");
const UNPACKING_TIME: Duration = Duration::from_secs(300);
/// The repository's root inside the sandbox.
pub const ROOT: &str = "/tmp/work/";

/// What is laid over a cached workspace, or over an empty one.
#[derive(Default)]
pub struct Overlay {
    /// Each ends in a zero byte.
    removed: Vec<u8>,
    archive: Option<File>,
    /// Which of the files that the cached build made are removed, as the script takes it.
    pub stale: String,
}

impl Overlay {
    /// Each of `paths` is removed, and put back as `tree` has it if it is among `files`.
    pub fn of<'a>(
        tree: &dyn Tree,
        files: &Files,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Self, Fault> {
        let unwritable = |error| Fault::new("cannot pack the project", error);
        let (mut removed, mut archive) =
            (Vec::new(), tar::Builder::new(tempfile::tempfile().map_err(unwritable)?));
        for path in paths {
            removed.extend(path.as_str().bytes().chain([0]));
            let Some(file) = files.get(path).filter(|file| !file.is_too_large()) else { continue };
            let (content, mut header) = (tree.content(path)?, tar::Header::new_gnu());
            header.set_mode(if file.mode == Mode::File { 0o644 } else { 0o755 });
            // Git checks a link that the system can't hold out as a file too.
            let is_link = file.mode == Mode::Link
                && (1..2048).contains(&content.len())
                && !content.contains(&0);
            header.set_entry_type(if is_link {
                tar::EntryType::Symlink
            } else {
                tar::EntryType::Regular
            });
            header.set_size(if is_link { 0 } else { content.len() as u64 });
            match is_link {
                true => archive.append_link(
                    &mut header,
                    path.as_str(),
                    Path::new(std::ffi::OsStr::from_bytes(&content)),
                ),
                false => archive.append_data(&mut header, path.as_str(), &content[..]),
            }
            .map_err(unwritable)?;
        }
        let mut archive = archive.into_inner().map_err(unwritable)?;
        archive.rewind().map_err(unwritable)?;
        Ok(Self { removed, archive: Some(archive), stale: String::new() })
    }
}

#[derive(Clone, Copy)]
pub enum Purpose {
    /// It is kept even if it fails.
    BuildBase,
    Build,
    Run,
    /// Runs it against the stand-ins.
    Capture,
}

pub struct WorkspaceCommands<'a> {
    pub purpose: Purpose,
    pub commands: &'a [String],
    pub cached: Option<File>,
    pub overlay: Overlay,
    pub files: Vec<GivenFile<'a>>,
    pub access: &'a Access,
    pub limits: Limits,
    pub time: Duration,
}

pub enum WorkspaceEnd {
    Ended(Ending),
    /// A command starts with a program that the system lacks.
    Lacks(String),
}

pub enum Started {
    /// The project is unpacked, and the commands have begun.
    Ready(Confined),
    Not(WorkspaceEnd),
}

/// With one kind of line end, and no terminal's escapes.
pub fn tidied(ending: Ending) -> Ending {
    Ending { output: printable(&ending.output.replace("\r\n", "\n").replace('\r', "\n")), ..ending }
}

fn sandbox_failed(error: io::Error) -> Fault {
    Fault::new("the sandbox failed", error)
}

impl WorkspaceCommands<'_> {
    /// A build writes its workspace to `built`.
    pub fn run(
        self,
        grading: &Grading,
        host: &Host,
        built: &mut dyn Write,
    ) -> Result<WorkspaceEnd, Fault> {
        // A sparse file is small on the disk, and huge in an archive.
        let (time, room) = (self.time, self.limits.disk.saturating_mul(2));
        let mut confined = match self.start(grading, host)? {
            Started::Ready(confined) => confined,
            Started::Not(end) => return Ok(end),
        };
        confined.restart_clock(time);
        let mut answers = BufReader::with_capacity(1 << 18, &confined.channel).take(room);
        let ending = match io::copy(&mut answers, built).map_err(sandbox_failed)? == room {
            true => {
                confined.stop().map(|ending| Ending { exit: Exit::Exceeded(Limit::Disk), ..ending })
            }
            false => confined.wait(),
        };
        match ending.map_err(sandbox_failed)? {
            Ending { exit: Exit::Stopped, .. } => Err(Fault::new("the sandbox", "it was stopped")),
            ending => Ok(WorkspaceEnd::Ended(tidied(ending))),
        }
    }

    pub fn start(self, grading: &Grading, host: &Host) -> Result<Started, Fault> {
        self.try_start(grading, host).map_err(sandbox_failed)
    }

    fn try_start(self, grading: &Grading, host: &Host) -> io::Result<Started> {
        let Self { purpose, commands, cached, overlay, files, access, limits, .. } = self;
        let size = |file: &Option<File>| {
            file.as_ref().map_or(Ok(0), |file| file.metadata().map(|facts| facts.len()))
        };
        let sizes = [size(&cached)?, overlay.removed.len() as u64, size(&overlay.archive)?];
        let mode = match purpose {
            Purpose::BuildBase => "base",
            Purpose::Build => "build",
            Purpose::Run => "run",
            Purpose::Capture => "capture",
        };
        let start =
            ["bash", "--norc", "-c", SCRIPT, "gpugrade", mode].map(String::from).into_iter();
        let mut confined = host.sandbox.spawn(Spec {
            command: start
                .chain(sizes.map(|size| size.to_string()))
                .chain([overlay.stale])
                .chain(commands.to_vec())
                .collect(),
            files,
            access,
            limits,
            wall_time: UNPACKING_TIME,
            kept_output: usize::try_from(limits.output).unwrap_or(usize::MAX).saturating_mul(2),
            cancel: grading.cancel.clone(),
        })?;

        if let Some(echo) = grading.echo {
            confined.echo_to(echo.clone());
        }

        let mut channel = &confined.channel;
        let send = |file: Option<File>| {
            file.map_or(Ok(0), |mut file| io::copy(&mut file, &mut &confined.channel))
        };
        let sent = send(cached)
            .and_then(|_| channel.write_all(&overlay.removed))
            .and_then(|()| send(overlay.archive));
        // Byte by byte, since what follows is not ours to read.
        let (mut answers, mut greeting) =
            (BufReader::with_capacity(1, &confined.channel), String::new());
        let _ = sent.and_then(|_| (&mut answers).take(200).read_line(&mut greeting));
        if let Some(tool) = greeting.strip_prefix("lacks ") {
            return Ok(Started::Not(WorkspaceEnd::Lacks(tool.trim().to_owned())));
        }
        if greeting != "ready\n" {
            return match confined.wait()? {
                ending @ Ending { exit: Exit::Exceeded(Limit::Disk), .. } => {
                    Ok(Started::Not(WorkspaceEnd::Ended(ending)))
                }
                Ending { exit, output } => {
                    let said = printable(&head_and_tail(output.trim(), 1000));
                    Err(io::Error::other(format!(
                        "the project was not unpacked ({exit:?}): {said}"
                    )))
                }
            };
        }
        Ok(Started::Ready(confined))
    }
}
