//! One site's service and the background work behind it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::sync::mpsc;
use tracing::Span;

use super::catalog_thread::CatalogThread;
use super::custody::Custody;
use super::learner::Learner;
use super::member::Member;
use super::status::Reporter;
use super::ticker::Ticker;
use crate::admin::SiteHandle;
use crate::augment::{Augment, NoPanel, Settings, SiteState};
use crate::base::clock::now;
use crate::base::data_dir::DataDir;
use crate::base::sync::lock;
use crate::catalog::{Keeper, Message, Setup};
use crate::config::Config;
use crate::fleet::HintRelay;
use crate::proxy::{Forward, Origin};

const QUEUED_NOTICES: usize = 4096;
const LOG_PERIOD: Duration = Duration::from_millis(100);
const UPKEEP_PERIOD: Duration = Duration::from_millis(500);
const SAVE_PERIOD: Duration = Duration::from_secs(5);

/// A site's configuration, with every file that it names read and found good.
#[derive(Clone)]
pub struct SitePlan {
    settings: Arc<Settings>,
    origin: Arc<Origin>,
}

type Chore = Box<dyn FnMut(&SiteState, &SitePlan) + Send>;

impl SitePlan {
    pub fn new(config: &Config) -> Result<Self> {
        let origin = Arc::new(Origin::new(&config.origin, config.origin_ca.as_deref(), config.limits)?);
        Ok(Self { settings: Arc::new(Settings::new(config)?), origin })
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    pub fn catalog_setup(&self) -> Setup {
        let (config, origin) = (self.config(), self.origin.clone());
        Setup {
            origin,
            host_override: config.host_override(),
            public_url: config.public_url.clone(),
            hosts: config.host_names(),
            policy: config.catalog_policy(),
        }
    }

    pub fn handle(&self, state: &Arc<SiteState>) -> SiteHandle {
        SiteHandle { state: state.clone(), settings: self.settings.clone(), origin: self.origin.clone() }
    }

    pub fn service(&self, state: &Arc<SiteState>) -> Augment<Forward> {
        let forward = Forward::new(
            self.origin.clone(),
            self.config().trusted_proxies.clone(),
            self.config().host_override(),
        );
        self.around(forward, state)
    }

    pub fn around<S>(&self, inner: S, state: &Arc<SiteState>) -> Augment<S> {
        Augment::new(inner, state.clone(), self.settings.clone())
    }
}

/// Dropping it flushes the log and saves the catalog, the counts and the live visits.
pub struct RunningSite {
    pub state: Arc<SiteState>,
    pub data_dir: DataDir,
    plan: Arc<ArcSwap<SitePlan>>,
    custody: Arc<Mutex<Custody>>,
    member: Arc<Mutex<Option<Member>>>,
    crawler: Option<CatalogThread>,
    span: Span,
    _tickers: [Ticker; 5],
}

impl RunningSite {
    pub fn start(first: &SitePlan) -> Result<Self> {
        let (config, data_dir) = (first.config(), first.config().data_dir());
        let span = config
            .public_url
            .as_ref()
            .map_or(Span::none(), |_| tracing::info_span!("site", name = %config.name()));
        let _named = span.clone().entered();
        let ((notices, inbox), relay) = (mpsc::channel(QUEUED_NOTICES), Arc::<HintRelay>::default());
        let (custody, state) = Custody::take(config, notices)?;
        let (custody, state) = (Arc::new(Mutex::new(custody)), Arc::new(state));
        let member = Arc::new(Mutex::new(Member::join(config, &state, &relay)?));

        let publishing = state.clone();
        let (crawler, mut learner) = rayon::join(
            || {
                span.in_scope(|| {
                    Keeper::new(data_dir.catalog(), first.catalog_setup(), move |catalog, graph| {
                        publishing.set_catalog(catalog, graph)
                    })
                })
            },
            || span.in_scope(|| Learner::new(state.clone(), data_dir.clone(), &config.mining)),
        );
        let crawler = Some(CatalogThread::start(crawler, inbox, relay)?);

        let plan = Arc::new(ArcSwap::from_pointee(first.clone()));
        let every = |period, name, mut work: Chore| {
            let (state, plan, span) = (state.clone(), plan.clone(), span.clone());
            Ticker::start(name, period, move || span.in_scope(|| work(&state, &plan.load_full())))
        };
        let (mut reporter, keeper, fleet) = (Reporter::new(state.clone()), custody.clone(), member.clone());
        let upkeep = move |_: &SiteState, plan: &SitePlan| {
            plan.origin.close_idle();
            reporter.tick(&plan.settings.links);
        };
        let tickers = [
            every(LOG_PERIOD, "log", Box::new(|state, _| state.log.flush(now())))?,
            every(UPKEEP_PERIOD, "learner", Box::new(move |_, plan| learner.tick(&plan.config().mining)))?,
            every(UPKEEP_PERIOD, "upkeep", Box::new(upkeep))?,
            every(
                UPKEEP_PERIOD,
                "fleet",
                Box::new(move |_, _| lock(&fleet).iter_mut().for_each(Member::tick)),
            )?,
            every(
                SAVE_PERIOD,
                "custody",
                Box::new(move |state, plan| lock(&keeper).tick(state, plan.config())),
            )?,
        ];
        Ok(Self { state, data_dir, plan, custody, member, crawler, span, _tickers: tickers })
    }

    /// Has the background work follow a plan.
    pub fn adopt(&self, plan: &SitePlan) {
        let _named = self.span.enter();
        if !Arc::ptr_eq(&self.plan.swap(Arc::new(plan.clone())).origin, &plan.origin) {
            let _ = self.state.notices.blocking_send(Message::Reconfigure(Box::new(plan.catalog_setup())));
        }
        if plan.config().panel.log_only {
            let preview = plan.settings.preview_path(&self.state.key());
            tracing::info!("log-only mode. To see the panel in your own browser, open {preview}");
        } else if self.state.switch.is_off() {
            tracing::warn!("the panel is switched off. {}", NoPanel::SwitchedOff.remedy());
        }
    }
}

impl Drop for RunningSite {
    fn drop(&mut self) {
        if let Some(thread) = self.crawler.take() {
            thread.stop();
        }
        lock(&self.custody).close(&self.state);
        lock(&self.member).take().iter_mut().for_each(Member::leave);
    }
}
