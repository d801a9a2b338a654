//! Finds a kernel's launch comments in its source file.

use std::sync::LazyLock;

use regex::Regex;

/// Each also matches unclosed, since searching on for its end again and again would be quadratic.
pub const COMMENT_OR_LITERAL: &str =
    r#"//.*|/\*(?s:.*?)(?:\*/|\z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"#;

/// Enough of C to tell where a kernel ends.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"{COMMENT_OR_LITERAL}|\w+|[{{}}]")).expect("a valid pattern")
});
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
    TOKEN.find_iter(source).find_map(|token| {
        let text = PIPELINE.captures(token.as_str())?.get(1)?.as_str();
        Some(LaunchComment { line: 1 + source[..token.start()].matches('\n').count() as u32, text })
    })
}

/// In a file of several kernels, a comment belongs to the one that it precedes or stands in.
pub fn launch_comments<'a>(source: &'a str, kernel: &str) -> Vec<LaunchComment<'a>> {
    // Each section runs to the end of one kernel.
    let mut sections: Vec<(bool, Vec<LaunchComment>)> = Vec::new();
    let mut comments = Vec::new();
    let (mut depth, mut in_kernel, mut is_ours) = (0usize, false, false);
    let (mut line, mut counted) = (1, 0);
    for token in TOKEN.find_iter(source) {
        match token.as_str() {
            "{" => depth += 1,
            "}" => {
                depth = depth.saturating_sub(1);
                if depth == 0 && in_kernel {
                    sections.push((is_ours, std::mem::take(&mut comments)));
                    (in_kernel, is_ours) = (false, false);
                }
            }
            "kernel" | "__kernel" | "__global__" if depth == 0 => in_kernel = true,
            word if word == kernel => is_ours |= in_kernel && depth == 0,
            other if other.starts_with('/') => {
                if let Some(text) = MARKER.captures(other).and_then(|found| found.get(1)) {
                    line += source[counted..token.start()].matches('\n').count() as u32;
                    counted = token.start();
                    comments.push(LaunchComment { line, text: text.as_str() });
                }
            }
            _ => {}
        }
    }
    match sections.last_mut() {
        Some((_, last)) => last.append(&mut comments),
        None => sections.push((true, comments)),
    }
    // A macro may hide the kernel's name.
    let is_named = sections.iter().any(|(is_ours, _)| *is_ours);
    let ours = sections.into_iter().filter(|(is_ours, _)| *is_ours || !is_named);
    ours.flat_map(|(_, comments)| comments).collect()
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
    fn a_lone_kernel_gets_a_comment_from_anywhere() {
        assert_eq!(found("kernel void k() {}\n// gpugrade: x", "k"), [(2, "x".into())]);
        assert_eq!(found("// gpugrade: x\nDEFINE_KERNEL()", "k"), [(1, "x".into())]);
    }
}
