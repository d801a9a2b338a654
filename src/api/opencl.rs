use super::{Declared, Dialect, LocalArrays, Passing, Sanitizer, Storage};

pub const DIALECT: Dialect = Dialect {
    name: "OpenCL",
    extension: "cl",
    only_entry: None,
    passing: Passing::InOrder,
    local_arrays: LocalArrays::Arguments,
    host_headers: None,
    declare,
    work_group_attribute: Some("reqd_work_group_size"),
    has_double_literals: true,
    has_pointers: true,
    local_barrier: "barrier(CLK_LOCAL_MEM_FENCE)",
    global_barrier: "barrier(CLK_GLOBAL_MEM_FENCE)",
    atomic_add: "atomic_add",
    sanitizer: Some(Sanitizer::Oclgrind),
};

fn declare(kernel: &str, parameters: &[Declared]) -> String {
    let parameter = |Declared { name, element, storage }: &Declared| match storage {
        Storage::Scalar => format!("{element} {name}"),
        Storage::Local => format!("__local {element}* {name}"),
        Storage::ReadOnly => format!("__global const {element}* {name}"),
        Storage::Writable => format!("__global {element}* {name}"),
    };
    format!("{kernel}({})", parameters.iter().map(parameter).collect::<Vec<_>>().join(", "))
}
