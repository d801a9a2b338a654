//! libFuzzer's entry to the target that `GPUGRADE_FUZZ_TARGET` names. See scripts/fuzz.
#![no_main]

#[path = "../src/bin/gpugrade-runner/script.rs"]
mod script;

use std::sync::LazyLock;

use gpugrade::grade::fuzzing::{self, FuzzTarget, TARGETS};
use gpugrade::launch::ScriptError;
use gpugrade::messages::Language;
use gpugrade::report::LaunchFinding;

/// The runner's, and so not among the library's.
const SCRIPT: FuzzTarget = FuzzTarget {
    name: "script",
    run: run_script,
    samples: &[r#"fn f(b, n) { launch("k", [n, 2], 64, [b, local(64), n, 0.5]) }
        for i in 0..2 { while n > 1 { f(zeros(n), n); n = div_up(n, 8); } } f(buffer("a"), 1)"#],
};

fn run_script(bytes: &[u8]) {
    let script = fuzzing::script(&String::from_utf8_lossy(bytes));
    match script::run(&script) {
        Ok(pipeline) => assert_eq!(pipeline.check(&script), Ok(())),
        Err(ScriptError { mistake, .. }) => {
            let found = LaunchFinding::Script {
                shape: Default::default(),
                mistake,
                script: Box::new(script),
            };
            found.message(Language::English);
        }
    }
}

static TARGET: LazyLock<&FuzzTarget> = LazyLock::new(|| {
    let name = std::env::var("GPUGRADE_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().chain([&SCRIPT]).find(|target| target.name == name).expect("a target's name")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let corpus = std::env::args().next_back().expect("the corpus's folder");
        for (index, sample) in TARGET.samples.iter().enumerate() {
            // A single file is given instead, to repeat a finding.
            let _ = std::fs::write(format!("{corpus}/sample-{index}"), sample);
        }
    },
    |bytes: &[u8]| (TARGET.run)(bytes)
);
