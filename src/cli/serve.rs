use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::environment::Endpoints;
use super::host::{HostArgs, keep_from_sandbox};
use super::{Failure, Status, environment, print, usage};
use crate::course::Course;
use crate::github::{Client, Remote};
use crate::grade::Fleet;
use crate::office::{Links, LiveCourse, Office};
use crate::server::{self, Server};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// The course file
    #[arg(long, value_name = "FILE")]
    course: PathBuf,
    /// The folder for the database and caches
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The address and port for HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// An `sqlite:` URL [default: gpugrade.db in the data folder]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Accept and store submissions, but grade none on this machine
    #[arg(long)]
    no_worker: bool,
    /// Write to the forge as fast as it allows; for one without GitHub's limits
    #[arg(long)]
    no_pacing: bool,
    /// How often to look on the forge for pull requests that no delivery told of
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    reconcile_every: u64,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(serve(args));
    // Long enough for a cancelled job to take its sandboxes down.
    runtime.shutdown_timeout(Duration::from_secs(5));
    result
}

async fn serve(args: &Args) -> Result<Status, Failure> {
    let course = Course::load(&args.course).map_err(usage)?;
    vet(&course, None).map_err(usage)?;
    let webhook_secret = environment::required("GPUGRADE_WEBHOOK_SECRET")?;
    let (credentials, endpoints) = (environment::credentials()?, Endpoints::read()?);
    let admin_token = environment::optional("GPUGRADE_ADMIN_TOKEN")?;
    let public_url = environment::optional("GPUGRADE_PUBLIC_URL")?;
    let public_url =
        public_url.map(|url| environment::web_address("GPUGRADE_PUBLIC_URL", &url)).transpose()?;
    let client = Client::new(&endpoints.api, credentials).map_err(|error| {
        usage(format!("cannot set up the GitHub client: {}", error.root_cause()))
    })?;
    let database = match &args.database {
        Some(url) if url.starts_with("sqlite:") && url.contains('?') => url.clone(),
        Some(url) if url.starts_with("sqlite:") => format!("{url}?mode=rwc"),
        Some(_) => return Err(usage("--database takes an `sqlite:` URL")),
        None => Store::sqlite_url(&args.data.join("gpugrade.db"))?,
    };

    let _lock = lock(&args.data).await?;
    let (cache, home) = (args.data.join("cache"), home(&args.data)?);
    let fleet = (!args.no_worker)
        .then(|| args.host.fleet(&course.assignments, Some(cache), Some(home)))
        .transpose()?
        .map(Arc::new);
    if let Some(fleet) = &fleet {
        vet(&course, Some(fleet)).map_err(usage)?;
        environment::files()
            .chain([args.data.clone()])
            .try_for_each(|path| keep_from_sandbox(&path, fleet))?;
    }
    let store = Store::open(&database).await?;
    let listener = TcpListener::bind(&args.listen)
        .await
        .map_err(|error| usage(format!("cannot listen on {}: {error}", args.listen)))?;
    let (mut terminate, mut hangup) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    for device in fleet.iter().flat_map(|fleet| &fleet.devices) {
        tracing::info!("grading `{}` on {}", course.name, device.name());
    }
    let address = format!("http://{}", listener.local_addr()?);

    let base = public_url.or(endpoints.is_on_this_machine().then(|| address.clone()));
    let oauth = environment::oauth(&endpoints, base.as_deref())?;
    let links = Links::new(&store, base, oauth.is_some()).await?;
    let vetter = fleet.clone();
    let course = LiveCourse::new(
        args.course.clone(),
        course,
        Box::new(move |course| vet(course, vetter.as_deref())),
    );
    let office =
        Arc::new(Office::open(store, course, links, server::devices(fleet.as_deref())).await?);
    let server = Server {
        office: office.clone(),
        fleet,
        remote: Remote { base_url: endpoints.web, client: Arc::new(client) },
        git_cache: args.data.join("cache/git"),
        paces_itself: !args.no_pacing,
        reconcile_interval: Duration::from_secs(args.reconcile_every),
        webhook_secret,
        admin_token,
        oauth,
    };
    print(&format!("listening on {address}\n"))?;
    let reload_on_hangup = async {
        while hangup.recv().await.is_some() {
            // It logs its own refusal.
            let _ = office.reload_course("SIGHUP").await;
        }
    };
    tokio::select! {
        result = server.run(listener) => result?,
        () = reload_on_hangup => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(Status::Success)
}

/// What a server asks of a course, at the start and at each reload.
fn vet(course: &Course, fleet: Option<&Fleet>) -> anyhow::Result<()> {
    if let Some(unbound) = course.assignments.iter().find(|assignment| assignment.repo.is_none()) {
        anyhow::bail!("assignment `{}` needs a `repo` to get pull requests", unbound.id);
    }
    let Some(fleet) = fleet else { return Ok(()) };
    course
        .private_files
        .iter()
        .try_for_each(|path| keep_from_sandbox(path, fleet))
        .map_err(|failure| failure.1)
}

/// A name for this data folder, by which a server finds the containers of its last life.
fn home(data: &Path) -> std::io::Result<String> {
    let file = data.join("home");
    if let Some(known) = std::fs::read_to_string(&file).ok().filter(|known| !known.is_empty()) {
        return Ok(known);
    }
    let fresh = crate::problem::Seed::fresh()?.to_string();
    std::fs::write(file, &fresh).map(|()| fresh)
}

/// The system drops the lock when the process ends, however it ends.
async fn lock(data: &Path) -> Result<File, Failure> {
    let created = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data)
        .and_then(|()| File::create(data.join("lock")));
    let file =
        created.with_context(|| format!("cannot write to {}", data.display())).map_err(usage)?;
    // A server that was just killed may need a moment to be gone.
    for _ in 0..40 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
            result => return Ok(result.map(|()| file)?),
        }
    }
    Err(usage(format!("another server is using {}", data.display())))
}
