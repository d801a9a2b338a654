use askama::Template;
use axum::response::Redirect;
use serde::Deserialize;

use super::labels::{self, Tone};
use super::page::{Asked, Failure, Page, render};
use super::viewer::{NoFields, Posted, Viewer};
use crate::messages::say;
use crate::store::{Scope, Token};

const TOKENS_SHOWN: u32 = 500;

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    viewer: &'a Viewer,
    tokens: Vec<Token>,
    /// The one just made, with its secret.
    created: Option<(Token, String)>,
}

async fn list(viewer: &Viewer, created: Option<(Token, String)>) -> Page {
    render(Tokens {
        viewer,
        tokens: viewer.service().store.tokens(None, TOKENS_SHOWN).await?,
        created,
    })
}

pub async fn show(viewer: Viewer) -> Page {
    viewer.require(Scope::Admin)?;
    list(&viewer, None).await
}

#[derive(Deserialize)]
pub struct NewToken {
    name: String,
    scope: Scope,
}

pub async fn create(Posted(viewer, new): Posted<NewToken>) -> Page {
    let created =
        viewer.service().create_token(&new.name, new.scope, viewer.require(Scope::Admin)?).await?;
    list(&viewer, Some(created)).await
}

pub async fn revoke(
    Asked(id, _): Asked<i64>,
    Posted(viewer, _): Posted<NoFields>,
) -> Result<Redirect, Failure> {
    viewer.service().revoke_token(id, viewer.require(Scope::Admin)?).await?;
    Ok(Redirect::to("/tokens"))
}
