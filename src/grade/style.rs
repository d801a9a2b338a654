//! What makes a right kernel slow, and what a task demands besides the right output.

use std::sync::LazyLock;

use regex::Regex;

use super::code::{live_code, words};
use super::compile::Prepared;
use super::local_memory;
use super::subject::Subject;
use crate::api::Api;
use crate::course::{Assignment, TaskKind};
use crate::launch::tuple;
use crate::messages::say;
use crate::problem::{Element, Role};
use crate::report::{Finding, FindingKind, TaskReport};

const WARP: u32 = 32;

pub fn review(subject: &Subject, prepared: &Prepared) -> Vec<Finding> {
    let (language, code) = (subject.language, live_code(subject.sources.main_text()));
    let at = |kind, message, line| subject.error_at(kind, message, line);
    let mut findings = Vec::new();
    let (api, is_dynamic) = (subject.sources.api, prepared.facts.has_dynamic_local_memory);
    if subject.kernel.requires_local_memory && !local_memory::is_used(subject, prepared) {
        findings.push(at(FindingKind::LocalMemory, say!(language, "style-local-memory"), None));
    }

    let is_sized = prepared.geometry.has_shared()
        || subject.script.is_some()
        || subject.parameters().any(|parameter| parameter.role() == Some(Role::Local));
    if is_dynamic && !is_sized {
        findings.push(
            at(FindingKind::Launch, say!(language, "style-shared-unsized"), None).into_advice(),
        );
    }

    let group = prepared.geometry.work_group();
    let items = group.iter().product::<u32>();
    let chosen_at = match prepared.facts.required_work_group {
        Some(_) if api == Api::Vulkan => {
            Some(line_where(&code, |line| line.contains("local_size_")))
        }
        Some(_) => Some(attribute_line(&code, &subject.kernel.kernel)),
        None => prepared.comment_line.map(Some),
    };
    if let Some(line) = chosen_at.filter(|_| items < WARP / 2) {
        let message = say!(
            language,
            "style-small-work-group",
            group = tuple(&group),
            idle = WARP - items,
            warp = WARP
        );
        findings.push(at(FindingKind::SmallWorkGroup, message, line));
    }

    let is_fp32 = subject.posed.parameters.iter().any(|parameter| {
        parameter.element == Element::Float && parameter.role().is_some_and(Role::is_output)
    });
    // In GLSL, a literal without its `f` is a float all the same.
    let double = match api {
        Api::Vulkan => line_where(&code, |line| words(line).any(|word| word == "double")),
        _ => double_precision_line(&code),
    };
    if let Some(line) = double.filter(|_| is_fp32) {
        findings.push(at(FindingKind::DoublePrecision, say!(language, "style-double"), Some(line)));
    }
    findings
}

/// For a task that should beat another, and doesn't. Only a GPU's times can show that.
pub fn no_speedup(
    report: &TaskReport,
    all: &[TaskReport],
    assignment: &Assignment,
) -> Option<Finding> {
    let TaskKind::Kernel(task) = &assignment.tasks.iter().find(|task| task.id == report.id)?.kind
    else {
        return None;
    };
    let other = all.iter().find(|other| Some(&other.id) == task.faster_than.as_ref())?;
    let shape = &report.timing.as_ref()?.shape;
    let rate = |report: &TaskReport| {
        Some(
            report.timing.as_ref().filter(|timing| !timing.flagged && timing.shape == *shape)?.rate,
        )
    };
    let percent = 100.0 * rate(report)? / rate(other)?;
    let message =
        say!(assignment.language, "style-no-speedup", other = &other.id, percent = percent.round());
    (percent <= 100.0).then_some(
        Finding::error(FindingKind::NoSpeedup, message).at(report.source.as_ref()?, None),
    )
}

/// The last `reqd_work_group_size` up to the kernel's name.
fn attribute_line(code: &[String], kernel: &str) -> Option<u32> {
    let names_kernel = |line: &String| words(line).any(|word| word == kernel);
    let declared = code.iter().position(names_kernel)?;
    code[..=declared]
        .iter()
        .rposition(|line| line.contains("reqd_work_group_size"))
        .map(|index| index as u32 + 1)
}

/// The type itself, or arithmetic with a literal that lacks its `f`.
fn double_precision_line(code: &[String]) -> Option<u32> {
    static DOUBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\bdouble\d*\b|[A-Za-z_\])]\s*[-+*/]=?\s*\d+\.\d*(?:[^\w.]|$)|(?:^|[^\w.])\d+\.\d*\s*[-+*/]\s*[A-Za-z_]")
            .expect("a valid pattern")
    });
    line_where(code, |line| DOUBLE.is_match(line))
}

fn line_where(code: &[String], test: impl Fn(&str) -> bool) -> Option<u32> {
    code.iter().position(|line| test(line)).map(|index| index as u32 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::sample;
    use crate::report::Verdict;

    #[test]
    fn only_double_precision_that_runs_is_found() {
        let line = |source: &str| double_precision_line(&live_code(source));
        for clean in [
            "float sum = 0.0;",
            "x = c ? a[i] : -1.0;",
            "x *= 0.5f; // double",
            "#if 0\ndouble x;\n#endif",
            "doubled = 1;",
        ] {
            assert_eq!(line(clean), None, "{clean}");
        }
        for slow in [
            "/*\n*/ double sum;",
            "\nx = a[i] * 0.5;",
            "\nx = 2. * y;",
            "#if A\n#endif\ndouble4 v;",
        ] {
            assert!(line(slow).is_some_and(|line| line >= 2), "{slow}");
        }
    }

    #[test]
    fn a_variant_must_beat_the_task_that_it_names() {
        let assignment = &sample::course().assignments[0];
        let timed = |index: usize, milliseconds: u64| {
            let timing = Some(crate::grade::timing::tests::timing(&[1000 * milliseconds]));
            let source = crate::course::RepoPath::ROOT.join("a.cl");
            TaskReport {
                timing,
                source,
                ..TaskReport::new(&assignment.tasks[index], Verdict::Passed, vec![])
            }
        };
        let advice = |reports: [TaskReport; 2]| {
            reports.each_ref().map(|report| no_speedup(report, &reports, assignment))
        };
        assert_eq!(advice([timed(0, 10), timed(1, 9)]), [None, None]);
        let [None, Some(finding)] = advice([timed(0, 10), timed(1, 20)]) else {
            panic!("no advice")
        };
        assert!(
            finding.message.contains("50% of the rate of `transpose_naive`"),
            "{}",
            finding.message
        );
    }
}
