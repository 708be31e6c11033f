//! One site's service and the background work behind it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use tokio::sync::{mpsc, oneshot};
use tracing::Span;

use super::learner::Learner;
use super::status::Reporter;
use super::ticker::Ticker;
use crate::access_log::AccessLog;
use crate::admin::SiteHandle;
use crate::augment::{Augment, NoPanel, Settings, SiteState};
use crate::catalog::{Crawler, Notice, Setup};
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::proxy::{Forward, Origin};
use crate::session::Sessions;
use crate::store::{self, StoreError};
use crate::sync::lock;
use crate::visitor::now;

const QUEUED_NOTICES: usize = 4096;
const LOG_PERIOD: Duration = Duration::from_millis(100);
const UPKEEP_PERIOD: Duration = Duration::from_millis(500);
const SAVE_PERIOD: Duration = Duration::from_secs(5);
const SWEEP_PERIOD: Duration = Duration::from_secs(20);

/// A site's configuration, with every file that it names read and found good.
pub struct SitePlan {
    current: Arc<Current>,
    settings: Settings,
}

/// What background work needs of the configuration in force.
struct Current {
    config: Config,
    origin: Arc<Origin>,
}

type Chore = Box<dyn FnMut(&SiteState, &Current) + Send>;

impl SitePlan {
    pub fn new(config: &Config) -> Result<Self> {
        let origin = Arc::new(Origin::new(&config.origin, config.origin_ca.as_deref(), config.limits)?);
        Ok(Self {
            settings: Settings::new(config)?,
            current: Arc::new(Current { config: config.clone(), origin }),
        })
    }

    pub fn config(&self) -> &Config {
        &self.current.config
    }

    pub fn catalog_setup(&self) -> Setup {
        let (config, origin) = (self.config(), self.current.origin.clone());
        Setup {
            origin,
            host_override: config.origin_host.clone().map(|host| host.0),
            public_url: config.public_url.clone(),
            policy: config.into(),
        }
    }

    pub fn into_service(self, state: &Arc<SiteState>) -> (Augment<Forward>, SiteHandle) {
        let Setup { origin, host_override, .. } = self.catalog_setup();
        let forward = Forward::new(origin.clone(), self.config().trusted_proxies.clone(), host_override);
        let handle = SiteHandle { state: state.clone(), settings: Arc::new(self.settings), origin };
        (Augment::new(forward, state.clone(), handle.settings.clone()), handle)
    }
}

/// Dropping it flushes the log and saves the catalog, the counts and the live visits.
pub struct RunningSite {
    pub state: Arc<SiteState>,
    pub data_dir: DataDir,
    current: Arc<ArcSwap<Current>>,
    crawler: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    span: Span,
    _tickers: [Ticker; 5],
    _lock: File,
}

