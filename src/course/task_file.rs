//! One `[[assignment.task]]` table as it is written, and its checks.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::named_files::{self, NamedFiles, read_for};
use super::program::{FigureRule, Preset, pattern};
use super::speed::SpeedEntry;
use super::values::{Define, DeviceSpecs, Header, TimeLimit};
use super::{
    KernelTask, MarkedTask, Points, ProgramTask, Reference, RepoPath, SourceDigest, Task, TaskKind,
};
use crate::api::Api;
use crate::launch::LaunchRequest;
use crate::messages::Language;
use crate::problem::{BuiltIn, Parameter, Posed, Precision, Settings};
use crate::text::{decode_source, is_identifier};
use crate::toml_file::{Invalid, List};

const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskEntry {
    pub id: Spanned<String>,
    points: Option<Points>,
    timeout: Option<TimeLimit>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    pub manual: bool,
    device: Option<DeviceSpecs>,

    problem: Option<Spanned<String>>,
    source: Option<Spanned<List<RepoPath>>>,
    template: Option<Spanned<List<String>>>,
    kernel: Option<Spanned<String>>,
    args: Option<Spanned<Vec<String>>>,
    defines: Option<Spanned<BTreeMap<String, Define>>>,
    include_dirs: Option<Spanned<List<RepoPath>>>,
    launch: Option<Spanned<String>>,
    pipeline: Option<Spanned<bool>>,
    median_error: Option<Spanned<f64>>,
    p99_error: Option<Spanned<f64>>,
    max_bins: Option<Spanned<u32>>,
    requires_local_memory: Option<Spanned<bool>>,
    faster_than: Option<Spanned<String>>,
    headers: Option<BTreeMap<String, Header>>,
    precision: Option<Spanned<Precision>>,
    speed: Option<SpeedEntry>,
    reference: Option<Spanned<List<String>>>,

    build: Option<Spanned<List<String>>>,
    run: Option<Spanned<String>>,
    expect: Option<Spanned<List<String>>>,
    forbid: Option<Spanned<List<String>>>,
    ignore: Option<Spanned<List<String>>>,
    api: Option<Spanned<Api>>,
    tolerate_crash: Option<Spanned<bool>>,
    preset: Option<Spanned<Preset>>,
    section: Option<Spanned<String>>,
    baseline: Option<Spanned<String>>,
    figures: Option<BTreeMap<Spanned<String>, FigureRule>>,
}

fn refuse<T>(value: &Option<Spanned<T>>, why: &str) -> Result<(), Invalid> {
    value.as_ref().map_or(Ok(()), |value| Err(Invalid::at(value, why)))
}

fn items<T: Clone>(list: &Option<Spanned<List<T>>>) -> Vec<T> {
    list.as_ref().map(|list| list.get_ref().0.clone()).unwrap_or_default()
}

