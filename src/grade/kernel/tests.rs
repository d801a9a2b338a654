//! The judge's logic, on a runner that needs no compiler.

use std::sync::Arc;

use super::schedule::judge_all;
use crate::api::Api;
use crate::course::{Course, RepoPath};
use crate::device::Host;
use crate::grade::fault::Fault;
use crate::grade::files::SingleFile;
use crate::grade::grading::Grading;
use crate::grade::plan::AttemptedTask;
use crate::grade::runner::fake::{FakeKernel, FakeRunners, NoSandbox, transpose};
use crate::grade::runner::{DeviceLock, Target};
use crate::problem::Seed;
use crate::report::{FindingKind, TaskReport, Verdict};
use crate::sandbox::{Exit, Limit};

fn judged(keys: &str, student: FakeKernel, known: FakeKernel) -> Result<TaskReport, Fault> {
    let file = format!(
        "[[assignment]]\nid = 'a'\nsanitize = false\n{keys}\n[[assignment.task]]\nid = 'k'\nproblem = 'transpose'\nsource = 'k.cl'"
    );
    let (course, mut device) = (
        Course::parse("course", &file).unwrap(),
        crate::device::tests::devices(&[(Api::OpenCl, "fake", None)]).remove(0).interfaces()[0]
            .clone(),
    );
    // A small timed shape, so that no launch uses up the budget for timing.
    (device.facts.max_work_group, device.facts.max_buffer) = (1024, 4 << 20);
    let path = RepoPath::ROOT.join("k.cl").unwrap();
    let source = SingleFile { api: Api::OpenCl, path: path.clone(), source: String::new() };
    let grading = Grading::new(&course.assignments[0], &source, Seed::for_tests());
    let host = Host::seeing(Default::default(), Arc::new(NoSandbox), Default::default(), None);
    let runners = FakeRunners { student, known, started: Default::default() };
    let target = Target {
        host: &host,
        device: &device,
        runners: &runners,
        lock: &DeviceLock::default(),
        cancel: &grading.cancel,
    };
    let attempt = AttemptedTask { task: "k".to_owned(), source: path, notes: Vec::new() };
    // A device with no OpenCL has no reference to measure.
    let without_reference = crate::device::tests::devices(&[(Api::Vulkan, "fake", None)]);
    Ok(judge_all(&[attempt], &grading, target, &without_reference[0])?.remove(0))
}

/// As in `Passed OutOfBounds`, with the first finding's message.
fn outcome(keys: &str, student: FakeKernel) -> (String, String) {
    let report = judged(keys, student, transpose).unwrap();
    let kinds = report
        .findings
        .iter()
        .filter(|finding| finding.kind != FindingKind::ImplausibleTime)
        .map(|finding| format!(" {:?}", finding.kind));
    assert_eq!(report.timing.is_some(), report.verdict == Verdict::Passed);
    (
        format!("{:?}{}", report.verdict, kinds.collect::<String>()),
        report.findings.first().map(|first| first.message.clone()).unwrap_or_default(),
    )
}

const HANG: Result<(), Exit> = Err(Exit::Exceeded(Limit::WallTime));

#[test]
fn a_time_out_counts_only_if_it_recurs_and_the_device_is_healthy() {
    assert_eq!(
        outcome("", |launch| if launch.runner == 0 { HANG } else { transpose(launch) }).0,
        "Passed"
    );
    assert_eq!(outcome("", |_| HANG).0, "Timeout Timeout");
    let fault = judged("", |_| HANG, |_| HANG).unwrap_err();
    assert!(fault.to_string().contains("known to be right fails here too"), "{fault}");
}

#[test]
fn a_crash_is_a_verdict_and_a_kill_from_outside_is_a_fault() {
    assert_eq!(outcome("", |_| Err(Exit::Signal(libc::SIGSEGV))).0, "RuntimeError Crash");
    assert!(judged("", |_| Err(Exit::Signal(libc::SIGKILL)), transpose).is_err());
}

#[test]
fn a_stray_write_fails_unless_the_course_makes_it_advice() {
    let past_the_end: FakeKernel = |launch| {
        launch.output[launch.input.len()] = 0;
        transpose(launch)
    };
    assert_eq!(outcome("", past_the_end).0, "UnsafeKernel OutOfBounds");
    assert_eq!(
        outcome("ragged = 'off'\nfindings.out_of_bounds = 'advice'", past_the_end).0,
        "Passed OutOfBounds"
    );
    let (verdict, message) = outcome("", |launch| transpose(launch).map(|()| launch.input[3] = 0));
    assert_eq!(
        (verdict.as_str(), message.as_str()),
        ("UnsafeKernel OutOfBounds", "The kernel wrote to `in[3]`, but `in` is an input.")
    );
}

#[test]
fn ragged_shapes_count_as_the_course_says() {
    let only_aligned: FakeKernel =
        |launch| if launch.width % 16 == 0 { transpose(launch) } else { Ok(()) };
    let outcomes = ["off", "advice", "required"]
        .map(|ragged| outcome(&format!("ragged = '{ragged}'"), only_aligned).0);
    assert_eq!(outcomes, ["Passed", "Passed UnwrittenOutput", "WrongAnswer UnwrittenOutput"]);
}

#[test]
fn too_much_output_fails_even_before_the_sandbox_notices() {
    let report = judged(
        "limits.output = '1MiB'",
        |launch| transpose(launch).map(|()| *launch.bytes_printed = (1 << 20) + 1),
        transpose,
    );
    assert_eq!(report.unwrap().verdict, Verdict::ResourceLimit);
}

#[test]
fn a_kernel_that_skips_a_timed_launch_is_caught() {
    let (verdict, message) = outcome("", |launch| {
        if launch.width < 512 || launch.index % 2 == 0 { transpose(launch) } else { Ok(()) }
    });
    assert_eq!(verdict, "WrongAnswer UnwrittenOutput");
    assert!(message.contains("Nothing was written to `out`"), "{message}");
}
