//! How many spare runners a worker's device has room for.

use super::schedule::{MAX_THREADS, judge_all, memory_per_task};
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
const SPARE_BYTES: u64 = 1 << 30;

/// Like [`judge_all`], with runners that an earlier job has left ready. It leaves such ones too.
pub fn judge_with_spares(
    attempts: &[AttemptedTask],
    grading: &Grading,
    target: Target,
    device: &Device,
    spares: &Spares,
) -> Result<Vec<TaskReport>, Fault> {
    // The tasks and their references come first.
    let needed = 2 * MAX_THREADS as u64 * memory_per_task(attempts, grading, target);
    let room = match target.device.is_cpu() || target.device.access.is_exclusive {
        true => 0,
        false => (target.device.facts.memory.saturating_sub(needed) / SPARE_BYTES).min(MAX_SPARES),
    };
    let wanted =
        Wanted { tasks: attempts.len(), at_once: cores().min(MAX_THREADS), room: room as usize };
    let runners = spares.for_job(target, grading.assignment.limits, wanted);
    let reports = judge_all(
        attempts,
        grading,
        Target { runners: &runners, lock: &spares.lock, ..target },
        device,
    );
    reports.inspect(|_| runners.refill())
}
