//! Feeds any bytes to the code that reads what a student controls, as far as the comment.
//! A panic is a finding. `scripts/fuzz` runs these.

use std::time::Duration;

use super::compile::{compiler_errors, lacking_extension};
use super::files::{Sources, without_mount};
use super::{program, sanitize};
use crate::api::Api;
use crate::course::{Limits, ProgramTask, sample};
use crate::launch::{Argument, Geometry, LaunchRequest, Script, Shape};
use crate::messages::Language;
use crate::problem::Seed;
use crate::protocol;
use crate::protocol::Reply;
use crate::report::{Finding, Report, TaskReport, Verdict, comment, worded};
use crate::sandbox::{Ending, Exit};
use crate::source::lints::{double_precision_line, reads_local_array};
use crate::source::{barriers, host_code, includes, launch_comments, lex, pipeline_comment};
use crate::text::decode_source;

pub struct FuzzTarget {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// To start from.
    pub samples: &'static [&'static str],
}

pub const TARGETS: [FuzzTarget; 4] = [
    FuzzTarget {
        name: "launch",
        run: launch,
        samples: &[
            "// gpugrade: global = (w / 4, (h + 1) * 2); local = (16, 16); shared = 4 * k - 1\nkernel void k() {}",
            "/* gpugrade: pipeline launch(\"k\", n, 64, [a]); */",
            "template <int N> __global__ void k(float* a) { /* gpugrade: local = (8) */ }\n#if 0\nnamespace n { void f() { k<16><<<1, 2>>>(\"x\"); } }",
        ],
    },
    FuzzTarget {
        name: "runner",
        run: runner,
        samples: &[
            r#"{"Compiled":{"log":"","outcome":{"Kernel":{"parameters":["Buffer"],"required_work_group":[16,16,1],"max_work_group":256,"local_memory":0,"has_dynamic_local_memory":false,"may_synchronize":true}}}}"#,
            r#"{"Planned":{"Ok":{"scratch":[{"words":4,"is_zeroed":true}],"steps":[[1,{"kernel":"k","arguments":[{"Buffer":"a"},{"Local":1}],"launch":{"global":[64],"local":[32]}}]]}}}"#,
            "Evaluating algorithm #2/3: 01 naive\nalgorithm GFlops: 280.707 GFlops\nmedian relative difference with CPU: 2.2e-07\nError: Assertion \"5 0.13\" failed at line 199\n",
        ],
    },
    FuzzTarget {
        name: "compiler",
        run: compiler,
        samples: &[
            "/submission/cl/../a.cl:1:9: error: expected ';'\nerror: /submission/a.cl:2:5 <Spelling=a.h:1:1>: no 'half'\nunsupported OpenCL extension 'cl_khr_fp16'",
            "a.cl(1): catastrophic error #1: x\na.cl:3: error: y\nCMake Error at a.cl:3 (find_package):\n  Could NOT find X\nld: a.cl:(.text+0x1): undefined reference to `f'",
        ],
    },
    FuzzTarget {
        name: "sanitizer",
        run: sanitizer_logs,
        samples: &[
            "\nRead-write data race at local memory address 0x1\n\tKernel: k\n\t\n\tFirst entity:  Global(1,0,0) Local(1,0,0) Group(0,0,0)\n\t  store i32 %0\n\tAt line 20 (column 8) of a.cl:\n\t\n\tSecond entity:  Global(1,0,0) Local(1,0,0) Group(1,0,0)\n\t  %3 = load i32\n\tAt line 24 (column 8) of a.cl:\n\n",
            "\nInvalid write of size 4 at global memory address 0x1\n\tEntity: Global(1,0,0)\n\t  store i32\n\tAt line 3 (column 1) of a.cl:\n\nWork-group divergence detected (barrier)\n\t  call\n\tAt line 22 (column 1) of a.cl:\n\nUninitialized value written to global memory\n\n",
            "========= Warning: Race reported between Read access at k(float *)+0x4c0 in a.cl:24\n=========     and Write access at k()+0x290 in a.cl:20 [8 hazards]\n=========\n========= Invalid __global__ read of size 4 bytes\n=========     at k()+0x1 in a.cl:11\n=========     Access to 0x404 is misaligned\n========= Barrier error detected.\n========= ERROR SUMMARY: 1 error\n",
        ],
    },
];

const SIZES: [&str; 3] = ["w", "h", "k"];

fn sources() -> Sources {
    Sources::of(&[("a.cl", sample::kernels_in(Api::OpenCl)[3].solution), ("a.h", "")])
}

