//! CUDA sources through the real NVRTC, as far as that goes without a GPU.
#![allow(clippy::unwrap_used)]

use gpugrade::api::Api;
use gpugrade::course::sample;
use gpugrade::device::CudaToolkit;
use gpugrade::protocol::{Compile, ParameterKind};
use gpugrade::source::host_code;

use super::{nvrtc, ptx};

/// The kernel's parameters and traits, or else the log.
fn compiled(source: &str, kernel: &str, headers: &[(&str, &str)]) -> Result<String, String> {
    let toolkit = CudaToolkit::find().expect("CUDA_HOME names a toolkit");
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    file("beside.h", "#define BESIDE 1");
    let mut source = source.to_owned();
    let request = Compile {
        instance: host_code::strip(&mut [&mut source], kernel),
        source: file("main.cu", &source),
        headers: (0..)
            .zip(headers)
            .map(|(at, (name, text))| (name.to_string(), file(&at.to_string(), text)))
            .collect(),
        ..Compile::default()
    };
    let (log, program) =
        nvrtc::compile(&request, 75, toolkit.include.to_str().unwrap(), nvrtc::Build::Optimised)
            .unwrap();
    let program = program.ok_or(log)?;
    assert!(program.image.starts_with(b"\x7fELF"));
    let entries = ptx::entries(&program.ptx);
    let entry =
        ptx::choose(&entries, kernel, program.instance.as_deref()).ok_or(program.ptx.clone())?;
    let dynamic = if entry.has_dynamic_shared_memory { " dynamic" } else { "" };
    let name = |kind: &ParameterKind| match kind {
        ParameterKind::Buffer(_) | ParameterKind::PointerOrLong => "Buffer",
        ParameterKind::Scalar(element) if element.is_float() => "Float",
        ParameterKind::Scalar(_) => "Word",
        _ => "Other",
    };
    Ok(format!("[{}]{dynamic}", entry.parameters.iter().map(name).collect::<Vec<_>>().join(", "),))
}

#[test]
#[cfg_attr(not(feature = "test-nvrtc"), ignore = "needs NVRTC")]
fn the_samples_and_the_references_compile() {
    let mut found = Vec::new();
    for kernel in sample::kernels_in(Api::Cuda) {
        let name = kernel.file.trim_end_matches(".cu");
        compiled(kernel.template, name, &[]).unwrap();
        found.push(compiled(kernel.solution, name, &[]).unwrap());
    }
    for name in ["transpose", "matmul", "histogram"] {
        let path = format!("{}/library/references/{name}.cu", env!("CARGO_MANIFEST_DIR"));
        assert!(
            compiled(&std::fs::read_to_string(path).unwrap(), name, &[])
                .unwrap()
                .ends_with("Word]")
        );
    }
    compiled(&crate::helper::source(), crate::helper::ENTRY, &[]).unwrap();
    assert_eq!(found[0], "[Buffer, Buffer, Word, Word]");
    assert_eq!(found[5], "[Buffer, Buffer, Word, Word] dynamic");
    assert_eq!(found[6], "[Buffer, Buffer, Buffer, Word, Word, Word]");
}

#[test]
#[cfg_attr(not(feature = "test-nvrtc"), ignore = "needs NVRTC")]
fn a_kernel_is_found_however_it_is_declared() {
    let other = "extern __shared__ int s[]; __global__ void kk(int* p) { s[0] = *p; __syncthreads(); *p = s[1]; }";
    for declared in [
        "__global__ void k(float* p, int n) { constexpr float X = INFINITY; assert(n); *p = std::fmaxf(n, X); }",
        "#define CHECK(a) { fail((a), __LINE__); }\ninline void fail(cudaError_t c, int) { fprintf(stderr, \"\"); }\n\
         #define LAUNCH k<<<1, 1>>>\nusing std::cout; static std::vector<float> kept;\n\
         struct Timer { cudaEvent_t e; Timer() { cudaEventCreate(&e); } }; constexpr std::size_t N = 2;\n\
         __global__ void k(float* p, int n) { *p = n * N; } namespace host { void k() { LAUNCH(0, 1); CHECK(0); } }",
        "namespace cuda { template <int M> __global__ void k(float* p, int n) { *p = M * n; }\n\
         void run() { constexpr int A = 2; const int T = A * 8; k<T><<<1, 1>>>(0, 1); } }",
        "extern \"C\" __global__ void k(float* p, uint n) { *p = n; }",
        "namespace a::b { __global__ void k(float4* __restrict__ p, size_t n) { p->x = n; } }",
        "namespace { __global__ void k(float* p, std::uint32_t n) { *p = n; } }",
        "static __global__ void k(float* p, int n) { *p = n; } void run() { k<<<1, 1>>>(0, 1); }",
        "#define N 4\ntemplate <class T, int M> __global__ void k(T* p, int n) { *p = M * n; }\n\
         namespace cuda { void k(const gpu::Size& s) { ::k<float, N><<<s.grid(), 1>>>(0, 1); } }",
    ] {
        assert_eq!(
            compiled(&format!("{other}\n{declared}"), "k", &[]),
            Ok("[Buffer, Word]".into()),
            "{declared}"
        );
    }
    let narrow = "#include <cuda_fp16.h>\n__global__ void k(const half* a, float x, short n) {}";
    assert_eq!(compiled(narrow, "k", &[]).unwrap(), "[Buffer, Float, Word]");
}

#[test]
#[cfg_attr(not(feature = "test-nvrtc"), ignore = "needs NVRTC")]
fn headers_come_from_memory_the_sources_folder_and_the_toolkit() {
    let source = "#include <no such/place>\n#include \"/abs/../x\"\n#include \"beside.h\"\n\
        #include <mma.h>\n#include <cooperative_groups.h>\n#include <cuda/std/cstdint>\n\
        #include <cuda_pipeline.h>\n#include <cuda_bf16.h>\nusing namespace std;\n\
        __global__ void k(uint64_t* p) { *p = ONE + TWO + BESIDE + std::min(*p, 2ull) + FLT_MAX; }";
    let headers = [("no such/place", "#define ONE 1"), ("/abs/../x", "#define TWO 2")];
    assert_eq!(compiled(source, "k", &headers), Ok("[Buffer]".into()));
    let log = compiled("\n__global__ void k() { x = 1; }", "k", &[]).unwrap_err();
    assert!(log.contains("main.cu(2): error: identifier \"x\" is undefined"), "{log}");
}

#[test]
fn a_card_that_is_too_old_hides_no_other() {
    let old = || Err(anyhow::anyhow!("too old"));
    assert_eq!(super::devices::usable([old(), Ok(90)].into_iter()).unwrap(), [90]);
    assert_eq!(super::devices::usable([old()].into_iter()).unwrap_err().to_string(), "too old");
}
