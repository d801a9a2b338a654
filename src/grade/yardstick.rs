//! The rate of each problem's reference kernel, measured once per device and driver.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::gate::Gate;
use super::solo::Solo;
use super::timing::is_settled;
use super::{Grading, Station};
use crate::course::{Api, Assignment, KernelTask, Limits, Task, TaskKind};
use crate::device::Device;
use crate::messages::say;
use crate::problem::Problem;

/// Raise it when the timed shapes or the way of timing change, so that old rates are not reused.
const METHOD: u32 = 1;
const TIMEOUT: Duration = Duration::from_secs(20);

macro_rules! built_in {
    ($name:literal) => {
        (
            $name,
            [
                (Api::Cuda, include_str!(concat!("../../kernels/references/", $name, ".cu"))),
                (Api::OpenCl, include_str!(concat!("../../kernels/references/", $name, ".cl"))),
            ],
        )
    };
}

/// The references of one job. Each is looked up or measured by whichever lane first asks for it.
pub struct Yardsticks<'a> {
    grading: &'a Grading<'a>,
    station: Station<'a>,
    pub device: &'a Device,
    gate: &'a Gate,
    rates: Mutex<HashMap<String, Arc<OnceLock<Rate>>>>,
}

/// An error is for staff alone, since it may quote a private source.
type Rate = Result<f64, String>;

impl<'a> Yardsticks<'a> {
    pub fn new(
        grading: &'a Grading,
        station: Station<'a>,
        device: &'a Device,
        gate: &'a Gate,
    ) -> Self {
        Self { grading, station, device, gate, rates: Mutex::default() }
    }

    pub fn has_reference(&self, task: &Task, kernel: &KernelTask) -> bool {
        self.reference(task, kernel).is_some()
    }

    /// Never call it inside the gate: it may have to wait for a measurement.
    pub fn rate(&self, task: &Task, kernel: &KernelTask) -> Rate {
        let (reference, station) =
            self.reference(task, kernel).ok_or("no reference is in an API that the device has")?;
        let what = (
            METHOD,
            reference.api,
            &station.device.facts.id,
            &station.device.facts.driver,
            reference.source,
            &reference.task.kind,
        );
        let key = hex::encode(Sha256::digest(
            serde_json::to_vec(&what).map_err(|error| error.to_string())?,
        ));
        let file: Option<PathBuf> =
            station.host.cache.as_ref().map(|cache| cache.join("yardsticks").join(&key));
        let rate = self
            .rates
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let measure = || {
            (self.grading.progress)(
                &task.id,
                &say!(self.grading.assignment.language, "progress-reference"),
            );
            let assignment =
                Assignment { limits: Limits::default(), ..self.grading.assignment.clone() };
            let timing = reference.judge(
                assignment,
                self.grading,
                (station, self.gate),
                |judge, attempt| judge.timing(attempt),
            );
            let timing = timing
                .inspect_err(|why| tracing::warn!(task = task.id, "the reference failed: {why}"))?;
            // A CPU's times never settle, and a GPU's don't while another program uses it.
            if let Some(file) =
                file.as_ref().filter(|_| station.device.is_cpu() || is_settled(&timing))
                && let Err(error) = keep(file, timing.rate)
            {
                tracing::warn!("cannot keep a reference's rate in {}: {error}", file.display());
            }
            Ok(timing.rate)
        };
        rate.get_or_init(|| file.as_deref().and_then(recall).map_or_else(measure, Ok)).clone()
    }

    /// The one in the submission's own API, or else the first that the device can run.
    fn reference<'k>(
        &self,
        task: &Task,
        kernel: &'k KernelTask,
    ) -> Option<(Solo<'k>, Station<'a>)> {
        let (name, ours) = match kernel.problem {
            Problem::Transpose => built_in!("transpose"),
            Problem::Matmul => built_in!("matmul"),
            Problem::Histogram => built_in!("histogram"),
        };
        // Only what bears on the rate stays, so that tasks share one measurement.
        let mut posed = KernelTask {
            sources: Vec::new(),
            templates: Vec::new(),
            include_dirs: Vec::new(),
            requires_local_memory: false,
            faster_than: None,
            speed: None,
            references: Vec::new(),
            ..kernel.clone()
        };
        let mut sources: Vec<_> =
            kernel.references.iter().map(|own| (own.api, own.source.as_str())).collect();
        if sources.is_empty() {
            sources.extend(ours);
            posed.args =
                kernel.posed().parameters().iter().map(|known| known.name.to_owned()).collect();
            (posed.kernel, posed.launch) = (name.to_owned(), None);
            (posed.defines, posed.headers, posed.settings.tolerance) = Default::default();
        }
        sources.sort_by_key(|(api, _)| *api != self.station.device.api);
        let (device, source) = sources
            .into_iter()
            .find_map(|(api, source)| Some((self.device.through(api)?, source)))?;
        let task = Task {
            timeout: task.timeout.max(TIMEOUT),
            kind: TaskKind::Kernel(Box::new(posed)),
            ..task.clone()
        };
        Some((Solo { task, api: device.api, source }, Station { device, ..self.station }))
    }
}

fn recall(file: &Path) -> Option<f64> {
    let rate: f64 = std::fs::read_to_string(file).ok()?.trim().parse().ok()?;
    (rate.is_normal() && rate > 0.0).then_some(rate)
}

fn keep(file: &Path, rate: f64) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{rate}")?;
    draft.persist(file).map(drop).map_err(|error| error.error)
}
