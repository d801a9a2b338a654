use encoding_rs::{WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use proptest::prelude::*;

use super::*;

fn entry(login: &str, name: &str, identifier: &str) -> Entry {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Entry {
        login: given(login),
        name: given(name),
        identifier: given(identifier),
        ..Entry::default()
    }
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref(), None).unwrap_err().to_string()
}

proptest! {
    #![proptest_config(crate::seeded_cases(600))]
    #[test]
    fn every_way_of_saving_a_roster_reads_alike(
        (names, code_page) in prop::sample::select(vec![
            (["Образец, Первый", "Образец Ёж", "Sample Three"], WINDOWS_1251),
            (["Échantillon, Un", "Müster Größe", "Sample Three"], WINDOWS_1252), (["Przykład, Łukasz", "Wzór Żółć Błażej", "Sample Three"], WINDOWS_1250), (["Ukázka, První", "Příklad Čtvrtý Řádek", "Sample Three"], WINDOWS_1250), ]),
        encoding in 0..6,
        separator in prop::sample::select(vec![",", ";", "\t"]),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        header in prop::sample::select(vec![
            ["github_username", "name", "identifier"], ["GITHUB", " Name ", "ID"], ["Login", "NAME", "id"], ["username", "Student", "id"],
            ["GitHub Username", "Full name", "Student ID"],
        ]),
        above in prop::sample::select(vec!["", "sep=;\n", "GPU course, spring; all groups\n\n", "GitHub\n,,\n"]),
        prefix in prop::sample::select(vec!["", "@", " https://github.com/", "github.com/"]),
        order in Just([0, 1, 2]).prop_shuffle(),
        has_gaps in any::<bool>(),
    ) {
        let logins = [format!("{prefix}sample-1"), format!("{prefix}Sample-2"), String::new()];
        let students = [0, 1, 2].map(|n| [&*logins[n], names[n], ["007", "s2", "s3"][n]]);
        let quote = |cell: &str| if cell.contains(',') { format!("\"{cell}\"") } else { cell.to_owned() };
        let line = |cells: &[&str; 3]| order.map(|index| quote(cells[index])).join(separator);
        let gap = if has_gaps { format!("{separator}\n\n{separator}{separator}\n") } else { "\n".to_owned() };
        let lines: Vec<_> = [header].iter().chain(&students).map(line).collect();
        let text = format!("{above}{}", lines.join(&gap)).replace('\n', line_end);
        let marked = format!("\u{feff}{text}");
        let bytes: Vec<u8> = match encoding {
            0 => text.into(),
            1 => marked.into(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            4 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => code_page.encode(&text).0.into(),
        };
        let entries = vec![entry("sample-1", names[0], "007"), entry("Sample-2", names[1], "s2"), entry("", names[2], "s3")];
        // Nothing in a file says that it is UTF-16, but a byte order mark.
let roster = parse(&bytes, (encoding == 4).then_some("utf-16le"));
prop_assert_eq!(roster.map(|roster| (roster.entries, roster.skipped)), Ok((entries, vec![])));
    }

    #[test]
    fn no_file_panics(tail in prop::collection::vec(prop::sample::select(b"a\"\n\r,;\t \xff\xc3\0@/".to_vec()), 0..40)) {
        let outcome = parse(&[b"login,name,id\n", &tail[..]].concat(), None);
        prop_assert!(outcome.is_err() || outcome.is_ok_and(|roster| !roster.entries.is_empty()));
    }
}

#[test]
fn each_skipped_row_is_named_with_its_reason() {
    let text = "Class list\nlogin,name,id\nsample-1,One,1\n\n\n@SAMPLE-1,One,1\nnot a login,Two,2\n,Total,\nsample-4,Four, Sample,4\nlogin,name,id\nn/a,Five,=\"005\"\n";
    let roster = parse(text.as_bytes(), None).unwrap();
    assert_eq!(roster.entries, [entry("sample-1", "One", "1"), entry("", "Five", "005")]);
    let skipped: Vec<_> =
        roster.skipped.iter().map(|row| format!("{} {:.28}", row.row, row.reason)).collect();
    assert_eq!(
        skipped,
        [
            "6 it repeats row 3",
            "7 `not a login` is not a GitHu",
            "8 it has neither a login nor a",
            "9 it has more cells than the h",
            "10 it repeats the header"
        ]
    );
}

#[test]
fn a_classroom_export_brings_its_account_ids_and_an_email_can_be_the_identifier() {
    let text = "\"email\",\"github_username\",\"github_id\",\"First name\",\"Last name\"\ns@example.com,sample-1,42,Sample,One\n";
    let email = Some("s@example.com".to_owned());
    let expected =
        Entry { account_id: Some(42), email, ..entry("sample-1", "Sample One", "s@example.com") };
    assert_eq!(parse(text.as_bytes(), None).unwrap().entries, [expected]);
}

#[test]
fn what_a_spreadsheet_adds_is_no_part_of_the_class() {
    let roster = parse(b"login;id\n;-\na;1,001\nb;1 002\nc;1003.0\nTotal;3006\n", None).unwrap();
    assert_eq!(
        roster.entries,
        [entry("a", "", "1001"), entry("b", "", "1002"), entry("c", "", "1003")]
    );
    assert_eq!(roster.skipped.iter().map(|skipped| skipped.row).collect::<Vec<_>>(), [2, 6]);
}

#[test]
fn an_ambiguous_file_is_refused_with_its_cause() {
    for (text, cause) in [
        ("login,id\na,1\nA,2", "rows 2 and 3 have the login `a`"),
        ("login,id\na,1\nb,1", "rows 2 and 3 have the identifier `1`"),
        ("github,login\na,a\nb,c", "`github` and `login` mean the same, but differ in row 3"),
        ("login,id\na,1.23457E+11", "rounded the identifier in row 2"),
        ("login,name\na,\"One\nb,Two\n", "quotation mark in row 2"),
        ("name,id\nOne,1", "no header was found"),
        ("", "no header was found"),
        ("login,name\n", "no student below"),
        ("PK\x03\x04", "workbook"),
    ] {
        assert!(refusal(text).contains(cause), "{text}: {}", refusal(text));
    }
    assert!(
        refusal(format!("login\n{}", "a\n".repeat(MAX_ROWS + 1))).contains("at most 20000 rows")
    );
}

#[test]
fn the_answer_names_the_columns_that_were_used_and_ignored() {
    let read = |text: &str| {
        let Roster { columns, entries, .. } = parse(text.as_bytes(), None).unwrap();
        let used: Vec<_> = columns.used.into_iter().map(|column| column.header).collect();
        let logins: Vec<_> = entries.into_iter().filter_map(|entry| entry.login).collect();
        [used, columns.ignored, logins].map(|words| words.join(" "))
    };
    assert_eq!(
        read(
            "username,first_name,email,shoe,role\nsample-1,One,a@example.com,4,student\nsample-ta,Two,b@example.com,5,ta\n"
        ),
        ["username first_name email role", "shoe", "sample-1"]
    );
    assert_eq!(read("Username,GitHub\ns123,sample-1\n"), ["GitHub", "Username", "sample-1"]);
}
