//! A request that is repeated with the same `Idempotency-Key` gets its first answer again.

use std::sync::Arc;

use anyhow::Context;
use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::MAX_BODY_BYTES;
use super::access::Actor;
use crate::store::{Keyed, hash};
use crate::web::{ApiError, App};

pub const HEADER: &str = "Idempotency-Key";
pub const MAX_KEY_BYTES: usize = 255;

/// On a response whose body must not be stored: what a repeat gets instead.
#[derive(Clone)]
pub struct Redacted(pub String);

pub async fn once(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let key =
        request.headers().get(HEADER).filter(|key| !key.is_empty() && !request.method().is_safe());
    let Some(key) = key.cloned() else { return Ok(next.run(request).await) };
    if key.len() > MAX_KEY_BYTES {
        return Err(ApiError::bad_request(format!(
            "an {HEADER} has at most {MAX_KEY_BYTES} bytes"
        )));
    }
    let (parts, body) = request.into_parts();
    let too_large = |_| {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is cut off or larger than 8 MiB")
    };
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(too_large)?;
    let key = format!("{} {}", hash(actor), hash(key));
    let fingerprint = hash(format!("{} {} {}", parts.method, parts.uri, hash(&body)));
    // Apart from the connection, since a client that gives up is the one that will ask again.
    let work = tokio::spawn(async move {
        let store = &app.service.store;
        match store.claim_key(&key, &fingerprint).await? {
            Keyed::New => {}
            Keyed::Answered(status, body) => {
                let headers = [
                    (header::CONTENT_TYPE.as_str(), "application/json"),
                    ("idempotent-replayed", "true"),
                ];
                return Ok((
                    StatusCode::from_u16(status).context("a stored status")?,
                    headers,
                    body,
                )
                    .into_response());
            }
            Keyed::Unanswered => {
                let message =
                    "a request with this key is under way, or was cut off; see the audit log";
                return Err(ApiError::new(StatusCode::CONFLICT, message));
            }
            Keyed::Different => {
                return Err(ApiError::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    "this key was used for another request",
                ));
            }
        }
        let (parts, body) = next.run(Request::from_parts(parts, body.into())).await.into_parts();
        let body = to_bytes(body, usize::MAX).await.context("cannot read our own answer")?;
        if parts.status.is_client_error() {
            store.release_key(&key).await?;
        } else {
            let redacted =
                parts.extensions.get::<Redacted>().map(|redacted| redacted.0.as_str().into());
            store
                .answer_key(
                    &key,
                    parts.status.as_u16(),
                    &redacted.unwrap_or(String::from_utf8_lossy(&body)),
                )
                .await?;
        }
        Ok(Response::from_parts(parts, Body::from(body)))
    });
    work.await.context("a request's task failed")?
}
