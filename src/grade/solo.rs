//! Judges a kernel that is ours or the course's, as if it were a submission of one task.

use super::gate::Gate;
use super::judge::Judge;
use super::{Attempt, Entry, Fault, Files, Grading, Listed, Mode, Station, Tree};
use crate::course::{Api, Assignment, RepoPath, Task};

pub struct Solo<'a> {
    pub task: Task,
    pub api: Api,
    pub source: &'a str,
}

impl Solo<'_> {
    fn path(&self) -> RepoPath {
        RepoPath::ROOT.join(&format!("known.{}", self.api.extension())).unwrap_or(RepoPath::ROOT)
    }

    /// It has inputs of its own, so that nothing it leaves behind could be of use to a student.
    pub fn judge<T>(
        &self,
        assignment: Assignment,
        grading: &Grading,
        (station, gate): (Station, &Gate),
        work: impl FnOnce(&Judge, &Attempt) -> T,
    ) -> T {
        let attempt =
            Attempt { task: self.task.id.clone(), source: self.path(), notes: Vec::new() };
        let seed = grading.seed.child("known kernel");
        let grading = Grading {
            assignment: &Assignment { tasks: vec![self.task.clone()], ..assignment },
            source: self,
            base: None,
            seed,
            cancel: grading.cancel.clone(),
            progress: &|_, _| {},
            echo: None,
        };
        work(&Judge { grading: &grading, station, gate }, &attempt)
    }
}

impl Tree for Solo<'_> {
    fn list(&self) -> Result<Option<Files>, Fault> {
        Ok(Some(
            [(self.path(), Listed { mode: Mode::File, size: self.source.len() as u64, id: None })]
                .into(),
        ))
    }

    fn content(&self, _: &RepoPath) -> Result<Vec<u8>, Fault> {
        Ok(self.source.into())
    }

    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        Ok(if *path == self.path() { Entry::File(self.source.into()) } else { Entry::Absent })
    }
}
