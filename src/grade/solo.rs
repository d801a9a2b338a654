//! Judges a kernel that is ours or the course's, as if it were a submission of one task.

use super::gate::Gate;
use super::judge::Judge;
use super::layers::Lone;
use super::{Attempt, Grading, Station};
use crate::course::{Assignment, Task};

pub struct Solo {
    pub task: Task,
    pub kernel: Lone,
}

impl Solo {
    /// It has inputs of its own, so that nothing it leaves behind could be of use to a student.
    pub fn judge<T>(
        &self,
        assignment: Assignment,
        grading: &Grading,
        (station, gate): (Station, &Gate),
        work: impl FnOnce(&Judge, &Attempt) -> T,
    ) -> T {
        let attempt = Attempt {
            task: self.task.id.clone(),
            source: self.kernel.path.clone(),
            notes: Vec::new(),
        };
        let seed = grading.seed.child("known kernel");
        let grading = Grading {
            assignment: &Assignment { tasks: vec![self.task.clone()], ..assignment },
            source: &self.kernel,
            base: None,
            seed,
            cancel: grading.cancel.clone(),
            progress: &|_, _| {},
            echo: None,
        };
        work(&Judge { grading: &grading, station, gate, answers: &Default::default() }, &attempt)
    }
}
