use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use toml::Spanned;

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct CourseError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl CourseError {
    pub(super) fn whole_file(file: &str, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line: None, message: message.to_string() }
    }
}

/// Something wrong at a place in the course file.
pub(super) struct Invalid {
    span: Option<Range<usize>>,
    message: String,
}

impl Invalid {
    pub fn at<T>(value: &Spanned<T>, message: impl fmt::Display) -> Self {
        Self { span: Some(value.span()), message: message.to_string() }
    }

    pub fn anywhere(message: &str) -> Self {
        Self { span: None, message: message.to_owned() }
    }

    pub fn locate(self, file: &str, text: &str) -> CourseError {
        let line =
            |span: Range<usize>| 1 + text.bytes().take(span.start).filter(|b| *b == b'\n').count();
        CourseError { file: file.to_owned(), line: self.span.map(line), message: self.message }
    }
}

/// How serde words an unknown key or choice.
static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^unknown (field|variant) `(.*?)`, expected (.*)").expect("a valid pattern")
});

impl From<toml::de::Error> for Invalid {
    fn from(error: toml::de::Error) -> Self {
        let message = match UNKNOWN.captures(error.message()).map(|found| found.extract().1) {
            Some(["field", key, expected]) => {
                let known = expected.split('`').skip(1).step_by(2);
                format!("unknown key `{key}`; the nearest valid key is `{}`", nearest(key, known))
            }
            Some([_, value, expected]) => format!("unknown value `{value}`; expected {expected}"),
            None => error.message().replace("missing field", "missing key"),
        };
        Self { span: error.span(), message }
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |other: &str| strsim::jaro_winkler(&word.to_lowercase(), other);
    known.max_by(|x, y| likeness(x).total_cmp(&likeness(y))).unwrap_or_default()
}
