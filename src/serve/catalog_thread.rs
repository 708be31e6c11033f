//! The thread that keeps a site's catalog, or follows the replica that does.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::catalog::{Keeper, Message};
use crate::fleet::{self, HintRelay};

/// After a panic the thread waits this long, and twice as long after each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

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
        let (stop, mut stopped) = oneshot::channel();
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new().name("catalog".into()).spawn(move || {
            let _named = span.enter();
            let mut work_until_stopped = |keeper: &mut Keeper, pause| {
                runtime.block_on(async {
                    tokio::select! {
                        () = work(keeper, &mut inbox, &relay, pause) => {}
                        _ = &mut stopped => {}
                    }
                });
            };
            let mut pause = Duration::ZERO;
            while catch_unwind(AssertUnwindSafe(|| work_until_stopped(&mut keeper, pause))).is_err() {
                pause = (pause * 2).clamp(FIRST_PAUSE, MAX_PAUSE);
                tracing::error!("the catalog has failed, and starts again from its file in {pause:?}");
                keeper.recover();
            }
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

async fn work(keeper: &mut Keeper, inbox: &mut mpsc::Receiver<Message>, relay: &HintRelay, pause: Duration) {
    tokio::time::sleep(pause).await;
    loop {
        if relay.is_open() {
            fleet::follow(keeper, inbox, relay).await;
        }
        keeper.work(inbox).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::catalog::Setup;
    use crate::proxy::{Limits, Origin};

    #[test]
    fn the_catalog_goes_on_after_a_panic() {
        let folder = tempfile::tempdir().unwrap();
        let endpoint = format!("unix:{}", folder.path().join("nobody.sock").display()).parse().unwrap();
        let origin = Arc::new(Origin::new(&[endpoint], None, Limits::default()).unwrap());
        let setup = Setup {
            origin,
            host_override: None,
            public_url: None,
            hosts: Default::default(),
            policy: Default::default(),
        };
        let (published, catalogs) = std::sync::mpsc::channel();
        let count = AtomicUsize::new(0);
        let publish = move |_| {
            assert_ne!(count.fetch_add(1, Relaxed), 1, "the first catalog on the thread fails");
            let _ = published.send(());
        };
        let keeper = Keeper::new(folder.path().join("catalog"), setup, publish);
        let (_sender, inbox) = mpsc::channel(1);
        let thread = CatalogThread::start(keeper, inbox, Arc::default()).unwrap();
        assert_eq!(catalogs.iter().take(2).count(), 2);
        thread.stop();
    }
}
