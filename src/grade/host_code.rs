//! Takes the host's functions out of CUDA sources, since NVRTC compiles only device code.
//!
//! A function is the host's if it launches a kernel, or if it has no `__device__` or `__global__`
//! and nothing that stays calls it. So a function whose marker is behind a macro stays.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use crate::launch::COMMENT_OR_LITERAL;

const LAUNCH: &str = "<<<";
const MAX_INSTANCE_TOKENS: usize = 64;

/// Blanks the host's functions, keeping every line in its place. If one of them launched a
/// template of that name, returns the instance, as in `multiply<16>`.
pub fn strip(files: &mut [&mut String], kernel: &str) -> Option<String> {
    let tokens: Vec<Vec<Match>> = files.iter().map(|text| tokenize(text)).collect();
    let functions: Vec<Vec<Function>> = tokens.iter().map(|tokens| functions(tokens)).collect();
    let is_marked = functions
        .iter()
        .flatten()
        .any(|function| function.has("__global__") && function.names.contains(&kernel));

    let mut called: Vec<&str> = (!is_marked).then_some(kernel).into_iter().collect();
    let mut waiting: HashMap<&str, Vec<&Function>> = HashMap::new();
    let mut kept: HashSet<*const Function> = HashSet::new();
    for (tokens, functions) in tokens.iter().zip(&functions) {
        let mut outside = 0;
        for function in functions {
            called.extend(calls(&tokens[outside..function.start]));
            outside = function.start + function.tokens.len();
            match function.side() {
                Some(Side::Device) => {
                    kept.insert(function);
                    called.extend(calls(function.body()));
                }
                Some(Side::Host) => {}
                None => function
                    .names
                    .iter()
                    .for_each(|name| waiting.entry(name).or_default().push(function)),
            }
        }
        called.extend(calls(&tokens[outside..]));
    }
    while let Some(name) = called.pop() {
        for function in waiting.remove(name).unwrap_or_default() {
            if kept.insert(function) {
                called.extend(calls(function.body()));
            }
        }
    }

    let is_hosts = |function: &&Function| !kept.contains(&std::ptr::from_ref(*function));
    let instance = functions
        .iter()
        .flatten()
        .filter(is_hosts)
        .find_map(|function| function.instance_of(kernel));
    let blanks: Vec<Vec<Range<usize>>> = functions
        .iter()
        .map(|functions| {
            let tokens = functions.iter().filter(is_hosts).flat_map(|function| function.tokens);
            tokens.filter(|token| !is_directive(token)).map(Match::range).collect()
        })
        .collect();
    for (text, blanks) in files.iter_mut().zip(blanks) {
        let mut bytes = std::mem::take(*text).into_bytes();
        blanks.into_iter().for_each(|token| bytes[token].fill(b' '));
        **text = String::from_utf8_lossy(&bytes).into_owned();
    }
    instance
}

/// A directive is one token, and comments are none.
fn tokenize(text: &str) -> Vec<Match<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let directive = r"#(?:\\\n|/\*(?s:.*?)(?:\*/|\z)|//.*|.)*";
        Regex::new(&format!(r"{directive}|{COMMENT_OR_LITERAL}|\d[\w']*|\w+|{LAUNCH}|\S"))
            .expect("a valid pattern")
    });
    let is_comment =
        |token: &Match| ["//", "/*"].iter().any(|start| token.as_str().starts_with(start));
    TOKEN.find_iter(text).filter(|token| !is_comment(token)).collect()
}

fn is_directive(token: &Match) -> bool {
    token.as_str().starts_with('#')
}

/// Names that are followed by arguments, and every name in a macro.
fn calls<'a>(tokens: &[Match<'a>]) -> Vec<&'a str> {
    let applied = tokens.windows(2).filter(|pair| matches!(pair[1].as_str(), "(" | "<"));
    let macros =
        tokens.iter().filter(|token| is_directive(token) && token.as_str().contains("define"));
    let in_macros = macros.flat_map(|token| super::code::words(token.as_str()));
    applied.map(|pair| pair[0].as_str()).chain(in_macros).collect()
}

