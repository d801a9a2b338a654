//! The devices that workers have announced.

use std::time::Duration;

use anyhow::Result;

use super::{Store, now};
use crate::device::Description;

/// A silent device keeps its claim to the jobs that suit it best for this long, so that a restart
/// sends nothing to a worse one, or to be answered `unjudged`.
const REMEMBERED_MS: i64 = 15 * 60_000;
const PRESENT_MS: i64 = 30_000;

#[derive(Debug, Clone)]
pub struct Announced {
    pub worker: String,
    pub description: Description,
    /// Why it is taken out, while it is.
    pub trouble: Option<String>,
    pub job_time: Option<Duration>,
    /// Its worker has been heard from lately.
    pub is_present: bool,
}

impl Announced {
    pub fn is_working(&self) -> bool {
        self.is_present && self.trouble.is_none()
    }
}

impl Store {
    pub async fn announce(&self, device: &Announced) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO devices (worker, description, trouble, job_ms, seen_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (worker) DO UPDATE SET description = $2, trouble = $3, job_ms = COALESCE($4, devices.job_ms), seen_at = $5",
        );
        let query = query
            .bind(&device.worker)
            .bind(serde_json::to_string(&device.description)?)
            .bind(&device.trouble);
        let seen_at = if device.is_present { now() } else { now() - PRESENT_MS };
        self.write(query.bind(device.job_time.map(|time| time.as_millis() as i64)).bind(seen_at))
            .await
            .map(drop)
    }

    pub async fn devices(&self) -> Result<Vec<Announced>> {
        let query = sqlx::query_as::<_, (String, String, Option<String>, Option<i64>, i64)>(
            "SELECT worker, description, trouble, job_ms, seen_at FROM devices WHERE seen_at > $1 ORDER BY worker",
        );
        let mut devices = Vec::new();
        for (worker, description, trouble, job_ms, seen_at) in
            query.bind(now() - REMEMBERED_MS).fetch_all(&self.pool).await?
        {
            let (description, is_present) =
                (serde_json::from_str(&description)?, seen_at > now() - PRESENT_MS);
            let job_time = job_ms.map(|ms| Duration::from_millis(ms.unsigned_abs()));
            devices.push(Announced { worker, description, trouble, job_time, is_present });
        }
        Ok(devices)
    }

    /// Ends the leases of a host that is known to have restarted, and forgets what devices it had.
    pub async fn release(&self, host: &str) -> Result<()> {
        let prefix = format!("{host}/");
        for sql in [
            "UPDATE jobs SET state = 'queued', due_at = 0 WHERE state = 'leased' AND SUBSTR(worker, 1, LENGTH($1)) = $1",
            "DELETE FROM devices WHERE SUBSTR(worker, 1, LENGTH($1)) = $1",
        ] {
            self.write(sqlx::query(sql).bind(&prefix)).await?;
        }
        Ok(())
    }
}
