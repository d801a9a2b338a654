//! Decides whose failure it is when a runner stops answering: a verdict, or a fault.

use std::time::Duration;

use crate::course::Limits;
use crate::grade::fault::{Failure, Fault};
use crate::report::{CrashCause, Finding, Phase, RunFinding};
use crate::sandbox::{Exit, Limit};

/// Parts of the names of the drivers' errors that no kernel causes.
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

/// Who was at work in the runner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// Our own code and the driver, out of any kernel's reach.
    Grader,
    Compiler,
    Kernel,
    /// Our own code, after a kernel on a CPU device has been able to overwrite its memory.
    AfterCpuKernel,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunnerError {
    Ended(Exit),
    /// The driver returned this error.
    Refused(String),
    Garbled,
}

/// A time-out is a verdict only while the student's code or its compiler is at work.
pub fn classify(
    error: RunnerError,
    actor: Actor,
    time_allowed: Duration,
    limits: &Limits,
) -> Failure {
    let phase = if actor == Actor::Compiler { Phase::Compile } else { Phase::Launch };
    let crash = |cause| {
        Some(if actor == Actor::Compiler {
            RunFinding::CompilerCrash(cause)
        } else {
            RunFinding::KernelCrash(cause)
        })
    };
    let finding = match &error {
        // What kernels print is read late, so it can overflow at any step.
        RunnerError::Ended(Exit::Exceeded(Limit::Output)) => {
            Some(RunFinding::Output(phase, limits.output))
        }
        _ if actor == Actor::Grader => None,
        RunnerError::Refused(_) if actor == Actor::AfterCpuKernel => None,
        RunnerError::Refused(error) if HOST_ERRORS.iter().any(|ours| error.contains(ours)) => None,
        RunnerError::Ended(exit) if exit.is_from_outside() => None,
        RunnerError::Ended(Exit::Exceeded(limit)) => {
            Some(over_limit(*limit, phase, time_allowed, limits))
        }
        RunnerError::Ended(exit) => crash_cause(*exit).and_then(crash),
        RunnerError::Refused(error) => crash(CrashCause::Driver(error.clone())),
        RunnerError::Garbled => crash(CrashCause::Garbled),
    };
    match finding {
        Some(finding) => Finding::error(finding).into(),
        None => Fault::new("the runner failed", format!("{error:?}")).into(),
    }
}

pub fn over_limit(
    limit: Limit,
    phase: Phase,
    time_allowed: Duration,
    limits: &Limits,
) -> RunFinding {
    match limit {
        Limit::WallTime => RunFinding::Timeout(phase, time_allowed),
        Limit::Memory => RunFinding::Memory(limits.memory),
        Limit::Disk => RunFinding::Disk(limits.disk),
        Limit::Processes => RunFinding::Processes(limits.processes),
        Limit::Output => RunFinding::Output(phase, limits.output),
    }
}

/// `None` if it did not end by itself.
pub fn crash_cause(exit: Exit) -> Option<CrashCause> {
    match exit {
        Exit::Signal(signal) => Some(CrashCause::Signal(signal)),
        Exit::Code(code) => Some(CrashCause::ExitCode(code)),
        Exit::Exceeded(_) | Exit::Stopped => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Verdict;

    #[test]
    fn only_what_a_students_code_can_cause_is_a_verdict() {
        use Actor::*;
        let ended = RunnerError::Ended;
        for (actor, error, expected) in [
            (Kernel, ended(Exit::Signal(libc::SIGSEGV)), Some(Verdict::RuntimeError)),
            (Kernel, ended(Exit::Code(0)), Some(Verdict::RuntimeError)),
            (Kernel, RunnerError::Garbled, Some(Verdict::RuntimeError)),
            (Kernel, ended(Exit::Exceeded(Limit::WallTime)), Some(Verdict::Timeout)),
            (Compiler, ended(Exit::Signal(libc::SIGSEGV)), Some(Verdict::CompileError)),
            (Compiler, ended(Exit::Exceeded(Limit::Memory)), Some(Verdict::ResourceLimit)),
            (Kernel, ended(Exit::Signal(libc::SIGKILL)), None),
            (Kernel, ended(Exit::Stopped), None),
            (AfterCpuKernel, ended(Exit::Signal(libc::SIGABRT)), Some(Verdict::RuntimeError)),
            (AfterCpuKernel, RunnerError::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
            (Kernel, RunnerError::Refused("CL_DEVICE_NOT_AVAILABLE".into()), None),
            (Kernel, RunnerError::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
            (Kernel, RunnerError::Refused("CUDA_ERROR_OUT_OF_MEMORY".into()), None),
            (Compiler, RunnerError::Refused("CUDA_ERROR_OUT_OF_MEMORY".into()), None),
            (Kernel, RunnerError::Refused("ERROR_OUT_OF_DEVICE_MEMORY".into()), None),
            (Grader, ended(Exit::Signal(libc::SIGSEGV)), None),
            (Grader, ended(Exit::Exceeded(Limit::Memory)), None),
            (Grader, ended(Exit::Exceeded(Limit::WallTime)), None),
            (Grader, RunnerError::Refused("CL_MEM_OBJECT_ALLOCATION_FAILURE".into()), None),
        ] {
            let verdict = match classify(error.clone(), actor, Duration::ZERO, &Limits::default()) {
                Failure::Verdict(verdict, _) => Some(verdict),
                Failure::Fault(_) => None,
            };
            assert_eq!(verdict, expected, "{actor:?} {error:?}");
        }
    }
}
