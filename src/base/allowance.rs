//! A token bucket: something may be done so often in a burst, and then at a steady rate.

use super::clock::Seconds;

pub struct Allowance {
    burst: u32,
    /// The time that it takes to earn one more use.
    period: Seconds,
    /// When all uses will have been earned back.
    full_at: Seconds,
}

impl Allowance {
    pub const fn new(burst: u32, period: Seconds) -> Self {
        Self { burst, period, full_at: 0 }
    }

    /// Uses it once. Returns false if nothing is left.
    pub fn take(&mut self, now: Seconds) -> bool {
        let empty = now + self.burst * self.period;
        // The upper bound matters after the clock has gone back.
        self.full_at = self.full_at.clamp(now, empty);
        let is_allowed = self.full_at + self.period <= empty;
        if is_allowed {
            self.full_at += self.period;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_one_use_in_each_period() {
        let mut allowance = Allowance::new(3, 10);
        let taken = [100, 100, 100, 100, 109, 110, 110].map(|now| allowance.take(now));
        assert_eq!(taken, [true, true, true, false, false, true, false]);
    }
}
