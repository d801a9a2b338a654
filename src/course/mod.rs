//! The instructor's course file: what is asked, and what it is worth.
//!
//! An [`Assignment`] is stored as JSON with each submission, so a field added to it needs a
//! default.

mod edits;
mod file;
mod late;
mod named_files;
mod path;
mod points;
mod program;
mod repos;
pub mod sample;
mod scheme;
mod speed;
mod task_file;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub use edits::{Edits, Policy, Treatment};
pub use late::{Amount, Cutoff, Delay, LatePolicy, Lateness};
pub use path::RepoPath;
pub use points::Points;
pub use program::{FigureRule, ProgramTask, pattern};
pub use scheme::{Counts, MarkedTask, Scheme, TitleRule, show_deadline, show_time};
pub use speed::{Bar, Speed, Tier};

use crate::api::Api;
use crate::messages::Language;
use crate::problem::{Posed, Problem, Settings};
use crate::text::decode_source;
use crate::toml_file::FileError;

#[derive(Debug, Clone)]
pub struct Course {
    pub name: String,
    pub zone: TimeZone,
    pub language: Language,
    pub staff: Vec<String>,
    pub comments: Comments,
    pub leaderboard: Audience,
    /// How many reruns a student may ask for within an hour.
    pub reruns_per_hour: u16,
    /// Never empty.
    pub assignments: Vec<Assignment>,
    /// One for each assignment, in the same order.
    pub schemes: Vec<Scheme>,
    /// One for each assignment too.
    pub samples: Vec<SampleFolders>,
    /// Where its references and its own problems were read from.
    pub private_files: Vec<PathBuf>,
}

/// What `gpugrade check` grades.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SampleFolders {
    /// The repository that students start from.
    pub template: PathBuf,
    /// These two are laid over the template.
    pub solutions: PathBuf,
    pub wrong: PathBuf,
}

impl Default for SampleFolders {
    fn default() -> Self {
        Self { template: "template".into(), solutions: "solutions".into(), wrong: "wrong".into() }
    }
}

/// What a further result does to a pull request's conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comments {
    #[default]
    Edit,
    New,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    #[default]
    Staff,
    Public,
}

impl Course {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        Self::load_listing_files(path).0
    }

    /// Also gives the paths that the outcome depends on, besides `path`.
    pub fn load_listing_files(path: &Path) -> (Result<Self, FileError>, Vec<PathBuf>) {
        let (folder, name) = (path.parent().unwrap_or(Path::new("")), path.display().to_string());
        let disk = named_files::Disk { folder, asked: Default::default() };
        let bytes = named_files::read(path).map_err(|error| FileError::whole_file(&name, error));
        let mut course = bytes.and_then(|bytes| file::parse(&name, &bytes, &disk));
        match &mut course {
            Ok(Self { samples, private_files, .. }) => {
                let samples = samples
                    .iter_mut()
                    .flat_map(|of| [&mut of.template, &mut of.solutions, &mut of.wrong]);
                samples.chain(private_files).for_each(|path| *path = folder.join(&path));
            }
            Err(error) if error.file != name => {
                error.file = folder.join(&error.file).display().to_string()
            }
            Err(_) => {}
        }
        (course, disk.asked.into_inner())
    }

    /// For a course file that names no other file.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        file::parse(name, text.as_bytes(), &|_: &str| Err(std::io::ErrorKind::NotFound.into()))
    }

    /// The first assignment that takes pull requests against this repository and branch.
    pub fn assignment_for(&self, repo: &str, branch: &str) -> Option<&Assignment> {
        self.assignments_in(repo).find(|assignment| assignment.branch == branch)
    }

    pub fn assignments_in(&self, repo: &str) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().filter(move |assignment| {
            assignment.repo.as_deref().is_some_and(|glob| repos::matches(glob, repo))
        })
    }

    pub fn assignment(&self, id: &str) -> Option<&Assignment> {
        self.assignments.iter().find(|assignment| assignment.id == id)
    }

    pub fn scheme(&self, id: &str) -> Option<&Scheme> {
        self.schemes.iter().find(|scheme| scheme.id == id)
    }

    pub fn lists_as_staff(&self, login: &str) -> bool {
        self.staff.iter().any(|listed| listed.eq_ignore_ascii_case(login))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub id: String,
    pub repo: Option<String>,
    pub branch: String,
    /// The first instant that is late.
    pub deadline: Option<Timestamp>,
    pub ragged: Ragged,
    pub language: Language,
    pub limits: Limits,
    pub sanitize: bool,
    pub severities: Severities,
    /// For a container sandbox.
    #[serde(default)]
    pub image: Option<String>,
    #[serde(default)]
    pub edits: Edits,
    /// Without those that a person marks.
    pub tasks: Vec<Task>,
}

