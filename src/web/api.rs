//! The staff's API, under `/api/v1`.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{ApiError, App};
use crate::store::{Rerun, Run, RunFilter, RunId, RunState};

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 100;

pub fn router(app: Arc<App>) -> Router<Arc<App>> {
    Router::new()
        .route("/runs", get(list_runs))
        .route("/runs/{id}", get(show_run))
        .route("/runs/{id}/rerun", post(rerun))
        .route_layer(middleware::from_fn_with_state(app, require_token))
}

async fn require_token(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let given = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token);
    if given
        .zip(app.admin_token.as_ref())
        .is_some_and(|(given, token)| given.as_bytes().ct_eq(token.as_bytes()).into())
    {
        return next.run(request).await;
    }
    let refusal = ApiError::new(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

#[derive(Deserialize)]
struct ListQuery {
    state: Option<RunState>,
    before: Option<RunId>,
    limit: Option<u32>,
}

#[derive(Serialize)]
struct RunPage {
    runs: Vec<Run>,
    /// The `before` of the next page.
    next: Option<RunId>,
}

async fn list_runs(
    State(app): State<Arc<App>>,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<RunPage>, ApiError> {
    let Query(ListQuery { state, before, limit }) =
        query.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let limit = limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let mut runs = app.store.runs(&RunFilter { state, before, limit: limit + 1 }).await?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    Ok(Json(RunPage { next: runs.last().filter(|_| has_more).map(|run| run.id), runs }))
}

fn no_such_run<Cause>(_: Cause) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "there is no such run")
}

async fn show_run(
    State(app): State<Arc<App>>,
    id: Result<Path<i64>, PathRejection>,
) -> Result<Json<Run>, ApiError> {
    let Path(id) = id.map_err(no_such_run)?;
    app.store.run(RunId(id)).await?.map(Json).ok_or_else(|| no_such_run(id))
}

async fn rerun(
    State(app): State<Arc<App>>,
    id: Result<Path<i64>, PathRejection>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let Path(id) = id.map_err(no_such_run)?;
    match app.store.rerun(RunId(id)).await? {
        Rerun::Queued(run) => Ok((
            StatusCode::CREATED,
            Json(app.store.run(run).await?.context("the new run is gone")?),
        )),
        Rerun::Busy(run) => {
            Err(ApiError::new(StatusCode::CONFLICT, format!("run {run} is grading this commit")))
        }
        Rerun::NoSuchRun => Err(no_such_run(id)),
    }
}
