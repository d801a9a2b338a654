use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{ApiError, App};
use crate::github::commands;
use crate::github::event::{self, Event};
use crate::github::intake;
use crate::github::signature::{self, Signature};
use crate::office::Office;

use crate::store::{Delivery, Observation, Receipt, Source, Store, hash};

/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;
/// Several times a pull request's payload.
const SMALL_BODY_BYTES: u64 = 512 << 10;
/// GitHub itself waits no longer.
const READ_TIME: Duration = Duration::from_secs(10);

/// A body is in memory before its signature can be checked, so large ones take turns.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

type Answer = Result<(StatusCode, Json<Value>), ApiError>;

pub async fn receive(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Answer {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let unsigned = || ApiError::new(StatusCode::UNAUTHORIZED, "the signature is missing or wrong");
    let signature = header(signature::HEADER).and_then(Signature::parse).ok_or_else(unsigned)?;
    let body = read_body(body).await?;
    let payload = payload(&body);
    // Of a form, GitHub signs the body, and Gitea the payload.
    if !signature.covers(&app.webhook_secret, &body)
        && !signature.covers(&app.webhook_secret, &payload)
    {
        return Err(unsigned());
    }

    let event = header("x-github-event")
        .ok_or_else(|| ApiError::bad_request("X-GitHub-Event is missing"))?;
    let ignored = || (StatusCode::OK, Json(json!({"status": "ignored"})));
    let Some(event) = event::read(event, &payload).map_err(ApiError::bad_request)? else {
        return Ok(ignored());
    };
    let digest = hash(&payload);
    // Many deliveries may wait for the database at once.
    drop(payload);
    drop(body);
    let id = header("x-github-delivery").filter(|id| (1..=100).contains(&id.len()));
    let (office, id) = (app.office.clone(), id.unwrap_or(&digest).to_owned());
    let is_ours = |repo: &str| office.course.get().assignments_in(repo).next().is_some();
    match event {
        Event::PullRequest(seen) => {
            take_pull_request(&office, Delivery { id, digest }, &seen).await
        }
        Event::Comment(comment) => match commands::find(&office.course.get(), &comment) {
            Some(command) => {
                let delivery = Delivery { id, digest };
                once(office.store.clone(), delivery, async move {
                    commands::obey(&office, &comment, command).await
                })
                .await
            }
            None => Ok(ignored()),
        },
        Event::Rerequest(request) if is_ours(&request.repo) => {
            // Two presses of the button can have the same payload.
            let delivery = Delivery { digest: hash(format!("{id} {digest}")), id };
            once(office.store.clone(), delivery, async move {
                commands::rerun_check(&office, &request).await
            })
            .await
        }
        Event::Rerequest(_) => Ok(ignored()),
    }
}

async fn take_pull_request(office: &Office, delivery: Delivery, seen: &Observation) -> Answer {
    let receipt = intake::take(office, Source::Delivery(delivery), seen).await?;
    tracing::info!(repo = seen.repo, pr = seen.number, sha = seen.sha, ?receipt, "delivery");
    let (status, body) = match receipt {
        Receipt::Run(run) => (StatusCode::ACCEPTED, json!({"status": "accepted", "run": run})),
        Receipt::Duplicate => (StatusCode::OK, json!({"status": "duplicate"})),
        Receipt::Noted
            if office.course.get().assignment_for(&seen.repo, &seen.base_branch).is_some() =>
        {
            (StatusCode::OK, json!({"status": "noted"}))
        }
        Receipt::Noted => {
            let reason = "no assignment has this repository and base branch";
            (StatusCode::OK, json!({"status": "ignored", "reason": reason}))
        }
    };
    Ok((status, Json(body)))
}

/// Acts on a delivery unless it has come before. The act outlives a sender that hangs up.
async fn once(
    store: Store,
    delivery: Delivery,
    act: impl Future<Output = anyhow::Result<()>> + Send + 'static,
) -> Answer {
    let status = tokio::spawn(async move {
        if !store.claim_delivery(&delivery).await? {
            return Ok("duplicate");
        }
        let outcome = act.await;
        if outcome.is_err() {
            store.forget_delivery(&delivery).await?;
        }
        outcome.map(|()| "noted")
    });
    Ok((StatusCode::OK, Json(json!({"status": status.await.map_err(anyhow::Error::from)??}))))
}

async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    let too_large = || {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is cut off or larger than 25 MiB")
    };
    let length = body.size_hint().exact();
    if length > Some(MAX_BODY_BYTES as u64) {
        return Err(too_large());
    }
    let read = async {
        let is_small = length.is_some_and(|length| length <= SMALL_BODY_BYTES);
        let _turn = if is_small { None } else { Some(LARGE_BODIES.acquire().await) };
        to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| too_large())
    };
    let too_slow = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took longer than 10 s");
    tokio::time::timeout(READ_TIME, read).await.map_err(too_slow)?
}

/// The JSON of a body that is either JSON or a form.
fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    match body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten()
    {
        Some((_, json)) => json.into_owned().into_bytes().into(),
        None => body.into(),
    }
}
