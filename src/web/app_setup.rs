//! The two pages of `gpugrade github-app`: one sends the manifest to GitHub, and GitHub returns to the other.

use std::sync::Arc;

use anyhow::{Context, Result};
use askama::Template;
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::ApiError;
use crate::github::Transport;
use crate::github::manifest::{self, RegisteredApp};

pub struct Setup {
    /// GitHub's page for a new App.
    pub target: String,
    pub manifest: String,
    pub api: Transport,
    /// Known only to the person at the terminal, and to GitHub.
    pub state: String,
}

#[derive(Template)]
#[template(path = "app_setup.html")]
struct Page<'a> {
    setup: &'a Setup,
    /// The App's own page, once it is made.
    made: Option<&'a str>,
}

#[derive(Deserialize)]
struct Parameters {
    #[serde(default)]
    state: String,
    code: Option<String>,
}

type Shared = Arc<(Setup, mpsc::Sender<RegisteredApp>)>;

/// Returns when the App is made.
pub async fn serve(listener: TcpListener, setup: Setup) -> Result<RegisteredApp> {
    let (sender, mut made) = mpsc::channel(1);
    let router = Router::new().route("/", get(parameters)).route("/created", get(parameters));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, router.with_state(Arc::new((setup, sender))));
    let serving =
        tokio::spawn(serving.with_graceful_shutdown(async { drop(stopped.await) }).into_future());
    let app = made.recv().await.context("the set-up page has stopped")?;
    drop(stop);
    // Long enough for the last page to reach the browser.
    let _ = tokio::time::timeout(std::time::Duration::from_secs(2), serving).await;
    Ok(app)
}

async fn parameters(
    State(shared): State<Shared>,
    Query(parameters): Query<Parameters>,
) -> Result<Html<String>, ApiError> {
    let (setup, made) = &*shared;
    if !bool::from(parameters.state.as_bytes().ct_eq(setup.state.as_bytes())) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "open the link that the terminal shows"));
    }
    let render = |made| Page { setup, made }.render().context("cannot render the page");
    let Some(code) = parameters.code else { return Ok(Html(render(None)?)) };
    let app = manifest::redeem(&setup.api, &code)
        .await
        .map_err(|error| ApiError::new(StatusCode::BAD_GATEWAY, error))?;
    let address = app.html_url.clone();
    made.send(app).await.ok().context("the App was made twice")?;
    Ok(Html(render(Some(&address))?))
}
