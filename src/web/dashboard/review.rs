//! Steps through an assignment's submissions, with the code beside the mark.

use askama::Template;
use serde::{Deserialize, Serialize};

use super::decide::MarkPanel;
use super::labels;
use super::listing::{Findings, Sources};
use super::page::{Asked, Page, render};
use super::viewer::Viewer;
use crate::marks::{MarkState, Student, StudentId};
use crate::messages::say;
use crate::report::FindingKind;
use crate::service::{Record, Refusal};
use crate::store::{Run, Scope};
use crate::text::named;

#[derive(Deserialize)]
pub struct View {
    student: Option<StudentId>,
    only: Option<Only>,
    finding: Option<FindingKind>,
    task: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    WaitingForStaff,
    Flagged,
    Late,
}

impl Only {
    const ALL: [Self; 3] = [Self::WaitingForStaff, Self::Flagged, Self::Late];
}

impl View {
    fn takes(&self, record: &Record, index: usize) -> bool {
        let (mark, result) = (&record.marks[index], record.results[index].as_ref());
        let is = |only| match only {
            Only::WaitingForStaff => mark.awaits_approval() || mark.state == MarkState::Unmarked,
            Only::Flagged => result.is_some_and(|digest| digest.flags > 0),
            Only::Late => mark.days_late() > 0,
        };
        let has = |kind| {
            let mut tasks = result.iter().flat_map(|digest| &digest.tasks);
            tasks.any(|task| {
                self.task.as_ref().is_none_or(|id| *id == *task.id)
                    && task.findings.iter().any(|(found, _)| *found == kind)
            })
        };
        mark.state != MarkState::Missing && self.only.is_none_or(is) && self.finding.is_none_or(has)
    }
}

#[derive(Template)]
#[template(path = "review.html")]
struct Review<'a> {
    viewer: &'a Viewer,
    assignment: &'a str,
    view: &'a View,
    /// From 1.
    position: usize,
    of: usize,
    previous: Option<String>,
    next: Option<String>,
    case: Option<Case<'a>>,
}

struct Case<'a> {
    student: &'a Student,
    panel: MarkPanel<'a>,
    run: Option<&'a Run>,
    findings: Findings<'a>,
    sources: Sources<'a>,
}

pub async fn show(viewer: Viewer, Asked(assignment, view): Asked<String, View>) -> Page {
    viewer.require(Scope::Read)?;
    let (service, class) = (viewer.service(), viewer.service().class().await?);
    let index = class
        .course
        .schemes
        .iter()
        .position(|scheme| scheme.id == assignment)
        .ok_or(Refusal::NotFound("assignment"))?;
    // The one in hand keeps their place, even once a decision has taken them out of the filter.
    let mut line = class.by_name();
    line.retain(|record| view.takes(record, index) || Some(record.student.id) == view.student);
    let at = line.iter().position(|record| Some(record.student.id) == view.student).unwrap_or(0);
    let link = |at: usize| line.get(at).map(|record| viewer.with("student", record.student.id));
    let (previous, next) = (at.checked_sub(1).and_then(link), link(at + 1));
    let page = Review {
        viewer: &viewer,
        assignment: &assignment,
        view: &view,
        position: at + 1,
        of: line.len(),
        previous,
        next,
        case: None,
    };
    let (Some(record), Some(here)) = (line.get(at), link(at)) else { return render(page) };

    let ledger = service.ledger(record.student.id).await?;
    let mut panel = MarkPanel::new(
        &viewer,
        &ledger.student,
        ledger.calculation(&class.course.schemes[index]),
        &here,
    );
    panel.onward = Some(page.next.clone().unwrap_or(here));
    let run = match &panel.mark.counted {
        Some(counted) => Some(service.run(counted.run).await?),
        None => None,
    };
    let sources = Sources::of(&viewer, run.as_ref()).await?;
    let findings = Findings::of(&viewer, run.as_ref(), &sources);
    render(Review {
        case: Some(Case { student: &ledger.student, panel, run: run.as_ref(), findings, sources }),
        ..page
    })
}
