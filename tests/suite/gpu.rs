//! What only a real GPU can show.

use gpugrade::api::Api;
use gpugrade::course::sample;

use crate::kernels::{as_students_save_them, assert_sources_compile};
use crate::support::{
    CRASH, ENDLESS, LocalCourse, assert_finds, kernel, kernel_in, transpose_after, verdicts,
};

pub const GPU: &[&str] = &["--device=gpu"];

/// A crash or an endless kernel would disturb another test on the same GPU.
pub fn alone() -> std::sync::MutexGuard<'static, ()> {
    static GPU: std::sync::Mutex<()> = std::sync::Mutex::new(());
    GPU.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn the_sample_solutions_pass_at_full_size_in_every_api() {
    let _gpu = alone();
    for api in Api::ALL {
        let local = sample::kernels_in(api)[..6].iter().fold(
            LocalCourse::new("ragged = 'required'"),
            |local, sample| {
                let id = sample.file.split('.').next().unwrap();
                local.solved_in(
                    api,
                    id,
                    id.split('_').next().unwrap(),
                    "defines = { MAX_BINS = 1024 }",
                    kernel_in(api, id, &[]),
                )
            },
        );
        let report = local.report(GPU);
        assert_eq!(report["passed"], true, "{report:#}");
        let shapes = [0, 2, 4].map(|task| &report["tasks"][task]["timing"]["shape"]);
        assert_eq!(shapes, ["w=16384 h=8192", "w=4096 h=2048 k=1024", "n=134217728 bins=256"]);
        for task in report["tasks"].as_array().unwrap() {
            assert!(task["timing"]["share"].as_f64().unwrap() > 0.0, "{task:#}");
            assert!(task["unchecked"][0].is_null(), "{task:#}");
        }
    }
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn the_references_are_right_and_safe() {
    let _gpu = alone();
    for api in [Api::Cuda, Api::OpenCl] {
        let keys = format!("ragged = 'required'\nsanitize = {}", api == Api::Cuda);
        let report = crate::speed::references(api, &keys).report(GPU);
        assert_eq!(report["passed"], true, "{report:#}");
    }
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn each_failure_costs_only_its_own_task() {
    let _gpu = alone();
    let report = LocalCourse::new("sanitize = false")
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
    let _gpu = alone();
    let keys = "requires_local_memory = true\nfaster_than = 'naive'";
    let report = LocalCourse::new(crate::support::DEVICE_ONLY)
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
    let _gpu = alone();
    assert_sources_compile(&as_students_save_them().report(GPU));
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn a_program_is_shown_only_its_own_device() {
    let _gpu = alone();
    let source = r#"#include <CL/cl.h>
        #include <stdio.h>
        int main(void) {
            cl_platform_id platform;
            cl_uint count = 0;
            char name[200] = "";
            clGetPlatformIDs(1, &platform, &count);
            clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, 0);
            printf("%u %s\n", count, name);
        }"#;
    let build = "gcc -w a.c -l:libOpenCL.so.1";
    let report = LocalCourse::new("")
        .file("a.c", source)
        .program("p", build, "./a.out", "expect = '^1 NVIDIA'")
        .report(GPU);
    assert_eq!(verdicts(&report), "p passed", "{report:#}");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn own_problems_and_pipelines_work_in_every_api() {
    let _gpu = alone();
    let local = Api::ALL.into_iter().fold(crate::problems::every_role(&Api::ALL), |local, api| {
        let id = format!("two_{}", api.extension());
        local.solved_in(
            api,
            &id,
            "transpose",
            "pipeline = true",
            crate::pipelines::two_kernels(api),
        )
    });
    let report = local.report(GPU);
    let expected = "cl passed, cu passed, comp passed, second_output wrong_answer, whole_gain compile_error, \
        two_cl passed, two_cu passed, two_comp passed";
    assert_eq!(verdicts(&report), expected, "{report:#}");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn what_init_writes_passes_check_at_full_size() {
    let _gpu = alone();
    let (code, said) = crate::first_hour::Starter::new().run("check --device=gpu");
    assert!(
        code == 0 && said.contains("sum.cu passes") && !said.contains("no large GPU"),
        "{said}"
    );
}
