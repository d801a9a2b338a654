//! libFuzzer's entry to the target that `GPUGRADE_FUZZ_TARGET` names. See scripts/fuzz.
#![no_main]

use std::sync::LazyLock;

use gpugrade::grade::fuzzing::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("GPUGRADE_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("a target's name")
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
