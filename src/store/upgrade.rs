//! The part of the fourth migration that SQL can't do.

use anyhow::Result;

use super::{Store, ledger, now, settings};
use crate::course::Scheme;
use crate::grade::changes_between;
use crate::marks::{Decisions, StudentId};

pub(super) const COMMANDS_SINCE: &str = "commands_since";

impl Store {
    /// Points that staff gave before the upgrade were out of what the course has at its first start.
    pub async fn fill_in_maxima(&self, schemes: &[Scheme]) -> Result<()> {
        let mut tx = self.begin().await?;
        let once = sqlx::query(
            "INSERT INTO settings (name, value) VALUES ('has_maxima', '') ON CONFLICT DO NOTHING",
        );
        if once.execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(());
        }
        for scheme in schemes {
            let query = sqlx::query_as::<_, (i64, String)>(
                "SELECT student_id, decisions FROM decisions WHERE assignment_id = $1",
            );
            for (student, json) in query.bind(&scheme.id).fetch_all(&mut *tx).await? {
                let mut decisions: Decisions = serde_json::from_str(&json)?;
                for decided in decisions.overridden.iter_mut().chain(&mut decisions.approval) {
                    decided.out_of.get_or_insert(scheme.max_points());
                }
                for (task, decided) in &mut decisions.tasks {
                    decided.out_of = decided.out_of.or(scheme.task(task).map(|task| task.points));
                }
                ledger::save(&mut tx, StudentId(student), &scheme.id, &decisions).await?;
            }
        }
        tx.commit().await
    }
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
