//! What makes a right kernel slow, and what a task demands besides the right output.

use crate::course::{Assignment, TaskKind};
use crate::grade::compile::{CompiledKernel, KernelSource};
use crate::grade::files::Sources;
use crate::problem::{Element, Role};
use crate::protocol::{DeviceFacts, KernelFacts};
use crate::report::{Finding, LaunchFinding, SpeedFinding, TaskReport};
use crate::source::lints::{double_precision_line, reads_local_array, work_group_line};

const WARP: u32 = 32;

/// Drivers report a few bytes of their own.
const MIN_LOCAL_MEMORY: u64 = 16;

pub fn lint(submission: &KernelSource, kernel: &CompiledKernel) -> Vec<Finding> {
    let KernelSource { task, spec, sources, .. } = submission;
    let (text, dialect, mut findings) = (sources.main_text(), sources.api.dialect(), Vec::new());
    if task.requires_local_memory && !uses_local_memory(sources, &kernel.facts, &kernel.device) {
        findings.push(sources.error_at(SpeedFinding::NoLocalMemory, None));
    }
    let is_sized = kernel.geometry.has_shared()
        || kernel.is_pipeline()
        || submission.parameters().any(|parameter| parameter.role() == Some(Role::Local));
    if kernel.facts.has_dynamic_local_memory && !is_sized {
        findings.push(sources.error_at(LaunchFinding::UnsizedSharedMemory, None).into_advice());
    }

    let group = kernel.geometry.work_group();
    let chosen_at = match kernel.facts.required_work_group {
        Some(_) => Some(work_group_line(text, &task.kernel, dialect)),
        None => kernel.comment_line.map(Some),
    };
    if let Some(line) = chosen_at.filter(|_| group.iter().product::<u32>() < WARP / 2) {
        findings.push(sources.error_at(SpeedFinding::SmallWorkGroup { group, warp: WARP }, line));
    }

    let is_fp32 = spec.parameters.iter().any(|parameter| {
        parameter.element == Element::Float && parameter.role().is_some_and(Role::is_output)
    });
    if let Some(line) = double_precision_line(text, dialect).filter(|_| is_fp32) {
        findings.push(sources.error_at(SpeedFinding::DoublePrecision, Some(line)));
    }
    findings
}

/// As its driver says, or as its source does if the driver won't.
fn uses_local_memory(sources: &Sources, facts: &KernelFacts, device: &DeviceFacts) -> bool {
    facts.local_memory >= MIN_LOCAL_MEMORY
        || facts.has_dynamic_local_memory
        || (hides_local_memory(&device.id.platform, &device.driver)
            && sources.texts().any(|(_, text)| reads_local_array(text)))
}

/// PoCL 5 says that no kernel has any. PoCL 3 counts it, less what the compiler dropped as unused.
fn hides_local_memory(platform: &str, driver: &str) -> bool {
    let major = driver.split('.').next().and_then(|major| major.parse::<u32>().ok());
    platform == "Portable Computing Language" && major.is_some_and(|major| major > 3)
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
    let slow = SpeedFinding::NoSpeedup { other: other.id.clone(), percent };
    (percent <= 100.0).then_some(Finding::error(slow).at(report.source.as_ref()?, None))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::sample;
    use crate::report::Verdict;

    #[test]
    fn a_driver_that_counts_local_memory_is_believed() {
        let pocl = "Portable Computing Language";
        assert!(hides_local_memory(pocl, "5.0+debian"));
        assert!(!hides_local_memory(pocl, "3.1+debian"));
        assert!(!hides_local_memory("NVIDIA CUDA", "580.95.05"));
    }

    #[test]
    fn a_variant_must_beat_the_task_that_it_names() {
        let assignment = &sample::course().assignments[0];
        let timed = |index: usize, milliseconds: u64| {
            let timing = Some(crate::grade::timing::timing(&[1000 * milliseconds]));
            let source = crate::course::RepoPath::ROOT.join("a.cl");
            TaskReport {
                timing,
                source,
                ..TaskReport::new(&assignment.tasks[index], Verdict::Passed, vec![])
            }
        };
        let advice = |reports: [TaskReport; 2]| {
            reports.each_ref().map(|report| {
                Some(no_speedup(report, &reports, assignment)?.worded(assignment.language))
            })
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
