//! Builds a submission, with no device, on top of its base's finished build.

use std::fs::File;
use std::time::{Instant, UNIX_EPOCH};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::errors::{self, BuildError};
use super::shelf::Shelf;
use super::workspace::{Outcome, Overlay, Purpose, SCRIPT, Visit};
use super::{describe, lacking, unwritable};
use crate::course::{FileKind, Limits, ProgramTask, RepoPath, Task, TaskKind};
use crate::grade::edits::{changes, listing_of_base};
use crate::grade::lanes::cores;
use crate::grade::{Fault, Files, Grading, Host, Listed, MAX_FILE_BYTES, Mode, Tree, too_large};
use crate::messages::say;
use crate::report::{Finding, FindingKind, Verdict};
use crate::sandbox::{Ending, Exit, Limit};

/// Warnings may fill far more than a program may print, and the error comes after them.
const MIN_OUTPUT_LIMIT: u64 = 64 << 20;
const MAX_PARALLEL_COMPILERS: usize = 4;

pub struct Build {
    pub log: String,
    pub result: Result<NamedTempFile, (Verdict, Finding)>,
}

pub struct Builder<'a> {
    grading: &'a Grading<'a>,
    host: &'a Host,
    shelf: &'a Shelf,
    commands: &'a [String],
    /// Whose name the progress is shown under.
    task: &'a str,
}

fn name_of(limit: Limit) -> String {
    format!("limit {limit:?}")
}

impl<'a> Builder<'a> {
    pub fn new(
        (task, program): (&'a Task, &'a ProgramTask),
        grading: &'a Grading,
        host: &'a Host,
        shelf: &'a Shelf,
    ) -> Self {
        Self { grading, host, shelf, commands: &program.build, task: &task.id }
    }

    pub fn build(&self) -> Result<Build, Fault> {
        let (Grading { source, base, .. }, language) =
            (self.grading, self.grading.assignment.language);
        let Some(files) = source.list()? else {
            return Ok(Build {
                log: String::new(),
                result: Err((Verdict::ResourceLimit, too_large(language))),
            });
        };
        let (mut cached, mut changed, mut base_lacks) =
            (None, files.keys().cloned().collect(), None);
        if let Some(base) = base.filter(|_| !self.commands.is_empty()) {
            let before = listing_of_base(base)?;
            if let Some((path, _)) = before.iter().find(|(_, file)| file.is_too_large()) {
                let message = say!(language, "unsupported-file", file = path.as_str());
                let finding = Finding::error(FindingKind::Unsupported, message);
                return Ok(Build { log: String::new(), result: Err((Verdict::Unjudged, finding)) });
            }
            (cached, base_lacks) = self.cache_of(base, &before)?;
            let edited = changes((*source, &files), (base, &before))?;
            // A link has the time of its target, so no build tool would see that it is new.
            let is_link = |path| files.get(path).is_some_and(|file| file.mode == Mode::Link);
            // An object that the base built would stand in for its source.
            let is_gone =
                |path: &RepoPath| !files.contains_key(path) && path.kind() == FileKind::Source;
            cached = cached.filter(|_| !edited.iter().any(|path| is_link(path) || is_gone(path)));
            if cached.is_some() {
                changed = edited;
            }
        }

        (self.grading.progress)(self.task, &say!(language, "progress-building"));
        let (started, mut overlay) = (Instant::now(), Overlay::of(*source, &files, &changed)?);
        overlay.stale = self.stale_targets(&files, &changed);
        let mut built = self.shelf.draft().map_err(unwritable)?;
        let Ending { exit, output } =
            match self.visit(Purpose::Build, cached, overlay, &mut built)? {
                Outcome::Ended(ending) => ending,
                Outcome::Lacks(tool) => {
                    return Ok(Build { log: String::new(), result: Err(lacking(&tool, language)) });
                }
            };
        let seconds = format!("{:.1}", started.elapsed().as_secs_f64());
        (self.grading.progress)(self.task, &say!(language, "progress-built", seconds = seconds));
        let result = match exit {
            Exit::Code(0) => Ok(built),
            Exit::Exceeded(limit) => {
                let (verdict, finding) =
                    describe::limit(limit, &self.limits(), self.limits().build, true, language);
                Err(if base_lacks == Some(name_of(limit)) {
                    let message = say!(language, "unsupported-build", why = finding.message);
                    (Verdict::Unjudged, Finding::error(FindingKind::Unsupported, message))
                } else {
                    (verdict, finding)
                })
            }
            _ => Err(self.explain(&output, exit, &files, base_lacks)?),
        };
        let left_out = files.iter().filter(|(_, file)| file.is_too_large());
        let note = |(path, file): (&RepoPath, &Listed)| {
            let (path, mebibytes) = (path.as_str(), MAX_FILE_BYTES >> 20);
            match file.mode {
                Mode::LeftOut => {
                    say!(language, "build-folder-left-out", folder = path, files = file.size) + "\n"
                }
                _ => say!(language, "build-left-out", file = path, mebibytes = mebibytes) + "\n",
            }
        };
        Ok(Build {
            log: left_out.map(note).chain([errors::without_root(&output)]).collect(),
            result,
        })
    }

