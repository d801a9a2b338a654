//! Whether a kernel takes a launch's arguments, and how to declare one that does.

use crate::api::{Declared, Dialect, LocalArrays, Passing, Storage};
use crate::launch::Argument;
use crate::problem::{Parameter, Role};
use crate::protocol::ParameterKind;

pub fn is_passed(dialect: &Dialect, argument: &Argument) -> bool {
    dialect.local_arrays == LocalArrays::Arguments || !matches!(argument, Argument::Local(_))
}

pub fn fits(dialect: &Dialect, arguments: &[Argument], parameters: &[ParameterKind]) -> bool {
    let arguments: Vec<_> =
        arguments.iter().filter(|argument| is_passed(dialect, argument)).collect();
    let begin = |parameters: &[ParameterKind], arguments: &[&Argument]| {
        parameters.len() <= arguments.len()
            && parameters.iter().zip(arguments).all(|(kind, argument)| kind.takes(argument))
    };
    if dialect.passing == Passing::InOrder {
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
pub fn kinds(arguments: &[Argument], parameters: &[ParameterKind]) -> [Vec<&'static str>; 2] {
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
    [parameters, &given].map(|kinds| kinds.iter().map(name).collect())
}

pub fn declaration(dialect: &Dialect, kernel: &str, parameters: &[&Parameter]) -> String {
    let declared = |parameter: &&Parameter| Declared {
        name: parameter.name,
        element: parameter.element.name(),
        storage: match parameter.role() {
            None => Storage::Scalar,
            Some(Role::Local) => Storage::Local,
            Some(Role::In) => Storage::ReadOnly,
            Some(_) => Storage::Writable,
        },
    };
    (dialect.declare)(kernel, &parameters.iter().map(declared).collect::<Vec<_>>())
}
