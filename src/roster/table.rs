//! Finds the table in a roster file: its encoding, its separator, its header and its columns.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1251, WINDOWS_1252};

use super::{MAX_ROWS, Unreadable, read_login};
use crate::text::printable;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_ROWS: usize = 50;
const MAX_CELL_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Login,
    AccountId,
    Name,
    FirstName,
    LastName,
    Identifier,
    Email,
    Section,
}

impl Field {
    fn headed(header: &str) -> Option<Self> {
        let letters: String = header.chars().filter(|c| c.is_alphanumeric()).collect();
        Some(match &*letters.to_lowercase() {
            "githubusername" | "github" | "login" | "githublogin" => Self::Login,
            "githubid" => Self::AccountId,
            "name" | "fullname" => Self::Name,
            "firstname" => Self::FirstName,
            "lastname" | "surname" => Self::LastName,
            "identifier" | "id" | "studentid" | "idnumber" => Self::Identifier,
            "email" | "emailaddress" => Self::Email,
            "section" | "group" => Self::Section,
            _ => return None,
        })
    }
}

pub struct Row {
    pub line: u64,
    cells: Vec<String>,
    /// A cell runs on over lines that look like rows.
    has_open_quote: bool,
}

pub struct Table {
    header: Row,
    fields: Vec<Option<Field>>,
    /// Those below the header that are not blank.
    pub rows: Vec<Row>,
}

impl Table {
    pub fn read(bytes: &[u8], charset: Option<&str>) -> Result<Self, Unreadable> {
        let text = decode(bytes, charset)?.replace("\r\n", "\n").replace('\r', "\n");
        let header_by = |separator| {
            let mut top =
                rows(&text, separator).take(MAX_TITLE_ROWS).map(|row| (known(&row), row.line));
            let (first_known, first_line) = top.find(|(known, _)| *known > 0)?;
            // A title may be just "GitHub".
            let wider = top.find(|(known, _)| first_known == 1 && *known > 1);
            let (known, line) = wider.unwrap_or((first_known, first_line));
            Some((known, separator, line))
        };
        let found =
            SEPARATORS.into_iter().rev().filter_map(header_by).max_by_key(|(known, ..)| *known);
        let mut below = found.into_iter().flat_map(|(_, separator, line)| {
            rows(&text, separator).skip_while(move |row| row.line < line)
        });
        let header = below.next().ok_or_else(|| {
            Unreadable("no header was found: a column must be named `github_username`, `github` or `login`".to_owned())
        })?;
        let rows: Vec<Row> = below.take(MAX_ROWS + 1).collect();
        if rows.len() > MAX_ROWS {
            return Err(Unreadable(format!("a roster has at most {MAX_ROWS} rows")));
        }
        if let Some(row) = rows.iter().find(|row| row.has_open_quote) {
            return Err(Unreadable(format!(
                "a quotation mark in row {} is never closed",
                row.line
            )));
        }
        let fields = header.cells.iter().map(|cell| Field::headed(cell)).collect();
        Ok(Self { header, fields, rows })
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.contains(&Some(field))
    }

    pub fn flaw_of(&self, row: &Row) -> Option<String> {
        let is_long = |(cell, field): (&String, &Option<Field>)| {
            field.is_some() && cell.chars().count() > MAX_CELL_CHARS
        };
        if row.cells.iter().map(|cell| Field::headed(cell)).eq(self.fields.iter().copied()) {
            Some("it repeats the header".to_owned())
        } else if row.cells.iter().skip(self.fields.len()).any(|cell| !cell.is_empty()) {
            Some("it has more cells than the header; put quotation marks around a name that holds the separator".to_owned())
        } else if row.cells.iter().zip(&self.fields).any(is_long) {
            Some(format!("a cell is longer than {MAX_CELL_CHARS} characters"))
        } else {
            None
        }
    }

