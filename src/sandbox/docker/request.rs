//! What the engine is asked for: a container's settings, and its files.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;

use bollard::models::{
    ContainerCreateBody, DeviceMapping, DeviceRequest, HealthConfig, HostConfig,
    HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};

use crate::sandbox::usage::thread_limit;
use crate::sandbox::{ANSWERS_APART, Content, GivenFile, NOBODY, SCRATCH, Spec};

/// For all containers together, since they share a user. Podman's default is more than some hosts allow.
const USER_PROCESSES: i64 = 16_384;
const INIT: &str = include_str!("init.sh");

/// A tar archive for each top folder, which becomes a volume that only root could write to.
pub type Archives = BTreeMap<String, Vec<u8>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GpuRoute {
    /// As `docker run --gpus`.
    Runtime,
    Cdi,
}

impl GpuRoute {
    /// Podman ignores a request that it doesn't know, so a container that starts proves nothing.
    pub fn find(sees_gpu: impl Fn(Self) -> io::Result<bool>) -> io::Result<Self> {
        let mut refusals = Vec::new();
        for route in [Self::Runtime, Self::Cdi] {
            match sees_gpu(route) {
                Ok(true) => return Ok(route),
                Ok(false) => refusals.push(format!("it ignores the request ({route:?})")),
                Err(error) => refusals.push(error.to_string()),
            }
        }
        Err(io::Error::other(format!(
            "the engine can't hand over an NVIDIA GPU: {}. Install NVIDIA's Container Toolkit. \
             Podman also needs a CDI specification, and a release that takes CDI requests",
            refusals.join("; ")
        )))
    }
}

pub fn archives(files: &[GivenFile]) -> io::Result<Archives> {
    let mut builders: BTreeMap<String, tar::Builder<Vec<u8>>> = BTreeMap::new();
    for file in files {
        let path = file.path.trim_matches('/');
        let (top, inner) = path.split_once('/').unwrap_or((path, ""));
        let builder =
            builders.entry(format!("/{top}")).or_insert_with(|| tar::Builder::new(Vec::new()));
        let mut add = |path: &str, kind, mode, bytes: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(bytes.len() as u64);
            builder.append_data(&mut header, path, bytes)
        };
        // An engine would give a folder that is only implied a mode of its own choice.
        for (end, _) in inner.match_indices('/') {
            add(&inner[..end], tar::EntryType::Directory, 0o755, &[])?;
        }
        match file.content {
            Content::Data(bytes) => add(inner, tar::EntryType::Regular, 0o444, bytes)?,
            Content::Executable(path) => {
                add(inner, tar::EntryType::Regular, 0o555, &std::fs::read(path)?)?
            }
            Content::Writable { .. } => return Err(io::ErrorKind::Unsupported.into()),
            Content::Folder if inner.is_empty() => {}
            Content::Folder => add(inner, tar::EntryType::Directory, 0o755, &[])?,
        }
    }
    builders.into_iter().map(|(top, builder)| Ok((top, builder.into_inner()?))).collect()
}

pub fn create(
    spec: &Spec,
    image: &str,
    labels: HashMap<String, String>,
    archives: &Archives,
    route: GpuRoute,
    seccomp: &str,
) -> ContainerCreateBody {
    // An image of NVIDIA's asks for every GPU by itself.
    let visible =
        spec.access.nvidia_gpu.as_deref().filter(|_| route == GpuRoute::Runtime).unwrap_or("void");
    let ours = [
        ("HOME", SCRATCH),
        ("NVIDIA_VISIBLE_DEVICES", visible),
        ("NVIDIA_DRIVER_CAPABILITIES", "compute,utility,graphics"),
        (ANSWERS_APART, "1"),
    ];
    let given = spec.access.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let variables = given.filter(|(name, _)| *name != "PATH").chain(ours);
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: Some(["bash", "-c", INIT, "gpugrade"].map(String::from).into()),
        cmd: Some(spec.command.clone()),
        env: Some(variables.map(|(name, value)| format!("{name}={value}")).collect()),
        user: Some(format!("{NOBODY}:{NOBODY}")),
        hostname: Some("sandbox".to_owned()),
        working_dir: Some(SCRATCH.to_owned()),
        labels: Some(labels),
        volumes: Some(archives.keys().cloned().collect()),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".to_owned()]),
            ..Default::default()
        }),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(with_devices(confinement(spec, seccomp), spec, route)),
        ..Default::default()
    }
}

/// Podman gives a new volume to the container's user. Unlike Docker, it copies into a read-only one.
pub fn with_read_only_volumes(mut request: ContainerCreateBody) -> ContainerCreateBody {
    let mount = |target| Mount {
        typ: Some(MountType::VOLUME),
        target: Some(target),
        read_only: Some(true),
        ..Default::default()
    };
    let volumes = request.volumes.take().unwrap_or_default();
    request.host_config.get_or_insert_default().mounts =
        Some(volumes.into_iter().map(mount).collect());
    request
}