fn try_launch(required: Option<[u32; 3]>, request: &LaunchRequest) {
    let task = LaunchRequest::parse("global = (w, h)", &SIZES).unwrap_or_default();
    let Ok(geometry) = Geometry::resolve(required, request, &task) else { return };
    let _ = geometry.spans(&SIZES[..2]);
    for size in [1, 384, u32::MAX] {
        let _ = geometry
            .at(&Shape::new(SIZES.map(|name| (name, size))))
            .map(|launch| (launch.groups(), launch.to_string()));
    }
}

pub fn script(text: &str) -> Script {
    let (numbers, arguments) =
        (vec![("n".into(), 1000)], vec![("a".into(), Argument::Buffer("a".into()))]);
    Script { text: text.to_owned(), numbers, arguments, max_scratch_words: 1 << 20 }
}

fn launch(bytes: &[u8]) {
    let mut source = decode_source(bytes);
    for found in launch_comments(&source, "k") {
        match LaunchRequest::parse(found.text, &SIZES) {
            Ok(request) => try_launch(None, &request),
            Err(error) => drop(error.describe(Language::English)),
        }
    }
    pipeline_comment(&source);
    includes(&source);
    barriers(&source, &lex(&source));
    reads_local_array(&source);
    double_precision_line(&source, Api::Cuda.dialect());
    let lines = source.matches('\n').count();
    host_code::strip(&mut [&mut source], "k");
    assert!(source.matches('\n').count() >= lines, "each line keeps its place");
}

fn runner(bytes: &[u8]) {
    let framed = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    for mut message in [bytes, &framed] {
        match protocol::receive(&mut message) {
            Ok(Reply::Compiled { outcome: protocol::Compiled::Kernel(facts), .. }) => {
                try_launch(facts.required_work_group, &LaunchRequest::default());
            }
            Ok(Reply::Planned(Ok(pipeline))) if pipeline.check(&script("")).is_ok() => {
                assert!(pipeline.steps.iter().all(|(_, step)| !step.launch.groups().contains(&0)));
            }
            _ => {}
        }
    }
    let (task, output) = (ProgramTask::with_preset(), String::from_utf8_lossy(bytes).into_owned());
    let (files, limits) = (Default::default(), Limits::default());
    let check =
        program::OutputCheck { task: &task, files: &files, limits: &limits, time: Duration::ZERO };
    let (_, findings, _) = check
        .judge(&Ending { exit: Exit::Code(bytes.len() as i32 % 2), output })
        .expect("valid patterns");
    publish(findings, bytes);
}

fn compiler(bytes: &[u8]) {
    let log = without_mount(&String::from_utf8_lossy(bytes));
    let findings = compiler_errors(&log, &sources());
    findings.first().map(|first| lacking_extension(&log, first));
    program::first_error(&log, &Default::default()).map(|error| error.is_missing_library());
    publish(findings, bytes);
}

fn sanitizer_logs(bytes: &[u8]) {
    publish(sanitize::read_as_each_tool(&String::from_utf8_lossy(bytes), &sources()), bytes);
}

fn publish(findings: Vec<Finding>, log: &[u8]) {
    static COURSE: std::sync::LazyLock<crate::course::Course> =
        std::sync::LazyLock::new(sample::course);
    let (assignment, log) = (&COURSE.assignments[0], String::from_utf8_lossy(log).into_owned());
    let task = TaskReport {
        log,
        ..TaskReport::new(
            &assignment.tasks[0],
            Verdict::WrongAnswer,
            worded(&findings, Language::English),
        )
    };
    let context = comment::Context { commit: "0", run: 1, staff: &[], mark_note: "", link: None };
    let comment =
        comment::render(&Report::new(assignment, Seed::for_tests(), vec![task]), &context);
    assert!(comment.len() <= comment::MAX_BYTES);
    let fences = comment.lines().filter(|line| line.starts_with("```")).count();
    assert!(
        fences % 2 == 0 && !comment.contains(|c: char| c.is_control() && !"\n\t".contains(c)),
        "{comment:?}"
    );
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(16))]
        #[test]
        fn every_sample_is_read_whole_and_cut(cut in any::<prop::sample::Index>()) {
            for (target, sample) in super::TARGETS.iter().flat_map(|target| target.samples.iter().map(move |sample| (target, sample.as_bytes()))) {
                let outcome = std::panic::catch_unwind(|| [sample, &sample[..cut.index(sample.len())]].map(target.run));
                prop_assert!(outcome.is_ok(), "{}", target.name);
            }
        }
    }
}
