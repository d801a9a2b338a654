//! The rate of each problem's reference kernel, measured once per device and driver.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::gate::Gate;
use super::layers::Lone;
use super::solo::Solo;
use super::timing::is_settled;
use super::{Grading, Station, oracle};
use crate::api::Api;
use crate::course::{Assignment, KernelTask, Limits, Task, TaskKind};
use crate::device::Device;
use crate::messages::say;
use crate::problem::{BuiltIn, Problem};

/// Raise it when the timed shapes or the way of timing change, so that old rates are not reused.
const METHOD: u32 = 1;
const TIMEOUT: Duration = Duration::from_secs(20);

macro_rules! built_in {
    ($name:literal) => {
        [
            (Api::Cuda, include_str!(concat!("../../kernels/references/", $name, ".cu"))),
            (Api::OpenCl, include_str!(concat!("../../kernels/references/", $name, ".cl"))),
        ]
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
            reference.kernel.api,
            &station.device.facts.id,
            &station.device.facts.driver,
            &reference.kernel.source,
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
    fn reference(&self, task: &Task, kernel: &KernelTask) -> Option<(Solo, Station<'a>)> {
        let (kernel, mut sources) = references(kernel)?;
        sources.sort_by_key(|lone| lone.api != self.station.device.api);
        let (device, lone) =
            sources.into_iter().find_map(|lone| Some((self.device.through(lone.api)?, lone)))?;
        let task = Task {
            timeout: task.timeout.max(TIMEOUT),
            kind: TaskKind::Kernel(Box::new(kernel)),
            ..task.clone()
        };
        Some((Solo { task, kernel: lone }, Station { device, ..self.station }))
    }
}

/// The task's own, or else its problem's, with the task that they solve.
fn references(kernel: &KernelTask) -> Option<(KernelTask, Vec<Lone>)> {
    let lone = |(api, source): (Api, &str)| Lone::known(api, source);
    if !kernel.references.is_empty() {
        let sources = kernel.references.iter().map(|own| lone((own.api, &own.source)));
        return Some((kernel.bare(), sources.collect()));
    }
    let posed = kernel.posed().ok()?;
    let Problem::BuiltIn(problem) = kernel.problem else {
        let (kernel, sources) = oracle::references(kernel, &posed)?;
        return Some((kernel, sources.into_iter().map(|(_, lone)| lone).collect()));
    };
    let sources = match problem {
        BuiltIn::Transpose => built_in!("transpose"),
        BuiltIn::Matmul => built_in!("matmul"),
        BuiltIn::Histogram => built_in!("histogram"),
    };
    Some((kernel.for_known_kernel(problem.name(), &posed), sources.map(lone).into()))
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
