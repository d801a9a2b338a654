//! Of several servers, one at a time publishes, plans and fetches.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::store::{IN_DOUBT, Store};

const RENEWAL: Duration = Duration::from_secs(1);
/// A leader that can't renew stops after this long.
const TENURE: Duration = Duration::from_secs(5);
/// So that its last request to the forge has ended before another server's first.
const TERM: Duration = TENURE.saturating_add(IN_DOUBT);

/// Runs `duties` whenever this server leads, and returns only if they do.
pub async fn take_turns<F: Future>(
    store: &Store,
    server: &str,
    duties: impl Fn() -> F,
) -> F::Output {
    loop {
        let asked = Instant::now();
        if store.lead(server, TERM).await.unwrap_or(false) {
            tracing::info!("this server leads");
            tokio::select! {
                biased;
                () = keep_lead(store, server, asked) => tracing::warn!("this server no longer leads"),
                ended = duties() => return ended,
            }
        }
        sleep(RENEWAL).await;
    }
}

async fn keep_lead(store: &Store, server: &str, mut renewed: Instant) {
    loop {
        let renewal = async {
            sleep(RENEWAL).await;
            (Instant::now(), store.lead(server, TERM).await)
        };
        match timeout_at(renewed + TENURE, renewal).await {
            Ok((asked, Ok(true))) => renewed = asked,
            Ok((_, Err(_))) => {}
            Ok((_, Ok(false))) | Err(_) => return,
        }
    }
}