enum Side {
    Host,
    Device,
}

/// A definition or a prototype, outside any class.
struct Function<'a> {
    start: usize,
    tokens: &'a [Match<'a>],
    head_length: usize,
    /// Whatever stands before brackets in its head: its name, and perhaps attributes.
    names: Vec<&'a str>,
}

impl<'a> Function<'a> {
    fn has(&self, word: &str) -> bool {
        self.tokens[..self.head_length].iter().any(|token| token.as_str() == word)
    }

    fn body(&self) -> &'a [Match<'a>] {
        &self.tokens[self.head_length..]
    }

    fn side(&self) -> Option<Side> {
        let launches = self.body().iter().any(|token| token.as_str() == LAUNCH);
        match () {
            () if self.has("__global__") || self.has("__device__") => Some(Side::Device),
            () if launches || self.has("__host__") => Some(Side::Host),
            () if self.has("operator") && !self.has("std") => Some(Side::Device),
            () => None,
        }
    }

    fn instance_of(&self, kernel: &str) -> Option<String> {
        let body: Vec<&str> = self.body().iter().map(Match::as_str).collect();
        let launches = (0..body.len()).filter(|at| body[*at..].starts_with(&[kernel, "<"]));
        launches.map(|at| &body[at..body.len().min(at + MAX_INSTANCE_TOKENS)]).find_map(|rest| {
            let end = rest.iter().position(|token| matches!(*token, LAUNCH | ";"))?;

            (rest[end] == LAUNCH).then(|| join(&rest[..end]))
        })
    }
}

/// With a space only between two words, so that `::` and `>>` stay whole.
fn join(tokens: &[&str]) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    tokens.iter().fold(String::new(), |text, token| {
        let gap = if text.ends_with(is_word) && token.starts_with(is_word) { " " } else { "" };
        text + gap + token
    })
}

fn functions<'a>(tokens: &'a [Match<'a>]) -> Vec<Function<'a>> {
    let (mut found, mut start, mut at, mut brackets) = (Vec::new(), 0, 0, 0usize);
    while let Some(token) = tokens.get(at) {
        let head = &tokens[start..at];
        at += 1;
        match token.as_str() {
            "(" => brackets += 1,
            ")" => brackets = brackets.saturating_sub(1),
            _ if brackets > 0 => {}
            "{" if opens_scope(head) => start = at,
            "{" | ";" => {
                let names = declared_names(head);
                let is_definition = token.as_str() == "{";
                if is_definition {
                    at += block_length(&tokens[at..]);
                }
                // `float limit(1.5f);` is a variable.
                let has_value = head.windows(2).any(|pair| {
                    pair[0].as_str() == "("
                        && pair[1].as_str().starts_with(|c: char| c.is_ascii_digit() || c == '-')
                });
                if !names.is_empty() && (is_definition || !has_value) {
                    found.push(Function {
                        start,
                        tokens: &tokens[start..at],
                        head_length: head.len(),
                        names,
                    });
                }
                start = at;
            }
            "}" => start = at,
            _ if head.is_empty() && is_directive(token) => start = at,
            _ => {}
        }
    }
    found
}

fn opens_scope(head: &[Match]) -> bool {
    head.iter().any(|token| token.as_str() == "namespace")
        || head.last().is_some_and(|token| token.as_str().starts_with('"'))
}

/// None if the head is a type's or a variable's.
fn declared_names<'a>(head: &[Match<'a>]) -> Vec<&'a str> {
    let (mut names, mut depth, mut previous) = (Vec::new(), 0usize, "");
    for token in head.iter().map(Match::as_str) {
        match token {
            "(" | "<" | "[" => {
                names.extend((depth == 0 && token == "(").then_some(previous));
                depth += 1;
            }
            ")" | ">" | "]" => depth = depth.saturating_sub(1),
            "=" | "struct" | "class" | "union" | "enum" | "typedef" | "using" | "static_assert"
            | "__constant__" | "__shared__"
                if depth == 0 =>
            {
                return Vec::new();
            }
            _ => {}
        }
        // The name of `f<int>(…)` is `f`.
        if depth == 0 && token != ">" {
            previous = token;
        }
    }
    names
}

