//! Enough of C++ to cut a file into its declarations.

use std::ops::Range;

use super::lexer::{Token, TokenKind};

pub const LAUNCH: &str = "<<<";
/// Deeper namespaces are entered, but not named.
const MAX_SCOPES: usize = 8;

/// A declaration outside any class or function.
pub struct Item<'a> {
    pub tokens: &'a [Token<'a>],
    /// All before its block, if it has one.
    pub head: &'a [Token<'a>],
    /// For a function, whatever stands before brackets in its head: its name, and perhaps attributes.
    pub function_names: Vec<&'a str>,
    /// As in `outer::inner::`.
    pub scope: String,
}

impl<'a> Item<'a> {
    pub fn head_has(&self, word: &str) -> bool {
        self.head.iter().any(|token| token.text == word)
    }

    pub fn is_kernel(&self) -> bool {
        self.head.iter().any(|token| is_kernel_keyword(token.text))
    }

    /// Where its braces are in the source, if it has any.
    pub fn block(&self) -> Option<Range<usize>> {
        let open = self.body().first().filter(|open| open.text == "{")?;
        Some(open.start..self.tokens.last()?.range().end)
    }

    pub fn body(&self) -> &'a [Token<'a>] {
        &self.tokens[self.head.len()..]
    }
}

pub fn is_kernel_keyword(word: &str) -> bool {
    matches!(word, "kernel" | "__kernel" | "__global__")
}

/// `tokens` are the source's `code`.
pub fn items<'a>(tokens: &'a [Token<'a>]) -> Vec<Item<'a>> {
    let (mut found, mut scopes) = (Vec::new(), Vec::<String>::new());
    let (mut start, mut at, mut brackets) = (0, 0, 0usize);
    while let Some(token) = tokens.get(at) {
        let head = &tokens[start..at];
        at += 1;
        match token.text {
            "(" => brackets += 1,
            ")" => brackets = brackets.saturating_sub(1),
            _ if brackets > 0 => {}
            "{" if opens_scope(head) => {
                let names = head
                    .iter()
                    .map(|token| token.text)
                    .skip_while(|word| *word != "namespace")
                    .skip(1);
                let names = names.filter(|word| *word != ":" && word.len() < 100).take(MAX_SCOPES);
                scopes.push(names.map(|name| format!("{name}::")).collect());
                start = at;
            }
            end @ ("{" | ";") => {
                if end == "{" {
                    at += block_length(&tokens[at..]);
                }
                // `float limit(1.5f);` is a variable.
                let is_number = |token: &Token| {
                    token.text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                };
                let has_value =
                    head.windows(2).any(|pair| pair[0].text == "(" && is_number(&pair[1]));
                let function_names =
                    if end == ";" && has_value { Vec::new() } else { declared_names(head) };
                let scope = scopes[..scopes.len().min(MAX_SCOPES)].concat();
                found.push(Item { tokens: &tokens[start..at], head, function_names, scope });
                start = at;
            }
            "}" => {
                scopes.pop();
                start = at;
            }
            _ if head.is_empty() && token.in_directive => start = at,
            _ => {}
        }
    }
    found
}

fn opens_scope(head: &[Token]) -> bool {
    head.iter().any(|token| token.text == "namespace")
        || head.last().is_some_and(|token| token.text.starts_with('"'))
}

/// None if the head is a type's or a variable's.
fn declared_names<'a>(head: &[Token<'a>]) -> Vec<&'a str> {
    let (mut names, mut depth, mut previous) = (Vec::new(), 0usize, "");
    for token in head.iter().map(|token| token.text) {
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
fn block_length(tokens: &[Token]) -> usize {
    let (mut depth, mut at_ifs) = (1usize, Vec::new());
    let closes = |token: &Token| {
        match token.kind {
            TokenKind::If => at_ifs.push(depth),
            // One that began in the head gave the block another head, and its own brace.
            TokenKind::Else => depth = at_ifs.last().copied().unwrap_or(0),
            TokenKind::EndIf => drop(at_ifs.pop()),
            _ if token.text == "{" => depth += 1,
            _ if token.text == "}" => {
                depth = depth.saturating_sub(1);
                return depth == 0;
            }
            _ => {}
        }
        false
    };
    tokens.iter().position(closes).map_or(tokens.len(), |end| end + 1)
}
