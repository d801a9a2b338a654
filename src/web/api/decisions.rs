//! Each of these answers with the mark that results.

use std::sync::Arc;

use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Answer;
use super::access::Actor;
use crate::course::Points;
use crate::marks::Mark;
use crate::service::{Decision, DecisionContext};
use crate::web::extract::{Json, Path, Query};
use crate::web::{ApiError, App};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct MarkPath {
    /// An id, or `@login`.
    student: String,
    assignment: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TaskPath {
    task: String,
}

/// The mark that a request is about, and who is asking.
pub struct Target {
    app: Arc<App>,
    actor: String,
    path: MarkPath,
}

impl FromRequestParts<Arc<App>> for Target {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let Extension(Actor(actor)) =
            Extension::from_request_parts(parts, app).await.map_err(anyhow::Error::from)?;
        Ok(Self { app: app.clone(), actor, path: Path::from_request_parts(parts, app).await?.0 })
    }
}

impl Target {
    async fn decide(self, decision: Decision, reason: Option<String>) -> Answer<Mark> {
        let (service, reason) = (&self.app.service, reason.unwrap_or_default());
        let student = service.student(&self.path.student).await?;
        let context = DecisionContext {
            student,
            assignment: &self.path.assignment,
            actor: &self.actor,
            reason: &reason,
            given_at: None,
        };
        Ok(Json(service.decide(context, decision).await?))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Why {
    /// For the audit log.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewExtension {
    /// The last minute on the course's clock, as in `2027-04-02 23:59`, or a span after the course's deadline, as in `3d`.
    #[schema(example = "3d")]
    until: String,
    reason: Option<String>,
}

/// Extend a student's deadline
#[utoipa::path(put, path = "/students/{student}/marks/{assignment}/extension", tag = "marks", params(MarkPath), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn extend(target: Target, Json(new): Json<NewExtension>) -> Answer<Mark> {
    target.decide(Decision::Extension(Some(new.until)), new.reason).await
}

/// Withdraw an extension
#[utoipa::path(delete, path = "/students/{student}/marks/{assignment}/extension", tag = "marks", params(MarkPath, Why), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn withdraw_extension(target: Target, Query(why): Query<Why>) -> Answer<Mark> {
    target.decide(Decision::Extension(None), why.reason).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOverride {
    points: Points,
    reason: String,
}

/// Set the whole mark; no penalty is taken from it, and it needs no approval
#[utoipa::path(put, path = "/students/{student}/marks/{assignment}/override", tag = "marks", params(MarkPath), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn override_mark(target: Target, Json(new): Json<NewOverride>) -> Answer<Mark> {
    target.decide(Decision::Override(Some(new.points)), Some(new.reason)).await
}

/// Withdraw an override
#[utoipa::path(delete, path = "/students/{student}/marks/{assignment}/override", tag = "marks", params(MarkPath, Why), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn withdraw_override(target: Target, Query(why): Query<Why>) -> Answer<Mark> {
    target.decide(Decision::Override(None), why.reason).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTaskMark {
    points: Points,
    /// Required for a task that the grader judges.
    reason: Option<String>,
}

/// Mark one task
#[utoipa::path(put, path = "/students/{student}/marks/{assignment}/tasks/{task}", tag = "marks", params(MarkPath, TaskPath), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn mark_task(
    target: Target,
    Path(path): Path<TaskPath>,
    Json(new): Json<NewTaskMark>,
) -> Answer<Mark> {
    target.decide(Decision::TaskMark(path.task, Some(new.points)), new.reason).await
}

/// Withdraw the points given to a task
#[utoipa::path(delete, path = "/students/{student}/marks/{assignment}/tasks/{task}", tag = "marks", params(MarkPath, TaskPath, Why), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn unmark_task(
    target: Target,
    Path(path): Path<TaskPath>,
    Query(why): Query<Why>,
) -> Answer<Mark> {
    target.decide(Decision::TaskMark(path.task, None), why.reason).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPick {
    /// A commit's id, or at least its first seven characters.
    sha: String,
    reason: String,
}

/// Pick the commit that counts, even one past the cut-off
#[utoipa::path(put, path = "/students/{student}/marks/{assignment}/pick", tag = "marks", params(MarkPath), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn pick_commit(target: Target, Json(new): Json<NewPick>) -> Answer<Mark> {
    target.decide(Decision::Pick(Some(new.sha)), Some(new.reason)).await
}

/// Withdraw a pick
#[utoipa::path(delete, path = "/students/{student}/marks/{assignment}/pick", tag = "marks", params(MarkPath, Why), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn withdraw_pick(target: Target, Query(why): Query<Why>) -> Answer<Mark> {
    target.decide(Decision::Pick(None), why.reason).await
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApproval {
    /// Approve only if the mark is still this.
    points: Option<Points>,
    reason: Option<String>,
}

/// Approve a mark, which then stands whatever is pushed or rerun
#[utoipa::path(put, path = "/students/{student}/marks/{assignment}/approval", tag = "marks", params(MarkPath), request_body = NewApproval,
    responses((status = OK, description = "The mark", body = Mark)))]
pub async fn approve(target: Target, new: Option<Json<NewApproval>>) -> Answer<Mark> {
    let new = new.map(|Json(new)| new).unwrap_or_default();
    target.decide(Decision::Approve(new.points), new.reason).await
}

/// Withdraw an approval
#[utoipa::path(delete, path = "/students/{student}/marks/{assignment}/approval", tag = "marks", params(MarkPath, Why), responses((status = OK, description = "The mark", body = Mark)))]
pub async fn withdraw_approval(target: Target, Query(why): Query<Why>) -> Answer<Mark> {
    target.decide(Decision::Unapprove, why.reason).await
}
