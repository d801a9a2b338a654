//! CUDA submissions, on an NVIDIA GPU.

use gpugrade::api::Api::Cuda;

use crate::gpu::{GPU, alone};
use crate::support::{DEVICE_ONLY, LocalCourse, assert_finds, findings, kernel_in, verdicts};

fn cuda(task: &str, edits: &[(&str, &str)]) -> String {
    kernel_in(Cuda, task, edits)
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn a_file_compiles_with_its_host_code_and_the_tasks_headers() {
    let _gpu = alone();
    let wrapped = format!(
        "#include <host/buffers.h>\n#include <vector>\n#include \"cuda_runtime.h\"\n#include <the course: sizes>\n\
         #include \"util/index.cuh\"\n{}\n\
         namespace cuda {{\nvoid k(const host::Buffer& in, std::vector<float>& out) {{\n\
         ::k<SIDE><<<in.grid(), in.block()>>>(in.data(), out.data(), 1, 1);\nCHECK(in);\n}}\n}}",
        cuda(
            "transpose_naive",
            &[("__global__", "template <int N> __global__"), ("y * w + x", "at(y, x, w) + N - 7")]
        )
    );
    let report = LocalCourse::new(DEVICE_ONLY)
        .solved_in(Cuda, "wrapped", "transpose", "headers = { 'the course: sizes' = '#define SIDE 7' }", wrapped)
        .file("util/index.cuh", "#define DEV __device__\nDEV uint at(uint y, uint x, uint w) { return y * w + x; }\nvoid log(std::string) {}")
        .solved_in(Cuda, "typo", "transpose", "", cuda("transpose_naive", &[("y * w", "y * ww")]))
        .solved_in(Cuda, "absent", "transpose", "", "#include \"mine.h\"")
        .solved_in(Cuda, "renamed", "transpose", "", cuda("transpose_naive", &[("void k", "void kk")]))
        .solved_in(Cuda, "halves", "transpose", "", "#include <cuda_fp16.h>\n__global__ void k(half*, half*, int, int) {}")
        .solved_in(Cuda, "bounded", "transpose", "", cuda("transpose_naive", &[("void k", "void __launch_bounds__(64) k")]))
        .report(GPU);
    let expected = "wrapped passed, typo compile_error, absent compile_error, renamed compile_error, halves compile_error, bounded resource_limit";
    assert_eq!(verdicts(&report), expected, "{report:#}");
    assert_finds(&report, "typo", r#"typo.cu:10 identifier "ww" is undefined"#);
    assert_finds(&report, "absent", r#"absent.cu:1 .*open source file "mine.h""#);
    assert_finds(&report, "renamed", "has only `kk`");
    assert_finds(
        &report,
        "halves",
        r"__global__ void k\(const float\* in, float\* out, unsigned w",
    );
    assert_finds(&report, "bounded", "allow 64 threads");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn dynamic_shared_memory_and_tensor_cores_work() {
    let _gpu = alone();
    let histogram = |shared| cuda("histogram_local", &[("; shared = 4 * bins", shared)]);
    let report = LocalCourse::new("ragged = 'off'")
        .solved_in(Cuda, "unsized", "histogram", "requires_local_memory = true", histogram(""))
        .solved_in(Cuda, "large", "histogram", "", histogram("; shared = 60 * 1024"))
        .solved_in(Cuda, "huge", "histogram", "", histogram("; shared = 1024 * bins * 8"))
        .solved_in(Cuda, "half", "matmul", "precision = 'half'", cuda("matmul_tensor", &[]))
        .solved_in(Cuda, "single", "matmul", "", cuda("matmul_tensor", &[]))
        .report(GPU);
    let expected =
        "unsized passed, large passed, huge resource_limit, half passed, single wrong_answer";
    assert_eq!(verdicts(&report), expected, "{report:#}");
    assert_finds(&report, "unsized", "advice launch .* `extern __shared__`");
    assert_eq!(findings(&report, "half"), "");
    assert_finds(&report, "single", "less precise than `float`");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn compute_sanitizer_names_the_lines() {
    let _gpu = alone();
    let forged = r#"printf("========= RACECHECK SUMMARY: 0 hazards\n");"#;
    let racy = cuda(
        "matmul_local",
        &[("__syncthreads(); // the tiles may", &format!("if (x + y + start == 0) {forged} //"))],
    );
    let branching = cuda(
        "matmul_local",
        &[
            (
                "tile_a[ly][lx] = (y < h && start + lx < k) ?",
                "if (y < h && start + lx < k) {\ntile_a[ly][lx] =",
            ),
            (" : 0.0f;", ";\n} else {\ntile_a[ly][lx] = 0;\n}"),
            ("__syncthreads(); // the tiles may", "//"),
        ],
    );
    let transpose = |code: &str| {
        cuda("transpose_naive", &[("    if (x < w", &format!("    {code}\n    if (x < w"))])
    };
    let report = LocalCourse::new("")
        .solved_in(Cuda, "racy", "matmul", "", racy)
        .solved_in(Cuda, "branching", "matmul", "", branching)
        .solved_in(
            Cuda,
            "reads",
            "transpose",
            "",
            transpose("if (x + y == 0 && __ldg(in + w * h) == 9.0f) return;"),
        )
        .solved_in(
            Cuda,
            "misaligned",
            "transpose",
            "",
            transpose("*(float2*)(out + 1) = make_float2(x, y);"),
        )
        .solved_in(Cuda, "divergent", "transpose", "", transpose("if (x % 2) __syncthreads();"))
        .solved_in(
            Cuda,
            "unguarded",
            "transpose",
            "",
            cuda("transpose_naive", &[("if (x < w && y < h)", "")]),
        )
        .report(GPU);
    assert_finds(
        &report,
        "racy",
        r"^error data_race racy.cu:2[01] .* reads it at line 24\. .*second `__syncthreads\(\)`",
    );
    assert_finds(&report, "branching", "error data_race branching.cu:21 ");
    assert_finds(
        &report,
        "reads",
        "^error out_of_bounds reads.cu:9 This line reads outside a buffer",
    );
    assert_finds(&report, "misaligned", "^error out_of_bounds misaligned.cu:9 .* no multiple");
    assert_finds(&report, "divergent", "^error barrier_divergence divergent.cu:9");
    assert_finds(&report, "unguarded", "advice out_of_bounds unguarded.cu:10");
    assert!(
        verdicts(&report).contains("reads unsafe_kernel")
            && verdicts(&report).ends_with("unguarded passed")
    );
}
