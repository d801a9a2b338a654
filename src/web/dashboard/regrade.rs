//! A bulk regrade's progress and preview.

use askama::Template;
use axum::response::Redirect;
use serde::Deserialize;

use super::labels;
use super::page::{Asked, Failure, Page, render};
use super::viewer::{NoFields, Posted, Viewer};
use crate::messages::say;
use crate::service::{MarkChange, Refusal};
use crate::store::{Regrade, RegradeFilter, RegradeState, Scope};

#[derive(Template)]
#[template(path = "regrade.html")]
struct RegradePage<'a> {
    viewer: &'a Viewer,
    regrade: Regrade,
    changes: Vec<MarkChange>,
}

pub async fn show(viewer: Viewer, Asked(id, _): Asked<i64>) -> Page {
    viewer.require(Scope::Read)?;
    let filter = RegradeFilter { id: Some(id), limit: 1, ..RegradeFilter::default() };
    let regrade = viewer
        .service()
        .store
        .regrades(&filter)
        .await?
        .pop()
        .ok_or(Refusal::NotFound("regrade"))?;
    // Half a preview would mislead.
    let changes = match regrade.state {
        RegradeState::Ready => viewer.service().regrade(id).await?.changes,
        _ => Vec::new(),
    };
    render(RegradePage { viewer: &viewer, regrade, changes })
}

pub async fn start(
    Asked(assignment, _): Asked<String>,
    Posted(viewer, _): Posted<NoFields>,
) -> Result<Redirect, Failure> {
    let started =
        viewer.service().start_regrade(&assignment, viewer.require(Scope::Grade)?).await?;
    Ok(Redirect::to(&format!("/regrades/{}", started.regrade.id)))
}

#[derive(Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Closing {
    Apply,
    Discard,
}

pub async fn close(
    Asked(id, _): Asked<i64>,
    Posted(viewer, closing): Posted<Closing>,
) -> Result<Redirect, Failure> {
    let (service, actor) = (viewer.service(), viewer.require(Scope::Grade)?);
    match closing {
        Closing::Apply => service.apply_regrade(id, actor).await?,
        Closing::Discard => service.discard_regrade(id, actor).await?,
    };
    Ok(Redirect::to(&format!("/regrades/{id}")))
}
