//! Limits how fast each person or token may ask. Signed deliveries are never limited.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use super::ApiError;

const PER_SECOND: u32 = 200;
/// That many seconds' worth may come at once.
const BURST: Duration = Duration::from_secs(5);

/// For each who has asked lately, when they will have their whole burst again.
#[derive(Default)]
pub struct Rates(Mutex<HashMap<Option<String>, Instant>>);

impl Rates {
    /// All who are not signed in share one allowance.
    pub fn admit(&self, actor: Option<&str>) -> Result<(), ApiError> {
        match self.admits_at(actor, Instant::now()) {
            true => Ok(()),
            false => Err(ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("more than {PER_SECOND} requests a second; wait a moment"),
            )),
        }
    }

    fn admits_at(&self, actor: Option<&str>, now: Instant) -> bool {
        let mut busy_until = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        busy_until.retain(|_, until| *until > now);
        let until = busy_until.entry(actor.map(str::to_owned)).or_insert(now);
        let is_admitted = *until < now + BURST;
        if is_admitted {
            *until += Duration::from_secs(1) / PER_SECOND;
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_by_one_leaves_the_others_their_share() {
        let (rates, start) = (Rates::default(), Instant::now());
        let admitted = |actor, seconds| {
            (0..2000)
                .filter(|_| rates.admits_at(actor, start + Duration::from_secs(seconds)))
                .count()
        };
        assert_eq!(
            [admitted(None, 0), admitted(Some("staff"), 0), admitted(None, 1), admitted(None, 60)],
            [1000, 1000, 200, 1000]
        );
    }
}
