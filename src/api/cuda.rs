use super::{Declared, Dialect, HostHeaders, LocalArrays, Passing, Sanitizer, Storage};

pub const DIALECT: Dialect = Dialect {
    name: "CUDA",
    extension: "cu",
    only_entry: None,
    passing: Passing::InOrder,
    local_arrays: LocalArrays::OneBlock,
    host_headers: Some(HostHeaders { contains: is_for_host, stand_in }),
    declare,
    work_group_attribute: None,
    has_double_literals: true,
    has_pointers: true,
    local_barrier: "__syncthreads()",
    global_barrier: "__syncthreads()",
    atomic_add: "atomicAdd",
    sanitizer: Some(Sanitizer::ComputeSanitizer),
};

/// The starts of the names of the toolkit's headers for device code.
const DEVICE_HEADERS: &[&str] = &[
    "cooperative_groups",
    "cub/",
    "cuComplex.h",
    "cuda/",
    "cuda_awbarrier",
    "cuda_bf16",
    "cuda_fp",
    "cuda_pipeline",
    "curand_kernel.h",
    "math_constants.h",
    "mma.h",
    "nv/",
];
/// Host headers that are often written in quotes.
const QUOTED_HOST_HEADERS: &[&str] = &[
    "assert.h",
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "float.h",
    "math.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
];

fn is_for_host(name: &str, is_quoted: bool) -> bool {
    match is_quoted {
        true => QUOTED_HOST_HEADERS.contains(&name),
        false => !DEVICE_HEADERS.iter().any(|start| name.starts_with(start)),
    }
}

fn stand_in(name: &str) -> String {
    let names = match name {
        "limits" => "numeric_limits",
        "type_traits" => {
            "is_same is_same_v is_integral_v is_floating_point_v conditional_t enable_if_t"
        }
        _ => return String::new(),
    };
    let usings: String =
        names.split(' ').map(|name| format!("using ::cuda::std::{name}; ")).collect();
    format!("#include <cuda/std/{name}>\nnamespace std {{ {usings}}}\n")
}

fn declare(kernel: &str, parameters: &[Declared]) -> String {
    let parameter = |&Declared { name, element, storage }: &Declared| {
        let element = if element == "uint" { "unsigned" } else { element };
        match storage {
            Storage::Scalar => Some(format!("{element} {name}")),
            Storage::Local => None,
            Storage::ReadOnly => Some(format!("const {element}* {name}")),
            Storage::Writable => Some(format!("{element}* {name}")),
        }
    };
    let parameters: Vec<_> = parameters.iter().filter_map(parameter).collect();
    format!("__global__ void {kernel}({})", parameters.join(", "))
}
