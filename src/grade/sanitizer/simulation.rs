//! One launch of one kernel under Oclgrind, in a sandbox of its own.

use std::path::Path;

use super::describe;
use super::oclgrind::{self, Options};
use crate::course::Limits;
use crate::grade::blame::Halt;
use crate::grade::compile::Subject;
use crate::grade::gate::Gate;
use crate::grade::session::{Session, Setup};
use crate::grade::trial::Trial;
use crate::grade::{Fault, Grading, Station};
use crate::problem::{Case, Simulated};
use crate::report::{Finding, Verdict};

/// About 15,000 reports. One missing guard gives thousands, and a race can come after them.
const MAX_LOG_BYTES: u64 = 8 << 20;

/// Why a simulation did not reach its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    NotInstalled,
    CannotCompile,
    TimedOut,
    /// Too many reports, or too much memory.
    Overflowed,
    Crashed,
}

#[derive(Debug, Default)]
pub struct Simulation {
    /// What was found until its end, or until the gap.
    pub findings: Vec<Finding>,
    pub gap: Option<Gap>,
    /// It got this far only without the check for uninitialised reads.
    pub skips_uninitialized: bool,

    /// Its shape meets the required multiples, whatever size was asked for.
    pub is_aligned: bool,
}

pub struct Simulator<'a> {
    pub grading: &'a Grading<'a>,
    pub station: &'a Station,
    pub subject: &'a Subject<'a>,
    pub program: &'a Path,
}

impl Simulator<'_> {
    /// Only the sandbox's failure to start is a fault. Anything later is a gap.
    pub fn run(&self, size: Simulated) -> Result<Simulation, Fault> {
        match self.attempt(size, true)? {
            Simulation { gap: Some(Gap::Crashed), .. } => {
                Ok(Simulation { skips_uninitialized: true, ..self.attempt(size, false)? })
            }
            simulation => Ok(simulation),
        }
    }

    fn attempt(&self, size: Simulated, uninitialized: bool) -> Result<Simulation, Fault> {
        let options =
            Options { uninitialized, only_first_and_last_group: size == Simulated::Corners };
        let (subject, limits) = (self.subject, self.grading.assignment.limits);
        let station = Station { device: oclgrind::device(self.program), ..self.station.clone() };
        let setup = Setup {
            launcher: oclgrind::launcher(self.program, options),
            // Oclgrind runs a kernel before it admits to having started it.
            limits: Limits { compile: limits.sanitize, output: MAX_LOG_BYTES, ..limits },
            kept_output: 2 * MAX_LOG_BYTES as usize,
        };
        let gate = Gate::default();
        let mut session = Session::start(self.grading, &station, &gate, &subject.sources, setup)?;

        let (mut simulation, mut setting) = (Simulation::default(), String::new());
        let outcome = subject.prepare(&mut session, &station.device.facts).and_then(|prepared| {
            let case = |size| -> Case { subject.posed.simulated_case(&prepared.spans, size) };
            simulation.is_aligned = case(size) == case(Simulated::Aligned);
            let trial =
                Trial::draw(subject, &prepared, case(size), self.grading.seed)?.without_guards();
            setting = trial.setting();
            trial.upload(&mut session)?;
            trial.run(&mut session, limits.sanitize)?;

            session.close()
        });
        let log = oclgrind::parse(&session.into_output());
        simulation.findings =
            describe::findings(&log.defects, &subject.sources, &setting, subject.language);
        simulation.gap = match outcome {
            Ok(()) => log.gave_up.then_some(Gap::Crashed),
            Err(Halt::Failed(Verdict::CompileError | Verdict::Unjudged, _)) => {
                Some(Gap::CannotCompile)
            }
            Err(Halt::Failed(Verdict::Timeout, _)) => Some(Gap::TimedOut),
            Err(Halt::Failed(Verdict::ResourceLimit, _)) => Some(Gap::Overflowed),
            Err(Halt::Failed(..)) => Some(Gap::Crashed),
            Err(Halt::Fault(fault)) => {
                tracing::warn!(task = subject.task.id, "Oclgrind failed: {fault}");
                Some(Gap::Crashed)
            }
        };
        Ok(simulation)
    }
}
