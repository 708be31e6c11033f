//! The catalog of a replica that leaves the fetching to the one with the lease.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tokio::sync::mpsc;

use crate::base::sync::lock;
use crate::catalog::{Hint, Keeper, Message};

const MAX_RELAYED_HINTS: usize = 1024;
const PERIOD: Duration = Duration::from_millis(100);

/// Holds the hints that wait to be sent to the replica which keeps the catalog. It is open for as
/// long as that is another one.
#[derive(Default)]
pub struct HintRelay(Mutex<Option<Vec<Hint>>>);

impl HintRelay {
    pub fn open(&self) {
        lock(&self.0).get_or_insert_default();
    }

    /// Returns the hints that were not sent.
    pub fn close(&self) -> Vec<Hint> {
        lock(&self.0).take().unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        lock(&self.0).is_some()
    }

    pub fn take_hints(&self) -> Vec<Hint> {
        lock(&self.0).as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Gives the hint back if the relay is closed.
    fn add(&self, hint: Hint) -> Result<(), Hint> {
        let Some(hints) = &mut *lock(&self.0) else { return Err(hint) };
        let room = if hint.is_routine() { MAX_RELAYED_HINTS / 2 } else { MAX_RELAYED_HINTS };
        if hints.len() < room && !hints.contains(&hint) {
            hints.push(hint);
        }
        Ok(())
    }
}

/// Fetches nothing, and publishes the catalog's file whenever it changes, until the relay is closed.
pub async fn follow(keeper: &mut Keeper, inbox: &mut mpsc::Receiver<Message>, relay: &HintRelay) {
    keeper.pause();
    // The mined pages are kept back, since each new file would wipe them out.
    let mut mined = None;
    let mut last_read = None;
    let mut is_following = true;
    while is_following {
        tokio::time::sleep(PERIOD).await;
        is_following = relay.is_open();
        while let Ok(message) = inbox.try_recv() {
            match message {
                Message::Hint(hint) => {
                    relay.add(hint).unwrap_or_else(|hint| keeper.receive(Message::Hint(hint)))
                }
                Message::Mined(pages) => mined = Some(pages),
                Message::Reconfigure(_) => keeper.receive(message),
            }
        }
        let modified =
            keeper.file().metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        if last_read != Some(modified) && (keeper.is_rested() || !is_following) {
            last_read = Some(modified);
            keeper.reload();
        }
        keeper.review_if_due();
    }
    keeper.resume();
    if let Some(pages) = mined {
        keeper.receive(Message::Mined(pages));
    }
}
