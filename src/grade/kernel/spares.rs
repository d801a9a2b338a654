//! How many spare runners a worker's device has room for.

use super::schedule::{MAX_THREADS, judge_all, memory_per_task};
use crate::api::Api;
use crate::device::Device;
use crate::grade::fault::Fault;
use crate::grade::grading::Grading;
use crate::grade::parallel::cores;
use crate::grade::plan::AttemptedTask;
use crate::grade::runner::{Spares, Target, Wanted};
use crate::report::TaskReport;

/// Enough for a job in each API.
const MAX_SPARES: u64 = 3 * MAX_THREADS as u64;
/// More than any driver takes of a GPU for one process.
const GPU_BYTES_PER_SPARE: u64 = 1 << 30;
/// Eight times what PoCL takes, since the memory is the whole machine's.
const CPU_BYTES_PER_SPARE: u64 = 2 << 30;

/// Like [`judge_all`], with runners that an earlier job has left ready. It leaves such ones too.
pub fn judge_with_spares(
    attempts: &[AttemptedTask],
    grading: &Grading,
    target: Target,
    device: &Device,
    spares: &Spares,
) -> Result<Vec<TaskReport>, Fault> {
    let wanted = wanted(attempts, grading, target);
    let runners = spares.for_job(target, grading.assignment.limits, wanted);
    let reports = judge_all(
        attempts,
        grading,
        Target { runners: &runners, lock: &spares.lock, ..target },
        device,
    );
    reports.inspect(|_| runners.refill())
}

fn wanted(attempts: &[AttemptedTask], grading: &Grading, target: Target) -> Wanted {
    let (device, tasks) = (target.device, attempts.len());
    let (count, room) = if device.is_simulator() || device.access.is_exclusive {
        (0, 0)
    } else if device.is_cpu() {
        // Only PoCL is slow to start, and the cores have no time for that while other tasks run.
        let count = if device.api == Api::OpenCl { tasks } else { 0 };
        (count, device.facts.memory / CPU_BYTES_PER_SPARE)
    } else {
        // The tasks and their references come first.
        let needed = 2 * MAX_THREADS as u64 * memory_per_task(attempts, grading, target);
        let room = device.facts.memory.saturating_sub(needed) / GPU_BYTES_PER_SPARE;
        (tasks.min(cores()).min(MAX_THREADS), room)
    };
    Wanted { tasks, count, room: room.min(MAX_SPARES) as usize }
}
