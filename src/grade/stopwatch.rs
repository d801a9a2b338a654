//! The timed launches of one trial. Each has other inputs, and each is looked at.

use std::time::{Duration, Instant};

use super::blame::Halt;
use super::rig::Start;
use super::session::{Lap, Session};
use super::timing::Rule;
use super::trial::Trial;

const GPU_BUDGET: Duration = Duration::from_secs(1);
/// A CPU's times hardly ever settle.
const CPU_BUDGET: Duration = Duration::from_millis(500);
const MAX_EXTRA_SAMPLES: usize = 3;

pub struct Stopwatch<'a> {
    pub trial: Trial<'a>,
    pub laps: Vec<Lap>,
    /// With the warm-ups.
    pub launches: usize,
    /// The last launch's output is wrong, and is still on the device.
    pub has_caught: bool,
    is_cpu: bool,
}

impl<'a> Stopwatch<'a> {
    pub fn new(trial: Trial<'a>, is_cpu: bool) -> Self {
        Self { trial, laps: Vec::new(), launches: 0, has_caught: false, is_cpu }
    }

    /// Adds a round of samples. Its first launch warms up, unless that alone uses up the budget.
    pub fn round(&mut self, session: &mut Session) -> Result<(), Halt> {
        let rule = Rule {
            budget: if self.is_cpu { CPU_BUDGET } else { GPU_BUDGET },
            extra_samples: self.trial.seed.child(self.launches).below(MAX_EXTRA_SAMPLES + 1),
        };
        let warm_up = self.launch(session)?;
        let (started, mut laps) = (Instant::now(), Vec::new());
        while !self.has_caught
            && warm_up.wall < rule.budget
            && !rule.is_met(&laps, started.elapsed())
        {
            laps.push(self.launch(session)?);
        }
        self.laps.extend(if laps.is_empty() { vec![warm_up] } else { laps });
        Ok(())
    }

    fn launch(&mut self, session: &mut Session) -> Result<Lap, Halt> {
        let seed = self.trial.seed.child(self.launches);
        if self.launches > 0 {
            self.trial.vary(session, seed.child("inputs"))?;
        }
        self.launches += 1;
        let (trial, start) =
            (&mut self.trial, if self.is_cpu { Start::Usual } else { Start::ColdCache });
        let lap = trial.run(session, start, trial.rig.subject.task.timeout)?;
        self.has_caught = !trial.passes_spot_check(session, seed.child("spots"), self.launches)?;
        Ok(lap)
    }
}
