//! The course in force, which follows its file. A broken file changes nothing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{Refusal, Service, templates};
use crate::course::{Course, CourseFiles, Reading, Template};
use crate::store::{Store, hash};

pub(super) const FILE_ACTOR: &str = "course file";
const SAVED_COURSE: &str = "course_files";
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// Refuses a course that this server can't run.
pub type Validate = Box<dyn Fn(&Course) -> Result<()> + Send + Sync>;

pub struct LiveCourse {
    path: PathBuf,
    validate: Validate,
    state: RwLock<State>,
    reloading: Mutex<()>,
}

struct State {
    course: Arc<Course>,
    /// Why the file on disk is not the course in force.
    refusal: Option<String>,
    /// Those that the file on disk names.
    named_files: Vec<PathBuf>,
}

/// The last course that was accepted.
#[derive(Serialize, Deserialize)]
struct Saved {
    files: CourseFiles,
    /// For each assignment.
    templates: Vec<Option<Template>>,
}

/// Returns the course, which it also saves, and the paths that it depends on.
async fn load(
    path: &Path,
    validate: &Validate,
    store: &Store,
) -> (Result<Course, Refusal>, Vec<PathBuf>) {
    let Reading { course, files, mut paths } = tokio::task::block_in_place(|| Course::read(path));
    let accept = async {
        let mut course = course.map_err(Refusal::invalid)?;
        validate(&course).map_err(|error| Refusal::invalid(format!("{error:#}")))?;
        templates::attach(&mut course, store, &mut paths).await?;
        let templates = course.assignments.iter().map(|it| it.template.clone()).collect();
        let saved =
            serde_json::to_string(&Saved { files, templates }).context("cannot save the course")?;
        store.save_setting(SAVED_COURSE, &saved).await?;
        Ok(course)
    };
    (accept.await, paths)
}

impl LiveCourse {
    /// If the file is refused, the last course that was accepted is in force.
    pub async fn open(path: PathBuf, validate: Validate, store: &Store) -> Result<Self, Refusal> {
        let (loaded, named_files) = load(&path, &validate, store).await;
        let (course, refusal) = match loaded {
            Err(Refusal::Invalid(why)) => {
                let saved =
                    Self::saved(&path, store).await?.filter(|course| validate(course).is_ok());
                let course = saved.ok_or(Refusal::Invalid(why.clone()))?;
                tracing::error!("the course file is refused, and the old one stays: {why}");
                (course, Some(why))
            }
            loaded => (loaded?, None),
        };
        let state = RwLock::new(State { course: Arc::new(course), refusal, named_files });
        Ok(Self { path, validate, state, reloading: Mutex::new(()) })
    }

    pub async fn saved(path: &Path, store: &Store) -> Result<Option<Course>> {
        let Some(saved) = store.setting(SAVED_COURSE).await? else { return Ok(None) };
        let Saved { files, templates } = serde_json::from_str(&saved)?;
        Ok(Course::from_copy(path, &files).ok().map(|mut course| {
            let count = course.assignments.len();
            (0..count)
                .zip(templates)
                .for_each(|(index, template)| course.set_template(index, template));
            course
        }))
    }

    pub fn get(&self) -> Arc<Course> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).course.clone()
    }

    pub fn refusal(&self) -> Option<String> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).refusal.clone()
    }

    /// Whether the course changed.
    async fn reload(&self, store: &Store) -> Result<bool, Refusal> {
        let (loaded, named_files) = load(&self.path, &self.validate, store).await;
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        state.named_files = named_files;
        state.refusal = loaded.as_ref().err().map(Refusal::to_string);
        let course = loaded?;
        let is_new = fingerprint(&course) != fingerprint(&state.course);
        if is_new {
            state.course = Arc::new(course);
        }
        Ok(is_new)
    }

    fn stamp(&self) -> Vec<Option<(SystemTime, u64)>> {
        let named = self.state.read().unwrap_or_else(PoisonError::into_inner).named_files.clone();
        let stamp = |path: &PathBuf| {
            let facts = std::fs::metadata(path).ok()?;
            Some((facts.modified().ok()?, facts.len()))
        };
        [&self.path].into_iter().chain(&named).map(stamp).collect()
    }
}

/// It covers the files that the course file names too.
fn fingerprint(course: &Course) -> String {
    hash(format!("{course:?}"))
}

impl Service {
    pub async fn reload_course(&self, actor: &str) -> Result<(), Refusal> {
        let _turn = self.course.reloading.lock().await;
        match self.course.reload(&self.store).await {
            Ok(is_new) => {
                if is_new {
                    tracing::info!("the course file is reloaded");
                }
                Ok(self.note_course(actor).await.context("cannot record the new course")?)
            }
            Err(Refusal::Failed(error)) => Err(error.into()),
            Err(why) => {
                tracing::error!("the course file is refused, and the old one stays: {why}");
                Err(Refusal::Invalid(format!("{why}; the old course stays in force")))
            }
        }
    }

    pub(super) async fn note_course(&self, actor: &str) -> Result<()> {
        let course = self.course.get();
        self.store.note_assignments(&course.assignments, actor).await?;
        self.store.fill_in_maxima(&course.schemes).await?;
        self.store.note_course(&fingerprint(&course), &course.staff, actor).await
    }

    /// Reloads the file once a change to it has come to rest, since half of one may be valid.
    pub async fn follow_course_file(&self) {
        let (mut loaded, mut last) = (None, self.course.stamp());
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let now = self.course.stamp();
            if now == last && loaded.as_ref() != Some(&now) {
                match self.reload_course(FILE_ACTOR).await {
                    Err(Refusal::Failed(error)) => tracing::error!("{error:#}"),
                    _ => loaded = Some(now.clone()),
                }
            }
            last = now;
        }
    }
}
