//! The time of an event.

/// Nanoseconds since the epoch, or since the start of a simulation. Half the size of an `Option<i64>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    /// The in-process engine reads no clock for its events.
    pub const NONE: Self = Self(i64::MIN);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub fn nanos(self) -> Option<i64> {
        (self != Self::NONE).then_some(self.0)
    }

    pub fn millis(self) -> Option<i64> {
        self.nanos().map(|nanos| nanos / 1_000_000)
    }

    pub fn seconds(self) -> Option<f64> {
        self.nanos().map(|nanos| nanos as f64 / 1e9)
    }

    pub fn seconds_since(self, earlier: Self) -> Option<f64> {
        Some(self.nanos()?.saturating_sub(earlier.nanos()?).max(0) as f64 / 1e9)
    }

    /// The time of day in UTC, to the microsecond.
    pub fn clock(self) -> String {
        let micros = self.0.div_euclid(1000).rem_euclid(86_400_000_000);
        let seconds = micros / 1_000_000;
        format!("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, micros % 1_000_000)
    }
}
