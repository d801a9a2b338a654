use std::time::Duration;

/// How long one launch took.
#[derive(Debug, Clone, Copy, Default)]
pub struct LaunchTime {
    /// From the device's events.
    pub device: Duration,
    /// By the judge's own clock, which a kernel can't forge.
    pub wall: Duration,
    /// The same from the request on, so with any compiling that the driver had put off.
    pub round_trip: Duration,
}

impl LaunchTime {
    /// The same by every clock.
    pub fn of(time: Duration) -> Self {
        Self { device: time, wall: time, round_trip: time }
    }
}

impl std::ops::Add for LaunchTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            device: self.device.saturating_add(other.device),
            wall: self.wall + other.wall,
            round_trip: self.round_trip + other.round_trip,
        }
    }
}
