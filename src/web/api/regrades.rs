use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Answer;
use super::access::Actor;
use super::paging::NewestFirst;
use crate::service::RegradePreview;
use crate::store::{Regrade, RegradeFilter};
use crate::web::extract::{Json, Path, Query};
use crate::web::{ApiError, App};

/// Grade all of an assignment's submissions again, at low priority
///
/// It goes by the course file as it is now. No mark changes until the regrade is applied.
#[utoipa::path(post, path = "/assignments/{assignment}/regrade", tag = "regrades", responses((status = CREATED, description = "The new regrade", body = RegradePreview)))]
pub async fn start_regrade(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    Path(assignment): Path<String>,
) -> Result<(StatusCode, Json<RegradePreview>), ApiError> {
    Ok((StatusCode::CREATED, Json(app.service.start_regrade(&assignment, &actor).await?)))
}

#[derive(Deserialize, IntoParams)]
pub struct Filter {
    assignment: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RegradePage {
    regrades: Vec<Regrade>,
    next: Option<i64>,
}

/// List regrades, newest first
#[utoipa::path(get, path = "/regrades", tag = "regrades", params(Filter, NewestFirst), responses((status = OK, description = "A page", body = RegradePage)))]
pub async fn list_regrades(
    State(app): State<Arc<App>>,
    Query(filter): Query<Filter>,
    Query(page): Query<NewestFirst>,
) -> Answer<RegradePage> {
    let filter = RegradeFilter {
        id: None,
        only_open: false,
        assignment: filter.assignment,
        before: page.before,
        limit: page.limit().to_fetch(),
    };
    let (regrades, next) =
        page.limit().cut(app.service.store.regrades(&filter).await?, |regrade| regrade.id);
    Ok(Json(RegradePage { regrades, next }))
}

/// Get a regrade's progress, and whose marks it would change
#[utoipa::path(get, path = "/regrades/{id}", tag = "regrades", responses((status = OK, description = "The preview", body = RegradePreview)))]
pub async fn get_regrade(
    State(app): State<Arc<App>>,
    Path(id): Path<i64>,
) -> Answer<RegradePreview> {
    Ok(Json(app.service.regrade(id).await?))
}

/// Make a ready regrade's runs count
#[utoipa::path(post, path = "/regrades/{id}/apply", tag = "regrades", responses((status = OK, description = "What changed", body = RegradePreview)))]
pub async fn apply_regrade(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<i64>,
) -> Answer<RegradePreview> {
    Ok(Json(app.service.apply_regrade(id, &actor).await?))
}

/// Stop a regrade, and change nothing
#[utoipa::path(post, path = "/regrades/{id}/discard", tag = "regrades", responses((status = OK, description = "The regrade", body = RegradePreview)))]
pub async fn discard_regrade(
    State(app): State<Arc<App>>,
    Extension(Actor(actor)): Extension<Actor>,
    Path(id): Path<i64>,
) -> Answer<RegradePreview> {
    Ok(Json(app.service.discard_regrade(id, &actor).await?))
}
