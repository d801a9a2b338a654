//! Signing in, with GitHub or with a token, and out.

use std::time::Duration;

use askama::Template;
use axum::Form;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::labels;
use super::page::{Asked, Failure, encode, local, render};
use super::viewer::{NoFields, Posted, SESSION_COOKIE, Viewer};
use crate::github::oauth::OAuth;
use crate::messages::say;
use crate::problem::Seed;
use crate::service::Refusal;
use crate::store::Credential;
use crate::text::is_loopback;
use crate::web::ApiError;

const SESSION_TERM: Duration = Duration::from_hours(7 * 24);
/// Holds the state, the PKCE verifier and the path to return to, while the browser is at GitHub.
const ATTEMPT_COOKIE: &str = "gpugrade-sign-in";
const ATTEMPT_TERM: Duration = Duration::from_mins(10);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    next: String,
    token: String,
    code: String,
    state: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    viewer: &'a Viewer,
    next: &'a str,
    is_refused: bool,
}

/// A token in the address signs in only on loopback, as the demo's link does; elsewhere it would be logged on its way.
pub async fn show(
    viewer: Viewer,
    Asked((), parameters): Asked<(), Parameters>,
) -> Result<Response, Failure> {
    if !parameters.token.is_empty()
        && viewer.service().links.base.as_deref().is_some_and(is_loopback)
    {
        return with_token(viewer, Form(parameters)).await;
    }
    Ok(render(SignIn { viewer: &viewer, next: local(&parameters.next), is_refused: false })?
        .into_response())
}

pub async fn with_token(
    viewer: Viewer,
    Form(parameters): Form<Parameters>,
) -> Result<Response, Failure> {
    if viewer.cookies.would_be_dropped {
        return Err(ApiError::bad_request(
            "sign in over HTTPS, or set GPUGRADE_PUBLIC_URL to this `http:` address",
        )
        .into());
    }
    match viewer.app.credential(parameters.token.trim()).await? {
        Some(credential) => open_session(&viewer, &credential, &parameters.next).await,
        None => {
            let page = render(SignIn {
                viewer: &viewer,
                next: local(&parameters.next),
                is_refused: true,
            })?;
            Ok((StatusCode::UNAUTHORIZED, page).into_response())
        }
    }
}

fn oauth(viewer: &Viewer) -> Result<&OAuth, Refusal> {
    viewer.app.oauth.as_ref().ok_or(Refusal::NotFound("way of signing in here"))
}

pub async fn go_to_github(
    viewer: Viewer,
    Asked((), parameters): Asked<(), Parameters>,
) -> Result<Response, Failure> {
    let secret = Seed::fresh().map_err(anyhow::Error::from)?;
    let [state, verifier] = ["state", "verifier"].map(|label| secret.child(label).to_string());
    let attempt = format!("{state}.{verifier}.{}", encode(local(&parameters.next)));
    let cookie = viewer.cookies.set(ATTEMPT_COOKIE, &attempt, ATTEMPT_TERM);
    Ok(([cookie], Redirect::to(&oauth(&viewer)?.authorize_url(&state, &verifier))).into_response())
}

pub async fn come_from_github(
    viewer: Viewer,
    Asked((), parameters): Asked<(), Parameters>,
) -> Result<Response, Failure> {
    let attempt: Vec<_> =
        viewer.cookies.get(ATTEMPT_COOKIE).unwrap_or_default().splitn(3, '.').collect();
    let (verifier, next) = match attempt[..] {
        [state, verifier, next]
            if state.as_bytes().ct_eq(parameters.state.as_bytes()).into()
                && !parameters.code.is_empty() =>
        {
            (verifier, next)
        }
        _ => {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "signing in was cancelled, or took too long; try again",
            )
            .into());
        }
    };
    let account = oauth(&viewer)?.identify(&parameters.code, verifier).await;
    let account = account.map_err(|error| ApiError::new(StatusCode::BAD_GATEWAY, error))?;
    let next = percent_encoding::percent_decode_str(next).decode_utf8_lossy();
    open_session(&viewer, &Credential::Account { id: account.id, login: account.login }, &next)
        .await
}

async fn open_session(
    viewer: &Viewer,
    credential: &Credential,
    next: &str,
) -> Result<Response, Failure> {
    let secret = viewer.service().store.open_session(credential, SESSION_TERM).await?;
    let cookies = [
        viewer.cookies.set(SESSION_COOKIE, &secret, SESSION_TERM),
        viewer.cookies.set(ATTEMPT_COOKIE, "", Duration::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(local(next))).into_response())
}

pub async fn sign_out(Posted(viewer, _): Posted<NoFields>) -> Result<Response, Failure> {
    viewer
        .service()
        .store
        .close_session(viewer.cookies.get(SESSION_COOKIE).unwrap_or_default())
        .await?;
    Ok(([viewer.cookies.set(SESSION_COOKIE, "", Duration::ZERO)], Redirect::to("/sign-in"))
        .into_response())
}
