//! Puts the parts of `gpugrade serve` together.

mod assembler;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::device::Device;
use crate::github::Remote;
use crate::github::oauth::OAuth;
use crate::github::publisher::Publisher;
use crate::github::reconcile::Reconciler;
use crate::github::snapshot::Snapshotter;
use crate::grade::Fleet;
use crate::office::{DeviceStatus, Office};
use crate::store::Store;
use crate::web::{self, App};
use crate::worker::{Role, Worker};

pub struct Server {
    pub office: Arc<Office>,
    /// None if this machine grades nothing.
    pub fleet: Option<Arc<Fleet>>,
    pub remote: Remote,
    pub git_cache: PathBuf,
    pub paces_itself: bool,
    pub reconcile_interval: Duration,
    pub webhook_secret: String,
    pub admin_token: Option<String>,
    pub oauth: Option<OAuth>,
}

impl Server {
    /// Every part can be cut off at any point, so stopping is just dropping this future.
    pub async fn run(self, listener: TcpListener) -> Result<()> {
        let Self { office, paces_itself, webhook_secret, admin_token, oauth, .. } = self;
        let (store, client, reconcile) =
            (&office.store, &self.remote.client, Arc::new(Notify::new()));
        let mut parts = JoinSet::new();
        for worker in self.fleet.map(|fleet| workers(store, fleet)).unwrap_or_default() {
            // The data folder's lock shows that its last life has ended.
            store.release(&worker.name).await?;
            parts.spawn(async move { worker.run().await });
        }
        let publisher = Publisher { office: office.clone(), client: client.clone(), paces_itself };
        parts.spawn(async move { publisher.run().await });
        let (interval, prompt) = (self.reconcile_interval, reconcile.clone());
        let reconciler =
            Reconciler { office: office.clone(), client: client.clone(), interval, prompt };
        parts.spawn(async move { reconciler.run().await });
        let forge_url = self.remote.base_url.clone();
        parts.spawn(Snapshotter::new(store.clone(), self.remote, self.git_cache).run());
        parts.spawn(assembler::run(store.clone()));
        let (settler, follower) = (office.clone(), office.clone());
        parts.spawn(async move { settler.keep_settling().await });
        parts.spawn(async move { follower.follow_course_file().await });

        let app = App { office, reconcile, webhook_secret, admin_token, oauth, forge_url };
        tokio::select! {
            served = axum::serve(listener, web::router(Arc::new(app))) => Ok(served?),
            ended = parts.join_next() => bail!("a part of the server stopped: {ended:?}"),
        }
    }
}

pub fn devices(fleet: Option<&Fleet>) -> Vec<DeviceStatus> {
    let status = |device: &Device| DeviceStatus {
        worker: format!("server/{}", device.index),
        name: device.name().to_owned(),
        kind: device.kind_name().to_owned(),
        apis: device.interfaces().iter().map(|interface| interface.api.name().to_owned()).collect(),
        run: None,
    };
    fleet.iter().flat_map(|fleet| &fleet.devices).map(status).collect()
}

/// One for each device, and two without beside each of the best, so that sanitizing and building keep pace.
fn workers(store: &Store, fleet: Arc<Fleet>) -> Vec<Worker> {
    let worker = |name, role| Worker { store: store.clone(), name, fleet: fleet.clone(), role };
    let mut workers = Vec::new();
    for device in &fleet.devices {
        workers.push(worker(format!("server/{}", device.index), Role::Device(device.index)));
        if device.kind() == fleet.devices[0].kind() {
            workers.push(worker(format!("server/{}/sanitizer", device.index), Role::Helper));
            workers.push(worker(format!("server/{}/builder", device.index), Role::Builder));
        }
    }
    workers
}
