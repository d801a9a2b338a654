//! The class's marks as CSV, plain or for a learning platform to import.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Mark, MarkState, Student};
use crate::course::{Points, Scheme};
use crate::text::named;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Plain,
    Canvas,
    Moodle,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Options {
    #[param(inline)]
    pub format: Format,
    /// Also give marks that wait for approval.
    pub provisional: bool,
    /// Start with a byte order mark, by which Excel knows UTF-8.
    pub bom: bool,
}

/// Also after `;`, where a spreadsheet that is set to semicolons starts a cell.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|[;\t\r\n])([\s\x22]*[=+\-@＝＋－＠])").expect("a valid pattern")
});

/// Each row's marks are in the order of `schemes`.
pub fn export<'a>(
    schemes: &[Scheme],
    rows: impl Iterator<Item = (&'a Student, &'a [Mark])>,
    options: Options,
) -> csv::Result<Vec<u8>> {
    let start = if options.bom { "\u{feff}" } else { "" };
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from(start));
    let mut write = |who: &[&str], marks: Vec<String>, last: &[&str]| {
        let cells =
            who.iter().copied().chain(marks.iter().map(String::as_str)).chain(last.iter().copied());
        writer.write_record(cells.map(|cell| FORMULA.replace_all(cell, "$1'$2").into_owned()))
    };
    let ids = schemes.iter().map(|scheme| scheme.id.clone()).collect();
    match options.format {
        Format::Plain => {
            write(&["github_username", "name", "identifier"], ids, &["total", "notes"])?
        }
        Format::Moodle => write(&["ID number", "Email address", "Full name"], ids, &[])?,
        Format::Canvas => {
            write(&["Student", "ID", "SIS User ID", "SIS Login ID", "Section"], ids, &[])?;
            let possible = schemes.iter().map(|scheme| scheme.max_points().to_string()).collect();
            write(&["Points Possible", "", "", "", ""], possible, &[])?;
        }
    }
    // A platform refuses a file with students that it doesn't know.
    for (student, marks) in rows.filter(|(who, _)| who.on_roster || options.format == Format::Plain)
    {
        let given = |mark: &Mark| {
            mark.points.filter(|_| mark.state == MarkState::Final || options.provisional)
        };
        let cells = marks
            .iter()
            .map(|mark| given(mark).map(|points| points.to_string()).unwrap_or_default());
        let [login, name, identifier, email, section] =
            [&student.login, &student.name, &student.identifier, &student.email, &student.section]
                .map(|field| field.as_deref().unwrap_or_default());
        match options.format {
            Format::Plain => {
                let total: Points = marks.iter().filter_map(given).sum();
                write(
                    &[login, name, identifier],
                    cells.collect(),
                    &[&total.to_string(), &notes(student, marks)],
                )?
            }
            Format::Moodle => write(&[identifier, email, student.label()], cells.collect(), &[])?,
            Format::Canvas => {
                write(&[student.label(), "", identifier, email, section], cells.collect(), &[])?
            }
        }
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// Why a cell is empty though work was handed in.
fn notes(student: &Student, marks: &[Mark]) -> String {
    let open =
        marks.iter().filter(|mark| !matches!(mark.state, MarkState::Missing | MarkState::Final));
    let open = open.map(|mark| format!("{} is {}", mark.assignment, named(mark.state)));
    let unlisted = (!student.on_roster).then(|| "not on the roster".to_owned());
    unlisted.into_iter().chain(open).collect::<Vec<_>>().join(", ")
}