/// Up to and with the brace that closes the block. Each branch of an `#if` starts at one depth.
fn block_length(tokens: &[Match]) -> usize {
    let (mut depth, mut at_ifs) = (1usize, Vec::new());
    let closes = |token: &Match| {
        match token.as_str().strip_prefix('#').map(str::trim_start) {
            Some(directive) if directive.starts_with("if") => at_ifs.push(depth),
            // One that began in the head gave the block another head, and its own brace.
            Some(directive) if directive.starts_with("el") => {
                depth = at_ifs.last().copied().unwrap_or(0)
            }
            Some(directive) if directive.starts_with("endif") => drop(at_ifs.pop()),
            _ if token.as_str() == "{" => depth += 1,
            _ if token.as_str() == "}" => {
                depth = depth.saturating_sub(1);
                return depth == 0;
            }
            _ => {}
        }
        false
    };
    tokens.iter().position(closes).map_or(tokens.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stripped(source: &str) -> (String, Option<String>) {
        let mut text = source.to_owned();
        let instance = strip(&mut [&mut text], "k");
        assert_eq!(text.lines().count(), source.lines().count());
        (text.split_whitespace().collect::<Vec<_>>().join(" "), instance)
    }

    #[test]
    fn a_wrapper_goes_and_the_kernel_that_shares_its_name_stays() {
        let source = "__global__ void k(int a) { if (a) { puts(\"}\"); } }\n\
            namespace cuda {\nvoid k(const gpu::Size &s = {});\nvoid k(const gpu::Size &s) {\n\
            #ifdef A\n::k<<<s.x(), 1'024>>>(1); // }\n#endif\n}\n}\nint main() { cuda::k(); }";
        let kept = "__global__ void k(int a) { if (a) { puts(\"}\"); } } namespace cuda { #ifdef A // } #endif }";
        assert_eq!(stripped(source), (kept.to_owned(), None));
    }

    #[test]
    fn device_code_stays_however_it_is_marked() {
        for source in [
            "#define DEV __device__\nDEV int g() { return 1; } DEV int f() { return g(); } KERNEL void k() { f(); }",
            "constexpr int up(int a) { return a; } constexpr int N = up(3); static_assert(N == 3);",
            "template <class T = int> T f(T); struct __align__(16) P { int f() { return 1; } }; const float e(1.5f);",
            "extern \"C\" { __global__ void __launch_bounds__(256) k() {} } int t[] = {1, 2};",
            "#define MAKE(T) __global__ void k(T) {}\nMAKE(int); DEV P operator+(P a, P b) { return a; }",
            "#if A\n__global__ void k(int) {\n#else\n__global__ void k() {\n#endif\nfoo(1); }",
        ] {
            assert_eq!(stripped(source).0, source.replace('\n', " "));
        }
    }

    #[test]
    fn a_template_is_compiled_as_its_wrapper_launches_it() {
        let source = "template <class T, int N> __global__ void k() {}\n\
            void run() { int k = 1; if (k < 2) {} ; ::k<unsigned int, a::N> <<<1, 1>>>(); }";
        assert_eq!(stripped(source).1.unwrap(), "k<unsigned int,a::N>");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn any_text_keeps_its_lines(source in r#"(k|<<<|#if\n|#else\n|namespace |[(){};<>\n"'я/*=])*"#) {
            stripped(&source);
        }
    }
}
