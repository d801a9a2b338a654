//! Whether a kernel takes a launch's arguments, and how to declare one that does.

use crate::api::Api;
use crate::launch::Argument;
use crate::problem::{Element, Parameter, Role};
use crate::protocol::ParameterKind;
use crate::text::one_line;

pub fn is_passed(api: Api, argument: &Argument) -> bool {
    api == Api::OpenCl || !matches!(argument, Argument::Local(_))
}

pub fn fits(api: Api, arguments: &[Argument], parameters: &[ParameterKind]) -> bool {
    let arguments: Vec<_> = arguments.iter().filter(|argument| is_passed(api, argument)).collect();
    let begin = |parameters: &[ParameterKind], arguments: &[&Argument]| {
        parameters.len() <= arguments.len()
            && parameters.iter().zip(arguments).all(|(kind, argument)| kind.takes(argument))
    };
    if api != Api::Vulkan {
        return parameters.len() == arguments.len() && begin(parameters, &arguments);
    }
    // A shader shows only what it uses, and its buffers first.
    let (bindings, constants) =
        parameters.split_at(parameters.partition_point(|kind| *kind == ParameterKind::Buffer));
    let (buffers, scalars): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|argument| matches!(argument, Argument::Buffer(_)));
    begin(bindings, &buffers) && begin(constants, &scalars)
}

/// What the kernel takes and what it is given, each as in `buffer, int`.
pub fn kinds(arguments: &[Argument], parameters: &[ParameterKind]) -> [String; 2] {
    use ParameterKind::*;
    let name = |kind: &ParameterKind| match kind {
        Buffer => "buffer",
        Word => "int",
        Float => "float",
        Local => "local",
        Scalar | Other => "?",
    };
    let kind =
        |argument| [Buffer, Word, Float, Local].into_iter().find(|kind| kind.takes(argument));
    let given: Vec<_> = arguments.iter().filter_map(kind).collect();
    [parameters, &given]
        .map(|kinds| one_line(&kinds.iter().map(name).collect::<Vec<_>>().join(", "), 200))
}

pub fn declaration(api: Api, kernel: &str, parameters: &[&Parameter]) -> String {
    let (mut buffers, mut scalars, mut all) = (String::new(), String::new(), Vec::new());
    for parameter @ Parameter { name, element, .. } in parameters {
        let element =
            if (api, *element) == (Api::Cuda, Element::Uint) { "unsigned" } else { element.name() };
        match parameter.role() {
            None => {
                scalars += &format!("{element} {name}; ");
                all.push(format!("{element} {name}"));
            }
            Some(Role::Local) => {
                all.extend((api == Api::OpenCl).then(|| format!("__local {element}* {name}")))
            }
            Some(role) => {
                let space = if api == Api::Cuda { "" } else { "__global " };
                let constant = if role == Role::In { "const " } else { "" };
                let binding = buffers.matches("layout(").count();
                buffers += &format!(
                    "layout(binding = {binding}) buffer B{binding} {{ {element} {name}_[]; }}; "
                );
                all.push(format!("{space}{constant}{element}* {name}"));
            }
        }
    }
    match api {
        Api::OpenCl => format!("{kernel}({})", all.join(", ")),
        Api::Cuda => format!("__global__ void {kernel}({})", all.join(", ")),
        Api::Vulkan if scalars.is_empty() => buffers.trim_end().to_owned(),
        Api::Vulkan => format!("{buffers}layout(push_constant) uniform Sizes {{ {scalars}}};"),
    }
}
