//! Tries an own problem's oracle and tolerance where grading a solution shows nothing about them.

use crate::grade::{DeviceBuffers, Failure, TestRun, scale_of};
use crate::problem::{OracleSpec, Scale};

/// Whether an output of zeros would be right on every required shape.
pub fn accepts_zeros(run: &mut TestRun) -> Result<bool, Failure> {
    let spec = run.oracle.spec;
    if let OracleSpec::BuiltIn(_) = spec.oracle {
        return Ok(false);
    }
    for case in spec.shapes.required(&run.kernel.spans) {
        let buffers = DeviceBuffers::plan(&run.kernel, &mut run.runner, case)?;
        let drawn = run.oracle.draw(&buffers, run.oracle.seed_of(buffers.case()))?;
        let answer = run.oracle.answer(&buffers, &drawn)?;
        let is_near_zero = buffers.outputs().zip(answer.iter()).all(|(output, words)| {
            words.iter().all(|word| spec.tolerance.accepts(output.element, 0, *word))
        });
        if !is_near_zero {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A command needs no GPU, so it can meet the full timed shape even where the kernel can't.
pub fn answer_at_full_size(run: &mut TestRun) -> Result<(), Failure> {
    let spec = run.oracle.spec;
    let case = spec.shapes.timed(&run.kernel.spans, Scale::Full);
    if scale_of(run.runner.device()) == Scale::Reduced
        && matches!(spec.oracle, OracleSpec::Command(_))
        && !spec.is_huge(&case.shape)
        && let Ok(buffers) = DeviceBuffers::plan(&run.kernel, &mut run.runner, case)
    {
        let drawn = run.oracle.draw(&buffers, run.oracle.seed_of(buffers.case()))?;
        run.oracle.answer(&buffers, &drawn)?;
    }
    Ok(())
}
