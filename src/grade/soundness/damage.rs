//! Makes a solution wrong, in the ways in which students' kernels are.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::api::Api;
use crate::course::KernelTask;
use crate::grade::code::words;
use crate::grade::host_code;
use crate::launch::{COMMENT_OR_LITERAL, pipeline_comment};
use crate::problem::Posed;

/// On a line whose damage would leave the kernel right.
pub const HARMLESS: &str = "check: harmless";
/// Each costs a compilation.
const MAX_OF_A_KIND: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    EmptyBody,
    NoBarrier,
    Bound,
    SizesSwapped,
    PlainUpdate,
}

#[derive(Debug)]
pub struct Damaged {
    pub harm: Harm,
    pub line: usize,
    /// As in "`<` made `<=`".
    pub what: String,
    pub source: String,
    pub args: Vec<String>,
}

/// A stretch of the source, what replaces it, and that in words.
type Edit = (Range<usize>, String, String);

pub fn damage(source: &str, api: Api, task: &KernelTask, posed: &Posed) -> Vec<Damaged> {
    let (code, kernels) = launched_code(source, api, task);
    let line_at = |at: usize| 1 + source[..at].matches('\n').count();
    let is_harmless =
        |line: usize| source.lines().nth(line - 1).is_some_and(|text| text.contains(HARMLESS));
    let start = kernels.first().map_or(0, |(_, body)| body.start);
    let emptied = kernels
        .into_iter()
        .map(|(name, body)| (body, "{}".to_owned(), format!("`{name}` emptied")));
    let (in_script, in_args) = swapped_sizes(source, task, posed);
    let kinds: [(Harm, Vec<Edit>); 5] = [
        (Harm::EmptyBody, emptied.collect()),
        (Harm::NoBarrier, barriers(&code)),
        (Harm::Bound, bounds(&code)),
        (Harm::PlainUpdate, atomics(&code, api)),
        (Harm::SizesSwapped, in_script),
    ];
    let mut all = Vec::new();
    for (harm, edits) in kinds {
        let edits = edits.into_iter().filter(|(range, ..)| !is_harmless(line_at(range.start)));
        all.extend(edits.take(MAX_OF_A_KIND).map(|(range, new, what)| Damaged {
            harm,
            line: line_at(range.start),
            what,
            source: [&source[..range.start], &new, &source[range.end..]].concat(),
            args: task.args.clone(),
        }));
    }
    let (harm, line) = (Harm::SizesSwapped, line_at(start));
    let in_args = in_args.into_iter().filter(|_| !is_harmless(line)).take(MAX_OF_A_KIND);
    all.extend(in_args.map(|(args, what)| Damaged {
        harm,
        line,
        what,
        source: source.to_owned(),
        args,
    }));
    all
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The source, byte for byte, with spaces for whatever this task doesn't run. Also its kernels' bodies.
fn launched_code(
    source: &str,
    api: Api,
    task: &KernelTask,
) -> (String, Vec<(String, Range<usize>)>) {
    static NOT_CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"{COMMENT_OR_LITERAL}|(?m:^[ \t]*#.*)")));
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(\b(?:__kernel|kernel|__global__)\b[^;{]*|\bvoid\s+main\b[^;{]*)\{")
    });
    let mut code = source.to_owned();
    if api == Api::Cuda {
        host_code::strip(&mut [&mut code], &task.kernel);
    }
    let mut code =
        NOT_CODE.replace_all(&code, |found: &Captures| " ".repeat(found[0].len())).into_owned();
    let launched: Vec<_> = match pipeline_comment(source) {
        _ if api == Api::Vulkan => vec!["main"],
        Some(script) => script.text.split('"').skip(1).step_by(2).collect(),
        None => vec![&task.kernel],
    };
    let mut kernels = Vec::new();
    for found in KERNEL.captures_iter(&code.clone()) {
        let start = found.get_match().end() - 1;
        let Some(end) = closing(&code, start) else { continue };
        match words(&found[1]).find(|word| launched.contains(word)) {
            Some(name) => kernels.push((name.to_owned(), start..end)),
            None => code.replace_range(start..end, &" ".repeat(end - start)),
        }
    }
    (code, kernels)
}

