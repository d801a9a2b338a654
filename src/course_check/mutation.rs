//! Mutations: makes a solution wrong in the ways in which students' kernels are.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::api::{Api, Dialect};
use crate::course::KernelTask;
use crate::problem::ProblemSpec;
use crate::source::{Call, Token, barriers, calls, code, host_code, items, lex, pipeline_comment};

/// On a line whose mutation would leave the kernel right.
pub const HARMLESS: &str = "check: harmless";
/// Each costs a compilation.
const MAX_OF_A_KIND: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    EmptyBody,
    NoBarrier,
    Bound,
    SizesSwapped,
    PlainUpdate,
}

#[derive(Debug)]
pub struct Mutant {
    pub mutation: Mutation,
    pub line: usize,
    /// As in "`<` made `<=`".
    pub what: String,
    pub source: String,
    pub args: Vec<String>,
}

/// A stretch of the source, what replaces it, and that in words.
type Edit = (Range<usize>, String, String);

pub fn mutants(source: &str, api: Api, task: &KernelTask, spec: &ProblemSpec) -> Vec<Mutant> {
    let (dialect, mut device_code) = (api.dialect(), source.to_owned());
    if dialect.host_headers.is_some() {
        host_code::strip(&mut [&mut device_code], &task.kernel);
    }
    let (tokens, kernels) = launched_code(&device_code, dialect, task);
    let line_at = |at: usize| 1 + source[..at].matches('\n').count();
    let is_harmless =
        |line: usize| source.lines().nth(line - 1).is_some_and(|text| text.contains(HARMLESS));
    let start = kernels.first().map_or(0, |(_, body)| body.start);
    let emptied = kernels
        .into_iter()
        .map(|(name, body)| (body, "{}".to_owned(), format!("`{name}` emptied")));
    let (in_script, in_args) = swapped_sizes(source, task, spec);
    let removed = |call: Call| (call.range, String::new(), format!("`{}` removed", call.name.text));
    let kinds: [(Mutation, Vec<Edit>); 5] = [
        (Mutation::EmptyBody, emptied.collect()),
        (Mutation::NoBarrier, barriers(&device_code, &tokens).into_iter().map(removed).collect()),
        (Mutation::Bound, bounds(&tokens)),
        (Mutation::PlainUpdate, atomics(&device_code, &tokens, dialect)),
        (Mutation::SizesSwapped, in_script),
    ];
    let mut all = Vec::new();
    for (mutation, edits) in kinds {
        let edits = edits.into_iter().filter(|(range, ..)| !is_harmless(line_at(range.start)));
        all.extend(edits.take(MAX_OF_A_KIND).map(|(range, new, what)| Mutant {
            mutation,
            line: line_at(range.start),
            what,
            source: [&source[..range.start], &new, &source[range.end..]].concat(),
            args: task.args.clone(),
        }));
    }
    let (mutation, line) = (Mutation::SizesSwapped, line_at(start));
    let in_args = in_args.into_iter().filter(|_| !is_harmless(line)).take(MAX_OF_A_KIND);
    all.extend(in_args.map(|(args, what)| Mutant {
        mutation,
        line,
        what,
        source: source.to_owned(),
        args,
    }));
    all
}

/// The tokens of what this task may run, and its kernels' bodies.
fn launched_code<'a>(
    source: &'a str,
    dialect: &Dialect,
    task: &KernelTask,
) -> (Vec<Token<'a>>, Vec<(String, Range<usize>)>) {
    let launched: Vec<&str> = match (dialect.only_entry, pipeline_comment(source)) {
        (Some(entry), _) => vec![entry],
        (None, Some(script)) => script.text.split('"').skip(1).step_by(2).collect(),
        (None, None) => vec![&task.kernel],
    };
    let (mut tokens, mut kernels, mut others) = (code(&lex(source)), Vec::new(), Vec::new());
    for item in items(&tokens) {
        let Some(body) = item.block() else { continue };
        match item.function_names.iter().find(|name| launched.contains(name)) {
            Some(name) => kernels.push((name.to_string(), body)),
            None if item.is_kernel() => others.push(body),
            None => {}
        }
    }
    tokens.retain(|token| !others.iter().any(|body| body.contains(&token.start)));
    (tokens, kernels)
}

/// A comparison of an element is seldom a bound.
fn bounds(tokens: &[Token]) -> Vec<Edit> {
    let moved = |[before, operator, after]: &[Token; 3]| {
        let is_part = |left: &Token, right: &Token| {
            left.touches(right) && matches!((left.text, right.text), ("<", "<") | (">" | "-", ">"))
        };
        let is_bound = matches!(operator.text, "<" | ">")
            && before.text != "]"
            && !is_part(before, operator)
            && !is_part(operator, after);
        let (strict, weak) = (operator.text.to_owned(), format!("{}=", operator.text));
        let (old, new) = if operator.touches(after) && after.text == "=" {
            (weak, strict)
        } else {
            (strict, weak)
        };
        is_bound.then(|| {
            (
                operator.start..operator.start + old.len(),
                new.clone(),
                format!("`{old}` made `{new}`"),
            )
        })
    };
    tokens.array_windows().filter_map(moved).collect()
}

