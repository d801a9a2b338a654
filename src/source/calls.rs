//! Calls of functions, with their arguments.

use std::ops::Range;

use super::lexer::{Token, TokenKind};

/// Brackets that hold more are taken to be unclosed, which keeps a search linear.
const MAX_TOKENS_IN_BRACKETS: usize = 256;

pub struct Call<'a> {
    pub name: Token<'a>,
    /// In the source, from the name to the closing bracket.
    pub range: Range<usize>,
    pub arguments: Vec<&'a str>,
}

/// The calls among `tokens` whose name is wanted.
pub fn calls<'a>(
    source: &'a str,
    tokens: &[Token<'a>],
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Call<'a>> {
    let tokens: Vec<Token> = tokens.iter().filter(|token| token.is_live()).copied().collect();
    let call = |at: usize| {
        let (name, rest) = tokens[at..].split_first()?;
        (name.kind == TokenKind::Word && is_wanted(name.text) && rest.first()?.text == "(")
            .then_some(())?;
        let (end, mut arguments) = (bracketed(rest)? - 1, Vec::new());
        let (mut start, mut next) = (rest[0].range().end, 1);
        while let Some(token) = rest[..=end].get(next) {
            if token.text == "," || next == end {
                arguments.push(source[start..token.start].trim());
                start = token.range().end;
            }
            next += bracketed(&rest[next..]).unwrap_or(1);
        }
        Some(Call { name: *name, range: name.start..rest[end].range().end, arguments })
    };
    (0..tokens.len()).filter_map(call).collect()
}

pub fn barriers<'a>(source: &'a str, tokens: &[Token<'a>]) -> Vec<Call<'a>> {
    calls(source, tokens, |name| matches!(name, "barrier" | "work_group_barrier" | "__syncthreads"))
}

/// If `tokens` start with a bracket, how many there are up to and with the one that closes it.
pub fn bracketed(tokens: &[Token]) -> Option<usize> {
    let step = |token: &Token| {
        i32::from(matches!(token.text, "(" | "[" | "{"))
            - i32::from(matches!(token.text, ")" | "]" | "}"))
    };
    (step(tokens.first()?) == 1).then_some(())?;
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += step(token);
        depth == 0
    };
    Some(1 + tokens.iter().take(MAX_TOKENS_IN_BRACKETS).position(closes)?)
}
