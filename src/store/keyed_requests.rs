//! The answers to requests that carried an idempotency key.

use anyhow::Result;

use super::{HOUR_MS, Store, now};

const KEPT_MS: i64 = 7 * 24 * HOUR_MS;

pub enum Keyed {
    /// The caller now has the key, and must answer or release it.
    New,
    Unanswered,
    Answered(u16, String),
    /// The key was used for another request.
    Different,
}

impl Store {
    pub async fn claim_key(&self, key: &str, fingerprint: &str) -> Result<Keyed> {
        let mut tx = self.begin().await?;
        sqlx::query("DELETE FROM keyed_requests WHERE at < $1")
            .bind(now() - KEPT_MS)
            .execute(&mut *tx)
            .await?;
        let query = sqlx::query_as::<_, (String, Option<i64>, Option<String>)>(
            "SELECT fingerprint, status, body FROM keyed_requests WHERE id = $1",
        );
        match query.bind(key).fetch_optional(&mut *tx).await? {
            Some((known, ..)) if known != fingerprint => return Ok(Keyed::Different),
            Some((_, Some(status), Some(body))) => {
                return Ok(Keyed::Answered(status.try_into()?, body));
            }
            Some(_) => return Ok(Keyed::Unanswered),
            None => {}
        }
        let query =
            sqlx::query("INSERT INTO keyed_requests (id, fingerprint, at) VALUES ($1, $2, $3)");
        query.bind(key).bind(fingerprint).bind(now()).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(Keyed::New)
    }

    pub async fn answer_key(&self, key: &str, status: u16, body: &str) -> Result<()> {
        let query = sqlx::query("UPDATE keyed_requests SET status = $1, body = $2 WHERE id = $3");
        self.write(query.bind(i64::from(status)).bind(body).bind(key)).await.map(drop)
    }

    /// For a request that changed nothing, and may be made again.
    pub async fn release_key(&self, key: &str) -> Result<()> {
        let query = sqlx::query("DELETE FROM keyed_requests WHERE id = $1").bind(key);
        self.write(query).await.map(drop)
    }
}
