//! Several replicas that act as one, through Redis or Valkey. docs/replicas.md lists the keys.
//!
//! Each replica has all that it needs on its own disk, and Redis only carries it between them. So
//! pages never depend on Redis, and whatever Redis loses is put back.

mod files;
mod follower;
mod lease;
mod server;
mod values;
mod views;
mod visits;

pub use files::{SharedFiles, stamp};
pub use follower::{HintRelay, follow};
pub use lease::Lease;
pub use server::{Connection, Server, Space};
pub use views::{Outbox, ViewStream};
pub use visits::{Lookup, SharedVisits};

/// The part of the fleet's work that requests and the miner touch.
pub struct Replica {
    pub visits: SharedVisits,
    pub outbox: Outbox,
    pub lease: Lease,
}

impl Replica {
    pub fn new(space: &Space, max_visits: usize) -> Self {
        Self {
            visits: SharedVisits::new(space.clone(), max_visits),
            outbox: Outbox::default(),
            lease: Lease::default(),
        }
    }
}