    /// Several columns may hold one field, if they agree.
    pub fn cell(&self, row: &Row, field: Field) -> Result<Option<String>, Unreadable> {
        let is_filled = |(index, cell): &(usize, &String)| {
            self.fields.get(*index) == Some(&Some(field)) && !cell.is_empty()
        };
        let mut filled = row.cells.iter().enumerate().filter(is_filled);
        let Some((first, value)) = filled.next() else { return Ok(None) };
        let plain = |text: &str| read_login(text).unwrap_or_else(|| text.to_owned()).to_lowercase();
        match filled.find(|(_, other)| plain(other) != plain(value)) {
            None => Ok(Some(value.clone())),
            Some((second, _)) => Err(Unreadable(format!(
                "the columns `{}` and `{}` mean the same, but differ in row {}; rename the one that should be ignored",
                self.header.cells[first], self.header.cells[second], row.line
            ))),
        }
    }
}

/// How many of its cells are known headers, if one is the login's.
fn known(row: &Row) -> usize {
    let fields: Vec<_> = row.cells.iter().filter_map(|cell| Field::headed(cell)).collect();
    if fields.contains(&Field::Login) { fields.len() } else { 0 }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let row = move |record: csv::StringRecord| {
        let position = record.position()?;
        // The reader's position is before any empty lines that it passed.
        let empty =
            text.bytes().skip(position.byte() as usize).take_while(|byte| *byte == b'\n').count();
        let rest = text.get(position.byte() as usize..)?;
        let runs_on = |cell: &str| {
            cell.split_once('\n').is_some_and(|(_, below)| below.contains(char::from(separator)))
        };
        let is_unclosed = |cell: &str| cell.contains('\n') && rest.ends_with(cell);
        Some(Row {
            line: position.line() + empty as u64,
            has_open_quote: record.iter().any(|cell| {
                is_unclosed(cell)
                    || (runs_on(cell)
                        && cell.matches(char::from(separator)).count() >= record.len().max(3))
            }),
            cells: record.iter().map(clean).collect(),
        })
    };
    reader
        .into_records()
        .flatten()
        .filter_map(row)
        .filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

/// Also undoes `="007"`, by which exports keep leading zeros, and quotes after a space.
fn clean(cell: &str) -> String {
    let cell = printable(cell).split_whitespace().collect::<Vec<_>>().join(" ");
    let quoted =
        cell.strip_prefix("=\"").or(cell.strip_prefix('"')).and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|inner| !inner.contains('"')).map_or_else(|| cell.clone(), str::to_owned)
}

fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String, Unreadable> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Unreadable("this is a workbook; save it as CSV".to_owned()));
    }
    let named = charset.map(|label| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| {
            Unreadable(format!("`{}` is no known encoding", crate::text::one_line(label, 40)))
        })
    });
    let zeros = |start| bytes.iter().skip(start).step_by(2).filter(|byte| **byte == 0).count();
    let encoding = match named.transpose()? {
        _ if zeros(1) > zeros(0) + bytes.len() / 16 => UTF_16LE,
        _ if zeros(0) > zeros(1) + bytes.len() / 16 => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        // Clients say UTF-8 of any text.
        Some(named) if named != UTF_8 => named,
        _ => code_page(bytes),
    };
    // A byte order mark outranks all that.
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, used, true) => {
            Err(Unreadable(format!("this is not valid {}; save it as UTF-8", used.name())))
        }
    }
}

/// Cyrillic words have no ASCII letters, and Western ones mostly do. A general detector, given
/// a handful of names, often answers with a third encoding.
fn code_page(bytes: &[u8]) -> &'static Encoding {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte >= 0xc0;
    let accented =
        bytes.split(|byte| !is_letter(byte)).filter(|word| word.len() > 1 && !word.is_ascii());
    let vote = |word: &[u8]| if word.iter().any(u8::is_ascii) { -1 } else { 1 };
    if accented.map(vote).sum::<i32>() > 0 { WINDOWS_1251 } else { WINDOWS_1252 }
}
