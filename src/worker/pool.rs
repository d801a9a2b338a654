//! All the workers of one process, and what they know of every other's devices.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::live_log::LiveLog;
use super::node::{Answer, NodeInput, NodeRequest};
use super::slurm::Slurm;
use super::{Role, Worker, memory};
use crate::device::{Description, Device};
use crate::grade::{DevicePool, WorkerKind};
use crate::store::{Announced, Store};

const ANNOUNCING_INTERVAL: Duration = Duration::from_secs(5);

/// Where jobs run.
pub enum Site {
    Here(Arc<DevicePool>),
    /// With how many jobs may be there at once.
    Slurm(Slurm, usize),
}

impl Site {
    fn describe(&self, device: &Device) -> Description {
        let mut description = device.describe();
        if let Self::Here(pool) = self {
            for (image, host) in &pool.images {
                let interfaces = host.view_of(device).into_iter().flat_map(Device::interfaces);
                description
                    .views
                    .push((image.clone(), interfaces.map(|interface| interface.api).collect()));
            }
        }
        description
    }
}

pub struct WorkerPool {
    pub(super) store: Store,
    pub(super) site: Site,
    /// The start of its workers' names.
    name: String,
    pub(super) devices: Vec<Device>,
    /// By worker.
    own: Mutex<BTreeMap<String, Announced>>,
    others: Mutex<Vec<Description>>,
    /// Once it is cancelled, no job is begun.
    pub drain: CancellationToken,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WorkerPool {
    /// No other living process may have this name.
    pub async fn gather(store: Store, site: Site, name: String) -> Result<Arc<Self>> {
        let drain = CancellationToken::new();
        let devices = match &site {
            Site::Here(pool) => pool.devices.clone(),
            Site::Slurm(slurm, jobs) => match slurm
                .send("survey", NodeInput::of(NodeRequest::Survey), &LiveLog::default(), &drain)
                .await?
            {
                Answer::Device(description) => {
                    (0..*jobs).filter_map(|index| description.device(index)).collect()
                }
                _ => bail!("the node did not describe its device"),
            },
        };
        let announced = |device: &Device| {
            let worker = format!("{name}/{}", device.index);
            let (description, trouble, job_time) = (site.describe(device), None, None);
            (worker.clone(), Announced { worker, description, trouble, job_time, is_present: true })
        };
        let own = Mutex::new(devices.iter().map(announced).collect());
        let workers = Self { store, site, name, devices, own, others: Mutex::default(), drain };
        let before = workers.store.devices().await?;
        workers.store.release(&workers.name).await?;
        // A GPU that a restart no longer finds keeps its claim for a while, as a silent one does.
        for old in
            before.into_iter().filter(|old| old.worker.starts_with(&format!("{}/", workers.name)))
        {
            let was = old
                .description
                .device(0)
                .filter(|was| !workers.devices.iter().any(|device| device.is_same_as(was)));
            if was.is_some_and(|was| was.kind() < workers.devices[0].kind())
                && !old.worker.ends_with("/lost")
            {
                workers
                    .store
                    .announce(&Announced {
                        worker: format!("{}/lost", old.worker),
                        is_present: false,
                        ..old
                    })
                    .await?;
            }
        }
        workers.announce().await?;
        Ok(Arc::new(workers))
    }

    /// Returns once it has drained. Dropping the future stops the jobs in hand.
    pub async fn run(self: Arc<Self>) -> Result<()> {
        memory::map_large_blocks();
        let mut workers = JoinSet::new();
        for device in &self.devices {
            tracing::info!(
                worker = self.worker_name(Role::Device(device.index), device),
                "grading on {}",
                device.name()
            );
            // Two without a device beside each of the best, for builds and for jobs that no device can run.
            let count = if device.kind() == self.devices[0].kind() { 3 } else { 1 };
            for role in
                [Role::Device(device.index), Role::Helper, Role::Builder].into_iter().take(count)
            {
                workers.spawn(
                    Worker {
                        workers: self.clone(),
                        name: self.worker_name(role, device),
                        role,
                        spares: Arc::default(),
                    }
                    .run(),
                );
            }
        }
        let keep_announcing = async {
            loop {
                tokio::time::sleep(ANNOUNCING_INTERVAL).await;
                if let Err(error) = self.announce().await {
                    tracing::warn!("cannot announce the devices: {error:#}");
                }
            }
        };
        let all_ended = async {
            while let Some(ended) = workers.join_next().await {
                ended?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            ended = all_ended => ended?,
            () = keep_announcing => {}
        }
        locked(&self.own).values_mut().for_each(|device| device.is_present = false);
        self.announce().await
    }

    fn worker_name(&self, role: Role, beside: &Device) -> String {
        let suffix = match role {
            Role::Device(_) => "",
            Role::Helper => "/helper",
            Role::Builder => "/builder",
        };
        format!("{}/{}{suffix}", self.name, beside.index)
    }

    pub(super) async fn announce(&self) -> Result<()> {
        let own = locked(&self.own).clone();
        for device in own.values() {
            self.store.announce(device).await?;
        }
        self.learn_of_others().await
    }

    pub(super) async fn learn_of_others(&self) -> Result<()> {
        let all = self.store.devices().await?;
        let others = all.iter().filter(|other| !locked(&self.own).contains_key(&other.worker));
        *locked(&self.others) = others.map(|other| other.description.clone()).collect();
        Ok(())
    }

    pub(super) fn note(&self, worker: &str, change: impl FnOnce(&mut Announced)) {
        locked(&self.own).get_mut(worker).map(change);
    }

    /// A job waits for the best kind of device that anyone has, even while that is out, since a worse one could cost points.
    pub(super) fn takes(&self, role: Role, worker_kind: &WorkerKind) -> bool {
        let WorkerKind::Device(need) = worker_kind else {
            return role == Role::Builder;
        };
        let system = match &self.site {
            Site::Here(pool) => pool.images.get(&need.image).map(|host| &**host),
            Site::Slurm(..) => None,
        };
        let ours = need.best_among(&self.devices, system);
        let in_view = |other: &Description| {
            other.device(other.index).filter(|_| !other.is_hidden_in(&need.image, need.api))
        };
        let others: Vec<Device> = locked(&self.others).iter().filter_map(in_view).collect();
        let theirs = need.best_among(&others, None).first().map(|device| need.rank(device));
        match role {
            Role::Device(index) => ours.iter().any(|device| {
                device.index == index && theirs.is_none_or(|best| need.rank(device) <= best)
            }),
            Role::Helper => ours.is_empty() && theirs.is_none(),
            Role::Builder => false,
        }
    }
}
