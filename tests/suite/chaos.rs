//! Many submissions, while processes die, the database restarts and GitHub misbehaves.
//!
//! `GPUGRADE_TEST_SUBMISSIONS` makes it longer, and `GPUGRADE_TEST_SEED` makes it another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use gpugrade::demo::{Launcher, Postgres, RunningServer, free_address};
use gpugrade::store::Store;
use http::{Method, StatusCode};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep};

use crate::support::{DEVICE_ONLY, Scenario, course, kernel, quick_task, task};

/// Longer than a lease, and than a leader's term.
const LONG_ABSENCE: Duration = Duration::from_secs(22);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

async fn misbehave(
    State(dice): State<Arc<Mutex<ChaCha8Rng>>>,
    request: Request,
    next: Next,
) -> Response {
    let roll =
        if request.method() == Method::GET { 99 } else { dice.lock().unwrap().random_range(0..40) };
    match roll {
        0 => (StatusCode::FORBIDDEN, [("retry-after", "1")], "{}").into_response(),
        1 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], "{}").into_response(),
        2 | 3 => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        4..=6 => (StatusCode::BAD_GATEWAY, next.run(request).await.into_body()).into_response(),
        _ => next.run(request).await,
    }
}

/// Passes connections on to `port`, but nothing while the lock is held for writing.
async fn cable_to(port: u16, cut: Arc<RwLock<()>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let own_port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let Ok(far) = TcpStream::connect(("127.0.0.1", port)).await else { continue };
            let ((near_in, near_out), (far_in, far_out)) = (near.into_split(), far.into_split());
            for (mut from, mut to) in [(near_in, far_out), (far_in, near_out)] {
                let cut = cut.clone();
                tokio::spawn(async move {
                    let mut bytes = [0; 16384];
                    while let Ok(count @ 1..) = from.read(&mut bytes).await {
                        drop(cut.read().await);
                        let _ = to.write_all(&bytes[..count]).await;
                    }
                });
            }
        }
    });
    own_port
}

