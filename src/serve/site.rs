//! One site's state and the background work behind it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::sync::mpsc;
use tracing::Span;

use super::SitePlan;
use super::catalog_thread::CatalogThread;
use super::learner::Learner;
use super::member::Member;
use super::persistence::Persistence;
use super::relating::Relating;
use super::status::Reporter;
use super::ticker::Ticker;
use crate::access_log::AccessLog;
use crate::admin::{Control, SiteHandle};
use crate::augment::{Activity, NoPanel, Published, SampleReader, Site};
use crate::base::clock::now;
use crate::base::data_dir::DataDir;
use crate::base::sync::lock;
use crate::catalog::Keeper;
use crate::fleet::{HintRelay, Replica};

const QUEUED_MESSAGES: usize = 4096;
const LOG_PERIOD: Duration = Duration::from_millis(100);
const UPKEEP_PERIOD: Duration = Duration::from_millis(500);
const SAVE_PERIOD: Duration = Duration::from_secs(5);

/// Dropping it flushes the log and saves the catalog, the counts and the live visits.
pub struct RunningSite {
    published: Arc<Published>,
    activity: Arc<Activity>,
    control: Arc<Control>,
    plan: Arc<ArcSwap<SitePlan>>,
    persistence: Arc<Mutex<Persistence>>,
    member: Arc<Mutex<Option<Member>>>,
    catalog_thread: Option<CatalogThread>,
    /// Puts the site's name in its messages.
    span: Span,
    tickers: Vec<Ticker>,
}

impl RunningSite {
    pub fn start(plan: &SitePlan) -> Result<Self> {
        let config = &*plan.config;
        let data_dir = &config.data_dir;
        let span = match config.public_url {
            Some(_) => tracing::info_span!("site", name = %config.name()),
            None => Span::none(),
        };
        let _named = span.clone().entered();

        let (to_catalog, inbox) = mpsc::channel(QUEUED_MESSAGES);
        let max_visits = config.session.max_visits;
        let replica = config.fleet().map(|space| Arc::new(Replica::new(&space, max_visits)));
        let control = Arc::new(Control::new(to_catalog.clone(), replica.clone()));
        let published = Arc::new(Published::default());
        let begin =
            |visits| Activity::new(AccessLog::new(data_dir.access_log()), visits, to_catalog, replica);
        let (persistence, activity) =
            Persistence::open(data_dir.clone(), published.clone(), max_visits, begin)?;
        // Joining comes before loading, since it may bring a newer model and catalog.
        let relay = Arc::new(HintRelay::default());
        let member = Member::join(config, &published, &control, &relay)?;

        let load_catalog = || {
            let mut relating = Relating::new(data_dir.related(), published.clone());
            Keeper::new(data_dir.catalog(), plan.catalog_setup(), move |catalog| relating.publish(catalog))
        };
        let load_model = || {
            Learner::new(
                published.clone(),
                activity.clone(),
                control.clone(),
                data_dir.clone(),
                &config.mining,
            )
        };
        let (keeper, learner) = rayon::join(|| span.in_scope(load_catalog), || span.in_scope(load_model));

        let mut site = Self {
            published,
            activity,
            control,
            plan: Arc::new(ArcSwap::from_pointee(plan.clone())),
            persistence: Arc::new(Mutex::new(persistence)),
            member: Arc::new(Mutex::new(member)),
            catalog_thread: Some(CatalogThread::start(keeper, inbox, relay)?),
            span,
            tickers: Vec::new(),
        };
        site.start_tickers(learner)?;
        Ok(site)
    }

    fn start_tickers(&mut self, mut learner: Learner) -> io::Result<()> {
        let activity = self.activity.clone();
        self.every(LOG_PERIOD, "log", move |_| activity.log.flush(now()))?;

        self.every(UPKEEP_PERIOD, "learner", move |plan| learner.tick(&plan.config.mining))?;

        let mut reporter = Reporter::new(self.published.clone(), self.activity.clone());
        let mut samples = SampleReader::new(self.published.clone(), self.activity.clone());
        self.every(UPKEEP_PERIOD, "upkeep", move |plan| {
            plan.origin.close_idle();
            samples.tick(now());
            reporter.tick(&plan.settings);
        })?;

        let member = self.member.clone();
        self.every(UPKEEP_PERIOD, "fleet", move |_| {
            if let Some(member) = &mut *lock(&member) {
                member.tick();
            }
        })?;

        let persistence = self.persistence.clone();
        self.every(SAVE_PERIOD, "persistence", move |plan| lock(&persistence).tick(&plan.config.log))
    }

    /// Repeats `work` on a thread of its own, each time with the plan that is in force.
    fn every(
        &mut self,
        period: Duration,
        name: &str,
        mut work: impl FnMut(&SitePlan) + Send + 'static,
    ) -> io::Result<()> {
        let plan = self.plan.clone();
        let span = self.span.clone();
        self.tickers.push(Ticker::start(name, period, move || span.in_scope(|| work(&plan.load_full())))?);
        Ok(())
    }

    /// Has the background work follow a plan. Returns the site as requests know it under that plan.
    pub fn adopt(&self, plan: &SitePlan) -> Arc<Site> {
        let _named = self.span.enter();
        let previous = self.plan.swap(Arc::new(plan.clone()));
        if !Arc::ptr_eq(&previous.origin, &plan.origin) {
            self.control.reconfigure_catalog(plan.catalog_setup());
        }
        if plan.config.panel.log_only {
            let preview = plan.settings.preview_path(&self.published.key());
            tracing::info!("log-only mode. To see the panel in your own browser, open {preview}");
        } else if self.published.switch.is_off() {
            tracing::warn!("the panel is switched off. {}", NoPanel::SwitchedOff.remedy());
        }
        Arc::new(Site::new(plan.settings.clone(), self.published.clone(), self.activity.clone()))
    }

    /// The site as the admin listener knows it, under the plan that is in force.
    pub fn handle(&self) -> SiteHandle {
        let SitePlan { config, settings, origin } = SitePlan::clone(&self.plan.load());
        SiteHandle {
            config,
            settings,
            origin,
            published: self.published.clone(),
            activity: self.activity.clone(),
            control: self.control.clone(),
        }
    }

    pub fn uses(&self, data_dir: &DataDir) -> bool {
        self.plan.load().config.data_dir == *data_dir
    }

    pub fn reopen_log(&self) {
        self.activity.log.reopen(now());
    }
}

impl Drop for RunningSite {
    fn drop(&mut self) {
        if let Some(thread) = self.catalog_thread.take() {
            thread.stop();
        }
        lock(&self.persistence).close();
        if let Some(member) = lock(&self.member).take() {
            member.leave();
        }
    }
}
