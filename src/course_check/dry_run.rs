//! Tries an own problem's oracle and tolerance where grading a solution shows nothing about them.

use crate::grade::{DeviceBuffers, Failure, Fault, TestRun, scale_of};
use crate::problem::{OracleSpec, Scale, Values};

/// A machine with no GPU may have little memory too.
const MAX_TRIED_BYTES: u64 = 2 << 30;

/// Whether an output of zeros would be right on every required shape.
pub fn accepts_zeros(run: &mut TestRun) -> Result<bool, Failure> {
    let spec = run.oracle.spec;
    for case in spec.shapes.required(&run.kernel.spans) {
        let buffers = DeviceBuffers::plan(&run.kernel, &mut run.runner, case)?;
        let drawn = run.oracle.draw(buffers.instance(&[]), run.oracle.seed_of(buffers.case()))?;
        let answer = run.oracle.answer(buffers.instance(&[]), &drawn)?;
        for (index, output) in buffers.outputs().enumerate() {
            let zeros = Values::zeroed(output.element, output.length())
                .map_err(|error| Fault::new("the judge has no memory", error))?;
            if run
                .oracle
                .mismatch(buffers.instance(drawn.inputs()), &answer, index, &zeros)?
                .is_some()
            {
                return Ok(false);
            }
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
        && spec.bytes(&case.shape).1 <= MAX_TRIED_BYTES
        && let Ok(buffers) = DeviceBuffers::plan(&run.kernel, &mut run.runner, case)
    {
        let drawn = run.oracle.draw(buffers.instance(&[]), run.oracle.seed_of(buffers.case()))?;
        run.oracle.answer(buffers.instance(&[]), &drawn)?;
    }
    Ok(())
}
