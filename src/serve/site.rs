//! One site's service and the background work behind it.

use std::fs::File;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};

use super::learner::Learner;
use super::status::Reporter;
use super::ticker::Ticker;
use crate::access_log::AccessLog;
use crate::augment::{Augment, Settings, SiteState};
use crate::catalog::{Crawler, Setup};
use crate::config::Config;
use crate::proxy::{Forward, Origin};
use crate::session::Sessions;
use crate::visitor::now;

const QUEUED_NOTICES: usize = 4096;
const LOG_PERIOD: Duration = Duration::from_millis(100);
const UPKEEP_PERIOD: Duration = Duration::from_millis(500);
const SWEEP_PERIOD: Duration = Duration::from_secs(20);

/// Dropping it flushes the log and saves the catalog.
pub struct RunningSite {
    pub state: Arc<SiteState>,
    pub service: Augment<Forward>,
    crawler: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _tickers: Vec<Ticker>,
    _lock: File,
}

impl RunningSite {
    pub fn start(config: &Config) -> Result<Self> {
        let origin = Arc::new(Origin::new(&config.origin, config.origin_ca.as_deref(), config.limits)?);
        let (settings, data_dir) = (Settings::new(config)?, config.data_dir());
        let (key, lock) = (data_dir.prepare()?, data_dir.lock()?);
        let log = AccessLog::open(data_dir.access_log())
            .with_context(|| format!("cannot open {}", data_dir.access_log().display()))?;
        let (notices, inbox) = mpsc::channel(QUEUED_NOTICES);
        let state = Arc::new(SiteState::new(key, log, Sessions::new(config.session.max_visits), notices));
        if config.panel.log_only {
            tracing::info!(
                "log-only mode. To see the panel in your own browser, open {}",
                settings.preview_path(&key)
            );
        }

        let host_override = config.origin_host.clone().map(|host| host.0);
        let setup = Setup {
            origin: origin.clone(),
            host_override: host_override.clone(),
            public_url: config.public_url.clone(),
            policy: config.into(),
        };
        let catalog_state = state.clone();
        let crawler =
            Crawler::new(data_dir.catalog(), setup, move |catalog| catalog_state.set_catalog(catalog));
        let mut learner = Learner::new(state.clone(), data_dir, config.mining.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let crawl = move || runtime.block_on(crawler.run(inbox, async { drop(stopped.await) }));
        let crawler = Some((stop, std::thread::Builder::new().name("catalog".into()).spawn(crawl)?));

        let (logging, sweeping, pools) = (state.clone(), state.clone(), origin.clone());
        let (mut reporter, keep_days) = (Reporter::new(state.clone()), config.log.keep_days);
        let tickers = vec![
            Ticker::start("log", LOG_PERIOD, move || logging.log.flush(now()))?,
            Ticker::start("learner", UPKEEP_PERIOD, move || learner.tick())?,
            Ticker::start("upkeep", UPKEEP_PERIOD, move || {
                pools.close_idle();
                reporter.tick();
            })?,
            Ticker::start("sweeper", SWEEP_PERIOD, move || {
                sweeping.sessions.sweep(now());
                if let Some(Err(cause)) =
                    keep_days.map(|days| sweeping.log.delete_older_than(days.get(), now()))
                {
                    tracing::error!("cannot delete old logs: {cause}");
                }
            })?,
        ];
        let forward = Forward::new(origin, config.trusted_proxies.clone(), host_override);
        Ok(Self {
            service: Augment::new(forward, state.clone(), settings),
            state,
            crawler,
            _tickers: tickers,
            _lock: lock,
        })
    }

    pub fn reopen_log(&self) {
        self.state.log.reopen(now());
    }
}

impl Drop for RunningSite {
    fn drop(&mut self) {
        self.state.log.flush(now());
        if let Some((stop, thread)) = self.crawler.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
