//! Sums up a wrong output. It holds only what the output or a further launch has shown.

use crate::problem::{Buffer, Element, Mismatch, OracleSpec, ProblemSpec, Spans};
use crate::report::{Clue, Coverage, WrongOutput};

pub fn wrong_output(
    output: &Buffer,
    mismatch: &Mismatch,
    clue: Option<Clue>,
    spec: &ProblemSpec,
    spans: &Spans,
) -> WrongOutput {
    let survey = &mismatch.survey;
    let has_own_tolerance =
        output.element == Element::Float && !matches!(spec.oracle, OracleSpec::BuiltIn(_));
    WrongOutput {
        buffer: output.name,
        total: survey.rows * survey.columns,
        wrong: mismatch.wrong,
        unwritten: mismatch.unwritten,
        first: mismatch.first.clone(),
        clue,
        pattern: mismatch.pattern.clone(),
        coverage: coverage(output, mismatch, spans),
        tolerance: has_own_tolerance.then_some(spec.closeness),
        map: survey.map(),
        map_block: survey.map_block(),
    }
}

fn coverage(output: &Buffer, mismatch: &Mismatch, spans: &Spans) -> Option<Coverage> {
    let (survey, [rows, columns]) =
        (&mismatch.survey, output.axes.map(|extent| spans.of(extent) as usize));
    if mismatch.is_untouched {
        Some(Coverage::Nothing)
    } else if output.element == Element::Float && survey.has_only_right_whole_tiles(rows, columns) {
        Some(Coverage::OnlyWholeTiles)
    } else if mismatch.unwritten > 0 {
        let in_output =
            |region| Coverage::Region { region, height: survey.rows, width: survey.columns };
        Some(survey.written_region().map_or(Coverage::Scattered, in_output))
    } else {
        None
    }
}
