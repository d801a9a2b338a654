use std::sync::Arc;

use anyhow::Context;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use super::access::Actor;
use super::idempotency::Redacted;
use super::paging::NewestFirst;
use crate::store::{Scope, Token};
use crate::web::extract::{Json, Path, Query};
use crate::web::{ApiError, App};

#[derive(Serialize, ToSchema)]
pub struct TokenPage {
    tokens: Vec<Token>,
    next: Option<i64>,
}

/// List tokens, newest first
#[utoipa::path(get, path = "/tokens", tag = "tokens", params(NewestFirst), responses((status = OK, description = "A page", body = TokenPage)))]
pub async fn list_tokens(
    State(app): State<Arc<App>>,
    Query(page): Query<NewestFirst>,
) -> Answer<TokenPage> {
    let tokens = app.service.store.tokens(page.before, page.limit().to_fetch()).await?;
    let (tokens, next) = page.limit().cut(tokens, |token| token.id);
    Ok(Json(TokenPage { tokens, next }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    name: String,
    scope: Scope,
}

#[derive(Serialize, ToSchema)]
pub struct CreatedToken {
    #[serde(flatten)]
    token: Token,
    /// Shown once: it is null when the request is repeated under its idempotency key.
    secret: Option<String>,
}

/// Make a token
#[utoipa::path(post, path = "/tokens", tag = "tokens", responses((status = CREATED, description = "The token", body = CreatedToken)))]
pub async fn create_token(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    Json(new): Json<NewToken>,
) -> Result<(StatusCode, Extension<Redacted>, Json<CreatedToken>), ApiError> {
    let (token, secret) = app.service.create_token(&new.name, new.scope, &actor).await?;
    let created = CreatedToken { token, secret: None };
    let redacted = Redacted(serde_json::to_string(&created).context("cannot write the token")?);
    Ok((
        StatusCode::CREATED,
        Extension(redacted),
        Json(CreatedToken { secret: Some(secret), ..created }),
    ))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{id}", tag = "tokens", responses((status = OK, description = "The revoked token", body = Token)))]
pub async fn revoke_token(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<i64>,
) -> Answer<Token> {
    Ok(Json(app.service.revoke_token(id, &actor).await?))
}