fn confinement(Spec { limits, .. }: &Spec, seccomp: &str) -> HostConfig {
    // The scratch folder's pages and inodes count as memory.
    let memory = i64::try_from(limits.memory.saturating_add(limits.disk)).ok();
    let scratch = format!("rw,exec,nosuid,nodev,mode=1777,size={}", limits.disk);
    let ulimit = |(name, value): (&str, i64)| ResourcesUlimits {
        name: Some(name.to_owned()),
        soft: Some(value),
        hard: Some(value),
    };
    HostConfig {
        network_mode: Some("none".to_owned()),
        ipc_mode: Some("none".to_owned()),
        readonly_rootfs: Some(true),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(vec!["no-new-privileges".to_owned(), format!("seccomp={seccomp}")]),
        tmpfs: Some([(SCRATCH.to_owned(), scratch)].into()),
        memory,
        memory_swap: memory,
        pids_limit: i64::try_from(thread_limit(limits)).ok(),
        oom_score_adj: Some(1000),
        ulimits: Some(
            [("nofile", 1024), ("core", 0), ("nproc", USER_PROCESSES)].map(ulimit).into(),
        ),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        init: Some(false),
        ..Default::default()
    }
}

fn with_devices(config: HostConfig, Spec { access, .. }: &Spec, route: GpuRoute) -> HostConfig {
    let mapping = |path: String| DeviceMapping {
        path_on_host: Some(path.clone()),
        path_in_container: Some(path),
        cgroup_permissions: Some("rw".to_owned()),
    };
    // NVIDIA's nodes come with its driver's libraries, through its own toolkit.
    let nodes = || {
        access.device_nodes.iter().filter(|node| !node.to_string_lossy().starts_with("/dev/nvidia"))
    };
    let groups =
        nodes().filter_map(|node| Some(node.metadata().ok()?.gid())).filter(|group| *group != 0);
    let devices: Vec<_> = nodes().map(|node| mapping(node.display().to_string())).collect();
    let request = |driver: &str, id: String| DeviceRequest {
        driver: Some(driver.to_owned()),
        device_ids: Some(vec![id]),
        ..Default::default()
    };
    let mut requests = Vec::new();
    if let Some(gpu) = &access.nvidia_gpu {
        let cdi_name = format!("nvidia.com/gpu={gpu}");
        match route {
            GpuRoute::Runtime => requests.push(DeviceRequest {
                capabilities: Some(vec![vec!["gpu".to_owned()]]),
                ..request("nvidia", gpu.clone())
            }),
            GpuRoute::Cdi => requests.push(request("cdi", cdi_name)),
        }
    }
    HostConfig {
        devices: Some(devices),
        device_requests: Some(requests),
        group_add: Some(groups.map(|group| group.to_string()).collect()),
        ..config
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sandbox::Access;

    #[test]
    fn a_request_that_is_ignored_is_no_route() {
        assert_eq!(GpuRoute::find(|route| Ok(route == GpuRoute::Cdi)).unwrap(), GpuRoute::Cdi);
        assert!(GpuRoute::find(|_| Ok(false)).unwrap_err().to_string().contains("it ignores"));
    }

    #[test]
    fn only_the_assigned_gpu_is_asked_for() {
        let asked = |nodes: &[&str], gpu: Option<&str>, route| {
            let access = Access {
                device_nodes: nodes.iter().map(Into::into).collect(),
                nvidia_gpu: gpu.map(Into::into),
                ..Access::default()
            };
            let spec = Spec {
                command: vec![],
                files: vec![],
                access: &access,
                limits: Default::default(),
                wall_time: Default::default(),
                kept_output: 0,
                cancel: Default::default(),
            };
            let body = json!(create(&spec, "image", HashMap::new(), &Archives::new(), route, ""));
            let host = &body["HostConfig"];
            json!([
                body["Env"][1],
                host["DeviceRequests"][0]["DeviceIDs"],
                host["Devices"][0]["PathOnHost"]
            ])
        };
        let (nodes, hidden) = (&["/dev/nvidia1", "/dev/nvidiactl"], "NVIDIA_VISIBLE_DEVICES=void");
        assert_eq!(
            asked(nodes, Some("GPU-1"), GpuRoute::Runtime),
            json!(["NVIDIA_VISIBLE_DEVICES=GPU-1", ["GPU-1"], null])
        );
        assert_eq!(
            asked(nodes, Some("GPU-1"), GpuRoute::Cdi),
            json!([hidden, ["nvidia.com/gpu=GPU-1"], null])
        );
        assert_eq!(
            asked(&["/dev/dri/renderD129"], None, GpuRoute::Runtime),
            json!([hidden, null, "/dev/dri/renderD129"])
        );
    }
}
