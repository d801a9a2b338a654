//! Places a pull request in the course, whether a delivery or a listing showed it.

use anyhow::Result;

use crate::course::{Assignment, Course};
use crate::messages::say;
use crate::office::Office;
use crate::report::markdown::prose;
use crate::store::{Note, Observation, Placement, Receipt, Source};

const MAX_BRANCHES_NAMED: usize = 20;

pub async fn take(office: &Office, source: Source, seen: &Observation) -> Result<Receipt> {
    let course = office.course.get();
    let in_repo: Vec<_> = course.assignments_in(&seen.repo).collect();
    let assignment = in_repo.iter().copied().find(|known| known.branch == seen.base_branch);
    let is_student = |login: &str| !course.lists_as_staff(login) && !login.ends_with("[bot]");
    let note = match assignment {
        _ if !seen.author.as_ref().is_some_and(|author| is_student(&author.login)) => None,
        Some(assignment) => wrong_title(&course, assignment, seen),
        None => Some(wrong_branch(&course, &in_repo, seen)),
    };
    let is_course_repo = !in_repo.is_empty();
    let placement = Placement { is_course_repo, assignment, note: note.filter(|_| is_course_repo) };
    office.store.accept(source, seen, &placement).await
}

fn wrong_branch(course: &Course, in_repo: &[&Assignment], seen: &Observation) -> Note {
    let branches =
        in_repo.iter().take(MAX_BRANCHES_NAMED).map(|known| format!("`{}`", known.branch));
    let branches = branches.collect::<Vec<_>>().join(" / ");
    let branch = seen.base_branch.replace('`', "'");
    let text = say!(course.language, "note-wrong-branch", branch = branch, branches = branches);
    Note { topic: "branch".to_owned(), body: prose(&text) }
}

fn wrong_title(course: &Course, assignment: &Assignment, seen: &Observation) -> Option<Note> {
    let rule = course.scheme(&assignment.id)?.title.as_ref();
    let rule = rule.filter(|rule| !rule.pattern.is_match(seen.title.trim()))?;
    let form = rule.example.as_deref().unwrap_or(rule.pattern.as_str()).replace('`', "'");
    Some(Note {
        topic: "title".to_owned(),
        body: prose(&say!(course.language, "note-title", form = form)),
    })
}
