//! The HTTP routes.

mod api;
mod error;
mod webhook;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::course::Course;
use crate::store::Store;
use error::ApiError;

pub struct App {
    pub course: Course,
    pub store: Store,
    pub webhook_secret: String,
    /// Without one, the API refuses everyone.
    pub admin_token: Option<String>,
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/webhook", post(webhook::receive))
        .route("/healthz", get(health))
        .nest("/api/v1", api::router(app.clone()))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .with_state(app)
}

async fn health(State(app): State<Arc<App>>) -> Result<Json<Value>, ApiError> {
    app.store.ping().await?;
    Ok(Json(json!({"status": "ok"})))
}
