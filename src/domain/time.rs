//! Instants, the clock, and durations as people type them.

use std::{
    ops::{Add, Sub},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub i64);

/// A UTC day, counted from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Day(pub i64);

const DAY_MS: i64 = 86_400_000;

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Timestamp {
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn day(self) -> Day {
        Day(self.0.div_euclid(DAY_MS))
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

impl Day {
    pub fn end(self) -> Timestamp {
        Timestamp((self.0 + 1) * DAY_MS)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// The system's time, which a test can move ahead.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead_ms: Arc<AtomicI64>,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        let system = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Timestamp(millis(system) + self.ahead_ms.load(Ordering::Relaxed))
    }

    pub fn jump(&self, by: Duration) {
        self.ahead_ms.fetch_add(millis(by), Ordering::Relaxed);
    }
}

/// A duration that can be turned off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    Of(Duration),
    /// Compares as longer than any duration.
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSpan {
    #[error("a number needs a unit, as in `90m`, `2h 30m` or `3 days`")]
    NoUnit,
    #[error("expected a duration such as `90m`, `2h 30m` or `3 days`, or `off`")]
    Unreadable,
    #[error("a duration is at most 100 years; `off` means no limit")]
    TooLong,
}

impl Span {
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);
    const MOST_BYTES: usize = 100;
    const MOST_DIGITS: usize = 10;

    /// Zero means no limit.
    pub fn new(duration: Duration) -> Self {
        if duration.is_zero() { Self::Off } else { Self::Of(duration.min(Self::LONGEST)) }
    }

    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Of(duration) => Some(duration),
            Self::Off => None,
        }
    }

    pub fn after(self, start: Timestamp) -> Option<Timestamp> {
        self.duration().map(|duration| start + duration)
    }
}

impl std::str::FromStr for Span {
    type Err = BadSpan;

    fn from_str(typed: &str) -> Result<Self, BadSpan> {
        // Lower case first: humantime would read the `M` of `2H 30M` as months.
        let typed = typed.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        if typed == "off" {
            return Ok(Self::Off);
        }
        // humantime would read `1 30m` as 130 minutes, and panics on some sums near `u64::MAX`.
        let joins_numbers = |three: &[u8]| matches!(three, [b'0'..=b'9', b' ', b'0'..=b'9']);
        if typed.len() > Self::MOST_BYTES || typed.as_bytes().windows(3).any(joins_numbers) {
            return Err(BadSpan::Unreadable);
        }
        if typed.split(|c: char| !c.is_ascii_digit()).any(|run| run.len() > Self::MOST_DIGITS) {
            return Err(BadSpan::TooLong);
        }
        match humantime::parse_duration(&typed) {
            Ok(duration) if duration > Self::LONGEST => Err(BadSpan::TooLong),
            Ok(duration) if duration.is_zero() => Ok(Self::Off),
            Ok(duration) => Ok(Self::Of(duration.max(Duration::from_millis(1)))),
            Err(_) if typed.parse::<f64>().is_ok_and(f64::is_finite) => Err(BadSpan::NoUnit),
            Err(_) => Err(BadSpan::Unreadable),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn minutes(count: u64) -> Result<Span, BadSpan> {
        Ok(Span::new(Duration::from_mins(count)))
    }

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (typed, expected) in [
            ("2H 30M", minutes(150)),
            ("1.5h", minutes(90)),
            (" 3 days ", minutes(3 * 24 * 60)),
            ("OFF", Ok(Span::Off)),
            ("0", Ok(Span::Off)),
            ("0h", Ok(Span::Off)),
            ("1ns", Ok(Span::Of(Duration::from_millis(1)))),
            ("30", Err(BadSpan::NoUnit)),
            ("1.5", Err(BadSpan::NoUnit)),
            ("", Err(BadSpan::Unreadable)),
            ("-5m", Err(BadSpan::Unreadable)),
            ("inf", Err(BadSpan::Unreadable)),
            ("101 years", Err(BadSpan::TooLong)),
            ("99999999999999999999s", Err(BadSpan::TooLong)),
            ("18446744073709551615s 1000ms", Err(BadSpan::TooLong)),
            ("1 30m", Err(BadSpan::Unreadable)),
        ] {
            assert_eq!(typed.parse(), expected, "{typed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn case_and_spaces_change_nothing(
            hours in 0..10_000u64, rest in 0..600u64,
            hour in "(?i-u) ?(h|hr|hours) {0,2}", minute in "(?i-u) ?(m|min|minutes) ?",
        ) {
            prop_assert_eq!(format!("{hours}{hour}{rest}{minute}").parse(), minutes(hours * 60 + rest));
        }

        #[test]
        fn whatever_is_accepted_is_in_range(typed in "([0-9]{1,20}|[. é-]|ns|ms|s|m|h|d|y){0,6}") {
            if let Ok(Span::Of(duration)) = typed.parse() {
                prop_assert!((Duration::from_millis(1)..=Span::LONGEST).contains(&duration));
            }
        }
    }
}
