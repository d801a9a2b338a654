//! Limits how fast each person or token may ask. Signed deliveries are never limited.

use std::num::NonZeroU32;

use axum::http::StatusCode;
use governor::clock::{Clock, DefaultClock};
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};

use super::ApiError;

const PER_SECOND: NonZeroU32 = NonZeroU32::new(200).unwrap();
const BURST: NonZeroU32 = NonZeroU32::new(1000).unwrap();
const QUOTA: Quota = Quota::per_second(PER_SECOND).allow_burst(BURST);

/// Who is asking. All who are not signed in share one allowance, so there are only as many
/// entries as accounts and tokens.
type Key = Option<String>;

pub struct Rates<C: Clock = DefaultClock>(
    RateLimiter<Key, HashMapStateStore<Key>, C, NoOpMiddleware<C::Instant>>,
);

impl Default for Rates {
    fn default() -> Self {
        Self(RateLimiter::hashmap(QUOTA))
    }
}

impl<C: Clock> Rates<C> {
    pub fn admit(&self, actor: Option<&str>) -> Result<(), ApiError> {
        self.0.check_key(&actor.map(str::to_owned)).map_err(|_| {
            ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("more than {PER_SECOND} requests a second; wait a moment"),
            )
        })
    }
}

#[test]
fn a_flood_by_one_leaves_the_others_their_share() {
    let clock = governor::clock::FakeRelativeClock::default();
    let rates = Rates(RateLimiter::hashmap_with_clock(QUOTA, clock.clone()));
    let admitted = |actor, seconds| {
        clock.advance(std::time::Duration::from_secs(seconds));
        (0..2000).filter(|_| rates.admit(actor).is_ok()).count()
    };
    assert_eq!(
        [admitted(None, 0), admitted(Some("staff"), 0), admitted(None, 1), admitted(None, 60)],
        [1000, 1000, 200, 1000]
    );
}
