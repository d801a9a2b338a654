//! The sandbox that needs no daemon.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use rustix::fs::{MemfdFlags, memfd_create};

use super::detour::{Detours, checked};
use super::head_and_tail::HeadAndTail;
use super::supervisor::Supervisor;
use super::usage::{MARKER, thread_limit};
use super::watchdog::Watchdog;
use super::{
    Access, Confined, Content, Control, Exit, NOBODY, SCRATCH, Sandbox, Spec, find_program, seccomp,
};

/// Visible in every sandbox, read-only. PoCL reads the processor's topology from `/sys`.
pub const SYSTEM_FOLDERS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/sys",
    "/etc/ld.so.cache",
    "/etc/alternatives",
];
/// Where hosts keep configuration and projects inside those folders.
const HIDDEN_FOLDERS: &[&str] = &["/usr/local/etc", "/usr/local/src", "/usr/src", "/sys/firmware"];

/// The kernel's own limit on threads lies a little above ours, so that the supervisor sees it met.
const THREAD_MARGIN: u64 = 32;

pub struct Bubblewrap {
    program: PathBuf,
    /// From version 0.7. Before that the supervisor alone bounds the scratch folder.
    can_size_tmpfs: bool,
}

impl Bubblewrap {
    pub fn find() -> io::Result<Self> {
        let program = find_program("bwrap")
            .ok_or_else(|| io::Error::other("bubblewrap (`bwrap`) is not on the PATH"))?;
        let help = Command::new(&program).arg("--help").output()?;
        let help = String::from_utf8_lossy(&help.stdout);
        if !help.contains("--perms") {
            return Err(io::Error::other("bubblewrap is older than version 0.5"));
        }
        Ok(Self { program, can_size_tmpfs: help.contains("--size") })
    }

    fn isolate(&self, spec: &Spec, call: &mut Invocation) -> io::Result<()> {
        let (nobody, limits) = (NOBODY.to_string(), spec.limits);
        call.args(["--unshare-all", "--unshare-user", "--uid", &nobody, "--gid", &nobody]);
        call.args([
            "--cap-drop",
            "ALL",
            "--die-with-parent",
            "--new-session",
            "--hostname",
            "sandbox",
        ]);
        for folder in SYSTEM_FOLDERS {
            match fs::read_link(folder) {
                Ok(target) => call.command.arg("--symlink").arg(target).arg(folder),
                Err(_) => call.command.args(["--ro-bind-try", folder, folder]),
            };
        }
        for folder in HIDDEN_FOLDERS.iter().filter(|folder| Path::new(folder).is_dir()) {
            call.args(["--tmpfs", folder, "--remount-ro", folder]);
        }
        call.args(["--proc", "/proc", "--dev", "/dev"]);
        if self.can_size_tmpfs {
            call.args(["--size", &limits.disk.to_string()]);
        }
        call.args(["--tmpfs", SCRATCH, "--chdir", SCRATCH]);
        for node in &spec.access.device_nodes {
            call.command.arg("--dev-bind").args([node, node]);
        }
        for path in &spec.access.toolchain {
            call.command.arg("--ro-bind").args([path, path]);
        }
        // Copied in from descriptors: the sandbox's user may not be able to reach the paths.
        for file in &spec.files {
            let (mode, source) = match file.content {
                Content::Data(bytes) => ("0444", in_memory(bytes)?),
                Content::Executable(path) => ("0555", File::open(path)?),
                Content::Writable { bytes } if self.can_size_tmpfs => {
                    call.args(["--size", &bytes.to_string(), "--tmpfs", &file.path]);
                    continue;
                }
                Content::Writable { .. } => return Err(io::ErrorKind::Unsupported.into()),
                Content::Folder => {
                    call.args(["--dir", &file.path]);
                    continue;
                }
            };
            let fd = call.pass(source);
            call.args(["--perms", mode, "--file", &fd, &file.path]);
        }
        call.args(["--dir", MARKER, "--remount-ro", "/dev", "--remount-ro", "/"]);
        call.args(["--setenv", "HOME", SCRATCH, "--setenv", "PATH", "/usr/bin:/bin"]);
        for (name, value) in &spec.access.environment {
            call.args(["--setenv", name, value]);
        }
        let filter = call.pass(in_memory(&seccomp::program(spec.access.needs_memfd)?)?);
        call.args(["--seccomp", &filter]);
        Ok(())
    }
}

