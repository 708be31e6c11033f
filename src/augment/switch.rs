//! The panel's off switch.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::base::clock::now;
use crate::base::store::{self, Stored};

/// Its version rises with each change and is odd while the panel is off, so that replicas agree by
/// taking the highest.
#[derive(Default, Serialize, Deserialize)]
pub struct Switch(AtomicU64);

impl Stored for Switch {
    const KIND: &str = "switch";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

impl Switch {
    pub fn version(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn is_off(&self) -> bool {
        self.version() % 2 == 1
    }

    pub fn set_off(&self, is_off: bool) {
        self.adopt(u64::from(now()).max(self.version() / 2 + 1) * 2 + u64::from(is_off));
    }

    /// Returns whether that was news.
    pub fn adopt(&self, version: u64) -> bool {
        self.0.fetch_max(version, Relaxed) < version
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_switch_is_still_off() {
        assert!(store::fixtures::upgrade::<Switch>("version-1/switch.awars").is_off());
    }
}
