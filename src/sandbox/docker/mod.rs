//! The sandbox of Docker and Podman. It shares no folder with the engine, so it also works from
//! inside a container.
//!
//! Uses: `head_and_tail`, `seccomp`, `usage`.

mod container;
pub mod owner;
mod request;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use bollard::{ClientVersion, Docker};
use tempfile::NamedTempFile;

use super::{Access, Confined, Control, Exit, Sandbox, Spec, seccomp};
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
    /// Podman takes a seccomp profile only as a file. The second allows anonymous files.
    podman_profiles: Option<[NamedTempFile; 2]>,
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
        let saved = |needs_memfd| {
            let file = NamedTempFile::new()?;
            std::fs::write(&file, seccomp::profile(needs_memfd)).map(|()| file)
        };
        let podman_profiles = if is_podman { Some([saved(false)?, saved(true)?]) } else { None };
        let owner = Owner::claim(&endpoint, home)?;
        Ok(Arc::new(Self { endpoint, owner, gpu_route: OnceLock::new(), podman_profiles }))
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
    fn sees_gpu(&self, access: &Access, route: GpuRoute) -> io::Result<bool> {
        let spec = Spec {
            command: ["bash", "-c", "test -e /dev/nvidiactl -o -e /dev/dxg"]
                .map(String::from)
                .into(),
            files: Vec::new(),
            access,
            limits: Default::default(),
            wall_time: Duration::from_secs(60),
            kept_output: 1 << 10,
            cancel: Default::default(),
        };
        Ok(self.start(&spec, route)?.wait()?.exit == Exit::Code(0))
    }

    fn start(&self, spec: &Spec, route: GpuRoute) -> io::Result<Confined> {
        let (channel, inner_channel) = UnixStream::pair()?;
        let control = Arc::new(Control { stop: spec.cancel.child_token(), ..Control::default() });
        let archives = request::archives(&spec.files)?;
        let (started, has_started) = mpsc::channel();
        let profile = match &self.engine.podman_profiles {
            Some(files) => files[usize::from(spec.access.needs_memfd)].path().display().to_string(),
            None => seccomp::profile(spec.access.needs_memfd),
        };
        let mut request = request::create(
            spec,
            &self.digest,
            self.engine.owner.labels(),
            &archives,
            route,
            &profile,
        );
        if self.engine.podman_profiles.is_some() {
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
        let route = match self.engine.gpu_route.get() {
            Some(known) => *known,
            None if spec.access.nvidia_gpu.is_none() => GpuRoute::Runtime,
            None => {
                let found = GpuRoute::find(|route| self.sees_gpu(spec.access, route))?;
                *self.engine.gpu_route.get_or_init(|| found)
            }
        };
        self.start(&spec, route)
    }

    fn shows(&self, _: &Path, _: &Access) -> bool {
        false
    }

    fn image(&self) -> Option<&Image> {
        Some(self)
    }
}
