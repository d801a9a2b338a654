//! Sees to it that no container outlives the grader that made it.
//!
//! A janitor process removes them when the grader dies. Should it die too, the next grader does.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use bollard::query_parameters::ListContainersOptions;

use super::{Endpoint, container};

const OWNER: &str = "gpugrade.owner";
const HOME: &str = "gpugrade.home";

pub struct Owner {
    /// The boot, the namespace of process ids, the id, and the time at which the process started.
    process: String,
    home: Option<String>,
    /// It acts when its standard input closes.
    _janitor: Child,
}

impl Owner {
    pub(super) fn claim(endpoint: &Endpoint, home: Option<String>) -> io::Result<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned();
        let namespace = fs::read_link("/proc/self/ns/pid")?.display().to_string();
        let id = std::process::id().to_string();
        let is_abandoned = |labels: &HashMap<String, String>| match labels[OWNER]
            .split(' ')
            .collect::<Vec<_>>()[..]
        {
            _ if home.is_some() && labels.get(HOME) == home.as_ref() => true,
            [theirs, ..] if theirs != boot => true,
            [_, theirs, id, started] => {
                theirs == namespace && start_time(id).as_deref() != Some(started)
            }
            _ => false,
        };
        sweep(endpoint, is_abandoned)?;

        let process = format!("{boot} {namespace} {id} {}", start_time(&id).unwrap_or_default());
        let mut janitor = Command::new(std::env::current_exe()?);
        janitor.args(["janitor", &endpoint.socket, &process]).process_group(0);
        let _janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, home, _janitor })
    }

    pub(super) fn labels(&self) -> HashMap<String, String> {
        let home = self.home.clone().map(|home| (HOME.to_owned(), home));
        home.into_iter().chain([(OWNER.to_owned(), self.process.clone())]).collect()
    }
}

/// `None` for a process that has ended.
fn start_time(id: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    fields.get(19).filter(|_| fields[0] != "Z").map(|time| time.to_string())
}

/// Waits until standard input closes, and then removes the containers of `process`.
pub fn be_janitor(socket: String, process: &str) -> io::Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let endpoint = Endpoint::at(socket)?;
    let is_theirs = |labels: &HashMap<String, String>| labels[OWNER] == process;
    let first = sweep(&endpoint, is_theirs);
    // The engine may still have been creating one.
    std::thread::sleep(Duration::from_secs(2));
    sweep(&endpoint, is_theirs).and(first)
}

fn sweep(
    endpoint: &Endpoint,
    is_doomed: impl Fn(&HashMap<String, String>) -> bool + Sync,
) -> io::Result<()> {
    endpoint.call(async |client| {
        let filters = Some([("label".to_owned(), vec![OWNER.to_owned()])].into());
        for found in client
            .list_containers(Some(ListContainersOptions {
                all: true,
                filters,
                ..Default::default()
            }))
            .await?
        {
            if let Some((id, labels)) = found.id.zip(found.labels)
                && labels.contains_key(OWNER)
                && is_doomed(&labels)
                && let Err(error) = container::remove(&client, &id).await
            {
                tracing::warn!("cannot remove the abandoned container {id}: {error:#}");
            }
        }
        Ok(())
    })
}