    /// Any target may be gone once a file is removed, or one that can hold build rules is changed.
    /// What the tasks run is always made again.
    fn stale_targets(&self, files: &Files, changed: &[RepoPath]) -> String {
        let keeps_rules = |path: &RepoPath| {
            files.contains_key(path) && matches!(path.kind(), FileKind::Source | FileKind::Document)
        };
        if !changed.iter().all(keeps_rules) {
            return "all".to_owned();
        }
        let commands = self.grading.assignment.tasks.iter().filter_map(|task| match &task.kind {
            TaskKind::Program(program) => Some(&program.run),
            TaskKind::Kernel(_) => None,
        });
        let is_apart = |c: char| !c.is_alphanumeric() && !"._+-".contains(c);
        commands.flat_map(|command| command.split(is_apart)).collect::<Vec<_>>().join(" ")
    }

    fn explain(
        &self,
        log: &str,
        exit: Exit,
        files: &Files,
        base_lacks: Option<String>,
    ) -> Result<(Verdict, Finding), Fault> {
        let (language, last_step) =
            (self.grading.assignment.language, errors::last_step(log, self.commands));
        let Some(error) = errors::first(last_step, files) else {
            let message = say!(language, "build-failed-silently", cause = describe::cause(exit));
            let finding = Finding::error(FindingKind::Compile, message);
            return Ok((
                Verdict::CompileError,
                finding.with_detail(describe::last_lines(last_step)),
            ));
        };
        if base_lacks.as_ref() == Some(&error.message) {
            let finding =
                Finding::error(FindingKind::Unsupported, say!(language, "unsupported-library"));
            return Ok((Verdict::Unjudged, finding.with_detail(Some(error.context))));
        }
        Ok((Verdict::CompileError, error.into_finding(self.grading.source, language)?))
    }

    /// The base's workspace, unless its build met a limit, and what it lacked: that limit, or a library.
    fn cache_of(
        &self,
        base: &dyn Tree,
        files: &Files,
    ) -> Result<(Option<File>, Option<String>), Fault> {
        let (shelf, key) = (self.shelf, self.key(base, files)?);
        let _lock = shelf.lock(&key).map_err(unwritable)?;
        if shelf.base(&key).is_none() {
            (self.grading.progress)(
                self.task,
                &say!(self.grading.assignment.language, "progress-building-base"),
            );
            let mut built = shelf.draft().map_err(unwritable)?;
            let outcome = self.visit(
                Purpose::BuildBase,
                None,
                Overlay::of(base, files, files.keys())?,
                &mut built,
            )?;
            let Outcome::Ended(Ending { exit, output }) = outcome else { return Ok((None, None)) };
            if !matches!(exit, Exit::Code(code) if code != 125) {
                tracing::warn!(
                    ?exit,
                    "the base's build did not finish, so every submission is built from nothing"
                );
                built.as_file().set_len(0).map_err(unwritable)?;
            }
            let lacks = match exit {
                Exit::Exceeded(limit) => Some(name_of(limit)),
                _ => errors::first(errors::last_step(&output, self.commands), files)
                    .filter(BuildError::is_missing_library)
                    .map(|error| error.message),
            };
            std::fs::write(shelf.path(&key, "lacks"), lacks.unwrap_or_default())
                .map_err(unwritable)?;
            built.as_file().sync_all().map_err(unwritable)?;
            built.persist(shelf.path(&key, "base")).map_err(|error| unwritable(error.error))?;
        }
        let cached =
            shelf.base(&key).filter(|file| file.metadata().is_ok_and(|facts| facts.len() > 0));
        Ok((
            cached,
            std::fs::read_to_string(shelf.path(&key, "lacks"))
                .ok()
                .filter(|message| !message.is_empty()),
        ))
    }

    /// Changes with anything that the base's build depends on.
    fn key(&self, base: &dyn Tree, files: &Files) -> Result<String, Fault> {
        let changed_at = |path: &std::path::Path| {
            path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()
        };
        let build = &self.host.seen.tools.build;
        let packages = [
            "/etc/ld.so.cache",
            "/var/lib/dpkg/status",
            "/usr/bin",
            "/usr/include",
            "/usr/local/include",
        ]
        .map(Into::into);
        let system = match self.host.sandbox.image() {
            Some(image) => image.digest.clone(),
            None => format!(
                "{:?}",
                packages
                    .iter()
                    .chain(&build.toolchain)
                    .map(|path| changed_at(path))
                    .collect::<Vec<_>>()
            ),
        };
        let mut hash = Sha256::new_with_prefix(format!(
            "{:?}",
            (SCRIPT, system, build, self.commands, self.limits())
        ));
        for (path, file) in files {
            hash.update(format!("{:?}", (path, file)));
            if file.id.is_none() {
                hash.update(Sha256::digest(base.content(path)?));
            }
        }
        Ok(hex::encode(hash.finalize()))
    }

    fn limits(&self) -> Limits {
        let limits = self.grading.assignment.limits;
        Limits {
            memory: limits.build_memory,
            disk: limits.build_disk,
            output: limits.output.max(MIN_OUTPUT_LIMIT),
            ..limits
        }
    }

    fn visit(
        &self,
        purpose: Purpose,
        cached: Option<File>,
        overlay: Overlay,
        built: &mut NamedTempFile,
    ) -> Result<Outcome, Fault> {
        let mut access = self.host.seen.tools.build.clone();
        let parallel = cores().min(MAX_PARALLEL_COMPILERS).to_string();
        access.environment.push(("CMAKE_BUILD_PARALLEL_LEVEL".to_owned(), parallel));
        let (commands, limits) = (self.commands, self.limits());
        let visit = Visit {
            purpose,
            commands,
            cached,
            overlay,
            files: Vec::new(),
            access: &access,
            limits,
            time: limits.build,
        };
        visit.pay(self.grading, self.host, built)
    }
}
