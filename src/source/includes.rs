//! The files that a source may include.

use super::lexer::{Token, directives, lex};

const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Include<'a> {
    pub name: &'a str,
    pub is_quoted: bool,
}

/// A macro's name counts too, so that `#define HEADER "a.h"` and `#include HEADER` work.
pub fn includes(source: &str) -> Vec<Include<'_>> {
    let include = |directive: Vec<Token>| {
        let first = match directive.first()?.text {
            "include" => directive.get(1)?,
            "define" => directive.get(2)?,
            _ => return None,
        };
        // A name has no escapes and no comments, so it is not read as tokens.
        let rest = source[first.start..].strip_prefix(['"', '<'])?;
        let (name, end) = rest.split_at(rest.find(['"', '<', '>', '\n'])?);
        let is_name = end.starts_with(['"', '>']) && (1..=MAX_NAME_BYTES).contains(&name.len());
        is_name.then_some(Include { name, is_quoted: first.text.starts_with('"') })
    };
    directives(&lex(source)).filter_map(include).collect()
}

#[test]
fn only_includes_that_the_compiler_may_follow_are_found() {
    let source = "# include /* */ \"a b.h\"\n// #include \"no.h\"\n#if 0\n#include <no.h>\n#endif\n\
        #ifdef A\n#include <sub//c.h>\n#endif\n#define HEADER \"d.h\"\nputs(\"#include <no.h>\");";
    let found: Vec<_> =
        includes(source).iter().map(|found| (found.name, found.is_quoted)).collect();
    assert_eq!(found, [("a b.h", true), ("sub//c.h", false), ("d.h", true)]);
}
