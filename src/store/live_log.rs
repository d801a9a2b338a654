//! What a run has said so far. Once it is done, its report's logs take the place of this.

use anyhow::Result;

use super::{RunId, Store, Transaction};

impl Store {
    pub async fn append_live_log(&self, run: RunId, text: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO live_logs (run_id, text) SELECT id, $2 FROM runs WHERE id = $1 AND state IN ('queued', 'running')",
        );
        self.write(query.bind(run.0).bind(text)).await.map(drop)
    }

    pub async fn live_log(&self, run: RunId) -> Result<String> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT text FROM live_logs WHERE run_id = $1 ORDER BY id",
        );
        Ok(query.bind(run.0).fetch_all(&self.pool).await?.concat())
    }
}

pub(super) async fn clear(tx: &mut Transaction, run: RunId) -> Result<()> {
    Ok(sqlx::query("DELETE FROM live_logs WHERE run_id = $1")
        .bind(run.0)
        .execute(&mut **tx)
        .await
        .map(drop)?)
}
