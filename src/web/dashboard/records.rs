//! The long lists: runs, and the audit log.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use askama::filters::HtmlSafe;
use serde::Deserialize;
use serde_json::Value;

use super::labels;
use super::page::{Asked, Page, render};
use super::viewer::Viewer;
use crate::marks::{Student, StudentId};
use crate::messages::say;
use crate::policy::RunState;
use crate::store::{Action, AuditEntry, AuditFilter, Run, RunFilter, RunId, Scope};
use crate::text::named;

const PAGE: u32 = 50;
const STATES: [RunState; 6] = [
    RunState::Queued,
    RunState::Running,
    RunState::Done,
    RunState::Fault,
    RunState::Superseded,
    RunState::Cancelled,
];

#[derive(Deserialize)]
pub struct View {
    before: Option<i64>,
    student: Option<StudentId>,
    #[serde(default)]
    assignment: String,
    state: Option<RunState>,
}

impl View {
    fn assignment(&self) -> Option<String> {
        Some(self.assignment.clone()).filter(|id| !id.is_empty())
    }
}

/// Cuts a list that was fetched one past a page, and says where the next starts.
fn cut<T>(items: &mut Vec<T>, id: impl Fn(&T) -> i64) -> Option<i64> {
    let has_more = items.len() > PAGE as usize;
    items.truncate(PAGE as usize);
    items.last().filter(|_| has_more).map(id)
}

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    viewer: &'a Viewer,
    view: View,
    runs: Vec<Run>,
    next: Option<i64>,
}

pub async fn runs(viewer: Viewer, Asked((), view): Asked<(), View>) -> Page {
    viewer.require(Scope::Read)?;
    let (before, assignment, limit) = (view.before.map(RunId), view.assignment(), PAGE + 1);
    let filter = RunFilter {
        before,
        assignment,
        state: view.state,
        student: view.student,
        without_reports: true,
        limit,
        ..RunFilter::default()
    };
    let mut runs = viewer.service().store.runs(&filter).await?;
    render(RunsPage { viewer: &viewer, view, next: cut(&mut runs, |run| run.id.0), runs })
}

#[derive(Template)]
#[template(path = "audit_table.html")]
pub struct AuditTable<'a> {
    viewer: &'a Viewer,
    pub entries: Vec<AuditEntry>,
    students: HashMap<StudentId, Student>,
}

impl HtmlSafe for AuditTable<'_> {}

impl<'a> AuditTable<'a> {
    pub async fn new(viewer: &'a Viewer, entries: Vec<AuditEntry>) -> Result<Self> {
        let mut students = HashMap::new();
        for id in entries.iter().filter_map(|entry| entry.student) {
            if !students.contains_key(&id) {
                students
                    .extend(viewer.service().store.student(id).await?.map(|student| (id, student)));
            }
        }
        Ok(Self { viewer, entries, students })
    }

    fn student(&self, entry: &AuditEntry) -> Option<&Student> {
        self.students.get(&entry.student?)
    }

    fn describe(&self, entry: &AuditEntry) -> String {
        let show = |value: &Value| match value {
            Value::Null => "none".to_owned(),
            Value::Bool(shown) => if *shown { "shown" } else { "hidden" }.to_owned(),
            Value::Array(items) => items.len().to_string(),
            Value::String(text) => text
                .parse::<jiff::Timestamp>()
                .map_or_else(|_| text.clone(), |at| self.viewer.deadline(at)),
            other => other.to_string(),
        };
        match (&entry.detail, entry.action) {
            (_, Action::CourseChanged) => String::new(),
            (detail, _) if detail.get("to").is_some() => {
                let task =
                    detail["task"].as_str().map(|task| format!("{task}: ")).unwrap_or_default();
                format!("{task}{} → {}", show(&detail["from"]), show(&detail["to"]))
            }
            (detail, _) => {
                let fields = detail
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| !value.is_boolean());
                fields
                    .map(|(name, value)| format!("{name}: {}", show(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        }
    }
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    viewer: &'a Viewer,
    view: View,
    table: AuditTable<'a>,
    next: Option<i64>,
}

pub async fn audit(viewer: Viewer, Asked((), view): Asked<(), View>) -> Page {
    viewer.require(Scope::Read)?;
    let filter = AuditFilter {
        student: view.student,
        assignment: view.assignment(),
        action: None,
        before: view.before,
        limit: PAGE + 1,
    };
    let mut entries = viewer.service().store.audit(&filter).await?;
    let next = cut(&mut entries, |entry| entry.id);
    render(AuditPage {
        viewer: &viewer,
        view,
        table: AuditTable::new(&viewer, entries).await?,
        next,
    })
}
