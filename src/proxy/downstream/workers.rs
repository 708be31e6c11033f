//! One single-threaded runtime for each core. A connection stays on the thread that it was dealt
//! to, with its origin connections, so requests share no queue and no lock.

use std::io;
use std::sync::Arc;

use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;

/// The threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Workers {
    runtimes: Arc<[Handle]>,
    _alive: watch::Receiver<()>,
}

impl Workers {
    pub fn start(count: usize) -> io::Result<Self> {
        let (released, alive) = watch::channel(());
        let start = |number| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            let released = released.clone();
            std::thread::Builder::new()
                .name(format!("proxy-{number}"))
                .spawn(move || runtime.block_on(released.closed()))?;
            Ok(handle)
        };
        Ok(Self { runtimes: (0..count).map(start).collect::<io::Result<_>>()?, _alive: alive })
    }

    pub fn nth(&self, turn: usize) -> &Handle {
        &self.runtimes[turn % self.runtimes.len()]
    }
}
