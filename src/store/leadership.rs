//! Which of several servers does the work that only one may.

use std::time::Duration;

use anyhow::Result;

use super::{Store, after, now};

impl Store {
    /// Takes or keeps the lead for `term`, unless another server has it.
    pub async fn lead(&self, server: &str, term: Duration) -> Result<bool> {
        let query = sqlx::query(
            "INSERT INTO leadership (id, server, expires_at) VALUES (1, $1, $2)
             ON CONFLICT (id) DO UPDATE SET server = $1, expires_at = $2 WHERE leadership.server = $1 OR leadership.expires_at < $3",
        );
        Ok(self.write(query.bind(server).bind(after(term)).bind(now())).await? == 1)
    }
}
