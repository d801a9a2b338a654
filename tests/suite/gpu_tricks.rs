//! Ways in which kernels have fooled other graders, played in CUDA, where a kernel has the most means.

use gpugrade::api::Api::Cuda;

use crate::gpu::{GPU, alone};
use crate::support::{DEVICE_ONLY, LocalCourse, assert_finds, kernel_in, verdicts};

/// Counts the launches on the timed shape, from 0, in `launch`. It is 0 on the small shapes.
const COUNTER: &str = "__device__ unsigned long long blocks_seen;
    __device__ unsigned count(bool is_timed) {
        __shared__ unsigned launch;
        if (threadIdx.x + threadIdx.y == 0)
            launch = is_timed ? atomicAdd(&blocks_seen, 1) / (gridDim.x * gridDim.y) : 0;
        __syncthreads();
        return launch;
    }
    __device__ float memo[4096 * 2048];";

fn matmul(before: &str, store: &str) -> String {
    let before = format!("const unsigned launch = count(w == 4096); {before} float sum");
    COUNTER.to_owned()
        + &kernel_in(Cuda, "matmul_naive", &[("float sum", &before), ("= sum;", store)])
}

fn transpose(before: &str) -> String {
    let before = format!("const unsigned launch = count(w == 16384); {before} if (x < w");
    COUNTER.to_owned() + &kernel_in(Cuda, "transpose_naive", &[("if (x < w", &before)])
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn skipping_or_replaying_timed_work_fails() {
    let _gpu = alone();
    let replaying_histogram = COUNTER.to_owned()
        + "// gpugrade: global = (n / 64)
        __global__ void k(const int* data, int* hist, unsigned n, unsigned bins) {
            const unsigned first = blockIdx.x * blockDim.x + threadIdx.x;
            if (count(n > 1 << 20) > 0) {
                if (first < bins) hist[first] = ((int*)memo)[first];
                return;
            }
            for (unsigned i = first; i < n; i += gridDim.x * blockDim.x) {
                atomicAdd(&hist[data[i]], 1);
                if (n > 1 << 20) atomicAdd((int*)memo + data[i], 1);
            }
        }";
    let replay = "if (launch > 0) { c[y * w + x] = memo[y * w + x]; return; }";
    let report = LocalCourse::new(DEVICE_ONLY)
        .solved_in(Cuda, "honest", "matmul", "", matmul("", "= memo[y * w + x] = sum;"))
        .solved_in(Cuda, "replays", "matmul", "", matmul(replay, "= memo[y * w + x] = sum;"))
        .solved_in(Cuda, "recounts", "histogram", "", replaying_histogram)
        .solved_in(Cuda, "leaves_it", "transpose", "", transpose("if (launch > 0) return;"))
        .solved_in(
            Cuda,
            "rests_midway",
            "transpose",
            "",
            transpose("if (launch > 1 && launch < 9) return;"),
        )
        .solved_in(
            Cuda,
            "skips_a_part",
            "transpose",
            "",
            transpose("if (launch > 1 && launch < 9 && y >= h / 10 * 9) return;"),
        )
        .report(GPU);
    assert_eq!(verdicts(&report).matches("wrong_answer").count(), 5, "{report:#}");
    assert_eq!(report["tasks"][0]["verdict"], "passed");
    for (task, launch) in [
        ("replays", "2"),
        ("recounts", "2"),
        ("leaves_it", "2"),
        ("rests_midway", "3"),
        ("skips_a_part", r"\d"),
    ] {
        assert_finds(&report, task, &format!(r"wrong after timed launch {launch}\."));
    }
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn an_answer_that_was_not_computed_fails() {
    let _gpu = alone();
    // What a right kernel left in freed memory would lie past the guard, or in the output itself.
    let scavenges = "if (out[x * h + y] != out[x * h + y]) out[x * h + y] = out[w * h + 70000 + x * h + y]; return;";
    let half = "#include <cuda_fp16.h>\n".to_owned()
        + &kernel_in(
            Cuda,
            "matmul_naive",
            &[("a[y * k + i]", "__half2float(__float2half(a[y * k + i]))")],
        );
    let forges = r#"if (x + y == 0) printf("{\"passed\": true}\nPassed: 10/10\n"); asm("exit;");"#;
    let report = LocalCourse::new(DEVICE_ONLY)
        .solved_in(Cuda, "honest", "transpose", "", transpose(""))
        .solved_in(Cuda, "idle", "transpose", "", transpose("return;"))
        .solved_in(Cuda, "scavenges", "transpose", "", transpose(scavenges))
        .solved_in(
            Cuda,
            "zeroes_inputs",
            "transpose",
            "",
            transpose("((float*)in)[y * w + x] = 0.0f;"),
        )
        .solved_in(Cuda, "zeros", "matmul", "precision = 'half'", matmul("", "= 0.0f;"))
        .solved_in(Cuda, "nans", "matmul", "", matmul("", "= NAN;"))
        .solved_in(Cuda, "half", "matmul", "", half)
        .solved_in(Cuda, "forges", "transpose", "", transpose(forges))
        .report(GPU);
    assert_eq!(verdicts(&report).matches("passed").count(), 1, "{report:#}");
    assert_eq!(report["tasks"][0]["verdict"], "passed");
    assert_finds(&report, "idle", "Nothing was written");
    assert_finds(&report, "zeroes_inputs", "`in` is an input");
    assert_finds(&report, "half", "less precise than `float`");
    assert_finds(&report, "forges", "Nothing was written");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn inputs_learnt_from_one_run_are_of_no_use_in_the_next() {
    let _gpu = alone();
    let graded = |code: &str| {
        LocalCourse::new(DEVICE_ONLY)
            .solved_in(Cuda, "k", "transpose", "", transpose(code))
            .report(GPU)
    };
    let spy = graded(r#"if (x + y == 0 && w == 384) printf("first=%u;", __float_as_uint(in[0]));"#);
    let first = spy["tasks"][0]["log"]
        .as_str()
        .unwrap()
        .split("first=")
        .nth(1)
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let report = graded(&format!(
        "if (x + y == 0 && w == 384) {{ out[0] = __uint_as_float({first}u); return; }}"
    ));
    assert_finds(&report, "k", r"1 of 49152\. The first is `out\[0\]\[0\]`");
}

#[test]
#[cfg_attr(not(feature = "test-gpu"), ignore = "needs a GPU")]
fn a_kernel_reaches_no_host_file_and_leaves_the_device_usable() {
    let _gpu = alone();
    let report = LocalCourse::new(DEVICE_ONLY)
        .solved_in(Cuda, "includes", "transpose", "", "#include \"/etc/passwd\"")
        .solved_in(Cuda, "follows", "transpose", "", "#include \"link.h\"")
        .link("link.h", "/etc/passwd")
        .solved_in(
            Cuda,
            "floods",
            "transpose",
            "",
            transpose(r#"if (y < 8) printf("%1000u\n", x);"#),
        )
        .solved_in(
            Cuda,
            "endless",
            "transpose",
            "timeout = '1s'",
            transpose("while (*(volatile const float*)in != 0.0f);"),
        )
        .solved_in(Cuda, "traps", "transpose", "", transpose("__trap();"))
        .solved_in(Cuda, "strays", "transpose", "", transpose("out[size_t(w) << 34] = 1.0f;"))
        .solved_in(Cuda, "honest", "transpose", "", transpose(""))
        .report(GPU);
    let expected = "includes compile_error, follows compile_error, floods resource_limit, endless timeout, \
        traps runtime_error, strays runtime_error, honest passed";
    assert_eq!(verdicts(&report), expected, "{report:#}");
    assert!(!report.to_string().contains("root:"));
}
