//! The course in force, which follows its file. A broken file changes nothing.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::sync::Mutex;

use super::{Office, Refusal};
use crate::course::Course;
use crate::store::hash;

pub(super) const FILE_ACTOR: &str = "course file";
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// Refuses a course that this server can't run.
pub type Vet = Box<dyn Fn(&Course) -> Result<()> + Send + Sync>;

pub struct LiveCourse {
    path: PathBuf,
    vet: Vet,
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

impl LiveCourse {
    pub fn new(path: PathBuf, course: Course, vet: Vet) -> Self {
        let state =
            RwLock::new(State { course: Arc::new(course), refusal: None, named_files: Vec::new() });
        Self { path, vet, state, reloading: Mutex::new(()) }
    }

    pub fn get(&self) -> Arc<Course> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).course.clone()
    }

    pub fn refusal(&self) -> Option<String> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).refusal.clone()
    }

    /// Whether the course changed.
    fn load(&self) -> Result<bool, String> {
        let (loaded, named_files) = Course::load_listing_files(&self.path);
        let vetted = loaded
            .map_err(anyhow::Error::from)
            .and_then(|course| (self.vet)(&course).map(|()| course));
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        state.named_files = named_files;
        state.refusal = vetted.as_ref().err().map(|error| format!("{error:#}"));
        let course = vetted.map_err(|error| format!("{error:#}"))?;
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

impl Office {
    pub async fn reload_course(&self, actor: &str) -> Result<(), Refusal> {
        let _turn = self.course.reloading.lock().await;
        match tokio::task::block_in_place(|| self.course.load()) {
            Ok(is_new) => {
                if is_new {
                    tracing::info!("the course file is reloaded");
                }
                Ok(self.note_course(actor).await.context("cannot record the new course")?)
            }
            Err(why) => {
                tracing::error!("the course file is refused, and the old one stays: {why}");
                Err(Refusal::Invalid(format!("{why}; the old course stays in force")))
            }
        }
    }

    pub(super) async fn note_course(&self, actor: &str) -> Result<()> {
        let course = self.course.get();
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
