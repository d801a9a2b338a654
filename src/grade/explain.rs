//! Puts a wrong output into words. It says only what the output or a probe has shown.

use std::ops::Range;

use super::probe::Clue;
use super::rig::Rig;
use crate::messages::{Language, say};
use crate::problem::{Accuracy, Buffer, Element, Mismatch, Oracle, Pattern, Spans};
use crate::report::{Finding, FindingKind};

pub fn mismatch(
    rig: &Rig,
    output: &Buffer,
    mismatch: &Mismatch,
    clue: Option<Clue>,
    spans: &Spans,
) -> Finding {
    let language = rig.subject.language;
    let Mismatch { wrong, unwritten, first, survey, .. } = mismatch;
    let mut sentences: Vec<String> =
        clue.map(|clue| describe_clue(clue, language)).into_iter().collect();
    sentences.extend(mismatch.pattern.as_ref().map(|pattern| describe_pattern(pattern, language)));
    sentences.extend(describe_coverage(language, output, mismatch, spans));

    let total = survey.rows * survey.columns;
    let kind =
        if unwritten == wrong { FindingKind::UnwrittenOutput } else { FindingKind::Mismatch };
    sentences.push(match kind {
        FindingKind::UnwrittenOutput => {
            say!(language, "mismatch-unwritten", unwritten = unwritten, total = total)
        }
        _ => say!(language, "mismatch-wrong", wrong = wrong, unwritten = unwritten, total = total),
    });
    let (place, expected) = (&first.place, &first.expected);
    sentences.push(match &first.actual {
        Some(actual) => {
            say!(language, "mismatch-first", place = place, expected = expected, actual = actual)
        }
        None => say!(language, "mismatch-first-unwritten", place = place, expected = expected),
    });
    let posed = &rig.subject.posed;
    if output.element == Element::Float
        && first.actual.is_some()
        && !matches!(posed.oracle, Oracle::BuiltIn(_))
    {
        let [absolute, relative] =
            [posed.closeness.absolute, posed.closeness.relative].map(|limit| format!("{limit:?}"));
        sentences.push(say!(
            language,
            "mismatch-tolerance",
            absolute = absolute,
            relative = relative
        ));
    }

    let (name, (rows, columns)) = (output.name, survey.map_block());
    let legend = say!(language, "map-legend", name = name, rows = rows, columns = columns);
    let detail = format!("{}\n\n{}\n{legend}", rig.setting(), survey.map());
    rig.error(kind, sentences.join(" ")).with_detail(Some(detail))
}

pub fn accuracy(rig: &Rig, accuracy: Accuracy) -> Finding {
    let show = |error: f64| {
        if error >= f64::from(f32::MAX) { "∞".to_owned() } else { format!("{error:.1e}") }
    };
    let [median, p99] = [accuracy.median, accuracy.p99].map(show);
    let [median_limit, p99_limit] =
        [accuracy.limits.median, accuracy.limits.p99].map(|limit| format!("{limit:e}"));
    let language = rig.subject.language;
    let message = say!(
        language,
        "accuracy",
        median = median,
        p99 = p99,
        median_limit = median_limit,
        p99_limit = p99_limit
    );
    rig.error(FindingKind::Assertion, message)
}

fn describe_clue(clue: Clue, language: Language) -> String {
    match clue {
        Clue::Unrepeatable => say!(language, "clue-unrepeatable"),
        Clue::NeedsZeroedOutput => say!(language, "clue-needs-zeros"),
        Clue::RightOnlyIf { wide: true, square: true } => {
            say!(language, "clue-right-only-if", condition = "w ≥ h")
        }
        Clue::RightOnlyIf { wide: true, square: false } => {
            say!(language, "clue-right-only-if", condition = "w > h")
        }
        Clue::RightOnlyIf { wide: false, square: true } => {
            say!(language, "clue-right-only-if", condition = "w ≤ h")
        }
        Clue::RightOnlyIf { wide: false, square: false } => {
            say!(language, "clue-right-only-if", condition = "w < h")
        }
        Clue::RightOnlyIfSquare => say!(language, "clue-right-only-if", condition = "w = h"),
    }
}

fn describe_pattern(pattern: &Pattern, language: Language) -> String {
    match pattern {
        Pattern::Untransposed => say!(language, "pattern-untransposed"),
        Pattern::TransposedWithinTiles(side) => say!(language, "pattern-within-tiles", side = side),
        Pattern::TilesNotTransposed(side) => {
            say!(language, "pattern-tiles-not-transposed", side = side)
        }
        Pattern::Truncated => say!(language, "pattern-truncated"),
        Pattern::LowPrecision => say!(language, "pattern-low-precision"),
        Pattern::TermsDropped { terms, k } => {
            say!(
                language,
                "pattern-terms-dropped",
                terms = listed(std::slice::from_ref(terms)),
                k = k
            )
        }
        Pattern::CountsLost { counted, n } => {
            say!(language, "pattern-counts-lost", counted = counted, n = n)
        }
        Pattern::CountsAdded { counted, n } => {
            say!(language, "pattern-counts-added", counted = counted, n = n)
        }
    }
}

fn describe_coverage(
    language: Language,
    output: &Buffer,
    mismatch: &Mismatch,
    spans: &Spans,
) -> Option<String> {
    let survey = &mismatch.survey;
    if mismatch.is_untouched {
        return Some(say!(language, "pattern-nothing-written", name = output.name));
    }
    let [rows, columns] = output.axes.map(|extent| spans.of(extent) as usize);
    if output.element == Element::Float && survey.has_only_right_whole_tiles(rows, columns) {
        return Some(say!(language, "pattern-partial-tiles"));
    }
    if mismatch.unwritten == 0 {
        return None;
    }
    let total = survey.rows * survey.columns;
    // Never rounded to all or nothing.
    let share = format!(
        "{:.1}",
        (100.0 * (total - mismatch.unwritten) as f64 / total as f64).clamp(0.1, 99.9)
    );
    let (name, height, width) = (output.name, survey.rows, survey.columns);
    Some(match survey.written_region() {
        Some(region) => {
            let (rows, columns) = (listed(&region.rows), listed(&region.columns));
            say!(
                language,
                "pattern-region-written",
                share = share,
                name = name,
                rows = rows,
                height = height,
                columns = columns,
                width = width
            )
        }
        None => say!(language, "pattern-part-written", share = share, name = name),
    })
}

/// As in `0–15, 32–47, 64–79, …`.
fn listed(runs: &[Range<usize>]) -> String {
    let show = |run: &Range<usize>| match run.len() {
        1 => run.start.to_string(),
        _ => format!("{}–{}", run.start, run.end - 1),
    };
    let shown = runs.iter().take(3).map(show).chain((runs.len() > 3).then(|| "…".to_owned()));
    shown.collect::<Vec<_>>().join(", ")
}
