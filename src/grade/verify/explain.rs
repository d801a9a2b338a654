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
    let error_map = &mismatch.error_map;
    let has_own_tolerance =
        output.element == Element::Float && !matches!(spec.oracle, OracleSpec::BuiltIn(_));
    WrongOutput {
        buffer: output.name,
        total: error_map.rows * error_map.columns,
        wrong: mismatch.wrong,
        unwritten: mismatch.unwritten,
        first: mismatch.first.clone(),
        clue,
        pattern: mismatch.pattern.clone(),
        coverage: coverage(output, mismatch, spans),
        tolerance: has_own_tolerance.then_some(spec.tolerance),
        map: error_map.map(),
        map_block: error_map.map_block(),
    }
}

fn coverage(output: &Buffer, mismatch: &Mismatch, spans: &Spans) -> Option<Coverage> {
    let (error_map, [rows, columns]) =
        (&mismatch.error_map, output.axes.map(|extent| spans.of(extent) as usize));
    if mismatch.is_untouched {
        Some(Coverage::Nothing)
    } else if output.element == Element::Float
        && error_map.has_only_right_whole_tiles(rows, columns)
    {
        Some(Coverage::OnlyWholeTiles)
    } else if mismatch.unwritten > 0 {
        let in_output =
            |region| Coverage::Region { region, height: error_map.rows, width: error_map.columns };
        Some(error_map.written_region().map_or(Coverage::Scattered, in_output))
    } else {
        None
    }
}