async fn play(postgres: Option<Postgres>) {
    let (submissions, seed) =
        (setting("GPUGRADE_TEST_SUBMISSIONS", 24) as i64, setting("GPUGRADE_TEST_SEED", 1));
    let mut dice = ChaCha8Rng::seed_from_u64(seed);
    let forge_dice = Arc::new(Mutex::new(ChaCha8Rng::seed_from_u64(seed)));
    // Nobody gets full marks, so every overtaken push could count and must be graded.
    let course = course(
        DEVICE_ONLY,
        &[quick_task("a", 1), task("k", "transpose", "points = 2"), quick_task("never", 4)],
    );
    let mut url = String::new();
    let mut scenario = Scenario::start_in(
        &course,
        &["--no-pacing", "--no-worker"],
        |api| api.layer(from_fn_with_state(forge_dice, misbehave)),
        |room| {
            url = postgres.as_ref().map_or(
                Store::sqlite_url(&room.launcher.folder.join("shared.db")).unwrap(),
                |postgres| postgres.url("owner"),
            );
            room.launcher.environment = vec![("GPUGRADE_DATABASE_URL".into(), url.clone())];
            room.launcher.listen = free_address().unwrap().to_string();
            room.launcher.speed_up(2);
        },
    )
    .await;
    let launchers = [
        scenario.room.launcher.clone(),
        Launcher {
            data: "second".into(),
            listen: free_address().unwrap().to_string(),
            ..scenario.room.launcher.clone()
        },
    ];
    let mut second = launchers[1].start().await.unwrap();
    let (cut, mut worker_urls) =
        (Arc::new(RwLock::new(())), [url.clone(), url.clone(), url.clone()]);
    if let Some(postgres) = &postgres {
        postgres.execute("owner", "CREATE ROLE worker LOGIN").await.unwrap();
        Store::open(&url).await.unwrap().grant_worker("worker").await.unwrap();
        worker_urls.fill(postgres.url("worker"));
        worker_urls[0] = format!(
            "postgres://worker@127.0.0.1:{}/postgres",
            cable_to(postgres.port, cut.clone()).await
        );
    }
    let start_worker = async |index: usize| {
        launchers[0]
            .start_worker(&format!("worker-{index}"), &worker_urls[index], &["--device=cpu"])
            .await
            .unwrap()
    };
    let mut workers = [start_worker(0).await, start_worker(1).await, start_worker(2).await];

    let (mut acknowledged, mut first_is_back_at) = (Vec::new(), None);
    for index in 0..submissions {
        let (pr, is_right, has_kernel) = (1 + index / 2, dice.random_bool(0.5), index % 20 == 7);
        let (answer, source) =
            (if is_right { "right" } else { "wrong" }, kernel("transpose_naive", &[]));
        let sha =
            scenario.push(pr, &[("a", answer), ("k.cl", &source)][..1 + usize::from(has_kernel)]);
        let event = scenario.event("synchronize", pr, &sha);
        loop {
            let address = format!("http://{}", launchers[dice.random_range(0..2)].listen);
            match RunningServer::deliver_to(&address, &launchers[0].secret, "pull_request", &event)
                .await
            {
                Ok((status, _)) if status.is_success() => break,
                _ => sleep(Duration::from_millis(50)).await,
            }
        }
        acknowledged.push((pr, sha, i64::from(is_right) + 2 * i64::from(has_kernel)));

        sleep(Duration::from_millis(dice.random_range(0..500))).await;
        match (&postgres, dice.random_range(0..12)) {
            (Some(_), _) if index == submissions / 4 => {
                let held = cut.clone().write_owned().await;
                tokio::spawn(async move { (sleep(LONG_ABSENCE).await, drop(held)) });
            }
            (Some(postgres), _) if index == submissions / 2 => postgres.restart().unwrap(),
            // The first server leads at first, and now stays away until the second does.
            _ if index == submissions * 2 / 3 => {
                scenario.server.process.kill().await.unwrap();
                first_is_back_at = Some(Instant::now() + LONG_ABSENCE);
            }
            (_, 0) if first_is_back_at.is_none_or(|at| at < Instant::now()) => {
                scenario.restart().await
            }
            (_, 1) => {
                second.process.kill().await.unwrap();
                second = launchers[1].start().await.unwrap();
            }
            (_, roll @ 2..=4) if roll > 2 || cut.try_read().is_ok() => {
                workers[roll - 2].kill().await.unwrap();
                workers[roll - 2] = start_worker(roll - 2).await;
            }
            _ => {}
        }
    }

    scenario.server = second;
    for (pr, sha, score) in &acknowledged {
        let counted = |page: &Value| {
            page["runs"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|run| run["counted"] == true)
                .cloned()
                .collect::<Vec<_>>()
        };
        let page =
            scenario.until(&format!("/runs?sha={sha}"), |page| !counted(page).is_empty()).await;
        let done = page["runs"].as_array().unwrap().iter().filter(|run| run["state"] == "done");
        assert_eq!(
            done.map(|run| &run["report"]["score"]).collect::<Vec<_>>(),
            [score],
            "pull request {pr}: {page}"
        );
    }
    scenario.settle().await;
    for [(pr, _, first), (_, sha, last)] in acknowledged.as_chunks().0 {
        let comment = scenario.comment(*pr, sha).await;
        assert!(comment.starts_with(&format!("❌ **Not passed: {last}/7")), "{comment}");
        let mark =
            scenario.call("GET", &format!("/students/@sample-student-{pr}/marks/a"), "").await;
        assert_eq!(mark["points"], *first.max(last));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_on_sqlite() {
    play(None).await;
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "test-postgres"), ignore = "needs PostgreSQL's server")]
async fn nothing_is_lost_on_postgres() {
    play(Some(Postgres::start().unwrap())).await;
}
