//! One student's history and marks: as staff see them, and as the student does.

use askama::Template;
use axum::response::Redirect;
use serde::Deserialize;

use super::decide::MarkPanel;
use super::labels;
use super::page::{Asked, Failure, Page, render};
use super::records::AuditTable;
use super::viewer::{Posted, Viewer};
use crate::marks::{MarkCalculation, Student, StudentId, wording};
use crate::messages::say;
use crate::store::{AuditFilter, Scope};

const AUDIT_ENTRIES_SHOWN: u32 = 20;

#[derive(Template)]
#[template(path = "student.html")]
struct StudentPage<'a> {
    viewer: &'a Viewer,
    student: &'a Student,
    panels: Vec<MarkPanel<'a>>,
    audit: AuditTable<'a>,
}

pub async fn show(viewer: Viewer, Asked(name, _): Asked<String>) -> Page {
    viewer.require(Scope::Read)?;
    let service = viewer.service();
    let ledger = service.ledger(service.student(&name).await?).await?;
    let (student, here) = (&ledger.student, format!("/students/{}", ledger.student.id));
    let panel = |scheme| MarkPanel::new(&viewer, student, ledger.calculation(scheme), &here);
    let filter = AuditFilter {
        student: Some(student.id),
        limit: AUDIT_ENTRIES_SHOWN,
        ..AuditFilter::default()
    };
    let audit = AuditTable::new(&viewer, service.store.audit(&filter).await?).await?;
    render(StudentPage {
        viewer: &viewer,
        student,
        panels: viewer.course.schemes.iter().map(panel).collect(),
        audit,
    })
}

#[derive(Deserialize)]
pub struct Update {
    on_leaderboard: bool,
}

pub async fn update(
    Asked(id, _): Asked<StudentId>,
    Posted(viewer, update): Posted<Update>,
) -> Result<Redirect, Failure> {
    viewer
        .service()
        .store
        .set_on_leaderboard(id, update.on_leaderboard, viewer.require(Scope::Grade)?)
        .await?;
    Ok(Redirect::to(&format!("/students/{id}")))
}

#[derive(Template)]
#[template(path = "own_work.html")]
struct OwnWork<'a> {
    viewer: &'a Viewer,
    calculations: Vec<MarkCalculation<'a>>,
}

pub async fn show_own(viewer: &Viewer) -> Page {
    let ledger = match viewer.identity.as_ref().and_then(|identity| identity.student) {
        Some(student) => Some(viewer.service().ledger(student).await?),
        None => None,
    };
    let calculations = ledger
        .iter()
        .flat_map(|ledger| viewer.course.schemes.iter().map(|scheme| ledger.calculation(scheme)));
    render(OwnWork {
        viewer,
        calculations: calculations
            .filter(|calculation| !calculation.submissions.is_empty())
            .collect(),
    })
}
