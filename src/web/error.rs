use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::Refusal;

/// What a client is told. Internal errors go to the log instead.
#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    error: ErrorDetail,
}

#[derive(Serialize, ToSchema)]
struct ErrorDetail {
    status: u16,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: format!("{message:#}") }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("a request failed: {error:#}");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server could not do this; its log says why")
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Failed(error) => error.into(),
            Refusal::NotFound(_) => Self::new(StatusCode::NOT_FOUND, refusal),
            Refusal::Invalid(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, refusal),
            Refusal::Conflict(_) => Self::new(StatusCode::CONFLICT, refusal),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let error = ErrorDetail { status: self.status.as_u16(), message: self.message };
        let wait = (self.status == StatusCode::TOO_MANY_REQUESTS).then_some([("retry-after", "1")]);
        (self.status, wait, Json(ErrorBody { error })).into_response()
    }
}
