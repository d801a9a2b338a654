//! Comments and commit statuses on the forge.

use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{As, Client, Identified};
use super::transport::ForgeError;
use crate::text::one_line;

/// Of our commit status, or check run.
pub const NAME: &str = "gpugrade";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CommitState {
    Pending,
    Success,
    Failure,
    Error,
}

#[derive(Deserialize)]
struct Comment {
    id: i64,
    body: Option<String>,
    user: Option<User>,
    performed_via_github_app: Option<Identified>,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Client {
    pub async fn set_status(
        &self,
        repo: &str,
        sha: &str,
        state: CommitState,
        description: &str,
        link: Option<&str>,
    ) -> Result<(), ForgeError> {
        let mut body =
            json!({"state": state, "description": one_line(description, 140), "context": NAME});
        if let Some(link) = link {
            body["target_url"] = link.into();
        }
        let path = format!("/repos/{repo}/statuses/{sha}");
        self.call::<Value>(As::InRepo(repo), Method::POST, &path, Some(&body)).await.map(drop)
    }

    pub async fn create_comment(
        &self,
        repo: &str,
        number: i64,
        body: &str,
    ) -> Result<i64, ForgeError> {
        let (path, body) =
            (format!("/repos/{repo}/issues/{number}/comments"), json!({"body": body}));
        Ok(self
            .call::<Identified>(As::InRepo(repo), Method::POST, &path, Some(&body))
            .await?
            .body
            .id)
    }

    pub async fn edit_comment(&self, repo: &str, id: i64, body: &str) -> Result<(), ForgeError> {
        let (path, body) = (format!("/repos/{repo}/issues/comments/{id}"), json!({"body": body}));
        self.call::<Value>(As::InRepo(repo), Method::PATCH, &path, Some(&body)).await.map(drop)
    }

    /// Anyone can copy the marker, so the author counts too.
    pub async fn find_own_comment(
        &self,
        repo: &str,
        number: i64,
        marker: &str,
    ) -> Result<Option<i64>, ForgeError> {
        let own_id = *self.own_id.get_or_try_init(|| self.ask_own_id()).await?;
        let is_ours = |comment: &Comment| {
            let is_us = |user: &User| {
                own_id.map_or(user.kind.as_deref() == Some("Bot"), |id| id == user.id)
            };
            let apps = self.app_id().zip(comment.performed_via_github_app.as_ref());
            comment.user.as_ref().is_some_and(is_us)
                && apps.is_none_or(|(ours, theirs)| ours == theirs.id.unsigned_abs())
                && comment.body.as_deref().is_some_and(|body| body.trim_end().ends_with(marker))
        };
        let (path, mut found) = (format!("/repos/{repo}/issues/{number}/comments"), None);
        let search = |comments: Vec<Comment>| {
            found = comments.into_iter().find(is_ours).map(|comment| comment.id);
            found.is_none()
        };
        self.each_page(As::InRepo(repo), &path, "", search).await.map(|()| found)
    }

    async fn ask_own_id(&self) -> Result<Option<i64>, ForgeError> {
        if self.app_id().is_some() {
            return Ok(None);
        }
        match self.call::<Identified>(As::App, Method::GET, "/user", None).await {
            Ok(user) => Ok(Some(user.body.id)),
            Err(ForgeError::Refused(StatusCode::FORBIDDEN, why)) if why.contains("integration") => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