impl Sandbox for Bubblewrap {
    fn spawn(&self, spec: Spec) -> io::Result<Confined> {
        let (channel, inner_channel) = UnixStream::pair()?;
        let (output, inner_output) = io::pipe()?;
        let (info, inner_info) = io::pipe()?;
        let (inner_go, mut go) = io::pipe()?;

        let mut call = Invocation { command: Command::new(&self.program), passed: Vec::new() };
        self.isolate(&spec, &mut call)?;
        let (info_fd, go_fd) = (call.pass(inner_info), call.pass(inner_go));
        call.args(["--info-fd", &info_fd, "--block-fd", &go_fd, "--"]);
        // Set inside the user namespace, the limit on processes counts this sandbox's alone.
        let threads = format!("--nproc={}", thread_limit(&spec.limits) + THREAD_MARGIN);
        call.args(["prlimit", &threads, "--nofile=1024", "--core=0", "--"]);
        let watchdog = Watchdog::start()?;
        call.command.args(&spec.command).env_clear().current_dir("/");
        call.command.process_group(watchdog.process_group());
        call.command
            .stdin(OwnedFd::from(inner_channel))
            .stdout(inner_output.try_clone()?)
            .stderr(inner_output);
        call.prepare_child(spec.access)?;

        let deadline = Mutex::new(Some(Instant::now() + spec.wall_time));
        let control =
            Arc::new(Control { deadline, stop: spec.cancel.child_token(), ..Control::default() });
        let (limits, shared_control, our_end) =
            (spec.limits, control.clone(), channel.try_clone()?);
        let (kept_output, has_memfds) = (spec.kept_output, spec.access.needs_memfd);
        let (attached, has_attached) = mpsc::channel();
        // `--die-with-parent` watches the thread that spawned bubblewrap, so that must be this one.
        let supervisor = std::thread::Builder::new().name("sandbox".into()).spawn(move || {
            let _watchdog = watchdog;
            let child = call.command.spawn()?;
            drop(call);
            let mut supervisor = Supervisor::new(
                child,
                output,
                HeadAndTail::new(kept_output / 2),
                limits,
                shared_control,
            );
            let mut meter = supervisor.attach(info, &mut go)?;
            meter.counts_memfds = has_memfds;
            let _ = attached.send(());
            let exit = supervisor.watch(&meter);
            let _ = our_end.shutdown(Shutdown::Both);
            let ending = supervisor.tear_down(&meter, *exit.as_ref().unwrap_or(&Exit::Stopped));
            exit.and(ending)
        })?;
        let mut confined = Confined { channel, control, supervisor: Some(supervisor) };
        if has_attached.recv().is_err() {
            confined.wait()?;
        }
        Ok(confined)
    }

    fn shows(&self, path: &Path, access: &Access) -> bool {
        let is_in = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
        (is_in(SYSTEM_FOLDERS) && !is_in(HIDDEN_FOLDERS))
            || access.toolchain.iter().any(|folder| path.starts_with(folder))
    }
}

/// A command line, and the descriptors that it names.
struct Invocation {
    command: Command,
    passed: Vec<OwnedFd>,
}

impl Invocation {
    fn args<const N: usize>(&mut self, args: [&str; N]) {
        self.command.args(args);
    }

    fn pass(&mut self, fd: impl Into<OwnedFd>) -> String {
        let fd = fd.into();
        let number = fd.as_raw_fd().to_string();
        self.passed.push(fd);
        number
    }

    /// The child inherits only the passed descriptors. Root's child becomes `nobody` on the host
    /// too, in the groups that own the device.
    fn prepare_child(&mut self, access: &Access) -> io::Result<()> {
        let passed: Vec<RawFd> = self.passed.iter().map(AsRawFd::as_raw_fd).collect();
        let is_root = rustix::process::geteuid().is_root();
        let detours = Detours::to(&access.toolchain)?;
        let owners =
            access.device_nodes.iter().filter_map(|node| Some(fs::metadata(node).ok()?.gid()));
        let groups: Vec<libc::gid_t> = owners.filter(|group| *group != 0).collect();
        // SAFETY: between fork and exec, the closure makes only system calls and allocates nothing.
        unsafe {
            self.command.pre_exec(move || {
                // Covers what our own parent left open. Linux has it from 5.11.
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
                for fd in &passed {
                    checked(libc::fcntl(*fd, libc::F_SETFD, 0))?;
                }
                if is_root {
                    detours.lay()?;
                    checked(libc::setgroups(groups.len(), groups.as_ptr()))?;
                    checked(libc::setgid(NOBODY))?;
                    checked(libc::setuid(NOBODY))?;
                }
                Ok(())
            });
        }
        Ok(())
    }
}

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("gpugrade", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
