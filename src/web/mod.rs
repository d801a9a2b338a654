//! The HTTP routes.

mod api;
pub mod app_setup;
mod error;
mod extract;
mod webhook;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::sync::Notify;

use crate::marks::gradebook;
use crate::office::Office;
use crate::store::Scope;
use error::ApiError;

pub struct App {
    pub office: Arc<Office>,
    /// Has the forge checked for missed pull requests now.
    pub reconcile: Arc<Notify>,
    pub webhook_secret: String,
    pub admin_token: Option<String>,
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/webhook", post(webhook::receive))
        .route("/healthz", get(health))
        .nest("/api/v1", api::router(&app))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
        })
        .with_state(app)
}

async fn health(State(app): State<Arc<App>>) -> Result<Json<Value>, ApiError> {
    app.office.store.ping().await?;
    Ok(Json(json!({"status": "ok"})))
}

/// The holder of a token.
struct Bearer {
    actor: String,
    scope: Scope,
}

impl App {
    async fn bearer(&self, secret: &str) -> anyhow::Result<Option<Bearer>> {
        if self
            .admin_token
            .as_ref()
            .is_some_and(|token| token.as_bytes().ct_eq(secret.as_bytes()).into())
        {
            return Ok(Some(Bearer { actor: "admin token".to_owned(), scope: Scope::Admin }));
        }
        let token = self.office.store.token_with_secret(secret).await?;
        Ok(token.map(|token| Bearer { actor: format!("token:{}", token.name), scope: token.scope }))
    }
}

async fn download_gradebook(app: &App, options: gradebook::Options) -> Result<Response, ApiError> {
    let file = app.office.class().await?.gradebook(options)?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"gradebook.csv\""),
    ];
    Ok((headers, file).into_response())
}
