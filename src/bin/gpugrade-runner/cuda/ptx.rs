//! Reads a module's kernels from its PTX, which names them all, however they are mangled.

use std::sync::LazyLock;

use gpugrade::protocol::ParameterKind;
use regex::Regex;

#[derive(Debug)]
pub struct Entry<'a> {
    pub symbol: &'a str,
    /// As in the source, with any namespace.
    pub name: String,
    pub parameters: Vec<ParameterKind>,
    pub has_dynamic_shared_memory: bool,
    pub may_synchronize: bool,
}

pub fn entries(ptx: &str) -> Vec<Entry<'_>> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?m)^[.\w ]*\.(entry|func) ",
            r"(?m)^\.extern \.shared .* (\S+)\[\];",
            r"\.sync\b|\bm?bar(?:rier)?\.",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [entry, dynamic, synchronizes] = &*PATTERNS;
    let arrays: Vec<&str> = dynamic.captures_iter(ptx).map(|at| at.extract::<1>().1[0]).collect();
    let uses_an_array = |code: &str| {
        let lines = code.lines().filter(|line| !line.starts_with(".extern"));
        lines
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)))
            .any(|word| arrays.contains(&word))
    };
    let starts: Vec<_> = entry.find_iter(ptx).collect();
    let ends = starts.iter().skip(1).map(|next| next.start()).chain([ptx.len()]);
    let parts = starts
        .iter()
        .zip(ends)
        .map(|(start, end)| (start.as_str().ends_with(".entry "), &ptx[start.end()..end]));
    let (kernels, functions): (Vec<_>, Vec<_>) = parts.partition(|(is_kernel, _)| *is_kernel);
    let traits = |text: &str| [uses_an_array(text), synchronizes.is_match(text)];
    let of_functions = functions
        .iter()
        .map(|(_, text)| traits(text))
        .fold([false; 2], |x, y| [x[0] | y[0], x[1] | y[1]]);
    let entries = kernels.into_iter().filter_map(|(_, text)| {
        let (symbol, rest) = text.split_once('(')?;
        let (declared, body) = rest.split_once(')')?;
        // It may call any function that was not inlined.
        let (own, calls) = (traits(body), body.contains("call.uni"));
        let [has_dynamic_shared_memory, may_synchronize] =
            [0, 1].map(|at| own[at] || (calls && of_functions[at]));
        let (name, types) = demangle(symbol);
        let declared = declared.split(',').filter(|text| text.contains(".param"));
        let parameters = declared.enumerate().map(|(at, text)| kind(text, types.get(at))).collect();
        Some(Entry { symbol, name, parameters, has_dynamic_shared_memory, may_synchronize })
    });
    entries.collect()
}

/// The instance that was asked for, or else the kernel of that name, outside any namespace first.
pub fn choose<'a>(
    entries: &'a [Entry<'a>],
    name: &str,
    instance: Option<&str>,
) -> Option<&'a Entry<'a>> {
    let find = |test: &dyn Fn(&Entry) -> bool| entries.iter().find(|entry| test(entry));
    find(&|entry| Some(entry.symbol) == instance)
        .or_else(|| find(&|entry| entry.name == name))
        .or_else(|| find(&|entry| entry.name.rsplit("::").next() == Some(name)))
}

/// The name, and the parameters' types if the symbol tells them plainly.
fn demangle(symbol: &str) -> (String, Vec<String>) {
    let demangled = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let text = demangled.and_then(|symbol| symbol.demangle().ok());
    let Some((head, list)) = text.as_deref().and_then(|text| text.rsplit_once('(')) else {
        return (symbol.to_owned(), Vec::new());
    };
    let name = head.trim_start_matches("void ").split('<').next().unwrap_or(head);
    let types = list.trim_end_matches(')').split(", ").filter(|_| !list.contains('<'));
    (name.to_owned(), types.map(String::from).collect())
}

/// PTX alone can't tell a pointer from a `size_t`, or `half` elements from `float` ones.
fn kind(declaration: &str, cpp_type: Option<&String>) -> ParameterKind {
    let has = |types: [&str; 3]| declaration.split_whitespace().any(|word| types.contains(&word));
    let cpp_type = cpp_type.map_or("", String::as_str);
    let is_other_number = ["half", "bfloat", "double"].iter().any(|name| cpp_type.contains(name));
    match () {
        () if is_other_number => ParameterKind::Other,
        () if cpp_type == "float" || declaration.contains(" .f32 ") => ParameterKind::Float,
        // This names no type.
        () if cpp_type.is_empty() && declaration.contains(" .b32 ") => ParameterKind::Scalar,
        () if has([".u32", ".s32", ".b32"]) => ParameterKind::Word,
        () if !has([".u64", ".s64", ".b64"]) => ParameterKind::Other,
        () if cpp_type.ends_with("long") => ParameterKind::Word,
        () => ParameterKind::Buffer,
    }
}
