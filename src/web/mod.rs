//! The HTTP routes.

mod api;
pub mod app_setup;
mod dashboard;
mod error;
mod extract;
mod identity;
mod metrics;
mod rates;
mod webhook;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::github::oauth::OAuth;
use crate::marks::gradebook;
use crate::office::Office;
use error::ApiError;

pub struct App {
    pub office: Arc<Office>,
    /// Has the forge checked for missed pull requests now.
    pub reconcile: Arc<Notify>,
    pub webhook_secret: String,
    pub admin_token: Option<String>,
    pub oauth: Option<OAuth>,
    /// Where its repositories are.
    pub forge_url: String,
    pub requests: metrics::Requests,
    pub rates: rates::Rates,
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/webhook", post(webhook::receive))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics::show))
        .nest("/api/v1", api::router(&app))
        .merge(dashboard::router())
        .fallback(not_found)
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), metrics::time_request))
        .with_state(app)
}

async fn not_found(uri: Uri, headers: HeaderMap) -> Response {
    let accepts = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    match accepts.is_some_and(|types| types.contains("text/html"))
        && !uri.path().starts_with("/api/")
    {
        true => dashboard::not_found(),
        false => ApiError::new(StatusCode::NOT_FOUND, "there is no such route").into_response(),
    }
}

async fn health(State(app): State<Arc<App>>) -> Result<Json<Value>, ApiError> {
    app.office.store.ping().await?;
    Ok(Json(json!({"status": "ok"})))
}

async fn readiness(State(app): State<Arc<App>>) -> Result<Json<Value>, ApiError> {
    app.rates.admit(Some("readiness"))?;
    app.office.store.is_writable().await?;
    Ok(Json(json!({"status": "ready"})))
}

async fn download_gradebook(app: &App, options: gradebook::Options) -> Result<Response, ApiError> {
    let file = app.office.class().await?.gradebook(options)?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"gradebook.csv\""),
    ];
    Ok((headers, file).into_response())
}
