//! Keeps a running site's model fresh: loads one that `mine` wrote, and mines by itself.

use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use crate::augment::SiteState;
use crate::base::clock::{DAY, now};
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::catalog::Message;
use crate::evaluate::next_page_hit_rate;
use crate::history::{History, Tally};
use crate::identity::page::Page;
use crate::learn;
use crate::mining;
use crate::mining::Visits;
use crate::model::{Model, Recipe};

const MIN_INTERVAL: Duration = Duration::from_secs(5);
const MAX_INTERVAL: Duration = Duration::from_secs(3600);
/// The interval grows with the history, as each new visit matters less.
const INTERVAL_PER_SESSION: Duration = Duration::from_millis(10);
/// Mining takes at most this share of the time: one part in so many.
const DUTY_CYCLE: u32 = 20;
/// How long a model is kept that was mined from far more than this data directory holds.
const PROTECTION: Duration = Duration::from_secs(30 * DAY as u64);

/// Older days are left out past this, and a busier day is sampled, so mining stays within a gigabyte.
const MAX_VIEWS: usize = 4_000_000;
const RECENT_VISITS: usize = 1000;

/// Tells one model file from the next.
type Stamp = Option<(SystemTime, u64, u64)>;

pub struct Learner {
    state: Arc<SiteState>,
    data_dir: DataDir,
    stamp: Stamp,
    /// The view count and recipe when mining last ran. `None` if the history may be newer than the model.
    mined: Option<(u64, Recipe)>,
    last_run: Instant,
    last_duration: Duration,
    catalog_is_told: bool,
}

impl Learner {
    /// Loads the stored model before it returns.
    pub fn new(state: Arc<SiteState>, data_dir: DataDir, config: &learn::Settings) -> Self {
        let last_run = Instant::now();
        let mut learner = Self {
            state,
            data_dir,
            stamp: None,
            mined: None,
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
        let made = learner.state.recommender().model.provenance;
        let follows_config = config.recipe().or(made.recipe) == made.recipe;
        learner.mined = (is_current && follows_config && made.sessions > 0).then(|| (0, config.recipe()));
        learner
    }

    pub fn tick(&mut self, config: &learn::Settings) {
        self.load_if_changed();
        let by_size = (INTERVAL_PER_SESSION * self.state.recommender().model.provenance.sessions)
            .clamp(MIN_INTERVAL, MAX_INTERVAL);
        let is_due = self.last_run.elapsed() >= by_size.max(self.last_duration * DUTY_CYCLE);
        let is_stale = self.mined != Some((self.state.all_views(), config.recipe()));
        let is_asked = self.state.may_mine() && self.state.mining_is_wanted.swap(false, Relaxed);
        if is_asked || self.state.may_mine() && config.automatic && is_due && is_stale {
            // Not at the lowest priority, which would keep requests waiting for the log's lock.
            self.state.log.flush(now());
            (self.mined, self.last_run) = (Some((self.state.all_views(), config.recipe())), Instant::now());
            if let Err(fault) = in_background(|| self.mine(config, is_asked)).flatten() {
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
                        model.rule_count(),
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
            let pages = self.state.recommender().model.names().filter_map(Page::parse).collect();
            self.catalog_is_told = self.state.notices.try_send(Message::Mined(pages)).is_ok();
        }
    }

    fn install(&mut self, model: Model) {
        match catch_unwind(AssertUnwindSafe(|| self.state.set_model(Arc::new(model)))) {
            Ok(()) => self.catalog_is_told = false,
            Err(_) => tracing::error!("the new model does not work. Run `awars mine` to make another"),
        }
    }

    fn mine(&mut self, config: &learn::Settings, is_asked: bool) -> Result<()> {
        let current = self.state.recommender();
        let (recipe, tally) = (config.recipe().or(current.model.provenance.recipe), &mut Tally::default());
        let (traffic, _) = History::new(&self.data_dir, &|name| current.catalog.canonical(name)).complete(
            self.state.key(),
            now(),
            MAX_VIEWS,
            tally,
        )?;
        let mut visits = traffic.into_visits(recipe.min_duration, tally);
        visits.mark_unlinkable(|name| current.catalog.rules_out(name));
        let is_recent =
            self.stamp.is_some_and(|(mined, ..)| mined.elapsed().unwrap_or_default() < PROTECTION);
        let has_shrunk = visits.len() * 2 < current.model.provenance.sessions as usize && !tally.is_cut;
        if visits.is_empty() || is_recent && has_shrunk && !is_asked {
            return Ok(());
        }
        let model = mining::mine(&visits, recipe, &|_| {})?;
        // An owner who asks for another engine or threshold gets it, better or not.
        if recipe == current.model.provenance.recipe {
            ensure_no_worse(&model, &current.model, &visits)?;
        }
        // A model that the owner has mined meanwhile may hold an import that this one lacks.
        if self.stamp_on_disk() == self.stamp && self.state.may_mine() {
            store::save(&self.data_dir.model(), &model)?;
            self.stamp = self.stamp_on_disk();
            self.install(model);
        }
        Ok(())
    }
}

fn ensure_no_worse(new: &Model, current: &Model, visits: &Visits) -> Result<()> {
    let recent = visits.select(|&visit| visit + RECENT_VISITS >= visits.len());
    let [(new, cases), (current, _)] = [new, current].map(|model| next_page_hit_rate(model, &recent));
    let is_clearly_worse = cases >= 100 && new < current * 0.8 && new < current - 0.05;
    ensure!(
        !is_clearly_worse,
        "the new model finds the next page of recent visits {:.0}% of the time, against {:.0}%",
        new * 100.0,
        current * 100.0
    );
    Ok(())
}

/// Runs `work` on half the cores, at the lowest priority.
fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cores)
        .thread_name(|_| "mining".into())
        .start_handler(|_| give_way());
    Ok(pool.build()?.install(work))
}

/// A merely nice thread may finish its time slice, and a request would wait for that.
#[cfg(target_os = "linux")]
fn give_way() {
    use thread_priority::{NormalThreadSchedulePolicy::Idle, ThreadPriority, ThreadSchedulePolicy::Normal};
    let _ = thread_priority::set_thread_priority_and_policy(
        thread_priority::thread_native_id(),
        ThreadPriority::Min,
        Normal(Idle),
    );
}

#[cfg(not(target_os = "linux"))]
fn give_way() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn only_the_mining_threads_are_scheduled_as_idle() {
        let policy = || {
            std::fs::read_to_string("/proc/thread-self/stat")
                .unwrap()
                .rsplit_once(") ")
                .unwrap()
                .1
                .split(' ')
                .nth(38)
                .unwrap()
                .to_owned()
        };
        assert_eq!([super::in_background(policy).unwrap(), policy()], ["5", "0"]);
    }
}
