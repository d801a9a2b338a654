//! The last hour's requests to the forge, so that its limits hold across a restart.

use std::time::Duration;

use anyhow::Result;

use super::{HOUR_MS, Store, after, now};

impl Store {
    /// Notes a request to the forge, after which none may follow for `quiet`.
    pub async fn note_forge_request(&self, creates: bool, quiet: Duration) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::query("DELETE FROM forge_requests WHERE at < $1 AND quiet_until < $1")
            .bind(now() - HOUR_MS)
            .execute(&mut *tx)
            .await?;
        let query = sqlx::query(
            "INSERT INTO forge_requests (at, creates, quiet_until) VALUES ($1, $2, $3)",
        );
        query.bind(now()).bind(i64::from(creates)).bind(after(quiet)).execute(&mut *tx).await?;
        tx.commit().await
    }

    /// How long until the next request may be made.
    pub async fn forge_wait(&self) -> Result<Duration> {
        let query = sqlx::query_scalar(
            "SELECT quiet_until FROM forge_requests ORDER BY quiet_until DESC LIMIT 1",
        );
        let until: i64 = query.fetch_optional(&self.pool).await?.unwrap_or(0);
        Ok(Duration::from_millis(u64::try_from(until - now()).unwrap_or(0)))
    }

    pub async fn creations_this_hour(&self) -> Result<i64> {
        let query = sqlx::query_scalar(
            "SELECT COUNT(*) FROM forge_requests WHERE creates = 1 AND at >= $1",
        );
        Ok(query.bind(now() - HOUR_MS).fetch_one(&self.pool).await?)
    }
}
