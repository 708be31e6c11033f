//! Background work that repeats on a thread of its own.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// The work stops, after its current turn, when this is dropped.
pub struct Ticker {
    _alive: Sender<()>,
}

impl Ticker {
    pub fn start(name: &str, period: Duration, mut work: impl FnMut() + Send + 'static) -> io::Result<Self> {
        let (alive, stopped) = channel();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                // The panic has been printed, and the next turn may well succeed.
                let _ = catch_unwind(AssertUnwindSafe(&mut work));
            }
        })?;
        Ok(Self { _alive: alive })
    }
}
