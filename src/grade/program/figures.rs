//! Reads named figures from a program's output, section by section, and holds them to their bounds.

use regex::Regex;

use crate::course::{FigureRule, ProgramTask, pattern};
use crate::report::{Bound, Figure, Finding, ProgramFinding};
use crate::text::one_line;

const MAX_FIGURES: usize = 200;
const MAX_FINDINGS: usize = 5;

#[derive(Default)]
pub struct Reading {
    pub figures: Vec<Figure>,
    pub out_of_bounds: Vec<Finding>,
    pub missing: Vec<Finding>,
    /// Where the last section starts in the output.
    pub last_section: usize,
}

struct Section<'a> {
    name: Option<String>,
    text: &'a str,
}

pub fn read(task: &ProgramTask, output: &str) -> Result<Reading, regex::Error> {
    let (sections, announced) = sections(task.section.as_deref().map(pattern).transpose()?, output);
    let baseline = task.baseline.as_deref().map(pattern).transpose()?;
    let is_baseline = |section: &Section| {
        section
            .name
            .as_ref()
            .zip(baseline.as_ref())
            .is_some_and(|(name, baseline)| baseline.is_match(name))
    };
    let rules = task.figures.iter().map(|(name, rule)| Ok((name, rule, pattern(&rule.pattern)?)));
    let rules: Vec<_> = rules.collect::<Result<_, regex::Error>>()?;

    let mut reading = Reading::default();

    // What comes before the first section has to give the figures only if no other section counts.
    let has_counted_section =
        sections.iter().any(|section| section.name.is_some() && !is_baseline(section));
    for section in &sections {
        let counts = !is_baseline(section);
        for (figure, rule, pattern) in &rules {
            let mut last = None;
            for found in pattern.captures_iter(section.text) {
                let value = found
                    .get(1)
                    .and_then(|number| number.as_str().trim().parse().ok())
                    .filter(|value: &f64| value.is_finite());
                if let Some(bound) = broken_bound(rule, value)
                    .filter(|_| counts && reading.out_of_bounds.len() < MAX_FINDINGS)
                {
                    let finding = Finding::error(ProgramFinding::FigureOutOfBounds {
                        figure: figure.to_string(),
                        section: section.name.clone(),
                        bound,
                    });
                    reading.out_of_bounds.push(finding.quoting(Some(one_line(&found[0], 300))));
                }
                last = Some(value);
            }
            let is_required =
                rule.is_bounded() && counts && (section.name.is_some() || !has_counted_section);
            match last {
                Some(value) if reading.figures.len() < MAX_FIGURES => {
                    reading.figures.push(Figure {
                        section: section.name.clone(),
                        name: figure.to_string(),
                        value,
                        unit: rule.unit.clone(),
                        self_reported: true,
                        ranked: rule.rank && counts,
                    })
                }
                None if is_required && reading.missing.len() < MAX_FINDINGS => {
                    reading.missing.push(Finding::error(ProgramFinding::FigureMissing {
                        figure: figure.to_string(),
                        section: section.name.clone(),
                    }));
                }
                _ => {}
            }
        }
    }
    reading.last_section = output.len() - sections.last().map_or(0, |section| section.text.len());
    let reached = sections.len() - 1;
    if reached < announced {
        reading
            .missing
            .push(Finding::error(ProgramFinding::SectionsMissing { reached, total: announced }));
    }
    Ok(reading)
}

/// What is no number breaks every bound.
fn broken_bound(rule: &FigureRule, value: Option<f64>) -> Option<Bound> {
    let below = rule.below.filter(|bound| value.is_none_or(|value| value >= *bound));
    let above = rule.above.filter(|bound| value.is_none_or(|value| value <= *bound));
    below.map(Bound::Below).or(above.map(Bound::Above))
}

/// The first has no name. Also returns how many named ones their headings announce.
fn sections(heading: Option<Regex>, output: &str) -> (Vec<Section<'_>>, usize) {
    let (mut sections, mut announced, mut start, mut name) = (Vec::new(), 0, 0, None);
    for found in heading.iter().flat_map(|heading| heading.captures_iter(output)) {
        let whole = found.get_match();
        sections.push(Section { name, text: &output[start..whole.start()] });
        let title = found.name("name").or(found.get(1)).unwrap_or(whole);
        (start, name) =
            (whole.start(), Some(one_line(title.as_str().trim(), 100).replace('`', "'")));
        announced = announced
            .max(found.name("total").and_then(|total| total.as_str().parse().ok()).unwrap_or(0));
    }
    sections.push(Section { name, text: &output[start..] });
    (sections, announced)
}
