//! One case with its secret inputs, and the checks of what a kernel makes of them.

use std::time::Duration;

use super::blame::Halt;
use super::compile::Prepared;
use super::oracle::{Drawn, Glimpse, Referee};
use super::rig::{Rig, Start, slices};
use super::session::{Lap, Session};
use super::{Fault, out_of_memory};
use crate::problem::{Buffer, Case, Check, Instance, Oracle, Role, Seed, Spots, Words};
use crate::report::Finding;

const GLIMPSE_WORDS: usize = 16;

pub struct Trial<'a> {
    pub rig: Rig<'a>,
    pub seed: Seed,
    referee: &'a Referee<'a>,
    truth: Truth,
}

enum Truth {
    /// It follows small changes of its inputs.
    BuiltIn(Box<dyn Instance>),
    /// The oracle is too slow to ask after each launch, so glimpses are kept for later.
    Own { drawn: Drawn, glimpses: Vec<Glimpse> },
}

/// What one launch left on the device.
pub struct Inspection {
    /// The first that is wrong, or else the last.
    pub output: Buffer,
    pub words: Words,
    pub check: Check,
    /// Writes to where the kernel may not write.
    pub strays: Vec<Finding>,
}

impl Inspection {
    pub fn is_right(&self) -> bool {
        self.check.mismatch.is_none()
            && self.check.accuracy.is_none_or(|accuracy| accuracy.is_within_limits())
    }
}

impl<'a> Trial<'a> {
    /// Draws the inputs, and puts them on the device.
    pub fn upload(
        referee: &'a Referee,
        session: &mut Session,
        prepared: &Prepared,
        case: Case,
    ) -> Result<Self, Halt> {
        let subject = referee.subject;
        let rig = Rig::plan(subject, session, prepared, case)?;
        let seed = referee.seed_of(&rig.case);
        let drawn = referee.draw(&rig, seed)?;
        let truth = match subject.posed.oracle {
            Oracle::BuiltIn(problem) => Truth::BuiltIn(problem.instance(
                subject.kernel.settings,
                &rig.buffers,
                drawn.inputs,
            )),
            _ => Truth::Own { drawn, glimpses: Vec::new() },
        };
        let trial = Self { rig, seed, referee, truth };
        trial.rig.upload(session, &trial.inputs())?;
        Ok(trial)
    }

    fn inputs(&self) -> Vec<&[u32]> {
        match &self.truth {
            Truth::BuiltIn(instance) => instance.inputs(),
            Truth::Own { drawn, .. } => slices(&drawn.inputs),
        }
    }

    /// Changes the inputs so that an earlier output is wrong, here and on the device.
    pub fn vary(&mut self, session: &mut Session, seed: Seed) -> Result<(), Halt> {
        match &mut self.truth {
            Truth::BuiltIn(instance) => {
                let (index, changed) = instance.vary(seed).map_err(out_of_memory)?;
                self.rig.write(
                    session,
                    &self.rig.buffers[index],
                    &changed,
                    instance.inputs()[index],
                )
            }
            Truth::Own { drawn, .. } => {
                drawn.inputs.clear();
                *drawn = self.referee.draw(&self.rig, seed)?;
                self.rig.write_all(session, &slices(&drawn.inputs), Role::In)
            }
        }
    }

    pub fn run(&self, session: &mut Session, start: Start, timeout: Duration) -> Result<Lap, Halt> {
        self.rig.run(session, &self.inputs(), start, timeout)
    }

    /// Looks at places that `seed` chooses. What only the oracle can tell is left to [`Self::audit`].
    pub fn passes_spot_check(
        &mut self,
        session: &mut Session,
        seed: Seed,
        launch: usize,
    ) -> Result<bool, Halt> {
        let mut seen = Vec::new();
        for output in self.rig.outputs() {
            let spots = match &self.truth {
                Truth::BuiltIn(instance) => instance.spots(seed),
                Truth::Own { .. } if output.words() <= GLIMPSE_WORDS => {
                    Spots::whole(output.words())
                }
                Truth::Own { .. } => {
                    Spots::scattered(seed.child(output.name), output.words(), GLIMPSE_WORDS)
                }
            };
            seen.push(spots.indices().zip(self.rig.gather(session, output, &spots)?).collect());
        }
        match &mut self.truth {
            Truth::BuiltIn(instance) => Ok(seen
                .concat::<(usize, u32)>()
                .into_iter()
                .all(|(index, word)| instance.is_right_at(index, word))),
            Truth::Own { drawn, glimpses } => {
                glimpses.push(Glimpse { launch, key: drawn.key, seen });
                Ok(true)
            }
        }
    }

    /// Checks up to `count` of the launches before the last, and returns one that was wrong.
    pub fn audit(&mut self, count: usize) -> Result<Option<usize>, Fault> {
        let Truth::Own { glimpses, .. } = &mut self.truth else { return Ok(None) };
        let mut glimpses = std::mem::take(glimpses);
        glimpses.pop();
        glimpses.sort_by_cached_key(|glimpse| {
            self.seed.child("audit").child(glimpse.launch).below(usize::MAX)
        });
        for glimpse in glimpses.iter().take(count) {
            if !self.referee.confirms(&self.rig, glimpse)? {
                return Ok(Some(glimpse.launch));
            }
        }
        Ok(None)
    }

    pub fn inspect(&self, session: &mut Session) -> Result<Inspection, Halt> {
        let (strays, mut last) = (self.rig.stray_writes(session, &self.inputs())?, None);
        let expected = match &self.truth {
            Truth::BuiltIn(_) => Default::default(),
            Truth::Own { drawn, .. } => self.referee.answer(&self.rig, drawn)?,
        };
        for (index, output) in self.rig.outputs().enumerate() {
            let words = self.rig.read(session, output)?;
            let mut check = match &self.truth {
                Truth::BuiltIn(instance) => instance.check(output, &words),
                Truth::Own { .. } => {
                    self.rig.subject.posed.closeness.check(output, &words, &expected[index])
                }
            };
            let is_right = check.mismatch.is_none();
            if let Some(mismatch) = &mut check.mismatch {
                let mut inputs = self.rig.inputs().zip(self.inputs());
                mismatch.is_untouched |=
                    inputs.any(|(input, before)| input.name == output.name && *before == *words);
            }
            last = Some((output.clone(), words, check));
            if !is_right {
                break;
            }
        }
        let (output, words, check) =
            last.ok_or_else(|| Fault::new("the problem", "it has no output"))?;
        Ok(Inspection { output, words, check, strays })
    }
}
