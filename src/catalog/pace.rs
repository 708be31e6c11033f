//! How often the catalog may ask the origin, and how much time its own work may take.

use std::time::Duration;

use tokio::time::Instant;

/// With this pause there are at most 50 requests a second.
const MIN_PAUSE: Duration = Duration::from_millis(20);
/// Resting four times as long as an answer took leaves the origin's worker four fifths of its time.
const REST_FACTOR: u32 = 4;
/// One page that hangs must not hold up the others for minutes.
const MAX_REST_AFTER_FAILURE: Duration = Duration::from_secs(20);
/// Fewer failures in a row say more about their pages than about the origin.
const FAILURES_BEFORE_BACKOFF: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(400);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// When the next request may start.
pub struct Pace {
    /// The least pause that robots.txt asks for.
    pub crawl_delay: Duration,
    ended: Instant,
    rest: Duration,
    /// The origin is in trouble, or has asked to be left alone, for this long after the last request.
    backoff: Duration,
    failures_in_row: u32,
}

/// What a failed request says about the origin as a whole.
pub struct Setback {
    pub retry_after: Duration,
    /// The origin has answered 429, which is about the asker and not about the page.
    pub is_rate_limit: bool,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            crawl_delay: Duration::ZERO,
            ended: now,
            rest: Duration::ZERO,
            backoff: Duration::ZERO,
            failures_in_row: 0,
        }
    }

    /// When a page that may have stopped being public can be asked for. That waits for no backoff.
    pub fn ready_for_urgent_at(&self) -> Instant {
        self.ended + self.rest.max(self.crawl_delay)
    }

    pub fn ready_at(&self) -> Instant {
        self.ready_for_urgent_at().max(self.ended + self.backoff)
    }

    pub fn succeeded(&mut self, started: Instant, ended: Instant) {
        self.rest_after(started, ended);
        self.backoff = Duration::ZERO;
        self.failures_in_row = 0;
    }

    pub fn failed(&mut self, started: Instant, ended: Instant, setback: Setback) {
        self.rest_after(started, ended);
        self.rest = self.rest.min(MAX_REST_AFTER_FAILURE);
        self.failures_in_row = self.failures_in_row.saturating_add(1);
        let doublings = self.failures_in_row.saturating_sub(FAILURES_BEFORE_BACKOFF).min(10);
        let backoff = (FIRST_BACKOFF * (1 << doublings)).min(MAX_BACKOFF);
        self.backoff = if setback.is_rate_limit {
            backoff.max(setback.retry_after)
        } else if self.failures_in_row >= FAILURES_BEFORE_BACKOFF {
            backoff.max(setback.retry_after.min(MAX_BACKOFF))
        } else {
            Duration::ZERO
        };
    }

    fn rest_after(&mut self, started: Instant, ended: Instant) {
        self.ended = ended;
        self.rest = ((ended - started) * REST_FACTOR).max(MIN_PAUSE);
    }
}

/// One turn of repeated work. A rest that grows with how long it took keeps the work to a share of the time.
pub struct Stint {
    pub ended: Instant,
    took: Duration,
}

impl Stint {
    /// The work has just ended.
    pub fn since(started: Instant) -> Self {
        Self { ended: Instant::now(), took: started.elapsed() }
    }

    pub fn is_rested(&self, rest_factor: u32, now: Instant) -> bool {
        self.ended + self.took * rest_factor <= now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn the_origin_rests_four_times_as_long_as_it_worked_or_as_long_as_it_asks() {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        for (took, crawl_delay, rest) in [(500, 0, 2000), (1, 0, 20), (1, 3000, 3000)] {
            let ended = start + Duration::from_millis(took);
            pace.crawl_delay = Duration::from_millis(crawl_delay);
            pace.succeeded(start, ended);
            assert_eq!((pace.ready_at() - ended).as_millis(), rest);
        }
    }

    #[test]
    fn only_failures_in_a_row_slow_everything_and_one_answer_ends_that() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        let mut pause_after_failure = || {
            pace.failed(now, now, Setback { retry_after: Duration::ZERO, is_rate_limit: false });
            (pace.ready_at() - now).as_millis()
        };
        let pauses: Vec<u128> = (0..11).map(|_| pause_after_failure()).collect();
        assert_eq!(pauses, [20, 20, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 51_200, 60_000]);
        pace.succeeded(now, now);
        assert_eq!(pace.ready_at() - now, MIN_PAUSE);
    }

    #[test]
    fn one_pages_retry_after_holds_up_nothing_and_a_rate_limit_all_but_withdrawals() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        pace.failed(now, now, Setback { retry_after: HOUR, is_rate_limit: false });
        assert_eq!(pace.ready_at() - now, MIN_PAUSE);
        pace.failed(now, now, Setback { retry_after: HOUR, is_rate_limit: true });
        assert_eq!([pace.ready_at() - now, pace.ready_for_urgent_at() - now], [HOUR, MIN_PAUSE]);
    }

    #[test]
    fn longer_work_earns_a_longer_rest() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let stint = Stint { ended: at(2), took: Duration::from_secs(2) };
        assert!(!stint.is_rested(30, at(61)) && stint.is_rested(30, at(62)));
    }
}
