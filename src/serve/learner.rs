//! Keeps a running site's model fresh: loads one that `mine` wrote, and mines by itself.

use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::admin::Control;
use crate::augment::{Activity, Published};
use crate::base::clock::{DAY, now};
use crate::base::data_dir::DataDir;
use crate::base::store::{self, Draft};
use crate::base::sync::lock;
use crate::catalog::{Message, MinedPages};
use crate::learn::{self, Job, JobReport, SiteFacts};
use crate::model::{Model, Recipe};

const MIN_INTERVAL: Duration = Duration::from_secs(5);
const MAX_INTERVAL: Duration = Duration::from_secs(3600);
/// The interval grows with the history, as each new visit matters less.
const INTERVAL_PER_VISIT: Duration = Duration::from_millis(10);
/// Mining takes at most this share of the time: one part in so many.
const DUTY_CYCLE: u32 = 20;
/// How long a model is kept that was mined from far more than this data directory holds.
const PROTECTION: Duration = Duration::from_secs(30 * DAY as u64);

pub struct Learner {
    published: Arc<Published>,
    activity: Arc<Activity>,
    control: Arc<Control>,
    data_dir: DataDir,
    /// The file that was last read or written.
    file: Option<ModelFile>,
    /// The view count and recipe when mining last ran. `None` if the history may be newer than the model.
    mined: Option<(u64, Recipe)>,
    last_run: Instant,
    last_duration: Duration,
    catalog_is_told: bool,
}

/// Tells one model file from the next.
#[derive(Clone, Copy, PartialEq)]
struct ModelFile {
    modified: SystemTime,
    inode: u64,
    length: u64,
}

impl Learner {
    /// Loads the stored model before it returns.
    pub fn new(
        published: Arc<Published>,
        activity: Arc<Activity>,
        control: Arc<Control>,
        data_dir: DataDir,
        settings: &learn::Settings,
    ) -> Self {
        let mut learner = Self {
            published,
            activity,
            control,
            data_dir,
            file: None,
            mined: None,
            last_run: Instant::now(),
            last_duration: Duration::ZERO,
            catalog_is_told: true,
        };
        learner.load_if_changed();
        if learner.is_up_to_date(settings) {
            learner.mined = Some((0, settings.recipe()));
        }
        learner
    }

    pub fn tick(&mut self, settings: &learn::Settings) {
        self.load_if_changed();
        if !self.control.may_mine() {
            return;
        }
        let is_asked = self.control.take_mining_request();
        let is_stale = self.mined != Some((self.views(), settings.recipe()));
        if is_asked || settings.automatic && is_stale && self.last_run.elapsed() >= self.interval() {
            self.mined = Some((self.views(), settings.recipe()));
            // Not at the lowest priority, which would keep requests waiting for the log's lock.
            self.activity.log.flush(now());
            self.last_run = Instant::now();
            let report = self.mine(settings, is_asked);
            self.report(report);
            self.last_duration = self.last_run.elapsed();
        }
    }

    /// Whether the model was mined as the settings ask, and after the last line was logged.
    fn is_up_to_date(&self, settings: &learn::Settings) -> bool {
        let log = self.data_dir.access_log().metadata().ok().filter(|log| log.len() > 0);
        let logged = log.and_then(|log| log.modified().ok());
        let made = self.published.recommender().model.provenance;
        self.file.is_some_and(|file| logged.is_none_or(|logged| logged <= file.modified))
            && made.sessions > 0
            && settings.recipe().or(made.recipe) == made.recipe
    }

    /// Page views since the start, on this replica and the others.
    fn views(&self) -> u64 {
        self.activity.views() + self.control.replica.as_ref().map_or(0, |replica| replica.outbox.received())
    }

    fn interval(&self) -> Duration {
        let by_size = INTERVAL_PER_VISIT * self.published.recommender().model.provenance.sessions;
        by_size.clamp(MIN_INTERVAL, MAX_INTERVAL).max(self.last_duration * DUTY_CYCLE)
    }

    fn file_on_disk(&self) -> Option<ModelFile> {
        let file = self.data_dir.model().metadata().ok()?;
        Some(ModelFile { modified: file.modified().ok()?, inode: file.ino(), length: file.len() })
    }

    fn load_if_changed(&mut self) {
        if self.file != self.file_on_disk() {
            self.load(true);
        }
        if !self.catalog_is_told {
            let pages = MinedPages::of(&self.published.recommender().model);
            self.catalog_is_told = self.control.tell_catalog(Message::Mined(pages));
        }
    }

    fn load(&mut self, is_announced: bool) {
        self.file = self.file_on_disk();
        match store::load::<Model>(&self.data_dir.model()) {
            Ok(Some(model)) => {
                if is_announced {
                    let visits = model.provenance.sessions;
                    tracing::info!("loaded a model of {} rules from {visits} visits", model.rule_count());
                }
                self.install(model);
            }
            Ok(None) => {}
            Err(fault) => {
                tracing::error!("{fault}. Pages are still served. Run `awars mine` to make a new model")
            }
        }
    }

    fn install(&mut self, model: Model) {
        match catch_unwind(AssertUnwindSafe(|| self.published.set_model(Arc::new(model)))) {
            Ok(()) => self.catalog_is_told = false,
            Err(_) => tracing::error!("the new model does not work. Run `awars mine` to make another"),
        }
    }

    fn mine(&mut self, settings: &learn::Settings, is_asked: bool) -> JobReport {
        let draft = match Draft::reserve(&self.data_dir.model()) {
            Ok(draft) => draft,
            Err(fault) => return JobReport::failed(fault.into()),
        };
        let mut report = self.job(settings, is_asked, draft.location()).run();
        // A model that the owner has mined meanwhile may hold an import that this one lacks.
        if report.outcome == Ok(true) && self.file_on_disk() == self.file && self.control.may_mine() {
            report.outcome = draft.publish().map(|()| true).map_err(|fault| fault.to_string());
            self.load(false);
        }
        report
    }

    fn job(&self, settings: &learn::Settings, is_asked: bool, output: &Path) -> Job {
        let current = self.published.recommender();
        let made = current.model.provenance;
        let recipe = settings.recipe().or(made.recipe);
        let is_recent =
            self.file.is_some_and(|file| file.modified.elapsed().unwrap_or_default() < PROTECTION);
        Job {
            data_dir: self.data_dir.path().into(),
            key: self.published.key(),
            site: SiteFacts::of(&current.catalog),
            recipe,
            now: now(),
            min_visits: if is_recent && !is_asked { made.sessions.div_ceil(2) as usize } else { 0 },
            // An owner who asks for another engine or threshold gets it, better or not.
            must_match_current: recipe == made.recipe,
            output: output.into(),
        }
    }

    fn report(&self, report: JobReport) {
        let mut health = lock(&self.control.mining_health);
        for complaint in report.damaged.iter().filter(|complaint| !health.damaged.contains(complaint)) {
            tracing::error!("a file is set aside, and the rest is mined: {complaint}");
        }
        health.damaged = report.damaged;
        health.fault = report.outcome.err();
        if let Some(fault) = &health.fault {
            tracing::error!("mining failed, and the current model stays: {fault}");
            health.failures += 1;
        }
    }
}
