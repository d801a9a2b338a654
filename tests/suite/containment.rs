//! What a project's build and program may try, in every sandbox.

use std::net::TcpListener;

use serde_json::Value;

use crate::support::{LocalCourse, assert_finds, findings, verdicts};

const SMALL: &str =
    "limits = { disk = '16MiB', build_disk = '32MiB', processes = 32, memory = '128MiB' }";

fn graded(local: &LocalCourse, sandbox: &str, more: &[&str]) -> Value {
    local.report(&[&["--device=cpu", "--sandbox", sandbox], more].concat())
}

fn log<'a>(report: &'a Value, id: &str) -> &'a str {
    report["tasks"].as_array().unwrap().iter().find(|task| task["id"] == id).unwrap()["log"]
        .as_str()
        .unwrap()
}

fn verdicts_are_truthful(sandbox: &str) {
    let asserts = "#include <assert.h>\n#include <signal.h>\nstatic void crash(int s) { *(volatile int*)0 = s; }\n\
        int main(void) { signal(SIGABRT, crash);\n assert(1 + 1 == 3); }";
    let noisy: String =
        (0..500).map(|n| format!("void f{n}(void) {{ int unused_error; }}\n")).collect();
    let local = LocalCourse::new("")
        .file("asserts.c", asserts)
        .program(
            "asserts",
            "gcc asserts.c -o asserts",
            "./asserts",
            "tolerate_crash = true\nexpect = ['Assertion']",
        )
        .program("lazy", "", "echo 'Error: Code is not implemented yet' >&2", "")
        .file("src/noisy.c", noisy + "int main(void) { return missing; }\n")
        .program("noisy", "gcc -Wall src/noisy.c", "./a.out", "")
        .program(
            "bytes",
            "",
            r"printf 'd\377\376\000o\033[31mne\r\n\303'",
            "expect = ['^d.+one$']",
        );
    let report = graded(&local, sandbox, &[]);
    assert_eq!(
        verdicts(&report),
        "asserts wrong_answer, lazy wrong_answer, noisy compile_error, bytes passed",
        "{report:#}"
    );
    assert_finds(&report, "asserts", r"^error assertion asserts.c:5 .*\nerror crash - .*SIGSEGV");
    assert_finds(
        &report,
        "lazy",
        "^error forbidden_output - .*`Error: Code is not implemented yet`",
    );
    assert_finds(&report, "noisy", "^error compile src/noisy.c:501 .missing. undeclared");
    assert_eq!(log(&report, "noisy").matches("warning: unused").count(), 500);
    assert_eq!(
        report["image"].as_str().is_some_and(|image| image.starts_with("sha256:")),
        sandbox != "bubblewrap"
    );
}

fn limits_hold_and_the_next_run_is_unharmed(sandbox: &str) {
    let (flood, bomb, fill) =
        ("yes flood | head -c 1G", "f() { f | f & }; f; sleep 20", "head -c 1G /dev/zero >large");
    let orphan = format!("gpugrade-orphan-{}-{sandbox}", std::process::id());
    let local = LocalCourse::new(SMALL)
        .program("flood", "", flood, "")
        .program("bomb", "", bomb, "")
        .program("fill", "", fill, "")
        .program("hog", "", "{ head -c 1G /dev/zero; sleep 20; } | tail", "")
        .program("hangs", "", "echo last words; sleep 20", "timeout = '500ms'")
        .program("build_flood", flood, "true", "")
        .program("build_bomb", bomb, "true", "")
        .program("build_fill", fill, "true", "")
        .program("sparse", "truncate -s 1T hole", "true", "")
        .program(
            "orphan",
            "",
            &format!(
                "setsid bash -c 'exec -a {orphan} sleep 60' & sleep 0.2; touch left; echo done"
            ),
            "expect = ['done']",
        )
        .program("next", "", "test ! -e left -a ! -e large && echo clean", "expect = 'clean'");
    let report = graded(&local, sandbox, &[]);
    assert_eq!(verdicts(&report).matches("resource_limit").count(), 8, "{report:#}");
    assert!(verdicts(&report).ends_with("orphan passed, next passed"), "{report:#}");
    for (task, says) in [
        ("flood", "program printed more than 4.0 MiB"),
        ("bomb", "more than 32 processes"),
        ("fill", "16.0 MiB of disk"),
        ("hog", "128.0 MiB of memory"),
        ("hangs", "^error timeout - The program took longer than 0.5 s"),
        ("build_flood", "build printed more than 64.0 MiB"),
        ("build_bomb", "more than 32 processes"),
        ("build_fill", "32.0 MiB of disk"),
        ("sparse", "32.0 MiB of disk"),
    ] {
        assert_finds(&report, task, says);
    }
    assert!((1 << 19..=1 << 20).contains(&log(&report, "build_flood").len()));
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|at| std::fs::read(at.path().join("cmdline")).ok());
    assert_eq!(commands.filter(|command| command.starts_with(orphan.as_bytes())).count(), 0);
}

