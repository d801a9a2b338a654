//! Who is signed in to the dashboard. Only a hash of each session's secret is kept.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Store, after, hash, now};
use crate::problem::Seed;

/// What a session was opened with. What that allows is decided anew on each request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Account {
        id: i64,
        login: String,
    },
    Token {
        id: i64,
    },
    /// A hash of it, so that changing it ends its sessions.
    AdminToken {
        hash: String,
    },
}

impl Store {
    /// Returns its secret.
    pub async fn open_session(&self, credential: &Credential, term: Duration) -> Result<String> {
        let secret = Seed::fresh()?.to_string();
        sqlx::query("DELETE FROM sessions WHERE expires_at < $1")
            .bind(now())
            .execute(&self.pool)
            .await?;
        let query =
            sqlx::query("INSERT INTO sessions (hash, credential, expires_at) VALUES ($1, $2, $3)");
        self.write(
            query.bind(hash(&secret)).bind(serde_json::to_string(credential)?).bind(after(term)),
        )
        .await?;
        Ok(secret)
    }

    pub async fn session(&self, secret: &str) -> Result<Option<Credential>> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT credential FROM sessions WHERE hash = $1 AND expires_at > $2",
        );
        let credential = query.bind(hash(secret)).bind(now()).fetch_optional(&self.pool).await?;
        Ok(credential.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub async fn close_session(&self, secret: &str) -> Result<()> {
        let query = sqlx::query("DELETE FROM sessions WHERE hash = $1").bind(hash(secret));
        self.write(query).await.map(drop)
    }
}
