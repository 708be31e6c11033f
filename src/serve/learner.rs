//! Keeps a running site's model fresh: loads one that `mine` wrote, and mines by itself.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use crate::augment::SiteState;
use crate::catalog::Notice;
use crate::config::Mining;
use crate::data_dir::DataDir;
use crate::history::History;
use crate::model::Model;
use crate::page::Page;
use crate::visitor::{DAY, now};
use crate::{mining, store};

const MIN_INTERVAL: Duration = Duration::from_secs(5);
const MAX_INTERVAL: Duration = Duration::from_secs(3600);
/// The interval grows with the history, as each new visit matters less.
const INTERVAL_PER_SESSION: Duration = Duration::from_millis(10);
/// Mining takes at most this share of the time: one part in so many.
const DUTY_CYCLE: u32 = 20;
/// How long a model is kept that was mined from far more than this data directory holds.
const PROTECTION: Duration = Duration::from_secs(30 * DAY as u64);

/// Tells one model file from the next.
type Stamp = Option<(SystemTime, u64, u64)>;

pub struct Learner {
    state: Arc<SiteState>,
    data_dir: DataDir,
    stamp: Stamp,
    /// The view count when mining last ran. `None` if the history may be newer than the model.
    mined_views: Option<u64>,
    last_run: Instant,
    last_duration: Duration,
    catalog_is_told: bool,
}

impl Learner {
    /// Loads the stored model before it returns.
    pub fn new(state: Arc<SiteState>, data_dir: DataDir) -> Self {
        let last_run = Instant::now();
        let mut learner = Self {
            state,
            data_dir,
            stamp: None,
            mined_views: None,
            last_run,
            last_duration: Duration::ZERO,
            catalog_is_told: true,
        };
        learner.load_if_changed();
        let log = learner
            .data_dir
            .access_log()
            .metadata()
            .ok()
            .filter(|log| log.len() > 0)
            .and_then(|log| log.modified().ok());
        let is_current = learner.stamp.is_some_and(|(mined, ..)| log.is_none_or(|logged| logged <= mined));
        learner.mined_views =
            (is_current && learner.state.advisor().model.provenance.sessions > 0).then_some(0);
        learner
    }

    pub fn tick(&mut self, config: &Mining) {
        self.load_if_changed();
        let by_size = (INTERVAL_PER_SESSION * self.state.advisor().model.provenance.sessions)
            .clamp(MIN_INTERVAL, MAX_INTERVAL);
        let is_due = self.last_run.elapsed() >= by_size.max(self.last_duration * DUTY_CYCLE);
        if config.automatic && is_due && self.mined_views != Some(self.state.views()) {
            (self.mined_views, self.last_run) = (Some(self.state.views()), Instant::now());
            if let Err(fault) = in_background(|| self.mine(config)).flatten() {
                tracing::error!("mining failed, and the current model stays: {fault:#}");
            }
            self.last_duration = self.last_run.elapsed();
        }
    }

    fn stamp_on_disk(&self) -> Stamp {
        let file = self.data_dir.model().metadata().ok()?;
        Some((file.modified().ok()?, file.ino(), file.len()))
    }

    fn load_if_changed(&mut self) {
        let stamp = self.stamp_on_disk();
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            match store::load::<Model>(&self.data_dir.model()) {
                Ok(Some(model)) => {
                    tracing::info!(
                        "loaded a model of {} rules from {} visits",
                        model.rules().len(),
                        model.provenance.sessions
                    );
                    self.install(model);
                }
                Ok(None) => {}
                Err(fault) => {
                    tracing::error!("{fault}. Pages are still served. Run `awars mine` to make a new model")
                }
            }
        }
        if !self.catalog_is_told {
            let pages =
                self.state.advisor().model.pages().filter_map(|(name, _)| Page::parse(name)).collect();
            self.catalog_is_told = self.state.notices.try_send(Notice::Mined(pages)).is_ok();
        }
    }

    fn install(&mut self, model: Model) {
        self.state.set_model(Arc::new(model));
        self.catalog_is_told = false;
    }

    fn mine(&mut self, config: &Mining) -> Result<()> {
        self.state.log.flush(now());
        let current = self.state.advisor();
        let thresholds = config.thresholds().or(current.model.provenance.thresholds);
        let (traffic, _) = History::new(&self.data_dir, &|name| current.catalog.canonical(name))
            .complete(self.state.key, now())?;
        let visits = traffic.into_visits(thresholds.min_duration.unwrap_or(0));
        let is_recent =
            self.stamp.is_some_and(|(mined, ..)| mined.elapsed().is_ok_and(|age| age < PROTECTION));
        if visits.pages.is_empty()
            || is_recent && visits.pages.len() * 2 < current.model.provenance.sessions as usize
        {
            return Ok(());
        }
        let model = mining::mine(&visits, thresholds)?;
        // A model that the owner has mined meanwhile may hold an import that this one lacks.
        if self.stamp_on_disk() == self.stamp {
            store::save(&self.data_dir.model(), &model)?;
            self.stamp = self.stamp_on_disk();
            self.install(model);
        }
        Ok(())
    }
}

/// Runs `work` on half the cores, at the lowest priority.
fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cores)
        .thread_name(|_| "mining".into())
        .start_handler(|_| {
            // Only on Linux does this leave the process's other threads as they are.
            if cfg!(target_os = "linux") {
                let _ = rustix::process::setpriority_process(None, 19);
            }
        });
    Ok(pool.build()?.install(work))
}
