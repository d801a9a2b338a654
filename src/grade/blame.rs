//! Decides whose failure it is when a runner stops answering: a verdict, or a fault.

use std::time::Duration;

use bytesize::ByteSize;

use super::Fault;
use crate::course::Limits;
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind, Verdict};
use crate::sandbox::{Exit, Limit};
use crate::text::one_line;
use crate::toml_file::FileError;

/// Parts of the names of the drivers' errors that no kernel is to blame for.
const HOST_ERRORS: &[&str] = &[
    "NOT_AVAILABLE",
    "OUT_OF_HOST_MEMORY",
    "OUT_OF_DEVICE_MEMORY",
    "OUT_OF_MEMORY",
    // OpenCL may put an allocation off until the first launch.
    "ALLOCATION_FAILURE",
    "ECC_UNCORRECTABLE",
    "DEVICE_UNAVAILABLE",
    "UNSUPPORTED_PTX_VERSION",
];

/// Why the judging of a task ended early.
#[derive(Debug)]
pub enum Halt {
    Failed(Verdict, Vec<Finding>),
    Fault(Fault),
}

impl Halt {
    pub fn failed(verdict: Verdict, finding: Finding) -> Self {
        Self::Failed(verdict, vec![finding])
    }

    pub fn into_reason(self) -> String {
        match self {
            Self::Fault(fault) => fault.to_string(),
            Self::Failed(_, findings) => {
                findings.into_iter().next().map(|finding| finding.message).unwrap_or_default()
            }
        }
    }

    /// Adds to the verdict's findings what the caller knows.
    pub fn map_findings(self, change: impl Fn(Finding) -> Finding) -> Self {
        match self {
            Self::Failed(verdict, findings) => {
                Self::Failed(verdict, findings.into_iter().map(change).collect())
            }
            fault => fault,
        }
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<FileError> for Halt {
    fn from(error: FileError) -> Self {
        Self::Fault(error.into())
    }
}

/// Who was at work in the runner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// Our own code and the driver, out of any kernel's reach.
    Grader,
    Compiler,
    Kernel,
    /// Our own code, after a kernel on a CPU device has had the chance to damage its memory.
    Exposed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    Ended(Exit),
    /// The driver returned this error.
    Refused(String),
    Garbled,
}

pub struct Circumstances<'a> {
    pub actor: Actor,
    pub time_allowed: Duration,
    pub limits: &'a Limits,
    pub language: Language,
}

