//! `worker`, and `job`, which a worker starts on a Slurm node.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::data::{DataFolder, DatabaseArgs, process_name};
use super::host::{HostArgs, keep_from_sandbox, user_cache};
use super::{Failure, Status, environment, in_runtime, print, usage};
use crate::store::Store;
use crate::worker::{Site, Slurm, WorkerPool, node};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
    /// The worker's own folder for caches. With one, a restart takes up its jobs at once [default: the user's cache]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    host: HostArgs,
    /// With Docker or Podman: an image that an assignment names, in which to look for devices too
    #[arg(long, value_name = "NAME")]
    course_image: Vec<String>,
    #[command(flatten)]
    slurm: SlurmArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
struct SlurmArgs {
    /// Hand each job to Slurm instead of grading here
    #[arg(long)]
    slurm: bool,
    #[arg(long, value_name = "NAME", requires = "slurm")]
    partition: Option<String>,
    #[arg(long, value_name = "NAME", requires = "slurm")]
    account: Option<String>,
    /// For the jobs that need a device, as in `gpu:1`
    #[arg(long, value_name = "LIST", requires = "slurm")]
    gres: Option<String>,
    /// Each job's time limit, as Slurm writes it
    #[arg(long, value_name = "TIME", default_value = "30", requires = "slurm")]
    time: String,
    /// How many jobs with a device may be in Slurm at once
    #[arg(long, value_name = "N", default_value_t = 1, requires = "slurm", value_parser = clap::value_parser!(u8).range(1..100))]
    jobs: u8,
    /// Any other option for `srun`, as in `--srun=--mem=16G`
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    srun: Vec<String>,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    in_runtime(work(args))
}

async fn work(args: &Args) -> Result<Status, Failure> {
    let database = args
        .database
        .given()?
        .ok_or_else(|| usage("give --database, or set GPUGRADE_DATABASE_URL"))?;
    let data = match &args.data {
        Some(folder) => Some(DataFolder::lock(folder).await?),
        None => None,
    };
    let (cache, home) = data
        .as_ref()
        .map_or((user_cache(), None), |data| (Some(data.cache()), Some(data.home.clone())));
    let name = process_name(
        &home
            .clone()
            .map_or_else(|| crate::problem::Seed::fresh().map(|seed| seed.to_string()), Ok)?,
    );
    let site = match args.slurm.slurm {
        true => Site::Slurm(args.slurm.with(&args.host, cache)?, args.slurm.jobs.into()),
        false => {
            let images: Vec<_> =
                args.course_image.iter().cloned().map(Some).chain([None]).collect();
            let pool = args.host.device_pool_in(&images, cache, home)?;
            environment::files()
                .chain(args.data.clone())
                .try_for_each(|path| keep_from_sandbox(&path, &pool))?;
            Site::Here(Arc::new(pool))
        }
    };
    let workers = WorkerPool::gather(Store::join(&database).await?, site, name.clone()).await?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    print(&format!("working as {name}\n"))?;
    let stop = async {
        terminate.recv().await;
        tracing::info!("draining: the jobs in hand are finished, unless SIGTERM comes again");
        workers.drain.cancel();
        terminate.recv().await
    };
    tokio::select! {
        drained = workers.clone().run() => drained?,
        _ = stop => {}
        _ = interrupt.recv() => {}
    }
    Ok(Status::Success)
}

impl SlurmArgs {
    fn with(&self, host: &HostArgs, cache: Option<PathBuf>) -> Result<Slurm, Failure> {
        let named = [
            ("partition", self.partition.as_ref()),
            ("account", self.account.as_ref()),
            ("time", Some(&self.time)),
        ];
        let named =
            named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let cache = cache
            .map(std::path::absolute)
            .transpose()?
            .map(|cache| format!("--cache={}", cache.display()));
        Ok(Slurm {
            options: named.chain(self.srun.clone()).collect(),
            gres: self.gres.clone(),
            program: std::env::current_exe()?,
            arguments: host.as_arguments().into_iter().chain(cache).collect(),
        })
    }
}

#[derive(clap::Args)]
pub struct JobArgs {
    #[arg(long)]
    cache: Option<PathBuf>,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run_job(args: &JobArgs) -> Result<Status, Failure> {
    node::serve(|images| {
        args.host.device_pool_in(images, args.cache.clone(), None).map_err(|failure| failure.1)
    })?;
    Ok(Status::Success)
}
