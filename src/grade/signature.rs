//! Whether a kernel takes a task's arguments, and how to declare one that does.

use crate::course::Api;
use crate::problem::{Element, Parameter, Role};
use crate::protocol::ParameterKind;

pub fn fits(api: Api, expected: &[Parameter], found: &[ParameterKind]) -> bool {
    let kind = |parameter: &Parameter| {
        if parameter.is_buffer() { ParameterKind::Buffer } else { ParameterKind::Word }
    };
    let expected: Vec<ParameterKind> = expected.iter().map(kind).collect();
    let count = |kinds: &[ParameterKind], kind| kinds.iter().filter(|other| *other == kind).count();
    match api {
        Api::OpenCl | Api::Cuda => expected == found,
        // A shader shows only what it uses.
        Api::Vulkan => found.iter().all(|kind| count(found, kind) <= count(&expected, kind)),
    }
}

pub fn declaration(api: Api, kernel: &str, parameters: &[Parameter]) -> String {
    let (mut buffers, mut sizes, mut all) = (String::new(), String::new(), Vec::new());
    let (space, size) = if api == Api::Cuda { ("", "unsigned") } else { ("__global ", "uint") };
    for Parameter { name, role } in parameters {
        let (Role::Input(element) | Role::Output(element)) = role else {
            sizes += &format!("{size} {name}; ");
            all.push(format!("{size} {name}"));
            continue;
        };
        let element = if *element == Element::Float { "float" } else { "int" };
        let constant = if matches!(role, Role::Input(_)) { "const " } else { "" };
        let binding = buffers.matches("layout").count();
        buffers +=
            &format!("layout(binding = {binding}) buffer B{binding} {{ {element} {name}_[]; }}; ");
        all.push(format!("{space}{constant}{element}* {name}"));
    }
    match api {
        Api::OpenCl => format!("{kernel}({})", all.join(", ")),
        Api::Cuda => format!("__global__ void {kernel}({})", all.join(", ")),
        Api::Vulkan => format!("{buffers}layout(push_constant) uniform Sizes {{ {sizes}}};"),
    }
}
