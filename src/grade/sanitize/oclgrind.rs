//! Which shapes Oclgrind simulates for one kernel, and which of its reports are believed.

use std::path::Path;

use super::findings::findings_of;
use super::launcher::{SanitizedLauncher, SanitizerRun};
use super::oclgrind_device::Options;
use super::{oclgrind_device, oclgrind_log};
use crate::grade::fault::Fault;
use crate::grade::parallel::parallel_map;
use crate::problem::Simulated;
use crate::report::{Finding, FindingKind, Gap};

pub struct Oclgrind<'a> {
    launcher: SanitizedLauncher<'a>,
    program: &'a Path,
    ready: Vec<(Simulated, Simulation)>,
    /// Whether every simulation so far has checked for uninitialised reads.
    uninitialized: bool,
}

struct Simulation {
    /// What was found until its end, or until the gap.
    findings: Vec<Finding>,
    gap: Option<Gap>,
    /// It got this far only without the check for uninitialised reads.
    skips_uninitialized: bool,
    /// Its shape meets the required multiples, whatever size was asked for.
    is_aligned: bool,
}

impl SanitizerRun for Oclgrind<'_> {
    /// A kernel's tile may be larger than the small shape, so what that shows has to recur on an
    /// aligned one. The corners are usually enough for that, and they also reach any path that a
    /// kernel keeps for aligned sizes.
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let small = self.run(Simulated::Small)?;
        if small.is_aligned || (small.findings.is_empty() && small.gap.is_some()) {
            return Ok((small.findings, small.gap));
        }
        let corners = self.run(Simulated::Corners)?;
        if small.findings.iter().all(|x| corners.findings.iter().any(|y| x.kind() == y.kind())) {
            return Ok((corners.findings, corners.gap));
        }
        let whole = self.run(Simulated::Aligned)?;
        let mut findings = whole.findings;
        let is_new = |x: &Finding| findings.iter().all(|y| x.kind() != y.kind());
        findings.extend(corners.findings.into_iter().filter(is_new).collect::<Vec<_>>());
        // Where every access was in bounds, too small a shape is unlikely to have caused a race.
        let has_only_races =
            small.findings.iter().all(|finding| finding.kind() == FindingKind::DataRace);
        let is_undecided = findings.is_empty() && whole.gap.is_some();
        Ok((
            if is_undecided && has_only_races { small.findings } else { findings },
            whole.gap.or(corners.gap),
        ))
    }

    fn ragged_shape(&mut self, _is_required: bool) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        self.run(Simulated::Ragged).map(|ragged| (ragged.findings, ragged.gap))
    }

    fn has_skipped_uninitialized(&self) -> bool {
        !self.uninitialized
    }
}

impl<'a> Oclgrind<'a> {
    /// With enough cores, the shapes that will probably be needed are run at once.
    pub fn start(
        launcher: SanitizedLauncher<'a>,
        program: &'a Path,
        with_ragged: bool,
        cores: usize,
    ) -> Result<Self, Fault> {
        let mut likely = vec![Simulated::Small, Simulated::Corners];
        likely.extend(with_ragged.then_some(Simulated::Ragged));
        if cores < likely.len() {
            likely.clear();
        }
        let this = Self { launcher, program, ready: Vec::new(), uninitialized: true };
        let ready = parallel_map(&likely, likely.len(), |size| Ok((*size, this.simulate(*size)?)));
        Ok(Self { ready: ready.into_iter().collect::<Result<_, Fault>>()?, ..this })
    }

    fn simulate(&self, size: Simulated) -> Result<Simulation, Fault> {
        match self.attempt(size, true)? {
            Simulation { gap: Some(Gap::Crashed), .. } => self.attempt(size, false),
            simulation => Ok(simulation),
        }
    }

    fn attempt(&self, size: Simulated, uninitialized: bool) -> Result<Simulation, Fault> {
        let submission = self.launcher.submission;
        // A pipeline's later launches need all that the earlier ones write.
        let only_first_and_last_group = size == Simulated::Corners && !submission.is_pipeline();
        let launcher = oclgrind_device::launcher(
            self.program,
            Options { uninitialized, only_first_and_last_group },
        );
        let seen =
            self.launcher.observe(&oclgrind_device::device(self.program), launcher, size, false)?;
        let log = oclgrind_log::parse(&seen.log);
        Ok(Simulation {
            findings: findings_of(&log.defects, &submission.sources, seen.setting.as_ref()),
            gap: seen.gap.or(log.gave_up.then_some(Gap::Crashed)),
            skips_uninitialized: !uninitialized,
            is_aligned: seen.is_aligned,
        })
    }

    fn run(&mut self, size: Simulated) -> Result<Simulation, Fault> {
        let simulation = match self.ready.iter().position(|(ready, _)| *ready == size) {
            Some(index) => self.ready.swap_remove(index).1,
            None => self.simulate(size)?,
        };
        self.uninitialized &= !simulation.skips_uninitialized;
        Ok(simulation)
    }
}
