use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::{ApiError, App};
use crate::github::event;
use crate::github::signature::{self, Signature};
use crate::store::{Delivery, Receipt};

/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;
/// Several times a pull request's payload.
const SMALL_BODY_BYTES: u64 = 512 << 10;
/// GitHub itself waits no longer.
const READ_TIME: Duration = Duration::from_secs(10);

/// A body is in memory before its signature can be checked, so large ones take turns.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

pub async fn receive(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Value>), ApiError> {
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
    let Some(seen) = event::observe(event, &payload).map_err(ApiError::bad_request)? else {
        return Ok((StatusCode::OK, Json(json!({"status": "ignored"}))));
    };
    let digest = hex::encode(Sha256::digest(&payload));
    let id = header("x-github-delivery")
        .filter(|id| (1..=100).contains(&id.len()))
        .unwrap_or(&digest)
        .to_owned();
    let assignment = app.course.assignment_for(&seen.repo, &seen.base_branch);
    let receipt = app.store.accept(&Delivery { id, digest }, &seen, assignment).await?;
    tracing::info!(repo = seen.repo, pr = seen.number, sha = seen.sha, ?receipt, "delivery");
    Ok(match receipt {
        Receipt::Run(run) => {
            (StatusCode::ACCEPTED, Json(json!({"status": "accepted", "run": run})))
        }
        Receipt::Duplicate => (StatusCode::OK, Json(json!({"status": "duplicate"}))),
        Receipt::Noted if assignment.is_some() => {
            (StatusCode::OK, Json(json!({"status": "noted"})))
        }
        Receipt::Noted => (
            StatusCode::OK,
            Json(
                json!({"status": "ignored", "reason": "no assignment has this repository and base branch"}),
            ),
        ),
    })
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
