//! What only a real GPU can show.

use gpugrade::course::sample::KERNELS;

use crate::kernels::{as_students_save_them, assert_sources_compile};
use crate::support::{CRASH, Desk, ENDLESS, assert_finds, kernel, transpose_after, verdicts};

const GPU: &[&str] = &["--device=gpu"];

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn the_sample_solutions_pass_at_full_size() {
    let desk = KERNELS.iter().fold(Desk::new("ragged = 'required'"), |desk, sample| {
        let id = sample.file.trim_end_matches(".cl");
        desk.solved(
            id,
            id.split('_').next().unwrap(),
            "defines = { MAX_BINS = 1024 }",
            kernel(id, &[]),
        )
    });
    let report = desk.report(GPU);
    assert_eq!(report["passed"], true, "{report:#}");
    let shapes = [0, 2, 4].map(|task| &report["tasks"][task]["timing"]["shape"]);
    assert_eq!(shapes, ["w=16384 h=8192", "w=4096 h=2048 k=1024", "n=134217728 bins=256"]);
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn each_failure_costs_only_its_own_task() {
    let report = Desk::new("sanitize = false")
        .solved("crashes", "transpose", "", transpose_after(CRASH))
        .solved("hangs", "transpose", "timeout = '1s'", transpose_after(ENDLESS))
        .solved("right", "transpose", "", kernel("transpose_naive", &[]))
        .solved(
            "last_element",
            "transpose",
            "",
            kernel("transpose_naive", &[("y < h", "y < h && x + y != 16383 + 8191")]),
        )
        .solved("strays", "transpose", "", transpose_after("out[w * h] = 0.0f;"))
        .solved(
            "large_tile",
            "transpose",
            "",
            kernel("transpose_local", &[("TILE + 1", "TILE << 10")]),
        )
        .report(GPU);
    let expected = "crashes runtime_error, hangs timeout, right passed, last_element wrong_answer, strays unsafe_kernel, large_tile compile_error";
    assert_eq!(verdicts(&report), expected, "{report:#}");
    assert_finds(&report, "last_element", r"1 of 134217728\. The first is `out\[16383\]\[8191\]`");
    assert_finds(&report, "large_tile", "too much shared data");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn a_variant_must_use_local_memory_and_should_be_faster() {
    let keys = "requires_local_memory = true\nfaster_than = 'naive'";
    let report = Desk::new(crate::support::DEVICE_ONLY)
        .solved("naive", "transpose", "", kernel("transpose_naive", &[]))
        .solved("twice", "transpose", keys, kernel("transpose_naive", &[]))
        .solved("tiled", "transpose", keys, kernel("transpose_local", &[]))
        .solved("slow", "transpose", keys, kernel("transpose_local", &[("TILE 16", "TILE 2")]))
        .report(GPU);
    assert_eq!(
        verdicts(&report),
        "naive passed, twice unmet_requirement, tiled passed, slow passed"
    );
    assert_eq!(crate::support::findings(&report, "tiled"), "");
    assert_finds(&report, "slow", "advice no_speedup .* of the rate of `naive`");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn sources_compile_as_students_save_them() {
    assert_sources_compile(&as_students_save_them().report(GPU));
}
