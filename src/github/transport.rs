//! One request to the forge. Nothing is retried here: a repeated POST is a second comment.

use std::time::Duration;

use anyhow::Context;
use http::{HeaderMap, Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(30);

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

pub struct Transport(Octocrab);

pub struct Answer<T> {
    pub body: T,
    /// The query of the next page, if there is one.
    pub next: Option<String>,
}

impl Transport {
    pub fn new(base: &str) -> anyhow::Result<Self> {
        let builder = Octocrab::builder().base_uri(base.trim_end_matches('/'))?;
        Ok(Self(builder.add_retry_config(RetryConfig::None).build()?))
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        bearer: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Answer<T>, ForgeError> {
        let exchange = async {
            let mut request = http::Request::builder()
                .method(method)
                .uri(path)
                .header("accept", "application/json");
            if let Some(token) = bearer {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let response = self.0.execute(self.0.build_request(request, body)?).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            anyhow::Ok((status, headers, self.0.body_to_string(response).await?))
        };
        let answer =
            tokio::time::timeout(TIMEOUT, exchange).await.context("the forge did not answer")?;
        // octocrab's own message is a backtrace.
        let (status, headers, text) = answer
            .map_err(|error| anyhow::anyhow!("cannot reach the forge: {}", error.root_cause()))?;
        if !status.is_success() {
            return Err(refusal(status, &headers, &text));
        }
        let json = if text.is_empty() { "null" } else { &text };
        let body = serde_json::from_str(json).context("the forge's answer is malformed")?;
        Ok(Answer { body, next: header(&headers, "link").and_then(next_query) })
    }
}

/// Only the query is taken, so that no answer can send our token elsewhere.
fn next_query(links: &str) -> Option<String> {
    let next = links.split('<').find(|link| link.contains(r#"rel="next""#))?;
    Some(next.split_once('>')?.0.split_once('?')?.1.to_owned())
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
