//! How a site's background work is told what to do. Requests never come here.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

use crate::catalog::{Message, Setup};
use crate::fleet::Replica;

pub struct Control {
    catalog: mpsc::Sender<Message>,
    mining_is_wanted: AtomicBool,
    pub mining_health: Mutex<MiningHealth>,
    /// Present if the site has other replicas.
    pub replica: Option<Arc<Replica>>,
}

/// How automatic mining has fared.
#[derive(Default)]
pub struct MiningHealth {
    pub failures: u64,
    /// Why the last run failed, if it did.
    pub fault: Option<String>,
    /// What is wrong with each file that the last run set aside.
    pub damaged: Vec<String>,
}

impl Control {
    pub fn new(catalog: mpsc::Sender<Message>, replica: Option<Arc<Replica>>) -> Self {
        Self { catalog, mining_is_wanted: AtomicBool::new(false), mining_health: Mutex::default(), replica }
    }

    /// Returns false if the catalog is too busy to take the message.
    pub fn tell_catalog(&self, message: Message) -> bool {
        self.catalog.try_send(message).is_ok()
    }

    /// Waits until the catalog has room for its new set-up.
    pub fn reconfigure_catalog(&self, setup: Setup) {
        let _ = self.catalog.blocking_send(Message::Reconfigure(Box::new(setup)));
    }

    pub fn ask_for_mining(&self) {
        self.mining_is_wanted.store(true, Relaxed);
    }

    /// Returns whether mining has been asked for since the last call.
    pub fn take_mining_request(&self) -> bool {
        self.mining_is_wanted.swap(false, Relaxed)
    }

    /// Of several replicas, only the one with the lease mines.
    pub fn may_mine(&self) -> bool {
        self.replica.as_ref().is_none_or(|replica| replica.lease.is_held())
    }
}
