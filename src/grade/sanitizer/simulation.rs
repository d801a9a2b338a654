//! One launch of one kernel under Oclgrind, in a sandbox of its own.

use std::path::PathBuf;

use super::describe;
use super::observation::{Gap, observe};
use super::oclgrind::{self, Options};
use crate::grade::subject::Subject;
use crate::grade::{Fault, Grading, Host, Station};
use crate::problem::Simulated;
use crate::report::Finding;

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
    pub host: &'a Host,
    pub subject: &'a Subject<'a>,
    pub program: PathBuf,
}

impl Simulator<'_> {
    pub fn run(&self, size: Simulated) -> Result<Simulation, Fault> {
        match self.attempt(size, true)? {
            Simulation { gap: Some(Gap::Crashed), .. } => {
                Ok(Simulation { skips_uninitialized: true, ..self.attempt(size, false)? })
            }
            simulation => Ok(simulation),
        }
    }

    fn attempt(&self, size: Simulated, uninitialized: bool) -> Result<Simulation, Fault> {
        // A pipeline's later launches need all that the earlier ones write.
        let is_partial = size == Simulated::Corners && self.subject.script.is_none();
        let options = Options { uninitialized, only_first_and_last_group: is_partial };
        let (subject, launcher) = (self.subject, oclgrind::launcher(&self.program, options));
        let station = Station { host: self.host, device: &oclgrind::device(&self.program) };
        let seen = observe(self.grading, station, subject, launcher, size, false)?;
        let log = oclgrind::parse(&seen.log);
        Ok(Simulation {
            findings: describe::findings(
                &log.defects,
                &subject.sources,
                &seen.setting,
                subject.language,
            ),
            gap: seen.gap.or(log.gave_up.then_some(Gap::Crashed)),
            skips_uninitialized: false,
            is_aligned: seen.is_aligned,
        })
    }
}
