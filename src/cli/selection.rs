//! The assignments and tasks that `--assignment` and `--task` choose.

use super::{Failure, usage};
use crate::course::{Assignment, Course};

pub struct Selection<'a> {
    pub assignment: Option<&'a str>,
    pub tasks: &'a [String],
}

impl Selection<'_> {
    /// Never empty. Each has only the chosen tasks.
    pub fn all_in(&self, course: &Course) -> Result<Vec<Assignment>, Failure> {
        let mut chosen = course.assignments.clone();
        if let Some(id) = self.assignment {
            require("assignment", id, chosen.iter().map(|assignment| &assignment.id))?;
            chosen.retain(|assignment| assignment.id == id);
        }
        for id in self.tasks {
            require(
                "task",
                id,
                chosen.iter().flat_map(|assignment| &assignment.tasks).map(|task| &task.id),
            )?;
        }
        if !self.tasks.is_empty() {
            chosen.iter_mut().for_each(|assignment| {
                assignment.tasks.retain(|task| self.tasks.contains(&task.id))
            });
            chosen.retain(|assignment| !assignment.tasks.is_empty());
        }
        Ok(chosen)
    }
}

fn require<'a>(
    what: &str,
    id: &str,
    known: impl Iterator<Item = &'a String>,
) -> Result<(), Failure> {
    let known: Vec<&str> = known.map(String::as_str).collect();
    match known.contains(&id) {
        true => Ok(()),
        false => Err(usage(format!("there is no {what} `{id}`; choose from {}", known.join(", ")))),
    }
}
