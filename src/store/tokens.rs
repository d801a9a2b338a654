//! API tokens. Only a hash of each is kept.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use super::audit::{self, Act, Action};
use super::query::Select;
use super::{Store, hash, named, now, parsed, timestamp};
use crate::problem::Seed;

/// Each allows all that those before it do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Read,
    Grade,
    Admin,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Token {
    pub id: i64,
    pub name: String,
    pub scope: Scope,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub revoked_at: Option<Timestamp>,
}

fn token_from(row: &AnyRow) -> Result<Token> {
    Ok(Token {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        scope: parsed(row.try_get("scope")?)?,
        created_at: timestamp(row.try_get("created_at")?)?,
        revoked_at: row.try_get::<Option<i64>, _>("revoked_at")?.map(timestamp).transpose()?,
    })
}

impl Store {
    /// With its secret, or `None` if a token in use has the name.
    pub async fn create_token(
        &self,
        name: &str,
        scope: Scope,
        actor: &str,
    ) -> Result<Option<(Token, String)>> {
        let mut tx = self.begin().await?;
        let secret = format!("gpugrade_{}", Seed::fresh()?);
        let query = sqlx::query(
            "INSERT INTO tokens (name, scope, hash, created_at) SELECT $1, $2, $3, $4
             WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE name = $1 AND revoked_at IS NULL) RETURNING *",
        );
        let query = query.bind(name).bind(named(scope)).bind(hash(&secret)).bind(now());
        let Some(row) = query.fetch_optional(&mut *tx).await? else { return Ok(None) };
        let token = token_from(&row)?;
        let detail = json!({"token": token.id, "name": name, "scope": scope});
        audit::append(&mut tx, Act::new(actor, Action::TokenCreated, detail)).await?;
        self.commit(tx).await.map(|()| Some((token, secret)))
    }

    /// `None` if there is no such token.
    pub async fn revoke_token(&self, id: i64, actor: &str) -> Result<Option<Token>> {
        let mut tx = self.begin().await?;
        let query = sqlx::query_scalar::<_, String>(
            "UPDATE tokens SET revoked_at = $1 WHERE id = $2 AND revoked_at IS NULL RETURNING name",
        );
        if let Some(name) = query.bind(now()).bind(id).fetch_optional(&mut *tx).await? {
            let detail = json!({"token": id, "name": name});
            audit::append(&mut tx, Act::new(actor, Action::TokenRevoked, detail)).await?;
        }
        self.commit(tx).await?;
        self.token(id).await
    }

    pub async fn token(&self, id: i64) -> Result<Option<Token>> {
        let query = sqlx::query("SELECT * FROM tokens WHERE id = $1").bind(id);
        query.fetch_optional(&self.pool).await?.as_ref().map(token_from).transpose()
    }

    /// Only one that is not revoked.
    pub async fn token_with_secret(&self, secret: &str) -> Result<Option<Token>> {
        let query = sqlx::query("SELECT * FROM tokens WHERE hash = $1 AND revoked_at IS NULL");
        query
            .bind(hash(secret))
            .fetch_optional(&self.pool)
            .await?
            .as_ref()
            .map(token_from)
            .transpose()
    }

    /// Newest first.
    pub async fn tokens(&self, before: Option<i64>, limit: u32) -> Result<Vec<Token>> {
        let select = Select::new("SELECT * FROM tokens").given("id < ?", before);
        select.fetch(&self.pool, "id DESC", limit).await?.iter().map(token_from).collect()
    }
}
