//! Puts the parts of `gpugrade serve` together.

mod assembler;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::course::Course;
use crate::github::publisher::Publisher;
use crate::github::snapshot::Snapshotter;
use crate::github::{Client, Remote};
use crate::grade::Fleet;
use crate::store::Store;
use crate::web::{self, App};
use crate::worker::{Role, Worker};

pub struct Server {
    pub course: Course,
    pub store: Store,
    /// None if this machine grades nothing.
    pub fleet: Option<Fleet>,
    pub client: Client,
    pub remote: Remote,
    pub git_cache: PathBuf,
    pub paces_itself: bool,
    pub webhook_secret: String,
    pub admin_token: Option<String>,
}

impl Server {
    /// Every part can be cut off at any point, so stopping is just dropping this future.
    pub async fn run(self, listener: TcpListener) -> Result<()> {
        let Self { store, .. } = self;
        let mut parts = JoinSet::new();
        for worker in self.fleet.map(|fleet| workers(&store, fleet)).unwrap_or_default() {
            // The data folder's lock shows that its last life has ended.
            store.release(&worker.name).await?;
            parts.spawn(async move { worker.run().await });
        }
        let staff = self.course.staff.clone();
        let publisher = Publisher {
            store: store.clone(),
            client: self.client,
            staff,
            paces_itself: self.paces_itself,
        };
        parts.spawn(async move { publisher.run().await });
        parts.spawn(Snapshotter::new(store.clone(), self.remote, self.git_cache).run());
        parts.spawn(assembler::run(store.clone()));

        let app = App {
            course: self.course,
            store,
            webhook_secret: self.webhook_secret,
            admin_token: self.admin_token,
        };
        tokio::select! {
            served = axum::serve(listener, web::router(Arc::new(app))) => Ok(served?),
            ended = parts.join_next() => bail!("a part of the server stopped: {ended:?}"),
        }
    }
}

/// One for each device, and two without beside each of the best, so that sanitizing and building keep pace.
fn workers(store: &Store, fleet: Fleet) -> Vec<Worker> {
    let fleet = Arc::new(fleet);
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
