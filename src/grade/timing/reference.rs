//! The rate of each problem's reference kernel, measured once per device and driver.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::samples::is_settled;
use super::size::usual_case;
use super::timed_case::TimedCase;
use crate::api::Api;
use crate::course::{KernelTask, Limits};
use crate::device::Device;
use crate::grade::compile::KernelSource;
use crate::grade::fault::{Failure, Fault};
use crate::grade::files::SingleFile;
use crate::grade::oracle::oracle_kernels;
use crate::grade::runner::Target;
use crate::grade::verify::{TestRun, Tester};
use crate::problem::{LIBRARY, Problem};
use crate::report::{Activity, Timing};

/// Raise it when the timed shapes or the way of timing change, so that old rates are not reused.
const METHOD: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(20);

/// The references of one job. Each is looked up or measured by whichever thread first asks for it.
pub struct References<'a> {
    pub device: &'a Device,
    rates: Mutex<HashMap<String, Arc<OnceLock<Rate>>>>,
}

/// An error is for staff alone, since it may quote a private source.
type Rate = Result<f64, Fault>;

impl<'a> References<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, rates: Mutex::default() }
    }

    /// Of the reference in the submission's own API, or else the first that the device can run.
    /// `None` if it can run none. It may wait for a measurement, so never hold the device's lock.
    pub fn rate(&self, tester: Tester, task: &KernelTask) -> Option<Rate> {
        let (task, mut sources) = references(task)?;
        sources.sort_by_key(|source| source.api != tester.target.device.api);
        let with_clock = |api| self.device.through(api).filter(|device| !device.is_simulator());
        let (device, source) =
            sources.into_iter().find_map(|source| Some((with_clock(source.api)?, source)))?;
        let what =
            (METHOD, source.api, &device.facts.id, &device.facts.driver, &source.source, &task);
        let key = hex::encode(Sha256::digest(serde_json::to_vec(&what).ok()?));
        let file =
            tester.target.host.cache.as_ref().map(|cache| cache.join("references").join(&key));
        let rate = self
            .rates
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let measure_and_keep = || {
            tester.reporter.tell(Activity::MeasuringReference);
            let timing = measure(
                Tester { target: Target { device, ..tester.target }, ..tester },
                &task,
                &source,
            );
            let timing = timing.inspect_err(|why| {
                tracing::warn!(task = tester.reporter.task, "the reference failed: {why}")
            })?;
            // A CPU's times never settle, and a GPU's don't while another program uses it.
            if let Some(file) = file.as_ref().filter(|_| device.is_cpu() || is_settled(&timing))
                && let Err(error) = keep(file, timing.rate)
            {
                tracing::warn!("cannot keep a reference's rate in {}: {error}", file.display());
            }
            Ok(timing.rate)
        };
        Some(
            rate.get_or_init(|| file.as_deref().and_then(recall).map_or_else(measure_and_keep, Ok))
                .clone(),
        )
    }
}

/// Every share rests on this time, so a GPU gives it more rounds.
fn measure(tester: Tester, task: &KernelTask, source: &SingleFile) -> Result<Timing, Fault> {
    let rounds = if tester.target.device.is_cpu() { 1 } else { 2 };
    let tester = Tester {
        timeout: tester.timeout.max(TIMEOUT),
        limits: Limits::default(),
        ..tester.for_known_kernel()
    };
    let time = |run: &mut TestRun| {
        Ok(TimedCase::start(run, usual_case(run), rounds, run.tester.timeout)?
            .timing(run.oracle.spec))
    };
    let timing = KernelSource::load(task, source, &source.path)
        .and_then(|submission| tester.run(&submission, time).0);
    match timing {
        Ok(timing) => timing.ok_or_else(|| Fault::new("the device's clock", "it gave no time")),
        Err(Failure::Fault(fault)) => Err(fault),
        Err(failure) => Err(Fault::in_task("it did not pass", failure.reason())),
    }
}

/// The task's own, or else its problem's, with the task that they solve.
fn references(kernel: &KernelTask) -> Option<(KernelTask, Vec<SingleFile>)> {
    let single = |(api, source): (Api, &str)| SingleFile::known(api, source);
    if !kernel.references.is_empty() {
        let sources = kernel.references.iter().map(|own| single((own.api, &own.source)));
        return Some((kernel.bare(), sources.collect()));
    }
    let spec = kernel.spec().ok()?;
    let Problem::BuiltIn(problem) = kernel.problem else {
        let (kernel, sources) = oracle_kernels(kernel, &spec)?;
        return Some((kernel, sources.into_iter().map(|(_, single)| single).collect()));
    };
    // A tuned one, or else the plain solution.
    let in_folder = |folder: &str| -> Vec<_> {
        let source = |api: Api| {
            Some((
                api,
                LIBRARY
                    .get_file(format!("{folder}/{}.{}", problem.name(), api.extension()))?
                    .contents_utf8()?,
            ))
        };
        [Api::Cuda, Api::OpenCl, Api::Vulkan].into_iter().filter_map(source).map(single).collect()
    };
    let sources = ["references", "solutions"]
        .map(in_folder)
        .into_iter()
        .find(|sources| !sources.is_empty())?;
    Some((kernel.for_known_kernel(&problem.name(), &spec), sources))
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
