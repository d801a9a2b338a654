//! Draws the map of a wrong output, which a finding's detail holds as text.

use std::sync::LazyLock;

use askama::Template;
use askama::filters::HtmlSafe;
use regex::Regex;

use crate::messages::{Language, say};
use crate::report::{FindingKind, WordedFinding};

/// The launch, the map, and the legend's name of the output and size of a block.
static MAP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\A(.*?)\n\n((?:[.+#_]+\n)+)(\w+)[^\n]*?(\d+×\d+)").expect("a valid pattern")
});

#[derive(Template)]
#[template(path = "picture.html")]
pub struct Picture {
    language: Language,
    launch: String,
    scale: String,
    rows: usize,
    columns: usize,
    /// For each state of a block, its class, its name and the outline of all its blocks.
    areas: Vec<(&'static str, String, String)>,
}

impl HtmlSafe for Picture {}

impl Picture {
    pub fn of(finding: &WordedFinding, language: Language) -> Option<Self> {
        let detail = finding.detail.as_ref().filter(|_| {
            matches!(finding.kind, FindingKind::Mismatch | FindingKind::UnwrittenOutput)
        })?;
        let (_, [launch, map, name, block]) = MAP.captures(detail)?.extract();
        let area = |(sign, class, name)| {
            let places = map
                .lines()
                .enumerate()
                .flat_map(|(y, row)| row.match_indices(sign).map(move |(x, _)| (x, y)));
            (class, name, places.map(|(x, y)| format!("M{x} {y}h1v1h-1z")).collect())
        };
        Some(Self {
            language,
            launch: launch.replace('\n', "; "),
            scale: say!(language, "page-map-scale", name = name, block = block),
            rows: map.lines().count(),
            columns: map.lines().next()?.len(),
            areas: [
                ('.', "right", say!(language, "page-map-right")),
                ('+', "partly", say!(language, "page-map-partly")),
                ('#', "wrong", say!(language, "page-map-wrong")),
                ('_', "unwritten", say!(language, "page-map-unwritten")),
            ]
            .map(area)
            .into(),
        })
    }
}
