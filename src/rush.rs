//! Whether deliveries are flooding in, so that the rest of this process should make way for them.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A rush is more deliveries than one in this time, kept up.
const CALM_INTERVAL: Duration = Duration::from_millis(50);
const TOLERATED: Duration = Duration::from_secs(1);
const AFTERMATH: Duration = Duration::from_secs(1);

/// There is one, as a process has one share of the processor.
pub static RUSH: Rush = Rush::new();

/// When the deliveries so far would have ended, had they come calmly.
pub struct Rush(Mutex<Option<Instant>>);

impl Rush {
    const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn note_delivery(&self, now: Instant) {
        let mut until = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = until.unwrap_or(now).max(now) + CALM_INTERVAL;
        *until = Some(next.min(now + TOLERATED + AFTERMATH));
    }

    pub fn is_on(&self, now: Instant) -> bool {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) > Some(now + TOLERATED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flood_is_a_rush_and_it_ends_within_a_second() {
        let (rush, start) = (Rush::new(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        (0..600).for_each(|index| rush.note_delivery(at(100 * index)));
        assert!(!rush.is_on(at(59_900)));
        (0..12_000).for_each(|index| rush.note_delivery(at(60_000 + 5 * index)));
        assert_eq!([rush.is_on(at(120_500)), rush.is_on(at(121_000))], [true, false]);
    }
}
