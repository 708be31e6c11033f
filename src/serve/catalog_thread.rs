//! The thread that keeps a site's catalog, or follows the replica that does.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::{mpsc, oneshot};

use crate::catalog::{Keeper, Message};
use crate::fleet::{self, HintRelay};

pub struct CatalogThread {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl CatalogThread {
    pub fn start(
        mut keeper: Keeper,
        mut inbox: mpsc::Receiver<Message>,
        relay: Arc<HintRelay>,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new().name("catalog".into()).spawn(move || {
            let _named = span.enter();
            runtime.block_on(async {
                tokio::select! {
                    () = work(&mut keeper, &mut inbox, &relay) => {}
                    _ = stopped => {}
                }
            });
            keeper.save();
        })?;
        Ok(Self { stop, thread })
    }

    /// Returns once the survey is saved.
    pub fn stop(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

async fn work(keeper: &mut Keeper, inbox: &mut mpsc::Receiver<Message>, relay: &HintRelay) {
    loop {
        if relay.is_open() {
            fleet::follow(keeper, inbox, relay).await;
        }
        keeper.work(inbox).await;
    }
}