impl RunningSite {
    pub fn start(plan: &SitePlan) -> Result<Self> {
        let (config, data_dir) = (plan.config(), plan.config().data_dir());
        let span = config
            .public_url
            .as_ref()
            .map_or(Span::none(), |_| tracing::info_span!("site", name = %config.name()));
        let _named = span.clone().entered();
        let (key, claim) = (data_dir.prepare()?, data_dir.lock()?);
        let log = AccessLog::open(data_dir.access_log())
            .with_context(|| format!("cannot open {}", data_dir.access_log().display()))?;
        let (notices, inbox) = mpsc::channel(QUEUED_NOTICES);
        let effect = store::load(&data_dir.effect())
            .or_else(|fault| set_aside(&data_dir.effect(), fault))?
            .unwrap_or_default();
        let state = Arc::new(SiteState::new(
            key,
            log,
            restore_sessions(&data_dir, config.session.max_visits),
            effect,
            data_dir.is_switched_off(),
            notices,
        ));
        let current = Arc::new(ArcSwap::new(plan.current.clone()));

        let (publishing, crawler_span) = (state.clone(), span.clone());
        let crawler = Crawler::new(data_dir.catalog(), plan.catalog_setup(), move |catalog| {
            publishing.set_catalog(catalog)
        });
        let (mut learner, mut reporter) =
            (Learner::new(state.clone(), data_dir.clone(), &config.mining), Reporter::new(state.clone()));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let crawl = move || {
            crawler_span.in_scope(|| runtime.block_on(crawler.run(inbox, async { drop(stopped.await) })))
        };
        let crawler = Some((stop, std::thread::Builder::new().name("catalog".into()).spawn(crawl)?));

        let every = |period, name, mut work: Chore| {
            let (state, current, span) = (state.clone(), current.clone(), span.clone());
            Ticker::start(name, period, move || span.in_scope(|| work(&state, &current.load_full())))
        };
        let mut saved_views = 0;
        let tickers = [
            every(LOG_PERIOD, "log", Box::new(|state, _| state.log.flush(now())))?,
            every(
                UPKEEP_PERIOD,
                "learner",
                Box::new(move |_, current| learner.tick(&current.config.mining)),
            )?,
            every(
                UPKEEP_PERIOD,
                "upkeep",
                Box::new(move |_, current| {
                    current.origin.close_idle();
                    reporter.tick(current.config.mining.engine);
                }),
            )?,
            every(
                SAVE_PERIOD,
                "effect",
                Box::new(move |state, current| {
                    if std::mem::replace(&mut saved_views, state.views()) != saved_views {
                        save_effect(state, &current.config.data_dir());
                    }
                }),
            )?,
            every(SWEEP_PERIOD, "sweeper", Box::new(sweep))?,
        ];
        Ok(Self { state, data_dir, current, crawler, span, _tickers: tickers, _lock: claim })
    }

    /// Puts a plan in force, and returns the service that follows it.
    pub fn adopt(&self, plan: SitePlan) -> (Augment<Forward>, SiteHandle) {
        let _named = self.span.enter();
        if !Arc::ptr_eq(&self.current.swap(plan.current.clone()), &plan.current) {
            let _ = self.state.notices.blocking_send(Notice::Reconfigure(Box::new(plan.catalog_setup())));
        }
        if plan.config().panel.log_only {
            tracing::info!(
                "log-only mode. To see the panel in your own browser, open {}",
                plan.settings.preview_path(&self.state.key)
            );
        } else if self.data_dir.is_switched_off() {
            tracing::warn!("the panel is switched off. {}", NoPanel::SwitchedOff.remedy());
        }
        plan.into_service(&self.state)
    }

    pub fn reopen_log(&self) {
        self.state.log.reopen(now());
    }
}

/// Counts that cannot be read must neither stop the site nor be overwritten.
fn set_aside<T>(path: &Path, fault: StoreError) -> Result<Option<T>> {
    let kept = path.with_added_extension("unreadable");
    tracing::error!("{fault}. It is kept as {}, and counting starts anew", kept.display());
    Ok(std::fs::rename(path, kept).map(|()| None)?)
}

/// The file is deleted once read, so that visits are on disk only while the proxy is stopped.
fn restore_sessions(data_dir: &DataDir, capacity: usize) -> Sessions {
    let saved =
        store::load(&data_dir.sessions()).inspect_err(|fault| tracing::warn!("{fault}. Visits start anew"));
    let _ = std::fs::remove_file(data_dir.sessions());
    saved.ok().flatten().map_or_else(|| Sessions::new(capacity), |saved| Sessions::restored(capacity, saved))
}

fn save_effect(state: &SiteState, data_dir: &DataDir) {
    let effect = lock(&state.effect).clone();
    if let Err(fault) = store::save(&data_dir.effect(), &effect) {
        tracing::error!("{fault}");
    }
}

fn sweep(state: &SiteState, current: &Current) {
    state.sessions.sweep(now());
    if let Some(Err(cause)) =
        current.config.log.keep_days.map(|days| state.log.delete_older_than(days.get(), now()))
    {
        tracing::error!("cannot delete old logs: {cause}");
    }
}

impl Drop for RunningSite {
    fn drop(&mut self) {
        self.state.log.flush(now());
        save_effect(&self.state, &self.data_dir);
        if let Err(fault) = store::save(&self.data_dir.sessions(), &self.state.sessions.saved()) {
            tracing::error!("{fault}");
        }
        if let Some((stop, thread)) = self.crawler.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
