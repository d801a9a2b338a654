//! One `[[assignment.task]]` table as it is written, and its checks.

mod kernel;
mod program;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::named_files::NamedFiles;
use super::program::{FigureRule, Preset};
use super::speed::SpeedEntry;
use super::values::{Define, DeviceSpecs, Header, TimeLimit};
use super::{MarkedTask, Points, RepoPath, Task, TaskKind};
use crate::api::Api;
use crate::problem::{BuiltIn, Precision};
use crate::toml_file::{Invalid, List};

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

        [&self.build, &self.expect, &self.forbid]
            .into_iter()
            .try_for_each(|key| refuse(key, why))?;
        refuse(&self.run, why)?;
        let (id, points) = (self.id.get_ref().clone(), self.points.unwrap_or(Points::ONE));
        Ok(MarkedTask {
            id,
            points,
            most_points: points,
            optional: self.optional,
            manual: true,
            sources: items(&self.source),
        })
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
}
