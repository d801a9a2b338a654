//! Which of compute-sanitizer's tools a CUDA kernel meets on its GPU.

use std::path::{Path, PathBuf};

use super::compute_sanitizer_log;
use super::compute_sanitizer_log::Tool;
use super::defect::Defect;
use super::findings::findings_of;
use super::launcher::{SanitizedLauncher, SanitizerResult, SanitizerRun};
use crate::device::Interface;
use crate::grade::fault::Fault;
use crate::grade::parallel::parallel_map;
use crate::problem::Simulated;
use crate::report::{Finding, Gap};
use crate::text::one_line;

pub struct ComputeSanitizer<'a> {
    launcher: SanitizedLauncher<'a>,
    /// With the sanitizer's folder in its toolchain.
    device: Interface,
    program: &'a Path,
    ready: Vec<((Tool, Simulated), SanitizerResult)>,
}

impl<'a> ComputeSanitizer<'a> {
    /// With enough cores, the checks that the source's words suggest are run at once.
    pub fn start(
        launcher: SanitizedLauncher<'a>,
        program: &'a Path,
        device: &Interface,
        with_ragged: bool,
        cores: usize,
    ) -> Result<Self, Fault> {
        let mut device = device.clone();
        device
            .access
            .toolchain
            .extend(crate::device::toolchain(program.parent().map(PathBuf::from)));
        device.access.toolchain.sort();
        device.access.toolchain.dedup();
        let mut this = Self { launcher, device, program, ready: Vec::new() };
        let mentions =
            |word| launcher.submission.sources.texts().any(|(_, text)| text.contains(word));
        let checks = [
            (true, Tool::Memcheck, Simulated::Corners),
            (mentions("__shared__"), Tool::Racecheck, Simulated::Aligned),
            (mentions("sync"), Tool::Synccheck, Simulated::Corners),
            (with_ragged, Tool::Memcheck, Simulated::Ragged),
        ];
        let likely: Vec<_> = checks
            .into_iter()
            .filter(|check| check.0)
            .map(|(_, tool, size)| (tool, size))
            .collect();
        if cores >= likely.len() {
            let ready = parallel_map(&likely, likely.len(), |check| {
                Ok((*check, this.observe(*check, false)?))
            });
            this.ready = ready.into_iter().collect::<Result<_, Fault>>()?;
        }
        Ok(this)
    }

    fn observe(
        &self,
        (tool, size): (Tool, Simulated),
        debug_build: bool,
    ) -> Result<SanitizerResult, Fault> {
        self.launcher.observe(
            &self.device,
            compute_sanitizer_log::launcher(self.program, tool),
            size,
            debug_build,
        )
    }

    fn read(&self, seen: &SanitizerResult) -> (Vec<Finding>, Option<Gap>) {
        let sources = &self.launcher.submission.sources;
        let log = compute_sanitizer_log::parse(&seen.log, &|file| sources.identify(file).is_some());
        if !log.is_complete && seen.gap.is_none() {
            tracing::warn!(
                task = self.launcher.task,
                "compute-sanitizer did not finish: {}",
                one_line(&seen.log, 400)
            );
        }
        let gap = seen.gap.or((!log.is_complete).then_some(Gap::Crashed));
        (findings_of(&log.defects, sources, seen.setting.as_ref()), gap)
    }

    /// Memcheck, and then those of `others` that the compiled kernel gives anything to check.
    fn check(
        &mut self,
        size: Simulated,
        others: &[(Tool, Simulated)],
    ) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let (mut findings, mut gap) = (Vec::new(), None);
        let (mut has_shared, mut may_synchronize) = (false, false);
        for check in [(Tool::Memcheck, size)].iter().chain(others) {
            if (check.0 == Tool::Racecheck && !has_shared)
                || (check.0 == Tool::Synccheck && !may_synchronize)
            {
                continue;
            }
            let seen = match self.ready.iter().position(|(ready, _)| ready == check) {
                Some(index) => self.ready.swap_remove(index).1,
                None => self.observe(*check, false)?,
            };
            if let Some(kernel) = &seen.kernel {
                has_shared = kernel.local_memory > 0 || kernel.has_dynamic_local_memory;
                may_synchronize = kernel.may_synchronize;
            }
            let (mut found, stopped) = self.read(&seen);
            // The optimiser merges the stores of an `if` and its `else`, and loses their lines.
            if check.0 == Tool::Racecheck && !found.is_empty() {
                let (exact, _) = self.read(&self.observe(*check, true)?);
                found = if exact.is_empty() { found } else { exact };
            }
            findings.extend(found);
            gap = gap.or(stopped);
            // A kernel that hangs would cost each tool its whole time.
            if gap == Some(Gap::TimedOut) {
                break;
            }
        }
        findings
            .sort_by_key(|finding| Defect::KINDS.iter().position(|kind| *kind == finding.kind()));
        Ok((findings, gap))
    }
}

impl SanitizerRun for ComputeSanitizer<'_> {
    /// A GPU runs every work group of the wide shape. Racecheck is far slower, and sees only what
    /// happens inside one group.
    fn required_shapes(&mut self) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        self.check(
            Simulated::Corners,
            &[(Tool::Racecheck, Simulated::Aligned), (Tool::Synccheck, Simulated::Corners)],
        )
    }

    fn ragged_shape(&mut self, is_required: bool) -> Result<(Vec<Finding>, Option<Gap>), Fault> {
        let others = [Tool::Racecheck, Tool::Synccheck].map(|tool| (tool, Simulated::Ragged));
        self.check(Simulated::Ragged, if is_required { &others } else { &[] })
    }

    fn has_skipped_uninitialized(&self) -> bool {
        false
    }
}
