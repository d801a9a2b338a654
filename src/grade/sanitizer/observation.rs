//! One launch of one kernel under a sanitizer, in a sandbox of its own.

use std::collections::HashSet;

use crate::api::Api;
use crate::course::Limits;
use crate::grade::blame::Halt;
use crate::grade::compile::Prepared;
use crate::grade::gate::Gate;
use crate::grade::oracle::{Answers, Referee};
use crate::grade::rig::{Rig, Start, slices};
use crate::grade::session::{Session, Setup};
use crate::grade::subject::Subject;
use crate::grade::{Fault, Grading, Station};
use crate::problem::{Case, Simulated};
use crate::protocol::KernelFacts;
use crate::report::Verdict;

/// About 15,000 reports. One missing guard gives thousands, and a race can come after them.
const MAX_LOG_BYTES: u64 = 8 << 20;

/// Why a sanitizer did not reach its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    NotInstalled,
    CannotCompile,
    TimedOut,
    /// Too many reports, or too much memory.
    Overflowed,
    Crashed,
    /// No one shape has a pipeline launch all of its kernels.
    NotReached,
}

#[derive(Default)]
pub struct Observation {
    pub log: String,
    /// The shape and the launch.
    pub setting: String,
    pub gap: Option<Gap>,
    pub kernel: Option<KernelFacts>,
    /// Its shape meets the required multiples, whatever size was asked for.
    pub is_aligned: bool,
}

/// It is a fault if the sandbox doesn't start, or is killed. Anything else is a gap.
pub fn observe(
    grading: &Grading,
    station: Station,
    subject: &Subject,
    tool: Vec<String>,
    size: Simulated,
    debug_build: bool,
) -> Result<Observation, Fault> {
    let limits = grading.assignment.limits;
    let setup = Setup {
        launcher: tool,
        debug_build,
        // A sanitizer may run a kernel before it admits to having started it.
        limits: Limits { compile: limits.sanitize, output: MAX_LOG_BYTES, ..limits },
        kept_output: 2 * MAX_LOG_BYTES as usize,
    };
    let (gate, mut seen) = (Gate::default(), Observation::default());
    let mut session = Session::start(grading, station, &gate, &subject.sources, setup)?;
    let mut outcome = subject.prepare(&mut session, &station.device.facts).and_then(|prepared| {
        let case = |size| subject.posed.shapes.simulated(&prepared.spans, size);
        seen.is_aligned = case(size) == case(Simulated::Aligned);
        seen.kernel = Some(prepared.facts.clone());
        let (chosen, reaches_all) = widest_case(subject, &mut session, &prepared, size)?;
        seen.gap = (!reaches_all && size != Simulated::Ragged).then_some(Gap::NotReached);
        let rig = Rig::plan(subject, &mut session, &prepared, chosen)?.without_guards();
        seen.setting = rig.setting();
        let answers = Answers::default();
        let referee = Referee::new(grading, (station, &gate), subject, &answers);
        let inputs = referee.draw(&rig, referee.seed_of(&rig.case))?.inputs;
        rig.upload(&mut session, &slices(&inputs))?;
        rig.run(&mut session, &slices(&inputs), Start::Usual, limits.sanitize).map(drop)
    });
    match station.device.api {
        // Its reports are printed by another process, which may lag behind.
        Api::Cuda => session.hang_up(limits.sanitize),
        _ => outcome = outcome.and_then(|()| session.close()),
    }
    if session.was_killed() {
        return Err(Fault::new(&subject.task.id, "its sanitizer was killed"));
    }
    seen.log = session.into_output();
    let stopped = outcome.err().map(|halt| match halt {
        Halt::Failed(Verdict::CompileError | Verdict::Unjudged, _) => Gap::CannotCompile,
        Halt::Failed(Verdict::Timeout, _) => Gap::TimedOut,
        Halt::Failed(Verdict::ResourceLimit, _) => Gap::Overflowed,
        Halt::Failed(..) => Gap::Crashed,
        Halt::Fault(fault) => {
            tracing::warn!(
                task = subject.task.id,
                "a sanitizer failed: {fault} {}",
                crate::text::one_line(&seen.log, 300)
            );
            Gap::Crashed
        }
    });
    seen.gap = stopped.or(seen.gap);
    Ok(seen)
}

/// The smallest that launches the most of a pipeline's kernels, and whether those are all.
fn widest_case(
    subject: &Subject,
    session: &mut Session,
    prepared: &Prepared,
    size: Simulated,
) -> Result<(Case, bool), Halt> {
    let (shapes, all) = (&subject.posed.shapes, session.kernels().count());
    let mut widest = (0, shapes.simulated(&prepared.spans, size));
    for case in shapes.simulated_and_larger(&prepared.spans, size) {
        let (_, steps) = subject.steps(session, prepared, &case.shape)?;
        let launched = steps.iter().map(|step| &step.kernel).collect::<HashSet<_>>().len();
        if launched >= all {
            return Ok((case, true));
        } else if launched > widest.0 {
            widest = (launched, case);
        }
    }
    Ok((widest.1, false))
}
