//! How often the catalog may ask the origin, and how much time its own work may take.

use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The pause between two requests, which doubles with each failure.
pub struct Pace {
    /// No request starts before this.
    pub ready_at: Instant,
    pause: Duration,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { ready_at: now, pause: INTERVAL }
    }

    pub fn succeeded(&mut self, now: Instant) {
        self.pause = INTERVAL;
        self.ready_at = now + self.pause;
    }

    /// `retry_after` is how long the origin has asked to be left alone.
    pub fn failed(&mut self, now: Instant, retry_after: Duration) {
        self.pause = (self.pause * 2).min(MAX_BACKOFF);
        self.ready_at = now + self.pause.max(retry_after.min(MAX_RETRY_AFTER));
    }
}

/// Keeps repeated work to a share of the time, by a rest that grows with how long it took.
pub struct DutyCycle {
    rest_factor: u32,
    rested_at: Instant,
}

impl DutyCycle {
    pub fn new(rest_factor: u32, now: Instant) -> Self {
        Self { rest_factor, rested_at: now }
    }

    pub fn is_rested(&self, now: Instant) -> bool {
        self.rested_at <= now
    }

    pub fn worked(&mut self, started: Instant, ended: Instant, least_rest: Duration) {
        self.rested_at = ended + least_rest.max((ended - started) * self.rest_factor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_a_minute_and_one_answer_ends_that() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        let mut pause_after_failure = || {
            pace.failed(now, Duration::ZERO);
            (pace.ready_at - now).as_millis()
        };
        let pauses: Vec<u128> = (0..11).map(|_| pause_after_failure()).collect();
        assert_eq!(pauses, [200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 51_200, 60_000, 60_000]);
        pace.succeeded(now);
        assert_eq!(pace.ready_at - now, Duration::from_millis(100));
    }

    #[test]
    fn retry_after_is_obeyed_for_up_to_an_hour() {
        let now = Instant::now();
        for (asked, obeyed) in [(90, 90), (86_400, 3600)] {
            let mut pace = Pace::new(now);
            pace.failed(now, Duration::from_secs(asked));
            assert_eq!((pace.ready_at - now).as_secs(), obeyed);
        }
    }

    #[test]
    fn longer_work_earns_a_longer_rest() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut cycle = DutyCycle::new(30, start);
        cycle.worked(start, at(2), Duration::ZERO);
        assert!(!cycle.is_rested(at(61)) && cycle.is_rested(at(62)));
        cycle.worked(at(62), at(62), Duration::from_secs(5));
        assert!(!cycle.is_rested(at(66)) && cycle.is_rested(at(67)));
    }
}
