//! Finds a kernel's launch comments in its source file.

use std::sync::LazyLock;

use regex::Regex;

use super::declarations::items;
use super::lexer::{Branch, Token, TokenKind, code, lex};

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)^/[/*]+\s*gpugrade\s*:(.*?)(?:\*/|//.*)?$").expect("a valid pattern")
});
static PIPELINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)^/\*+[ \t]*gpugrade[ \t]*:[ \t]*pipeline\b(.*?)(?:\*/)?$")
        .expect("a valid pattern")
});

#[derive(Debug, PartialEq, Eq)]
pub struct LaunchComment<'a> {
    pub line: u32,
    pub text: &'a str,
}

/// The script of the first `/* gpugrade: pipeline … */`, which is the whole file's.
pub fn pipeline_comment(source: &str) -> Option<LaunchComment<'_>> {
    matching(&lex(source), &PIPELINE).next().map(|(_, comment)| comment)
}

/// In a file of several kernels, a comment belongs to the one that it precedes or stands in.
pub fn launch_comments<'a>(source: &'a str, kernel: &str) -> Vec<LaunchComment<'a>> {
    let tokens = lex(source);
    let (code, comments) = (code(&tokens), matching(&tokens, &MARKER));
    // Where each kernel ends, and whether it is the task's.
    let definitions = items(&code).into_iter().filter_map(|item| {
        let is_ours = item.function_names.contains(&kernel);
        let end = item.block()?.end;
        (is_ours || item.is_kernel()).then_some((end, is_ours))
    });
    let kernels: Vec<(usize, bool)> = definitions.collect();
    // A macro may hide the kernel's name.
    let is_named = kernels.iter().any(|(_, is_ours)| *is_ours);
    let is_ours = |start: usize| {
        let next = kernels.get(kernels.partition_point(|(end, _)| *end <= start));
        !is_named || next.or(kernels.last()).is_some_and(|(_, is_ours)| *is_ours)
    };
    comments.filter(|(start, _)| is_ours(*start)).map(|(_, comment)| comment).collect()
}

/// The pattern's group in each comment that `#if` doesn't rule out, with the comment's start.
fn matching<'a>(
    tokens: &[Token<'a>],
    pattern: &Regex,
) -> impl Iterator<Item = (usize, LaunchComment<'a>)> {
    let comments = tokens
        .iter()
        .filter(|token| token.kind == TokenKind::Comment && token.branch != Branch::Skipped);
    comments.filter_map(|token| {
        let text = pattern.captures(token.text)?.get(1)?.as_str();
        Some((token.start, LaunchComment { line: token.line, text }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(source: &str, kernel: &str) -> Vec<(u32, String)> {
        let comments = launch_comments(source, kernel);
        comments.iter().map(|comment| (comment.line, comment.text.trim().to_owned())).collect()
    }

    #[test]
    fn each_kernel_of_a_file_gets_its_own_comments() {
        let source = "kernel void plain(int a) { if (a) { printf(\"}// gpugrade: no\"); } }\n\
            // gpugrade: global = (w) // why\n\
            int helper() { return 1; }\n\
            __kernel void tuned() {\n\
            /* GPUgrade : local = (8) */\n\
            // // gpugrade: local = (4)\n\
            }\n";
        assert_eq!(found(source, "plain"), []);
        assert_eq!(found(source, "tuned"), [(2, "global = (w)".into()), (5, "local = (8)".into())]);
    }

    #[test]
    fn skipped_branches_and_linkage_blocks_are_seen_through() {
        let source = "#if 0\n// gpugrade: old\n#endif\nextern \"C\" {\n// gpugrade: a\n__global__ void a() {}\n// gpugrade: b\n__global__ void b() {}\n}";
        assert_eq!(
            [found(source, "a"), found(source, "b")],
            [[(5, "a".into())], [(7, "b".into())]]
        );
    }

    #[test]
    fn a_lone_kernel_gets_a_comment_from_anywhere() {
        assert_eq!(found("kernel void k() {}\n// gpugrade: x", "k"), [(2, "x".into())]);
        assert_eq!(found("// gpugrade: x\nDEFINE_KERNEL()", "k"), [(1, "x".into())]);
    }
}
