//! Limits how often something is done in each second, without a lock.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::clock::Seconds;

const SLOTS: usize = 1024;

/// Two subjects that share a slot, or two threads that race for one, only get more than their limit.
pub(super) struct PerSecond {
    hasher: foldhash::fast::RandomState,
    /// Each holds a digest of a subject and a second, with the count in its lowest byte.
    slots: Box<[AtomicU64]>,
}

impl Default for PerSecond {
    fn default() -> Self {
        Self { hasher: Default::default(), slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect() }
    }
}

impl PerSecond {
    /// Returns true for the first `limit` calls with one subject in one second.
    pub fn admits(&self, subject: impl Hash, limit: u8, now: Seconds) -> bool {
        let digest = self.hasher.hash_one((subject, now));
        let slot = &self.slots[(digest >> 8) as usize % SLOTS];
        let held = slot.load(Relaxed);
        let count = if held >> 8 == digest >> 8 { held as u8 } else { 0 };
        if count < limit {
            slot.store(digest >> 8 << 8 | u64::from(count + 1), Relaxed);
        }
        count < limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subject_has_its_own_limit_in_each_second() {
        let per_second = PerSecond::default();
        let calls = [("a", 7), ("a", 7), ("a", 7), ("b", 7), ("a", 8)];
        assert_eq!(
            calls.map(|(subject, now)| per_second.admits(subject, 2, now)),
            [true, true, false, true, true]
        );
    }
}