fn the_host_is_out_of_reach(sandbox: &str) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let connect = format!("echo hello >/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    let outside = LocalCourse::new("").file("secret", "the host's secret");
    let secret = outside.path("secret").display().to_string();
    let local = LocalCourse::new("")
        .link("link", &secret)
        .program("reads", "", "cat link", "")
        .program("plants", &format!("ln -s {secret} planted"), "cat planted", "")
        .program("writes", "", "echo spoiled >link", "")
        .program("connects", "", &connect, "")
        .program("build_connects", &connect, "true", "");
    let report = graded(&local, sandbox, &[]);
    let expected = "reads runtime_error, plants runtime_error, writes runtime_error, connects runtime_error, build_connects compile_error";
    assert_eq!(verdicts(&report), expected, "{report:#}");
    assert!(!report.to_string().contains("host's secret") && server.accept().is_err());
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "the host's secret");
}

fn a_build_starts_from_the_bases_and_cannot_poison_it(sandbox: &str) {
    let makefile = "out: library.o mine\n\tcat library.o mine >out\nlibrary.o: library config\n\techo compiling; cp library library.o\n";
    let base = LocalCourse::new("")
        .file("Makefile", makefile)
        .file("library", "honest\n")
        .file("mine", "template\n")
        .file("gone", "")
        .file("setup", "echo same >config\n");
    let (cache, base_folder) = (tempfile::tempdir().unwrap(), base.path(""));
    let student = |mine: &str, setup: &str| {
        let local = LocalCourse::new("[[assignment.task]]\nid = 'p'\nbuild = ['sh setup', 'make']\nrun = 'cat out; test ! -e gone'\nexpect = '.'")
            .file("Makefile", makefile).file("library", "honest\n").file("mine", mine).file("setup", format!("echo same >config\n{setup}"));
        let mut command = local.command();
        command
            .env("XDG_CACHE_HOME", cache.path())
            .args(["--json", "--device=cpu", "--sandbox", sandbox, "--base"])
            .arg(&base_folder);
        let output = command.output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (verdicts(&report), findings(&report, "p")),
            ("p passed".into(), String::new()),
            "{report:#}"
        );
        (
            String::from_utf8_lossy(&output.stderr).contains("building the base"),
            log(&report, "p").to_owned(),
        )
    };
    let poison = format!(
        "echo poisoned >library.o; for f in {}/*/*/* /tmp/cache/*; do echo x >$f; done; true",
        cache.path().display()
    );
    let (built_base, poisoner) = student("first\n", &poison);
    assert!(built_base && poisoner.ends_with("poisoned\nfirst\n"), "{poisoner}");
    let (built_base, victim) = student("second\n", "");
    assert!(
        !built_base && victim.ends_with("honest\nsecond\n") && !victim.contains("compiling"),
        "{victim}"
    );
}

macro_rules! in_sandbox {
    ($sandbox:ident, $is_available:meta) => {
        in_sandbox!($sandbox, $is_available, verdicts_are_truthful, limits_hold_and_the_next_run_is_unharmed,
            the_host_is_out_of_reach, a_build_starts_from_the_bases_and_cannot_poison_it);
    };
    ($sandbox:ident, $is_available:meta, $($test:ident),+) => {
        mod $sandbox {
            $(#[test]
            #[cfg_attr(not($is_available), ignore = "needs a container engine")]
            fn $test() {
                super::$test(stringify!($sandbox));
            })+
        }
    };
}

in_sandbox!(bubblewrap, test);
in_sandbox!(docker, feature = "test-docker");
in_sandbox!(podman, feature = "test-podman");
