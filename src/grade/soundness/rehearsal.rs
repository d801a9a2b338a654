//! Tries an own problem's oracle and tolerance where grading a solution shows nothing about them.

use crate::grade::blame::Halt;
use crate::grade::hearing::{Hearing, scale_of};
use crate::grade::rig::Rig;
use crate::problem::{Oracle, Scale};

/// Whether an output of zeros would be right on every required shape.
pub fn accepts_zeros(hearing: &mut Hearing) -> Result<bool, Halt> {
    let Hearing { subject, referee, session, prepared, .. } = hearing;
    if let Oracle::BuiltIn(_) = subject.posed.oracle {
        return Ok(false);
    }
    for case in subject.posed.shapes.required(&prepared.spans) {
        let rig = Rig::plan(subject, session, prepared, case)?;
        let answer = referee.answer(&rig, &referee.draw(&rig, referee.seed_of(&rig.case))?)?;
        let is_near_zero = rig.outputs().zip(answer.iter()).all(|(output, words)| {
            words.iter().all(|word| subject.posed.closeness.accepts(output.element, 0, *word))
        });
        if !is_near_zero {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A command needs no GPU, so it can meet the full timed shape even where the kernel can't.
pub fn answer_at_full_size(hearing: &mut Hearing) -> Result<(), Halt> {
    let Hearing { subject, referee, session, prepared, device, .. } = hearing;
    let case = subject.posed.shapes.timed(&prepared.spans, Scale::Full);
    if scale_of(device) == Scale::Reduced
        && matches!(subject.posed.oracle, Oracle::Command(_))
        && !subject.posed.is_huge(&case.shape)
        && let Ok(rig) = Rig::plan(subject, session, prepared, case)
    {
        referee.answer(&rig, &referee.draw(&rig, referee.seed_of(&rig.case))?)?;
    }
    Ok(())
}
