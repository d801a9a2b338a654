//! The few REST calls that we make. Nothing is retried here: a repeated POST is a second comment.

use std::time::Duration;

use anyhow::Context;
use http::{HeaderMap, Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_COMMENT_PAGES: u32 = 100;
const STATUS_CONTEXT: &str = "gpugrade";

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// With the time to wait, if the forge gave one.
    #[error("the forge's rate limit is reached")]
    RateLimited(Option<Duration>),
    #[error("the forge answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CommitState {
    Pending,
    Success,
    Failure,
    Error,
}

pub struct Client {
    octocrab: Octocrab,
    /// `None` for a token that is no user's, as an App's is.
    own_id: OnceCell<Option<i64>>,
}

#[derive(Deserialize)]
struct Identified {
    id: i64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Comment {
    id: i64,
    body: Option<String>,
    user: Option<Identified>,
}

impl Client {
    pub fn new(api: &str, token: &str) -> anyhow::Result<Self> {
        let builder =
            Octocrab::builder().base_uri(api.trim_end_matches('/'))?.personal_token(token);
        Ok(Self {
            octocrab: builder.add_retry_config(RetryConfig::None).build()?,
            own_id: OnceCell::new(),
        })
    }

    pub async fn set_status(
        &self,
        repo: &str,
        sha: &str,
        state: CommitState,
        description: &str,
    ) -> Result<(), ForgeError> {
        let body = json!({"state": state, "description": one_line(description, 140), "context": STATUS_CONTEXT});
        self.call::<Value>(Method::POST, format!("/repos/{repo}/statuses/{sha}"), Some(body))
            .await
            .map(drop)
    }

    pub async fn create_comment(
        &self,
        repo: &str,
        number: i64,
        body: &str,
    ) -> Result<i64, ForgeError> {
        let path = format!("/repos/{repo}/issues/{number}/comments");
        Ok(self.call::<Identified>(Method::POST, path, Some(json!({"body": body}))).await?.0.id)
    }

    pub async fn edit_comment(&self, repo: &str, id: i64, body: &str) -> Result<(), ForgeError> {
        let path = format!("/repos/{repo}/issues/comments/{id}");
        self.call::<Value>(Method::PATCH, path, Some(json!({"body": body}))).await.map(drop)
    }

    /// Anyone can copy the marker, so the author counts too.
    pub async fn find_own_comment(
        &self,
        repo: &str,
        number: i64,
        marker: &str,
    ) -> Result<Option<i64>, ForgeError> {
        let own_id = *self.own_id.get_or_try_init(|| self.ask_own_id()).await?;
        let is_us = |user: &Identified| {
            own_id.map_or(user.kind.as_deref() == Some("Bot"), |id| id == user.id)
        };
        let is_ours = |comment: &Comment| {
            comment.user.as_ref().is_some_and(is_us)
                && comment.body.as_deref().is_some_and(|body| body.trim_end().ends_with(marker))
        };
        for page in 1..=MAX_COMMENT_PAGES {
            let path = format!("/repos/{repo}/issues/{number}/comments?per_page=100&page={page}");
            let (comments, headers) = self.call::<Vec<Comment>>(Method::GET, path, None).await?;
            let found = comments.into_iter().find(is_ours).map(|comment| comment.id);
            if found.is_some()
                || !header(&headers, "link").is_some_and(|link| link.contains(r#"rel="next""#))
            {
                return Ok(found);
            }
        }
        Ok(None)
    }

    async fn ask_own_id(&self) -> Result<Option<i64>, ForgeError> {
        match self.call::<Identified>(Method::GET, "/user".to_owned(), None).await {
            Ok((user, _)) => Ok(Some(user.id)),
            Err(ForgeError::Refused(StatusCode::FORBIDDEN, why)) if why.contains("integration") => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: String,
        body: Option<Value>,
    ) -> Result<(T, HeaderMap), ForgeError> {
        let exchange = async {
            let request = self
                .octocrab
                .build_request(http::Request::builder().method(method).uri(path), body.as_ref())?;
            let response = self.octocrab.execute(request).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            anyhow::Ok((status, headers, self.octocrab.body_to_string(response).await?))
        };
        let answer =
            tokio::time::timeout(TIMEOUT, exchange).await.context("the forge did not answer")?;
        // octocrab's own message is a backtrace.
        let (status, headers, text) = answer
            .map_err(|error| anyhow::anyhow!("cannot reach the forge: {}", error.root_cause()))?;
        if !status.is_success() {
            return Err(refusal(status, &headers, &text));
        }
        Ok((serde_json::from_str(&text).context("the forge's answer is malformed")?, headers))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn refusal(status: StatusCode, headers: &HeaderMap, body: &str) -> ForgeError {
    let number = |name| header(headers, name)?.parse::<u64>().ok();
    let until_reset = || {
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(
            reset
                .saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs())
                .saturating_add(1),
        )
    };
    let wait = number("retry-after").or_else(until_reset).map(Duration::from_secs);
    let is_limit = wait.is_some() || body.to_lowercase().contains("rate limit");
    match status {
        StatusCode::TOO_MANY_REQUESTS => ForgeError::RateLimited(wait),
        StatusCode::FORBIDDEN if is_limit => ForgeError::RateLimited(wait),
        _ => ForgeError::Refused(status, one_line(body, 300)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_is_told_from_a_refusal() {
        let wait = |status: u16, headers: &[(&'static str, &str)], body| {
            let headers = headers
                .iter()
                .map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
            match refusal(StatusCode::from_u16(status).unwrap(), &headers.collect(), body) {
                ForgeError::RateLimited(wait) => Some(wait.map(|wait| wait.as_secs() / 60)),
                _ => None,
            }
        };
        let reset = (jiff::Timestamp::now().as_second() + 630).to_string();
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
        assert_eq!(wait(403, &spent, ""), Some(Some(10)));
        assert_eq!(wait(429, &[spent[0], spent[1], ("retry-after", "120")], ""), Some(Some(2)));
        assert_eq!(wait(403, &[], "You have exceeded a secondary rate limit"), Some(None));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "9"), spent[1]], "Forbidden"), None);
    }
}