impl TaskEntry {
    /// `device` is the assignment's.
    pub fn check(
        self,
        device: Option<&DeviceSpecs>,
        files: &dyn NamedFiles,
    ) -> Result<Task, Invalid> {
        let kind = match (&self.problem, &self.source, &self.run) {
            (Some(problem), Some(source), _) => {
                TaskKind::Kernel(Box::new(self.kernel_task(problem, source, files)?))
            }
            (None, None, Some(run)) => TaskKind::Program(Box::new(self.program_task(run)?)),
            _ => {
                return Err(Invalid::at(
                    &self.id,
                    "a task needs `problem` and `source`, or `run`, or `manual = true`",
                ));
            }
        };
        Ok(Task {
            id: self.id.into_inner(),
            points: self.points.unwrap_or(Points::ONE),
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |limit| limit.0),
            optional: self.optional,
            device: self
                .device
                .as_ref()
                .or(device)
                .map(|specs| specs.0.clone())
                .unwrap_or_default(),
            kind,
        })
    }

    pub fn check_manual(&self) -> Result<MarkedTask, Invalid> {
        let why = "a person marks a `manual` task, so nothing is built or run for it";
        if self.problem.is_some() || self.speed.is_some() {
            return Err(Invalid::at(&self.id, why));
        }
        refuse(&self.source, why)?;
        [&self.build, &self.expect, &self.forbid]
            .into_iter()
            .try_for_each(|key| refuse(key, why))?;
        refuse(&self.run, why)?;
        let (id, points) = (self.id.get_ref().clone(), self.points.unwrap_or(Points::ONE));
        Ok(MarkedTask { id, points, most_points: points, optional: self.optional, manual: true })
    }

    pub fn private_files(&self) -> Vec<String> {
        let own = self.problem.iter().filter(|_| self.built_in().is_none());
        own.map(|folder| folder.get_ref().clone()).chain(items(&self.reference)).collect()
    }

    fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::named(self.problem.as_ref()?.get_ref())
    }

    pub fn check_rival(&self, tasks: &[Self]) -> Result<(), Invalid> {
        let is_rival = |other: &Self| {
            Some(&other.id) == self.faster_than.as_ref()
                && other.id != self.id
                && other.problem == self.problem
        };
        match tasks.iter().any(is_rival) {
            true => Ok(()),
            false => {
                refuse(&self.faster_than, "expected the id of another task with the same problem")
            }
        }
    }

    fn program_task(&self, run: &Spanned<String>) -> Result<ProgramTask, Invalid> {
        let why = "this key belongs to a task with a `problem`";
        refuse(&self.template, why)?;
        refuse(&self.kernel, why)?;
        refuse(&self.args, why)?;
        refuse(&self.defines, why)?;
        refuse(&self.include_dirs, why)?;
        refuse(&self.launch, why)?;
        refuse(&self.pipeline, why)?;
        refuse(&self.requires_local_memory, why)?;
        refuse(&self.faster_than, why)?;
        refuse(&self.reference, why)?;
        if self.headers.is_some() || self.speed.is_some() {
            return Err(Invalid::at(
                &self.id,
                "`headers` and `speed` belong to a task with a `problem`",
            ));
        }
        self.settings()?;
        self.check_patterns()?;
        let commands = items(&self.build).into_iter().chain([run.get_ref().clone()]);
        if commands.into_iter().any(|command| {
            command.trim().is_empty() || command.contains('\0') || command.len() > MAX_COMMAND_BYTES
        }) {
            return Err(Invalid::at(
                &self.id,
                format!("a command is a text of up to {MAX_COMMAND_BYTES} bytes"),
            ));
        }
        let preset = self.preset.as_ref().map(|preset| preset.get_ref().task()).unwrap_or_default();
        let mut task = ProgramTask {
            build: items(&self.build),
            run: run.get_ref().clone(),
            api: self.api.clone().map(Spanned::into_inner),
            expect: items(&self.expect),
            forbid: items(&self.forbid),
            ignore: items(&self.ignore),
            tolerate_crash: self.tolerate_crash.clone().is_some_and(Spanned::into_inner),
            section: self.section.clone().map(Spanned::into_inner).or(preset.section),
            baseline: self.baseline.clone().map(Spanned::into_inner).or(preset.baseline),
            ..preset
        };
        self.figures.iter().flatten().try_for_each(|(name, rule)| task.add_figure(name, rule))?;
        if task.tolerate_crash
            && task.expect.is_empty()
            && !task.figures.values().any(FigureRule::is_bounded)
        {
            refuse(
                &self.tolerate_crash,
                "this needs an `expect` or a bound on a figure, to show that the checks were passed",
            )?;
        }
        Ok(task)
    }

    fn check_patterns(&self) -> Result<(), Invalid> {
        for list in [&self.expect, &self.forbid, &self.ignore].into_iter().flatten() {
            for text in &list.get_ref().0 {
                pattern(text).map_err(|error| Invalid::at(list, error))?;
            }
        }
        let mut single = [&self.section, &self.baseline].into_iter().flatten();
        single.try_for_each(|text| {
            pattern(text.get_ref()).map(drop).map_err(|error| Invalid::at(text, error))
        })
    }

    fn kernel_task(
        &self,
        problem: &Spanned<String>,
        source: &Spanned<List<RepoPath>>,
        files: &dyn NamedFiles,
    ) -> Result<KernelTask, Invalid> {
        let why = "this key belongs to a program task, which has no `problem`";
        refuse(&self.build, why)?;
        refuse(&self.run, why)?;
        refuse(&self.expect, why)?;
        refuse(&self.forbid, why)?;
        refuse(&self.ignore, why)?;
        refuse(&self.api, why)?;
        refuse(&self.tolerate_crash, why)?;
        refuse(&self.preset, why)?;
        refuse(&self.section, why)?;
        refuse(&self.baseline, why)?;
        refuse(&self.figures.iter().flatten().next().map(|(name, _)| name.clone()), why)?;

        let sources = source.get_ref().0.clone();
        if sources.is_empty() || sources.iter().any(|source| source.api().is_none()) {
            return Err(Invalid::at(source, Api::EXTENSIONS));
        }
        let kernel = self.kernel.as_ref().unwrap_or(&self.id);
        if !is_identifier(kernel.get_ref()) {
            return Err(Invalid::at(
                kernel,
                "this can't be a kernel's name; set `kernel` to a C identifier",
            ));
        }
        if let Some(dirs) = &self.include_dirs
            && dirs.get_ref().0.iter().any(|dir| dir.as_str().contains(char::is_whitespace))
        {
            return Err(Invalid::at(dirs, "OpenCL compilers take no include folder with a space"));
        }
        let (problem, settings) = (named_files::problem(problem, files)?, self.settings()?);
        let posed = problem.pose(settings).map_err(Invalid::Elsewhere)?;
        if let Some(launch) = &self.launch {
            LaunchRequest::parse(launch.get_ref(), &posed.shapes.sizes())
                .map_err(|error| Invalid::at(launch, error.describe(Language::English)))?;
        }
        Ok(KernelTask {
            problem,
            settings,
            sources,
            templates: self.templates(files)?,
            kernel: kernel.get_ref().clone(),
            args: self.args(&posed)?,
            defines: self.defines()?,
            include_dirs: items(&self.include_dirs),
            launch: self.launch.clone().map(Spanned::into_inner),
            requires_local_memory: self
                .requires_local_memory
                .clone()
                .is_some_and(Spanned::into_inner),
            faster_than: self.faster_than.clone().map(Spanned::into_inner),
            headers: self.headers(files)?,
            speed: self.speed.as_ref().map(|speed| speed.check(posed.unit)).transpose()?,
            references: self.references(files)?,
            pipeline: self.pipeline.clone().map(Spanned::into_inner),
        })
    }

    fn settings(&self) -> Result<Settings, Invalid> {
        let mut settings = Settings::default();
        let tolerance = &mut settings.tolerance;
        for (entry, limit) in
            [(&self.median_error, &mut tolerance.median), (&self.p99_error, &mut tolerance.p99)]
        {
            if self.built_in() != Some(BuiltIn::Matmul) {
                refuse(entry, "only `matmul` has limits on relative errors")?;
            }
            match entry.as_ref().map(|entry| *entry.get_ref()) {
                Some(value) if value.is_finite() && value > 0.0 => *limit = value,
                _ => refuse(entry, "expected a number above 0, such as 1e-3")?,
            }
        }
        if self.built_in() != Some(BuiltIn::Matmul) {
            refuse(&self.precision, "only `matmul` has a precision")?;
        }
        settings.precision = self.precision.clone().map(Spanned::into_inner).unwrap_or_default();
        if self.built_in() != Some(BuiltIn::Histogram) {
            refuse(&self.max_bins, "only `histogram` has bins")?;
        }
        match self.max_bins.as_ref().map(|bins| *bins.get_ref()) {
            Some(bins @ 4..=65_536) => settings.max_bins = bins,
            _ => refuse(&self.max_bins, "expected from 4 to 65536 bins")?,
        }
        Ok(settings)
    }

    fn templates(&self, files: &dyn NamedFiles) -> Result<Vec<SourceDigest>, Invalid> {
        let Some(templates) = &self.template else { return Ok(Vec::new()) };
        let digest = |path: &String| Ok(SourceDigest::of(&read_for(templates, path, files)?));
        templates.get_ref().0.iter().map(digest).collect()
    }

    fn references(&self, files: &dyn NamedFiles) -> Result<Vec<Reference>, Invalid> {
        let Some(paths) = &self.reference else { return Ok(Vec::new()) };
        let reference = |path: &String| {
            let api = Api::of_file(path).ok_or_else(|| Invalid::at(paths, Api::EXTENSIONS))?;
            Ok(Reference { api, source: decode_source(&read_for(paths, path, files)?) })
        };
        paths.get_ref().0.iter().map(reference).collect()
    }

    fn headers(&self, files: &dyn NamedFiles) -> Result<BTreeMap<String, String>, Invalid> {
        let Some(headers) = &self.headers else { return Ok(BTreeMap::new()) };
        if headers.len() > MAX_HEADERS {
            return Err(Invalid::at(&self.id, format!("a task has at most {MAX_HEADERS} headers")));
        }
        let header = |(name, header): (&String, &Header)| {
            if !(1..256).contains(&name.len())
                || name.contains(|c: char| c.is_control() || "\"<>".contains(c))
            {
                return Err(Invalid::at(
                    &self.id,
                    format!("no `#include` can name the header {name:?}"),
                ));
            }
            let text = match header {
                Header::Text(text) => decode_source(text.as_bytes()),
                Header::File { file } => decode_source(&read_for(&self.id, file, files)?),
            };
            match text.contains('\0') {
                true => Err(Invalid::at(&self.id, format!("the header `{name}` is not text"))),
                false => Ok((name.clone(), text)),
            }
        };
        headers.iter().map(header).collect()
    }

    fn args(&self, posed: &Posed) -> Result<Vec<String>, Invalid> {
        let names: Vec<String> = posed.parameters.iter().map(|p| p.name.to_owned()).collect();
        let Some(args) = &self.args else { return Ok(names) };
        let given = args.get_ref();
        let is_used_rightly = |parameter: &Parameter| {
            let uses = given.iter().filter(|name| *name == parameter.name).count();
            uses == 1 || (uses == 0 && !parameter.is_essential())
        };
        if given.iter().all(|name| names.contains(name))
            && posed.parameters.iter().all(is_used_rightly)
        {
            return Ok(given.clone());
        }
        let names = names.join(", ");
        Err(Invalid::at(
            args,
            format!(
                "expected each of {names} once, in any order; inputs and outputs can't be left out"
            ),
        ))
    }

    fn defines(&self) -> Result<BTreeMap<String, String>, Invalid> {
        let Some(defines) = &self.defines else { return Ok(BTreeMap::new()) };
        let define = |(name, value): (&String, &Define)| match is_identifier(name) {
            true => Ok((name.clone(), value.0.clone())),
            false => Err(Invalid::at(defines, format!("`{name}` can't be a macro's name"))),
        };
        defines.get_ref().iter().map(define).collect()
    }
}