fn atomics(source: &str, tokens: &[Token], dialect: &Dialect) -> Vec<Edit> {
    let plain = |Call { name, range, arguments }: Call| {
        let name = ["atomic_fetch_", "atomic_", "atomic", "atom_"]
            .into_iter()
            .find_map(|start| name.text.strip_prefix(start))?;
        let (place, value) = (arguments.first()?, arguments.get(1).unwrap_or(&"1"));
        let place =
            if dialect.has_pointers { format!("(*({place}))") } else { format!("({place})") };
        let new = match name.to_lowercase().as_str() {
            "inc" => format!("{place}++"),
            "dec" => format!("{place}--"),
            "add" => format!("(({place} += ({value})) - ({value}))"),
            "sub" => format!("(({place} -= ({value})) + ({value}))"),
            "or" => format!("({place} |= ({value}))"),
            "and" => format!("({place} &= ({value}))"),
            "xor" => format!("({place} ^= ({value}))"),
            end @ ("min" | "max") => format!("({place} = {end}({place}, {value}))"),
            _ => return None,
        };
        Some((range, new, "an atomic made plain".to_owned()))
    };
    calls(source, tokens, |name| name.starts_with("atom")).into_iter().filter_map(plain).collect()
}

/// In a pipeline's script, or else in the order of the task's arguments.
fn swapped_sizes(
    source: &str,
    task: &KernelTask,
    spec: &ProblemSpec,
) -> (Vec<Edit>, Vec<(Vec<String>, String)>) {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").expect("a valid pattern"));
    let (mut edits, mut orders, sizes) = (Vec::new(), Vec::new(), spec.shapes.sizes());
    let pairs =
        sizes.iter().enumerate().flat_map(|(at, x)| sizes[at + 1..].iter().map(move |y| (*x, *y)));
    for (x, y) in pairs {
        let swap = |word: &str| {
            if word == x {
                y
            } else if word == y {
                x
            } else {
                word
            }
            .to_owned()
        };
        let what = format!("`{x}` and `{y}` swapped");
        match pipeline_comment(source) {
            Some(script)
                if WORD.find_iter(script.text).any(|word| [x, y].contains(&word.as_str())) =>
            {
                let start = source.find(script.text).unwrap_or(0);
                let new = WORD.replace_all(script.text, |found: &Captures| swap(&found[0]));
                edits.push((start..start + script.text.len(), new.into_owned(), what));
            }
            None if [x, y].iter().all(|size| task.args.iter().any(|name| name == size)) => {
                orders.push((task.args.iter().map(|name| swap(name)).collect(), what));
            }
            _ => {}
        }
    }
    (edits, orders)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::{TaskKind, sample};

    fn mutated(api: Api, source: &str) -> Vec<String> {
        let TaskKind::Kernel(task) = &sample::course().assignments[0].tasks[0].kind else {
            panic!()
        };
        let task = KernelTask { kernel: "k".to_owned(), ..(**task).clone() };
        let show = |one: Mutant| match one.mutation {
            Mutation::SizesSwapped if one.source == source => one.args.join(" "),
            _ => format!("{}: {}", one.line, one.source.lines().nth(one.line - 1).unwrap()),
        };
        mutants(source, api, &task, &task.spec().unwrap()).into_iter().map(show).collect()
    }

    #[test]
    fn only_code_that_runs_is_mutated() {
        let source = "#include <a.h>\nkernel void other() { if (x < 1) barrier(1); }\nkernel void k() {\n\
            if (x < w) p->a = y << 2; // x < w, я\nif (a[0] > y) barrier(F(1));\n\
            atomic_add(&h[min(x, 1)], 2);\nif (y >= h) return; // check: harmless\n}";
        assert_eq!(
            mutated(Api::OpenCl, source),
            [
                "3: kernel void k() {}",
                "5: if (a[0] > y) ;",
                "4: if (x <= w) p->a = y << 2; // x < w, я",
                "6: (((*(&h[min(x, 1)])) += (2)) - (2));",
                "in out h w",
            ]
        );
        let source = "/* gpugrade: pipeline launch(\"a\", [w, h], 8, []); */\n__global__ void a() { }\nvoid host() { if (n < 1) a<<<1, 1>>>(); }";
        assert_eq!(
            mutated(Api::Cuda, source),
            [
                "2: __global__ void a() {}",
                "1: /* gpugrade: pipeline launch(\"a\", [h, w], 8, []); */"
            ]
        );
    }
}
