//! A few more launches of a kernel that has failed, to learn why. They never change its verdict.

use std::time::{Duration, Instant};

use super::blame::Halt;
use super::compile::{Prepared, Subject};
use super::session::Session;
use super::trial::{Inspection, Trial};
use crate::launch::{Geometry, LaunchRequest};
use crate::problem::{Case, Element, Seed};
use crate::protocol::Cache;

const BUDGET: Duration = Duration::from_secs(4);
const LAUNCH_TIME: Duration = Duration::from_secs(2);

/// Launches that kernels commonly expect. The coarsenings go from few work items to many, since
/// too many tend to crash a kernel.
const PLANE_LAUNCHES: &[&str] = &[
    "global = (h, w)",
    "global = (w * h)",
    "global = (w / 8, h / 8)",
    "global = (w / 4, h / 4)",
    "global = (w / 8, h)",
    "global = (w, h / 8)",
    "global = (w / 2, h / 2)",
    "global = (w / 4, h)",
    "global = (w, h / 4)",
    "global = (w, h / 4); local = (32, 8)",
    "global = (w / 2, h)",
    "global = (w, h / 2)",
    "global = (w, h)",
    "local = (32, 32)",
    "local = (8, 8)",
];
const LINE_LAUNCHES: &[&str] = &[
    "global = (n / 16)",
    "global = (n / 8)",
    "global = (n / 4)",
    "global = (n / 2)",
    "global = (n)",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    Unrepeatable,
    NeedsZeroedOutput,
    /// Right on the wide shape or else on the tall one, and perhaps on a square.
    RightOnlyIf {
        wide: bool,
        square: bool,
    },
    RightOnlyIfSquare,
}

pub struct Prober<'a, 'session> {
    subject: &'a Subject<'a>,
    prepared: &'a Prepared,
    session: &'a mut Session<'session>,
    seed: Seed,
    started: Instant,
}

pub fn other_launches(subject: &Subject) -> &'static [&'static str] {
    if subject.posed.extents().len() == 1 { LINE_LAUNCHES } else { PLANE_LAUNCHES }
}

impl<'a, 'session> Prober<'a, 'session> {
    pub fn new(
        subject: &'a Subject,
        prepared: &'a Prepared,
        session: &'a mut Session<'session>,
        seed: Seed,
    ) -> Self {
        Self { subject, prepared, session, seed, started: Instant::now() }
    }

    /// `trial` has failed, and is still on the device.
    pub fn clue(&mut self, trial: &Trial, failed: &Inspection) -> Result<Option<Clue>, Halt> {
        // A kernel that changed its input is not launched alike twice.
        if failed.strays.is_empty() {
            trial.run(self.session, LAUNCH_TIME)?;
            if *trial.inspect(self.session)?.output != *failed.output {
                return Ok(Some(Clue::Unrepeatable));
            }
            if trial.output().element == Element::Float
                && failed.output.floats().iter().all(|value| value.is_nan())
            {
                trial.run_from(0, Cache::AsLeft, self.session, LAUNCH_TIME)?;
                if trial.inspect(self.session)?.is_right() {
                    return Ok(Some(Clue::NeedsZeroedOutput));
                }
            }
        }
        let Some(cases) = self.subject.posed.wide_square_tall(&self.prepared.spans) else {
            return Ok(None);
        };
        if !self.subject.posed.required_cases(&self.prepared.spans).contains(&trial.case) {
            return Ok(None);
        }
        let mut passes = [false; 3];
        for (passes, case) in passes.iter_mut().zip(cases) {
            *passes = self.passes(self.prepared, case)?;
        }
        let failed_wide = trial.case.shape.size("w") > trial.case.shape.size("h");
        Ok(match passes {
            // Then it is not the orientation that matters.
            [true, ..] if failed_wide => None,
            [.., true] if !failed_wide => None,
            [false, true, false] => Some(Clue::RightOnlyIfSquare),
            [wide, square, tall] => (wide != tall).then_some(Clue::RightOnlyIf { wide, square }),
        })
    }

    pub fn has_time(&self) -> bool {
        self.started.elapsed() < BUDGET
    }

    /// Whether the kernel would pass the required shapes with this launch comment.
    pub fn passes_with(&mut self, comment: &str) -> Result<bool, Halt> {
        let Some(prepared) = self.prepared_with(comment) else { return Ok(false) };
        for case in self.subject.posed.required_cases(&prepared.spans) {
            if !self.passes(&prepared, case)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn prepared_with(&self, comment: &str) -> Option<Prepared> {
        let (posed, before) = (&self.subject.posed, self.prepared);
        let request = LaunchRequest::parse(comment, &posed.sizes()).ok()?;
        let geometry = Geometry::resolve(
            before.facts.required_work_group,
            &request,
            &before.task_launch,
            posed.extents(),
        )
        .ok()?;
        let geometry = geometry.with_shared_of(&before.geometry);
        let spans = geometry.spans(posed.extents()).ok()?;
        (geometry != before.geometry).then(|| Prepared { geometry, spans, ..before.clone() })
    }

    fn passes(&mut self, prepared: &Prepared, case: Case) -> Result<bool, Halt> {
        let trial = Trial::draw(self.subject, prepared, case, self.seed)?;
        trial.upload(self.session)?;
        trial.run(self.session, LAUNCH_TIME)?;
        let inspection = trial.inspect(self.session)?;
        Ok(inspection.is_right() && inspection.strays.is_empty())
    }
}
