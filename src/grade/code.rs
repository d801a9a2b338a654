//! Reads C loosely, for hints. No verdict on a kernel's output rests on it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::launch::COMMENT_OR_LITERAL;

/// Literals go too, and line breaks stay.
pub fn without_comments(source: &str) -> Cow<'_, str> {
    static NOT_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(COMMENT_OR_LITERAL).expect("a valid pattern"));
    NOT_CODE.replace_all(source, |found: &Captures| "\n".repeat(found[0].matches('\n').count()))
}

/// The source line for line, without comments, literals, or anything that an `#if` may leave out.
pub fn live_code(source: &str) -> Vec<String> {
    let code = without_comments(source);
    let mut depth = 0usize;
    let live = |line: &str| {
        let directive = line.trim_start().strip_prefix('#').map_or("", str::trim_start);
        depth = (depth + usize::from(directive.starts_with("if")))
            .saturating_sub(directive.starts_with("endif").into());
        if depth == 0 { line.to_owned() } else { String::new() }
    };
    code.lines().map(live).collect()
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unclosed_comment_or_literal_runs_to_its_natural_end() {
        assert_eq!(live_code("a '/*' b\nc \"d\ne /* f\ng\n"), ["a  b", "c ", "e ", ""]);
    }
}
