//! The sandbox of Docker and Podman. It shares no folder with the engine, so it also works from
//! inside a container.
//!
//! Uses: `capture`, `seccomp`, `usage`.

mod container;
pub mod owner;
mod request;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use bollard::{ClientVersion, Docker};
use tempfile::NamedTempFile;

use super::{Access, Confined, Control, Sandbox, Spec, seccomp};
use container::Container;
use owner::Owner;
use request::GpuRoute;

const REQUEST_SECONDS: u64 = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Brand {
    Docker,
    Podman,
}

/// Where an engine listens, and the version of the API that it speaks.
#[derive(Clone)]
pub struct Endpoint {
    socket: String,
    version: ClientVersion,
}

impl Endpoint {
    pub fn at(socket: String) -> io::Result<Self> {
        let endpoint = Self { socket, version: *bollard::API_DEFAULT_VERSION };
        let version =
            endpoint.call(async |client| Ok(client.negotiate_version().await?.client_version()));
        let version = version.map_err(|error| {
            io::Error::other(format!("no engine answers at {}: {error}", endpoint.socket))
        })?;
        Ok(Self { version, ..endpoint })
    }

    /// On a thread and a runtime of its own, since the caller may be inside another runtime.
    fn call<T: Send>(
        &self,
        work: impl AsyncFnOnce(Docker) -> anyhow::Result<T> + Send,
    ) -> io::Result<T> {
        let call = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                work(Docker::connect_with_unix(&self.socket, REQUEST_SECONDS, &self.version)?).await
            })
        };
        let outcome = std::thread::scope(|scope| scope.spawn(call).join());
        let outcome =
            outcome.map_err(|_| io::Error::other("a call to the container engine panicked"))?;
        outcome.map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

pub struct Engine {
    endpoint: Endpoint,
    owner: Owner,
    /// The way of handing an NVIDIA GPU over that has worked.
    gpu_route: OnceLock<GpuRoute>,
    /// Podman takes a seccomp profile only as a file.
    podman_profile: Option<NamedTempFile>,
}

impl Engine {
    /// Also removes the containers that dead graders left. `home` is the same in each life of a server.
    pub fn connect(brand: Brand, home: Option<String>) -> io::Result<Arc<Self>> {
        let endpoint = Endpoint::at(socket(brand)?)?;
        let info = endpoint.call(async |client| Ok(client.info().await?))?;
        if info.memory_limit == Some(false) || info.pids_limit == Some(false) {
            return Err(io::Error::other(
                "the engine can't limit memory and processes; give it those cgroup controllers",
            ));
        }
        let version = endpoint.call(async |client| Ok(client.version().await?))?;
        let is_podman =
            version.components.iter().flatten().any(|part| part.name.contains("Podman"));
        let podman_profile = is_podman.then(NamedTempFile::new).transpose()?;
        podman_profile.iter().try_for_each(|file| std::fs::write(file, seccomp::profile()))?;
        let owner = Owner::claim(&endpoint, home)?;
        Ok(Arc::new(Self { endpoint, owner, gpu_route: OnceLock::new(), podman_profile }))
    }

    /// The image that has this name now. Moving the name later changes nothing for it.
    pub fn image(self: &Arc<Self>, name: &str) -> io::Result<Image> {
        let found = self.endpoint.call(async |client| Ok(client.inspect_image(name).await?));
        let found = found.map_err(|error| {
            io::Error::other(format!("the image `{name}` must be built or pulled first: {error}"))
        })?;
        let variables = found.config.and_then(|config| config.env).unwrap_or_default();
        Ok(Image {
            engine: self.clone(),
            digest: found.id.ok_or_else(|| io::Error::other("the engine gave the image no id"))?,
            variables: variables
                .iter()
                .filter_map(|entry| Some(entry.split_once('=')?.0.to_owned()))
                .collect(),
        })
    }
}

fn socket(brand: Brand) -> io::Result<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let name = if brand == Brand::Podman { "CONTAINER_HOST" } else { "DOCKER_HOST" };
    if let Some(host) = variable(name) {
        let path = host.strip_prefix("unix://").map(String::from);
        return path.ok_or_else(|| io::Error::other(format!("{name} must start with unix://")));
    }
    let file = if brand == Brand::Podman { "podman/podman.sock" } else { "docker.sock" };
    let rootless = variable("XDG_RUNTIME_DIR").map(|folder| Path::new(&folder).join(file));
    let path = rootless
        .filter(|path| path.exists())
        .unwrap_or_else(|| PathBuf::from("/var/run").join(file));
    Ok(path.display().to_string())
}

pub struct Image {
    engine: Arc<Engine>,
    /// Its id, as in `sha256:…`.
    pub digest: String,
    /// The names of the variables that it sets.
    pub variables: Vec<String>,
}

impl Image {
    fn start(&self, spec: &Spec, route: GpuRoute) -> io::Result<Confined> {
        let (channel, inner_channel) = UnixStream::pair()?;
        let control = Arc::new(Control {
            deadline: Mutex::new(None),
            stop: spec.cancel.child_token(),
            echo: Default::default(),
        });
        let archives = request::archives(&spec.files)?;
        let (started, has_started) = mpsc::channel();
        let profile = self
            .engine
            .podman_profile
            .as_ref()
            .map_or_else(seccomp::profile, |file| file.path().display().to_string());
        let mut request = request::create(
            spec,
            &self.digest,
            self.engine.owner.labels(),
            &archives,
            route,
            &profile,
        );
        if self.engine.podman_profile.is_some() {
            request = request::with_read_only_volumes(request);
        }
        let container = Container {
            request,
            archives,
            channel: inner_channel,
            control: control.clone(),
            wall_time: spec.wall_time,
            kept_output: spec.kept_output,
            output_limit: spec.limits.output,
            started,
        };
        let endpoint = self.engine.endpoint.clone();
        let supervise = move || endpoint.call(async |client| container.run(&client).await);
        let supervisor =
            Some(std::thread::Builder::new().name("container".into()).spawn(supervise)?);
        let mut confined = Confined { channel, control, supervisor };
        if has_started.recv().is_err() {
            confined.wait()?;
        }
        Ok(confined)
    }
}

impl Sandbox for Image {
    fn spawn(&self, spec: Spec) -> io::Result<Confined> {
        let known = self.engine.gpu_route.get().copied();
        if known.is_some() || spec.access.nvidia_gpu.is_none() {
            return self.start(&spec, known.unwrap_or(GpuRoute::Runtime));
        }
        let mut refusals = Vec::new();
        for route in GpuRoute::ALL {
            match self.start(&spec, route) {
                Ok(confined) => {
                    let _ = self.engine.gpu_route.set(route);
                    return Ok(confined);
                }
                Err(error) => refusals.push(error.to_string()),
            }
        }
        Err(io::Error::other(format!(
            "the engine can't hand over an NVIDIA GPU: {}",
            refusals.join("; ")
        )))
    }

    fn shows(&self, _: &Path, _: &Access) -> bool {
        false
    }

    fn image(&self) -> Option<&Image> {
        Some(self)
    }
}
