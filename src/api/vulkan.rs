use super::{Declared, Dialect, LocalArrays, Passing, Storage};

pub const DIALECT: Dialect = Dialect {
    name: "Vulkan",
    extension: "comp",
    only_entry: Some("main"),
    passing: Passing::Bindings,
    local_arrays: LocalArrays::None,
    host_headers: None,
    declare,
    work_group_attribute: Some("local_size_x"),
    has_double_literals: false,
    has_pointers: false,
    local_barrier: "barrier()",
    global_barrier: "memoryBarrierBuffer(); barrier()",
    atomic_add: "atomicAdd",
    sanitizer: None,
};

fn declare(_kernel: &str, parameters: &[Declared]) -> String {
    let (mut blocks, mut scalars) = (Vec::new(), String::new());
    for Declared { name, element, storage } in parameters {
        let binding = blocks.len();
        match storage {
            Storage::Scalar => scalars += &format!("{element} {name}; "),
            Storage::Local => {}
            Storage::ReadOnly | Storage::Writable => blocks.push(format!(
                "layout(binding = {binding}) buffer B{binding} {{ {element} {name}_[]; }};"
            )),
        }
    }
    if !scalars.is_empty() {
        blocks.push(format!("layout(push_constant) uniform Sizes {{ {scalars}}};"));
    }
    blocks.join(" ")
}
