//! Spare runners. A CPU that passes for a GPU also shows the rest of what only a GPU's worker does:
//! inputs drawn on the device, checksums, and ragged shapes after every verdict.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpugrade::api::Api;
use gpugrade::course::Course;
use gpugrade::device::{Discovery, Host, Hosts, discover, merge};
use gpugrade::grade::{Folder, Grading, JobResult, Spares, plan, run_job};
use gpugrade::problem::Seed;
use gpugrade::protocol::DeviceKind;
use gpugrade::report::{TaskReport, Verdict};
use gpugrade::sandbox::{Access, Bubblewrap, Confined, Sandbox, Spec};

use crate::support::{LocalCourse, kernel};

/// Counts the sandboxes that start with a student's source in them.
struct Counting(Bubblewrap, AtomicUsize);

impl Sandbox for Counting {
    fn spawn(&self, spec: Spec) -> io::Result<Confined> {
        let has_source = spec.files.iter().any(|file| file.path.ends_with("_task.cl"));
        self.1.fetch_add(has_source.into(), Ordering::Relaxed);
        self.0.spawn(spec)
    }

    fn shows(&self, path: &Path, access: &Access) -> bool {
        self.0.shows(path, access)
    }
}

struct Worker {
    sandbox: Arc<Counting>,
    host: Arc<Host>,
    spares: Spares,
}

impl Worker {
    fn new(kind: DeviceKind) -> Self {
        let runner = Path::new(env!("CARGO_BIN_EXE_gpugrade-runner"));
        let found = discover(runner).unwrap();
        let interfaces = found.devices.iter().filter_map(|device| device.through(Api::OpenCl));
        let mut device = interfaces.into_iter().find(|device| device.is_cpu()).unwrap().clone();
        // With room for spares, and the small timed shapes.
        (device.facts.kind, device.facts.memory, device.facts.max_buffer) =
            (kind, 64 << 30, 64 << 20);
        let seen = Discovery { devices: merge(vec![device]), ..found };
        let sandbox = Arc::new(Counting(Bubblewrap::find().unwrap(), AtomicUsize::new(0)));
        let host = Arc::new(Host::seeing(seen, sandbox.clone(), runner.to_owned(), None));
        Self { sandbox, host, spares: Spares::default() }
    }

    /// Also returns how many of its runners were no spares.
    fn grade(&self, source: String) -> (TaskReport, usize) {
        let local = LocalCourse::new("sanitize = false\nlimits.compile = '100s'")
            .solved("a_task", "transpose", "", format!("#include \"lib/../lib/a.h\"\n{source}"))
            .file("lib/a.h", "#define INDEX uint");
        local.command();
        let (course, files) =
            (Course::load(&local.path("course.toml")).unwrap(), Folder(local.path(".")));
        let grading = Grading::new(&course.assignments[0], &files, Seed::fresh().unwrap());
        let job = plan(grading.assignment, &files, None).unwrap().jobs.remove(0);
        let (hosts, device) = (Hosts::Own(self.host.clone()), self.host.seen.devices.first());
        let Ok(JobResult::Judged(mut reports)) =
            run_job(&job, &grading, &hosts, device, Some(&self.spares))
                .map_err(|fault| panic!("{fault}"))
        else {
            panic!("nothing was judged")
        };
        (reports.remove(0), self.sandbox.1.swap(0, Ordering::Relaxed))
    }
}

#[test]
fn a_spare_gives_the_verdicts_of_a_new_runner_and_checksums_miss_no_element() {
    let worker = Worker::new(DeviceKind::Gpu);
    let then = |code: &str| {
        let store = "out[x * h + y] = in[y * w + x];";
        let last = format!("{{ {store} if (w >= 2048 && x == w - 3 && y == h - 2) {{ {code} }} }}");
        kernel("transpose_naive", &[(store, &last)])
    };
    let unguarded = kernel("transpose_naive", &[("x < w && y < h", "(INDEX)x < w")]);
    for (source, expected, new_runners) in [
        (kernel("transpose_naive", &[]), "Passed", 1),
        // That one is the simulator, for its second opinion.
        (then("out[x * h + y] = 1.0f;"), "WrongAnswer 1 of 2097152", 1),
        (then("((__global float*)in)[y * w + x] = 9.0f;"), "UnsafeKernel `in[2095101]`", 1),
        (unguarded, "Passed which this assignment doesn't require", 0),
    ] {
        let (report, started) = worker.grade(source);
        let (verdict, message) = expected.split_once(' ').unwrap_or((expected, ""));
        let found = serde_json::to_string(&report.findings).unwrap();
        assert_eq!(
            (format!("{:?}", report.verdict), started),
            (verdict.to_owned(), new_runners),
            "{found}"
        );
        assert!(found.contains(message), "{found}");
    }
}

#[test]
fn on_a_cpu_a_spare_gives_the_verdicts_of_a_new_runner() {
    let worker = Worker::new(DeviceKind::Cpu);
    for (source, expected) in [
        (kernel("transpose_naive", &[]), (Verdict::Passed, 1)),
        (kernel("transpose_naive", &[]), (Verdict::Passed, 0)),
        (kernel("transpose_naive", &[("in[y", "undeclared[y")]), (Verdict::CompileError, 0)),
    ] {
        let (report, started) = worker.grade(source);
        assert_eq!((report.verdict, started), expected, "{:?}", report.findings);
    }
}
