//! What a replica remembers across restarts.

use serde::{Deserialize, Serialize};

use crate::base::store::{self, Stored};

#[derive(Serialize, Deserialize)]
pub struct Membership {
    pub replica: u64,
    /// How far it has read the stream of page views.
    pub cursor: String,
}

impl Membership {
    pub fn new(replica: u64) -> Self {
        Self { replica, cursor: super::views::STREAM_START.into() }
    }
}

impl Stored for Membership {
    const KIND: &str = "replica";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_replica_keeps_its_name() {
        let membership: Membership = store::fixtures::upgrade("version-1/replica.awars");
        assert_eq!(membership.replica, 0x8a6b_6670_c26e_b745);
    }
}
