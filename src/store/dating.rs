//! When a commit counts as handed in: on receipt, unless we were not listening when it came.

use anyhow::Result;
use jiff::Timestamp;

use super::intake::Known;
use super::{Observation, Source, Store, now, timestamp};

/// A delivery that is older than this was held up, or is being resent.
const USUAL_DELAY_MS: i64 = 120_000;

/// In milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dated {
    pub at: i64,
    /// Set if `at` is only the earliest that is possible.
    pub until: Option<i64>,
    /// Other pushes may have been missed since then.
    pub unheard_since: Option<i64>,
}

impl Dated {
    fn exactly(at: i64) -> Self {
        Self { at, until: None, unheard_since: None }
    }

    pub fn between(at: i64, until: i64) -> Self {
        match at < until {
            true => Self { at, until: Some(until), unheard_since: Some(at) },
            false => Self::exactly(until),
        }
    }

    /// The same commit, heard of again in an event of the time `event_at`.
    pub fn with(self, again: Self, event_at: Timestamp) -> Self {
        let event_at = event_at.as_millisecond();
        match (self.until, again.until) {
            (Some(until), None) if event_at <= until => Self::exactly(again.at.min(event_at)),
            (None, None) => Self { at: self.at.min(again.at), ..self },
            _ => self,
        }
    }
}

impl Store {
    pub(super) fn date(&self, source: &Source, seen: &Observation, known: Option<&Known>) -> Dated {
        let event_at = seen.at.as_millisecond().min(now());
        match *source {
            Source::Delivery(_) => {
                // The event's time is signed, and in whole seconds.
                let was_ours_to_hear = event_at + 1000 > self.first_start;
                let is_old = event_at + 1000 <= self.opened_at || now() - event_at > USUAL_DELAY_MS;
                let was_missed = (is_old && seen.dates_pushes)
                    || known.is_some_and(|known| known.is_newer_than(seen));
                Dated::exactly(if was_ours_to_hear && was_missed { event_at } else { now() })
            }
            // It was there all along, and only its assignment is new.
            Source::Listing { .. } if known.is_some_and(|known| known.is_as(seen)) => {
                Dated::exactly(known.map_or(event_at, |known| known.event_at.min(event_at)))
            }
            Source::Listing { last_check } => {
                let bounds = [seen.opened_at, last_check]
                    .into_iter()
                    .flatten()
                    .map(Timestamp::as_millisecond);
                let without_it = known.filter(|known| !known.has_head_of(seen));
                let earliest = bounds.chain(without_it.map(|known| known.event_at)).max();
                let dated = Dated::between(earliest.unwrap_or(event_at), event_at);
                // Nothing was missed of a pull request from before the course was served.
                Dated {
                    unheard_since: dated.unheard_since.filter(|_| last_check.is_some()),
                    ..dated
                }
            }
        }
    }

    /// Comments from before this time are not looked for.
    pub async fn commands_since(&self) -> Result<Timestamp> {
        timestamp(self.setting(super::upgrade::COMMANDS_SINCE).await?.unwrap_or_default().parse()?)
    }

    pub async fn last_check(&self, repo: &str) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar("SELECT checked_at FROM repo_checks WHERE repo = $1");
        query.bind(repo.to_lowercase()).fetch_optional(&self.pool).await?.map(timestamp).transpose()
    }

    /// Every pull request of the repository is known as it was at `at`, or later.
    pub async fn save_check(&self, repo: &str, at: Timestamp) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO repo_checks (repo, checked_at) VALUES ($1, $2) ON CONFLICT (repo) DO UPDATE SET checked_at = $2",
        );
        self.write(query.bind(repo.to_lowercase()).bind(at.as_millisecond())).await.map(drop)
    }
}
