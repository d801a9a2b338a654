//! Which of the course's assignments a repository has, whatever it is called now.

use anyhow::Result;
use jiff::Timestamp;

use super::Service;
use crate::course::Course;
use crate::store::{Repository, SeenRepository};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CourseRepo {
    /// On the forge.
    pub name: String,
    /// The latest of its names that the course file has. Empty if it has none.
    pub in_course: String,
}

impl CourseRepo {
    pub fn new(Repository { name, names }: Repository, course: &Course) -> Self {
        let listed = names.into_iter().find(|name| course.assignments_in(name).next().is_some());
        Self { name, in_course: listed.unwrap_or_default() }
    }
}

impl Service {
    /// `found_as` is a name by which the forge led us to it.
    pub async fn meet_repository(
        &self,
        seen: &SeenRepository,
        at: Timestamp,
        found_as: Option<&str>,
    ) -> Result<CourseRepo> {
        let course = self.course.get();
        let is_wanted = course.assignments_in(found_as.unwrap_or(&seen.name)).next().is_some();
        Ok(CourseRepo::new(
            self.store.meet_repository((seen, at), found_as, is_wanted).await?,
            &course,
        ))
    }
}
