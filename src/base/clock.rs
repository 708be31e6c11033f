//! The calendar, in whole seconds.

use std::time::{SystemTime, UNIX_EPOCH};

/// Seconds since 1970, UTC.
pub type Seconds = u32;

pub const DAY: Seconds = 24 * 60 * 60;

pub fn now() -> Seconds {
    seconds(SystemTime::now())
}

pub fn seconds(time: SystemTime) -> Seconds {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as Seconds)
}