/// What shapes that are no multiple of the work group count for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ragged {
    Required,
    #[default]
    Advice,
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Advice,
}

/// The kinds of finding whose weight the course chooses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Severities {
    pub data_race: Severity,
    pub out_of_bounds: Severity,
    pub barrier_divergence: Severity,
    pub uninitialized: Severity,
    pub small_work_group: Severity,
    pub double_precision: Severity,
    pub no_speedup: Severity,
}

impl Default for Severities {
    fn default() -> Self {
        Self {
            data_race: Severity::Error,
            out_of_bounds: Severity::Error,
            barrier_divergence: Severity::Error,
            uninitialized: Severity::Error,
            small_work_group: Severity::Advice,
            double_precision: Severity::Advice,
            no_speedup: Severity::Advice,
        }
    }
}

/// What one task may use. Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub compile: Duration,
    /// For one launch under a sanitizer.
    pub sanitize: Duration,
    pub memory: u64,
    pub processes: u32,
    pub disk: u64,
    pub output: u64,
    /// For all of a project's build commands together.
    pub build: Duration,
    pub build_memory: u64,
    pub build_disk: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            compile: Duration::from_secs(60),
            sanitize: Duration::from_secs(30),
            memory: 4 << 30,
            processes: 128,
            disk: 256 << 20,
            output: 4 << 20,
            build: Duration::from_secs(15 * 60),
            build_memory: 8 << 30,
            build_disk: 2 << 30,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub points: Points,
    /// For one launch, or one program.
    pub timeout: Duration,
    /// Its points are a bonus, and a run passes without it.
    #[serde(default)]
    pub optional: bool,
    /// A device that matches any of these may run it. None means any device.
    #[serde(default)]
    pub device: Vec<String>,
    pub kind: TaskKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Kernel(Box<KernelTask>),
    Program(Box<ProgramTask>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelTask {
    pub problem: Problem,
    pub settings: Settings,
    /// Alternatives, in order of preference.
    pub sources: Vec<RepoPath>,
    pub templates: Vec<SourceDigest>,
    pub kernel: String,
    /// The problem's parameters, in the kernel's order.
    pub args: Vec<String>,
    pub defines: BTreeMap<String, String>,
    pub include_dirs: Vec<RepoPath>,
    /// In the words of a launch comment.
    pub launch: Option<String>,
    pub requires_local_memory: bool,
    /// The id of the task that this one improves on.
    pub faster_than: Option<String>,
    /// The text of each header that the task supplies, by the name that includes it.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub speed: Option<Speed>,
    /// The course's own yardsticks, in place of ours. Students must never see them.
    #[serde(default)]
    pub references: Vec<Reference>,
    /// Whether it takes pipelines, if not as its problem says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub api: Api,
    pub source: String,
}

impl KernelTask {
    pub fn posed(&self) -> Result<Posed, FileError> {
        self.problem.pose(self.settings)
    }

    /// Only what bears on a rate, so that tasks share one measurement of their reference.
    pub fn bare(&self) -> Self {
        Self {
            sources: Vec::new(),
            templates: Vec::new(),
            include_dirs: Vec::new(),
            requires_local_memory: false,
            faster_than: None,
            speed: None,
            references: Vec::new(),
            ..self.clone()
        }
    }

    /// For a kernel that comes with the problem, and knows nothing of this task.
    pub fn for_known_kernel(&self, name: &str, posed: &Posed) -> Self {
        Self {
            kernel: name.to_owned(),
            args: posed.parameters.iter().map(|known| known.name.to_owned()).collect(),
            launch: None,
            defines: BTreeMap::new(),
            headers: BTreeMap::new(),
            settings: Settings { tolerance: Default::default(), ..self.settings },
            ..self.bare()
        }
    }
}

/// Identifies a source regardless of what an editor changes merely by saving it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceDigest(String);

impl SourceDigest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hash = Sha256::new();
        for line in decode_source(bytes).trim().lines() {
            hash.update(line.trim_end());
            hash.update("\n");
        }
        Self(hex::encode(hash.finalize()))
    }
}

#[cfg(test)]
mod tests;
