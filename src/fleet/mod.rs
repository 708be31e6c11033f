//! Several replicas that act as one, through Redis or Valkey. docs/replicas.md lists the keys.
//!
//! Each replica has all that it needs on its own disk, and Redis only carries it between them. So
//! pages never depend on Redis, and whatever Redis loses is put back.

mod error;
mod files;
mod follower;
mod key;
mod lease;
mod membership;
mod server;
mod values;
mod views;
mod visits;

use std::sync::atomic::AtomicBool;

pub use error::FleetError;
pub use files::SharedFiles;
pub use follower::{HintRelay, follow};
pub use key::share_key;
pub use lease::Lease;
pub use membership::Membership;
pub use server::{RedisConnection, RedisServer, Space};
pub use values::FollowerRequest;
pub use views::{Outbox, ViewStream};
pub use visits::{Lookup, SharedVisits};

/// The part of the fleet's work that requests and the miner touch.
pub struct Replica {
    pub visits: SharedVisits,
    pub outbox: Outbox,
    pub lease: Lease,
    /// The last exchange with the other replicas worked.
    pub is_in_step: AtomicBool,
}

impl Replica {
    pub fn new(space: &Space, max_visits: usize) -> Self {
        Self {
            visits: SharedVisits::new(space.clone(), max_visits),
            outbox: Outbox::default(),
            lease: Lease::default(),
            is_in_step: AtomicBool::new(false),
        }
    }
}
