use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::grade::grade_here;
use super::host::{NO_DEVICE_REMEDY, user_cache};
use super::{Failure, Status, print};
use crate::course::{Api, Ragged, sample};
use crate::device::{self, CudaToolkit, Discovery};
use crate::grade::{Fleet, Folder, Grading, Host, find_oclgrind};
use crate::problem::Seed;
use crate::report::terminal;
use crate::sandbox::{Access, Bubblewrap, proofs};

pub fn run() -> Result<Status, Failure> {
    let mut checkup = Checkup { failures: 0 };
    checkup.check("git is installed", "`apt-get install git`", git())?;
    let remedy = "Install `gpugrade-runner` beside `gpugrade`, and the OpenCL loader: `apt-get install ocl-icd-libopencl1`.";
    let found = device::find_runner().and_then(|runner| Ok((device::discover(&runner)?, runner)));
    let (Discovery { devices, absent }, runner) =
        checkup.check("the runner starts", remedy, found)?.unwrap_or_default();
    let best = checkup.check(
        "there is a device",
        NO_DEVICE_REMEDY,
        devices.first().context("none was found"),
    )?;
    let access = best.map(|device| device.interfaces()[0].access.clone()).unwrap_or_default();
    for (api, why) in absent {
        print(&format!("note    no device runs {}: {why}\n", api.name()))?;
    }
    if devices.iter().any(|device| device.through(Api::Cuda).is_some()) {
        checkup.check(
            "compute-sanitizer is installed",
            "Install it from the CUDA toolkit: its package is `cuda-sanitizer-*`.",
            CudaToolkit::find()
                .and_then(|toolkit| toolkit.sanitizer)
                .context("races would go unchecked"),
        )?;
    }

    checkup.check(
        "Oclgrind is installed",
        "`apt-get install oclgrind`",
        find_oclgrind().context("races would go unchecked"),
    )?;

    let found = Bubblewrap::find().map_err(Into::into);
    if let Some(sandbox) =
        checkup.check("bubblewrap is installed", "`apt-get install bubblewrap`", found)?
        && checkup
            .check(
                proofs::STARTS.claim,
                proofs::STARTS.remedy,
                proofs::STARTS.run(&sandbox, &Access::default()),
            )?
            .is_some()
    {
        for proof in proofs::CONTAINMENT {
            checkup.check(proof.claim, proof.remedy, proof.run(&sandbox, &access))?;
        }
        let host = Host { sandbox: Arc::new(sandbox), runner, cache: user_cache() };
        let remedy = "Let the sandbox's user open the device's nodes under /dev, and list any folder \
            that its driver needs outside /usr in GPUGRADE_TOOLCHAIN.";
        for device in devices {
            let fleet = Fleet { host: host.clone(), devices: vec![device] };
            for interface in fleet.devices[0].interfaces() {
                let (name, api) = (interface.name(), interface.api);
                let claim =
                    format!("a right kernel passes in the sandbox on {name}, in {}", api.name());
                checkup.check(&claim, remedy, passes_a_kernel(&fleet, api))?;
            }
        }
    }
    if checkup.failures > 0 {
        print(&format!("\nChecks failed: {}.\n", checkup.failures))?;
        return Ok(Status::NotPassed);
    }
    print("\nThis host is ready to grade.\n")?;
    Ok(Status::Success)
}

struct Checkup {
    failures: usize,
}

impl Checkup {
    fn check<T>(
        &mut self,
        claim: &str,
        remedy: &str,
        result: Result<T>,
    ) -> std::io::Result<Option<T>> {
        match &result {
            Ok(_) => print(&format!("ok      {claim}\n"))?,
            Err(error) => {
                print(&format!("FAILED  {claim}\n        {error:#}\n        Remedy: {remedy}\n"))?
            }
        }
        self.failures += usize::from(result.is_err());
        Ok(result.ok())
    }
}

fn git() -> Result<()> {
    ensure!(
        Command::new("git").arg("--version").output()?.status.success(),
        "`git --version` failed"
    );
    Ok(())
}

/// The tiled transpose, which meets every sanitizer that the API has.
fn passes_a_kernel(fleet: &Fleet, api: Api) -> Result<()> {
    let mut assignment = sample::course().assignments.swap_remove(0);
    assignment.tasks = vec![assignment.tasks.swap_remove(1)];
    assignment.ragged = Ragged::Off;
    assignment.sanitize = match api {
        Api::OpenCl => find_oclgrind().is_some(),
        Api::Cuda => CudaToolkit::find().is_some_and(|toolkit| toolkit.sanitizer.is_some()),
        Api::Vulkan => false,
    };
    let (folder, kernel) = (tempfile::tempdir()?, &sample::kernels_in(api)[1]);
    std::fs::write(folder.path().join(kernel.file), kernel.solution)?;
    let grading = Grading {
        assignment: &assignment,
        source: &Folder(folder.path().to_owned()),
        seed: Seed::fresh()?,
        cancel: CancellationToken::new(),
        progress: &|_, _| {},
    };
    match grade_here(&grading, None, fleet)? {
        report if report.passed && report.tasks[0].unchecked.is_empty() => Ok(()),
        report => bail!("{}", terminal::render(&report, true)),
    }
}