/// Just past the bracket that closes the one at `start`.
fn closing(code: &str, start: usize) -> Option<usize> {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
        depth == 0
    };
    Some(start + 1 + code[start..].bytes().position(closes)?)
}

/// Each call's place, its pattern's first group, and what stands between its brackets.
fn calls<'a>(code: &'a str, name: &Regex) -> Vec<(Range<usize>, &'a str, &'a str)> {
    let call = |found: Captures<'a>| {
        let (whole, name) = (found.get_match(), found.get(1)?.as_str());
        let end = closing(code, whole.end() - 1)?;
        Some((whole.start()..end, name, &code[whole.end()..end - 1]))
    };
    name.captures_iter(code).filter_map(call).collect()
}

fn barriers(code: &str) -> Vec<Edit> {
    static BARRIER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(barrier|work_group_barrier|__syncthreads)\s*\("));
    let removed = |(range, name, _)| (range, String::new(), format!("`{name}` removed"));
    calls(code, &BARRIER).into_iter().map(removed).collect()
}

/// A comparison of an element is seldom a bound.
fn bounds(code: &str) -> Vec<Edit> {
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\]\s*[<>]+=?|->|<<+=?|>>+=?|([<>]=?)"));
    let moved = |found: Captures| {
        let old = found.get(1)?;
        let new = old
            .as_str()
            .strip_suffix('=')
            .map_or_else(|| format!("{}=", old.as_str()), String::from);
        Some((old.range(), new.clone(), format!("`{}` made `{new}`", old.as_str())))
    };
    OPERATOR.captures_iter(code).filter_map(moved).collect()
}

fn atomics(code: &str, api: Api) -> Vec<Edit> {
    static ATOMIC: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\batom(?:ic_(?:fetch_)?|_|ic)([A-Za-z]+)\s*\("));
    let plain = |(range, name, arguments): (Range<usize>, &str, &str)| {
        let is_outermost =
            |at: &usize| closing(&format!("({})", &arguments[..*at]), 0) == Some(at + 2);
        let comma = arguments.match_indices(',').map(|(at, _)| at).find(is_outermost);
        let (place, value) =
            comma.map_or((arguments, "1"), |at| (&arguments[..at], arguments[at + 1..].trim()));
        let place = if api == Api::Vulkan { format!("({place})") } else { format!("(*({place}))") };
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
    calls(code, &ATOMIC).into_iter().filter_map(plain).collect()
}

/// In a pipeline's script, or else in the order of the task's arguments.
fn swapped_sizes(
    source: &str,
    task: &KernelTask,
    posed: &Posed,
) -> (Vec<Edit>, Vec<(Vec<String>, String)>) {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
    let (mut edits, mut orders, sizes) = (Vec::new(), Vec::new(), posed.shapes.sizes());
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
            Some(script) if words(script.text).any(|word| word == x || word == y) => {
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

    fn damaged(api: Api, source: &str) -> Vec<String> {
        let TaskKind::Kernel(task) = &sample::course().assignments[0].tasks[0].kind else {
            panic!()
        };
        let task = KernelTask { kernel: "k".to_owned(), ..(**task).clone() };
        let show = |one: Damaged| match one.harm {
            Harm::SizesSwapped if one.source == source => one.args.join(" "),
            _ => format!("{}: {}", one.line, one.source.lines().nth(one.line - 1).unwrap()),
        };
        damage(source, api, &task, &task.posed().unwrap()).into_iter().map(show).collect()
    }

    #[test]
    fn only_code_that_runs_is_damaged() {
        let source = "#include <a.h>\nkernel void other() { if (x < 1) barrier(1); }\nkernel void k() {\n\
            if (x < w) p->a = y << 2; // x < w, я\nif (a[0] > y) barrier(F(1));\n\
            atomic_add(&h[min(x, 1)], 2);\nif (y >= h) return; // check: harmless\n}";
        assert_eq!(
            damaged(Api::OpenCl, source),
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
            damaged(Api::Cuda, source),
            [
                "2: __global__ void a() {}",
                "1: /* gpugrade: pipeline launch(\"a\", [h, w], 8, []); */"
            ]
        );
    }
}
