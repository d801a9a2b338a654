//! Pushes that no delivery told of, as a later event gives them away.

use anyhow::Result;

use super::dating::Dated;
use super::intake::Known;
use super::{Observation, Store, Transaction};

pub(super) enum Missed {
    /// The head before a push, or that of a pull request that was then withdrawn.
    Commit(String, Dated),
    /// The forge doesn't name the head before a push, and we have not listened since this time.
    Perhaps(i64),
}

impl Store {
    pub(super) async fn missed_before(
        &self,
        tx: &mut Transaction,
        seen: &Observation,
        known: Option<&Known>,
    ) -> Result<Option<Missed>> {
        let is_push = seen.is_push && seen.wants_grade;
        let sha = match known {
            Some(known) if !seen.wants_grade && !seen.is_push && known.missed_head_of(seen) => {
                Some(&seen.sha)
            }
            _ if is_push => {
                seen.replaced_sha.as_ref().filter(|sha| ![&seen.sha, &seen.base_sha].contains(sha))
            }
            _ => return Ok(None),
        };
        let heard_at =
            known.map(|known| known.event_at).or(seen.opened_at.map(|at| at.as_millisecond()));
        let is_first_since_start =
            seen.replaced_sha.is_none() && heard_at.is_some_and(|at| at + 1000 <= self.opened_at);
        if sha.is_none() && !is_first_since_start {
            return Ok(None);
        }
        let query = sqlx::query_as::<_, (i64, Option<i64>, Option<i64>)>(
            "SELECT (SELECT COUNT(*) FROM submissions WHERE pull_request_id = $1 AND sha = $2),
                (SELECT MIN(unheard_since) FROM submissions WHERE pull_request_id = $1 AND sha = $3),
                (SELECT checked_at FROM repo_checks WHERE repo = LOWER($4))",
        );
        let query =
            query.bind(known.map(|known| known.id)).bind(sha).bind(&seen.sha).bind(&seen.repo);
        let (count, listed_since, last_check) = query.fetch_one(&mut **tx).await?;
        let until = seen.at.as_millisecond().min(super::now());
        let bounds = [heard_at, seen.opened_at.map(|at| at.as_millisecond()), last_check];
        let since = listed_since.or(bounds.into_iter().flatten().filter(|at| *at <= until).max());
        Ok(match sha {
            Some(_) if count > 0 => None,
            Some(sha) => {
                let at = since.unwrap_or(until);
                Some(Missed::Commit(sha.clone(), Dated::between(at, until)))
            }
            None => since
                .filter(|_| last_check.is_some_and(|at| at < self.opened_at))
                .map(Missed::Perhaps),
        })
    }
}
