//! Bearer tokens and their scopes.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::store::Scope;
use crate::text::named;
use crate::web::{ApiError, App};

/// Who is asking, as the audit log names them.
#[derive(Clone)]
pub struct Actor(pub String);

pub async fn require(
    State((app, needed)): State<(Arc<App>, Scope)>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let secret = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, secret)| secret.trim());
    let bearer = app.identity(app.credential(secret.unwrap_or_default()).await?).await?;
    app.rates.admit(bearer.as_ref().map(|bearer| bearer.actor.as_str()))?;
    let Some(bearer) = bearer else {
        let refusal =
            ApiError::new(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
        return Ok(([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response());
    };
    if bearer.scope < Some(needed) {
        let message = format!("this needs a token with the scope `{}`", named(needed));
        return Err(ApiError::new(StatusCode::FORBIDDEN, message));
    }
    request.extensions_mut().insert(Actor(bearer.actor));
    Ok(next.run(request).await)
}
