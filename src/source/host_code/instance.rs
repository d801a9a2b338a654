//! Reads the arguments with which host code launches a template kernel.

use std::collections::HashMap;

use crate::source::declarations::{Item, LAUNCH};

const MAX_TOKENS: usize = 64;
const MAX_CONSTANT_BYTES: usize = 200;

/// As in `multiply<(16)>`, with the function's own constants written out.
pub fn launched_by(function: &Item, kernel: &str) -> Option<String> {
    let body: Vec<&str> = function.body().iter().map(|token| token.text).collect();
    let mut constants: HashMap<&str, String> = HashMap::new();
    for at in 0..body.len() {
        let rest = &body[at..body.len().min(at + MAX_TOKENS)];
        if !matches!(rest[0], "const" | "constexpr") && !rest.starts_with(&[kernel, "<"]) {
            continue;
        }
        let Some(end) = rest.iter().position(|token| matches!(*token, LAUNCH | ";")) else {
            continue;
        };
        if rest[0] == kernel && rest[end] == LAUNCH {
            return Some(join(&rest[..end], &constants));
        }
        if let Some(equals @ 2..) = rest[..end].iter().position(|token| *token == "=") {
            let value = format!("({})", join(&rest[equals + 1..end], &constants));
            constants
                .extend((value.len() <= MAX_CONSTANT_BYTES).then_some((rest[equals - 1], value)));
        }
    }
    None
}

/// With a space only between two words, so that `::` and `>>` stay whole.
fn join(tokens: &[&str], constants: &HashMap<&str, String>) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    tokens.iter().fold(String::new(), |text, token| {
        let token = constants.get(token).map_or(*token, String::as_str);
        let gap = if text.ends_with(is_word) && token.starts_with(is_word) { " " } else { "" };
        text + gap + token
    })
}
