//! Wakes the loops that wait for the store, in this process and in others. They also look by
//! themselves now and then, so a lost signal only delays them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sqlx::AnyPool;
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Engine, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Under a flood of changes, a server's loop takes several in one look.
const SERVER_REST: Duration = Duration::from_millis(20);
/// And the slower its looks get, the fewer it takes.
const REST_FACTOR: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// For servers: anything.
    Changes,
    /// For workers: there may be a job to claim.
    Jobs,
}

impl Signal {
    fn channel(self) -> &'static str {
        match self {
            Self::Changes => "gpugrade_changes",
            Self::Jobs => "gpugrade_jobs",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Signals {
    senders: [watch::Sender<()>; 2],
    /// For other processes. Those that pile up are sent as one.
    unsent: [Arc<Notify>; 2],
    listener: Option<Arc<AbortOnDropHandle<()>>>,
}

impl Store {
    pub(super) async fn listen(&mut self, url: &str, is_server: bool) -> Result<()> {
        if self.engine != Engine::Postgres {
            return Ok(());
        }
        let mut listener = PgListener::connect(url).await?;
        let wanted = [Signal::Jobs, Signal::Changes].into_iter().take(1 + usize::from(is_server));
        listener.listen_all(wanted.map(Signal::channel)).await?;
        let senders = self.signals.senders.clone();
        let listen = async move {
            loop {
                match listener.recv().await {
                    Ok(heard) => senders[usize::from(heard.channel() == Signal::Jobs.channel())]
                        .send_replace(()),
                    Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
        };
        let [changes, jobs] = [Signal::Changes, Signal::Jobs].map(|signal| {
            announce(self.pool.clone(), signal, self.signals.unsent[signal as usize].clone())
        });
        let relay = tokio::spawn(async move {
            tokio::join!(listen, changes, jobs);
        });
        self.signals.listener = Some(Arc::new(AbortOnDropHandle::new(relay)));
        Ok(())
    }

    pub fn signal(&self, signal: Signal) {
        self.signals.senders[signal as usize].send_replace(());
        self.signals.unsent[signal as usize].notify_one();
    }

    /// Calls `step` for ever: at once if it found work, and else when there may be some.
    pub async fn keep_doing<F: Future<Output = Result<bool>>>(
        &self,
        what: &str,
        step: impl FnMut() -> F,
    ) {
        self.keep_doing_on(Signal::Changes, what, step).await
    }

    pub async fn keep_doing_on<F: Future<Output = Result<bool>>>(
        &self,
        signal: Signal,
        what: &str,
        mut step: impl FnMut() -> F,
    ) {
        let mut heard = self.signals.senders[signal as usize].subscribe();
        loop {
            heard.mark_unchanged();
            let started = Instant::now();
            match step().await {
                Ok(true) => {}
                Ok(false) => {
                    let rest = (started.elapsed() * REST_FACTOR).clamp(SERVER_REST, POLL_INTERVAL);
                    let _ = tokio::time::timeout(POLL_INTERVAL, heard.changed()).await;
                    if signal == Signal::Changes {
                        tokio::time::sleep_until((started + rest).into()).await;
                    }
                }
                Err(error) => {
                    tracing::error!("{what} failed, and will be tried again: {error:#}");
                    tokio::time::sleep(2 * POLL_INTERVAL).await;
                }
            }
        }
    }
}

async fn announce(pool: AnyPool, signal: Signal, unsent: Arc<Notify>) {
    loop {
        unsent.notified().await;
        let query = sqlx::query("SELECT pg_notify($1, '') IS NULL").bind(signal.channel());
        let _ = query.execute(&pool).await;
        tokio::time::sleep(SERVER_REST).await;
    }
}
