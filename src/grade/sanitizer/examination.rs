//! Which shapes Oclgrind simulates for one kernel, and which of its reports are believed.

use super::simulation::{Simulation, Simulator};
use super::{Examiner, Gap};
use crate::grade::Fault;
use crate::grade::lanes::in_lanes;
use crate::problem::Simulated;
use crate::report::{Finding, FindingKind};

pub struct Examination<'a> {
    simulator: Simulator<'a>,
    ready: Vec<(Simulated, Simulation)>,
    /// Whether every simulation so far has checked for uninitialised reads.
    uninitialized: bool,
}

impl Examiner for Examination<'_> {
    /// A kernel's tile may be larger than the small shape, so what that shows has to recur on an
    /// aligned one. The corners are usually enough for that, and they also reach any path that a
    /// kernel keeps for aligned sizes.
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let small = self.run(Simulated::Small)?;
        if small.is_aligned || (small.findings.is_empty() && small.gap.is_some()) {
            return Ok((small.findings, small.gap));
        }
        let corners = self.run(Simulated::Corners)?;
        if small.findings.iter().all(|x| corners.findings.iter().any(|y| x.kind == y.kind)) {
            return Ok((corners.findings, corners.gap));
        }
        let whole = self.run(Simulated::Aligned)?;
        let mut findings = whole.findings;
        let is_new = |x: &Finding| findings.iter().all(|y| x.kind != y.kind);
        findings.extend(corners.findings.into_iter().filter(is_new).collect::<Vec<_>>());
        // Where every access was in bounds, too small a shape is unlikely to have caused a race.
        let has_only_races =
            small.findings.iter().all(|finding| finding.kind == FindingKind::DataRace);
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

impl<'a> Examination<'a> {
    /// With enough cores, the shapes that will probably be needed are run at once.
    pub fn start(simulator: Simulator<'a>, with_ragged: bool, cores: usize) -> Result<Self, Fault> {
        let mut likely = vec![Simulated::Small, Simulated::Corners];
        likely.extend(with_ragged.then_some(Simulated::Ragged));
        if cores < likely.len() {
            likely.clear();
        }
        let ready = in_lanes(&likely, likely.len(), |size| Ok((*size, simulator.run(*size)?)));
        Ok(Self {
            simulator,
            ready: ready.into_iter().collect::<Result<_, Fault>>()?,
            uninitialized: true,
        })
    }

    fn run(&mut self, size: Simulated) -> Result<Simulation, Fault> {
        let simulation = match self.ready.iter().position(|(ready, _)| *ready == size) {
            Some(index) => self.ready.swap_remove(index).1,
            None => self.simulator.run(size)?,
        };
        self.uninitialized &= !simulation.skips_uninitialized;
        Ok(simulation)
    }
}
