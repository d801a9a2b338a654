//! The order of the queue. Students take turns, and background work gets what is left.
//!
//! For each kind of device, one run of each student stands in line, with the time it joined as
//! its jobs' ticket. Their next run joins the back when that one ends. Until then it can still
//! have a device that would otherwise be idle.

use anyhow::Result;

use super::{RunId, Transaction, now};

/// Tickets past any time.
const OUT_OF_TURN: i64 = 1 << 50;
const BACKGROUND: i64 = 2 << 50;

/// The owner of a run's jobs, and the ticket that they start with.
pub(super) async fn place_of(tx: &mut Transaction, run: RunId) -> Result<(i64, i64)> {
    let query = sqlx::query_as::<_, (i64, i64)>(
        "SELECT COALESCE(s.account_id, -p.id), r.is_background
         FROM runs r JOIN submissions s ON s.id = r.submission_id JOIN pull_requests p ON p.id = s.pull_request_id
         WHERE r.id = $1",
    );
    let (owner, is_background) = query.bind(run.0).fetch_one(&mut **tx).await?;
    Ok((owner, if is_background == 1 { BACKGROUND } else { OUT_OF_TURN }))
}

/// Puts the owner's oldest run in each line where they have none.
pub(super) async fn line_up(tx: &mut Transaction, owner: i64) -> Result<()> {
    let query = sqlx::query_as::<_, (String, i64)>(
        "SELECT needs, MIN(run_id) FROM jobs WHERE owner = $1 AND state IN ('queued', 'leased') AND ticket <= $2
         GROUP BY needs HAVING MIN(ticket) = $2",
    );
    for (needs, run) in query.bind(owner).bind(OUT_OF_TURN).fetch_all(&mut **tx).await? {
        let query = sqlx::query("UPDATE jobs SET ticket = $1 WHERE run_id = $2 AND needs = $3");
        query.bind(now()).bind(run).bind(needs).execute(&mut **tx).await?;
    }
    Ok(())
}
