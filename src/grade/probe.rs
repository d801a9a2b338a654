//! A few more launches of a kernel that has failed, to learn why. They never change its verdict.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::{Captures, Regex};

use super::blame::Halt;
use super::compile::Prepared;
use super::oracle::Referee;
use super::rig::Start;
use super::session::Session;
use super::subject::Subject;
use super::trial::{Inspection, Trial};
use crate::launch::{Geometry, LaunchRequest};
use crate::problem::{Case, Element, Oracle, Role};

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
    referee: &'a Referee<'a>,
    prepared: &'a Prepared,
    session: &'a mut Session<'session>,
    started: Instant,
}

/// In the problem's own names.
pub fn other_launches(subject: &Subject) -> Vec<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b[nwh]\b").expect("a valid pattern"));
    let (launches, [first, second]) = match *subject.posed.shapes.extents() {
        [only] => (LINE_LAUNCHES, [only; 2]),
        [first, second] => (PLANE_LAUNCHES, [first, second]),
        _ => return Vec::new(),
    };
    let rename = |found: &Captures| if &found[0] == "h" { second } else { first };
    launches.iter().map(|launch| NAME.replace_all(launch, rename).into_owned()).collect()
}

/// Within an own problem's tolerance, since atomics may add floats up in any order.
fn are_alike(subject: &Subject, one: &Inspection, other: &Inspection) -> bool {
    let is_exact = matches!(subject.posed.oracle, Oracle::BuiltIn(_));
    let is_near =
        |(x, y): (&u32, &u32)| subject.posed.closeness.accepts(one.output.element, *x, *y);
    *one.words == *other.words
        || (!is_exact && one.words.iter().zip(other.words.iter()).all(is_near))
}

impl<'a, 'session> Prober<'a, 'session> {
    pub fn new(
        referee: &'a Referee,
        prepared: &'a Prepared,
        session: &'a mut Session<'session>,
    ) -> Self {
        Self { subject: referee.subject, referee, prepared, session, started: Instant::now() }
    }

    /// `trial` has failed, and is still on the device.
    pub fn clue(&mut self, trial: &Trial, failed: &Inspection) -> Result<Option<Clue>, Halt> {
        // A kernel that changed its input is not launched alike twice.
        if failed.strays.is_empty() {
            trial.run(self.session, Start::Usual, LAUNCH_TIME)?;
            if !are_alike(self.subject, &trial.inspect(self.session)?, failed) {
                return Ok(Some(Clue::Unrepeatable));
            }
            let is_spoilt = failed.output.element != Element::Float
                || failed.words.floats().iter().all(|value| value.is_nan());
            if failed.output.role == Role::Out && is_spoilt {
                trial.run(self.session, Start::Zeros, LAUNCH_TIME)?;
                if trial.inspect(self.session)?.is_right() {
                    return Ok(Some(Clue::NeedsZeroedOutput));
                }
            }
        }
        let (shapes, case) = (&self.subject.posed.shapes, &trial.rig.case);
        let Some(cases) = shapes.wide_square_tall(&self.prepared.spans) else {
            return Ok(None);
        };
        if !shapes.required(&self.prepared.spans).contains(case) {
            return Ok(None);
        }
        let mut passes = [false; 3];
        for (passes, case) in passes.iter_mut().zip(cases) {
            *passes = self.passes(self.prepared, case)?;
        }
        let failed_wide = case.shape.size("w") > case.shape.size("h");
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
        for case in self.subject.posed.shapes.required(&prepared.spans) {
            if !self.passes(&prepared, case)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn prepared_with(&self, comment: &str) -> Option<Prepared> {
        let (posed, before) = (&self.subject.posed, self.prepared);
        let request = LaunchRequest::parse(comment, &posed.shapes.sizes()).ok()?;
        let geometry =
            Geometry::resolve(before.facts.required_work_group, &request, &before.task_launch)
                .ok()?;
        let geometry = geometry.with_shared_of(&before.geometry);
        let spans = self.subject.spans(&geometry)?;
        (geometry != before.geometry).then(|| Prepared { geometry, spans, ..before.clone() })
    }

    fn passes(&mut self, prepared: &Prepared, case: Case) -> Result<bool, Halt> {
        let trial = Trial::upload(self.referee, self.session, prepared, case)?;
        trial.run(self.session, Start::Usual, LAUNCH_TIME)?;
        let inspection = trial.inspect(self.session)?;
        Ok(inspection.is_right() && inspection.strays.is_empty())
    }
}
