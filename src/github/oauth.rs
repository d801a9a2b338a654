//! Learns which account a browser is signed in to. The user's token is used once, and not kept.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::Method;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Transport;
use crate::policy::Account;

pub struct OAuth {
    pub client_id: String,
    pub client_secret: String,
    /// Where GitHub sends the browser back to.
    pub callback: String,
    pub web_url: String,
    pub web: Transport,
    pub api: Transport,
}

/// GitHub answers 200 to a refusal too.
#[derive(Deserialize)]
struct Grant {
    access_token: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    login: String,
}

impl OAuth {
    pub fn authorize_url(&self, state: &str, verifier: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("client_id", &self.client_id)
            .append_pair("redirect_uri", &self.callback)
            .append_pair("state", state)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)))
            .append_pair("code_challenge_method", "S256")
            .finish();
        format!("{}/login/oauth/authorize?{query}", self.web_url)
    }

    pub async fn identify(&self, code: &str, verifier: &str) -> Result<Account> {
        let request = json!({
            "client_id": self.client_id, "client_secret": self.client_secret, "grant_type": "authorization_code",
            "code": code, "code_verifier": verifier, "redirect_uri": self.callback,
        });
        let grant: Grant = self
            .web
            .send(Method::POST, "/login/oauth/access_token", None, Some(&request))
            .await?
            .body;
        let token = grant.access_token.with_context(|| {
            format!("GitHub refused the code: {}", grant.error.unwrap_or_default())
        })?;
        let User { id, login } =
            self.api.send(Method::GET, "/user", Some(&token), None).await?.body;
        Ok(Account { id, login })
    }
}