pub fn blame(trouble: Trouble, circumstances: &Circumstances) -> Halt {
    let &Circumstances { actor, time_allowed, limits, language } = circumstances;

    let over = |message| {
        Halt::failed(Verdict::ResourceLimit, Finding::error(FindingKind::ResourceLimit, message))
    };
    let cause = match &trouble {
        // What kernels print is read late, so it can overflow at any step.
        Trouble::Ended(Exit::Exceeded(Limit::Output)) => {
            return over(say!(language, "limit-output", limit = size(limits.output)));
        }
        _ if actor == Actor::Grader => None,
        Trouble::Refused(_) if actor == Actor::Exposed => None,

        Trouble::Ended(Exit::Stopped) => None,
        Trouble::Ended(exit) if exit.is_from_outside() => None,
        Trouble::Refused(error) if HOST_ERRORS.iter().any(|ours| error.contains(ours)) => None,
        Trouble::Ended(Exit::Exceeded(Limit::Memory)) => {
            return over(say!(language, "limit-memory", limit = size(limits.memory)));
        }
        Trouble::Ended(Exit::Exceeded(Limit::Disk)) => {
            return over(say!(language, "limit-disk", limit = size(limits.disk)));
        }
        Trouble::Ended(Exit::Exceeded(Limit::Processes)) => {
            return over(say!(language, "limit-processes", limit = limits.processes));
        }
        Trouble::Ended(Exit::Exceeded(Limit::WallTime)) => {
            let seconds = (time_allowed.as_secs_f64() * 1000.0).round() / 1000.0;
            let message = match actor {
                Actor::Compiler => say!(language, "timeout-compile", seconds = seconds),
                _ => say!(language, "timeout-launch", seconds = seconds),
            };
            return Halt::failed(Verdict::Timeout, Finding::error(FindingKind::Timeout, message));
        }
        Trouble::Ended(Exit::Signal(signal)) => Some(signal_name(*signal)),
        Trouble::Ended(Exit::Code(code)) => Some(format!("exit {code}")),
        Trouble::Refused(error) => Some(one_line(error, 200)),
        Trouble::Garbled => Some(say!(language, "crash-garbled")),
    };
    match (cause, actor) {
        (None, _) => Halt::Fault(Fault::new("the runner failed", format!("{trouble:?}"))),
        (Some(cause), Actor::Compiler) => Halt::failed(
            Verdict::CompileError,
            Finding::error(FindingKind::Crash, say!(language, "crash-compile", cause = cause)),
        ),
        (Some(cause), _) => Halt::failed(
            Verdict::RuntimeError,
            Finding::error(FindingKind::Crash, say!(language, "crash-launch", cause = cause)),
        ),
    }
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

pub fn signal_name(signal: i32) -> String {
    match signal {
        libc::SIGSEGV => "SIGSEGV".to_owned(),
        libc::SIGBUS => "SIGBUS".to_owned(),
        libc::SIGABRT => "SIGABRT".to_owned(),
        libc::SIGILL => "SIGILL".to_owned(),
        libc::SIGFPE => "SIGFPE".to_owned(),
        libc::SIGTRAP => "SIGTRAP".to_owned(),
        other => format!("signal {other}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_students_code_can_cause_is_a_verdict() {
        use Actor::*;
        let ended = Trouble::Ended;
        for (actor, trouble, expected) in [
            (Kernel, ended(Exit::Signal(libc::SIGSEGV)), Some(Verdict::RuntimeError)),
            (Kernel, ended(Exit::Code(0)), Some(Verdict::RuntimeError)),
            (Kernel, Trouble::Garbled, Some(Verdict::RuntimeError)),
            (Kernel, ended(Exit::Exceeded(Limit::WallTime)), Some(Verdict::Timeout)),
            (Compiler, ended(Exit::Signal(libc::SIGSEGV)), Some(Verdict::CompileError)),
            (Compiler, ended(Exit::Exceeded(Limit::Memory)), Some(Verdict::ResourceLimit)),
            (Kernel, ended(Exit::Signal(libc::SIGKILL)), None),
            (Kernel, ended(Exit::Stopped), None),
            (Exposed, ended(Exit::Signal(libc::SIGABRT)), Some(Verdict::RuntimeError)),
            (Exposed, Trouble::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
            (Kernel, Trouble::Refused("CL_DEVICE_NOT_AVAILABLE".into()), None),
            (Kernel, Trouble::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
            (Kernel, Trouble::Refused("CUDA_ERROR_OUT_OF_MEMORY".into()), None),
            (Compiler, Trouble::Refused("CUDA_ERROR_OUT_OF_MEMORY".into()), None),
            (Kernel, Trouble::Refused("ERROR_OUT_OF_DEVICE_MEMORY".into()), None),
            (Grader, ended(Exit::Signal(libc::SIGSEGV)), None),
            (Grader, ended(Exit::Exceeded(Limit::Memory)), None),
            (Grader, ended(Exit::Exceeded(Limit::WallTime)), None),
            (Grader, Trouble::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
        ] {
            let (limits, language) = (&Limits::default(), Language::English);
            let circumstances =
                Circumstances { actor, time_allowed: Duration::ZERO, limits, language };
            let verdict = match blame(trouble.clone(), &circumstances) {
                Halt::Failed(verdict, _) => Some(verdict),
                Halt::Fault(_) => None,
            };
            assert_eq!(verdict, expected, "{actor:?} {trouble:?}");
        }
    }
}
