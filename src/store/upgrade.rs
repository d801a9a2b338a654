//! The part of the fourth migration that SQL can't do.

use anyhow::Result;

use super::{Store, changes_between, now, settings};

pub(super) const COMMANDS_SINCE: &str = "commands_since";

impl Store {
    pub(super) async fn upgrade_rows(&self) -> Result<()> {
        // Earlier commands are not recorded by their comments, and must not be obeyed twice.
        settings::first(&self.pool, COMMANDS_SINCE, &now().to_string()).await?;
        let unlisted = "SELECT id, source_tree, base_tree FROM submissions WHERE changes IS NULL AND source_tree IS NOT NULL LIMIT 200";
        loop {
            let mut listed = Vec::new();
            for (id, source, base) in
                sqlx::query_as::<_, (i64, String, String)>(unlisted).fetch_all(&self.pool).await?
            {
                let changes =
                    changes_between(&self.listing(&source).await?, &self.listing(&base).await?);
                listed.push((id, serde_json::to_string(&changes)?));
            }
            if listed.is_empty() {
                return Ok(());
            }
            let mut tx = self.begin().await?;
            for (id, changes) in listed {
                let query = sqlx::query("UPDATE submissions SET changes = $1 WHERE id = $2");
                query.bind(changes).bind(id).execute(&mut *tx).await?;
            }
            tx.commit().await?;
        }
    }
}
