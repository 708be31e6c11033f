//! Looks after a running site's data directory. The site is served even if that cannot be written.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::access_log;
use crate::augment::{Activity, Published, Switch};
use crate::base::clock::{DAY, Seconds, now, seconds};
use crate::base::data_dir::{DataDir, PEERS_DAYS, files_in};
use crate::base::store::{self, DRAFT_PREFIX, Stored};
use crate::base::sync::lock;
use crate::identity::visitor::VisitorKey;
use crate::visits::LiveVisits;

/// An older draft was left by a crash, and is not one that `awars mine` is about to keep.
const DRAFT_LIFETIME: Seconds = DAY;
const SWEEP_PERIOD: Duration = Duration::from_secs(20);

pub struct Persistence {
    data_dir: DataDir,
    published: Arc<Published>,
    activity: Arc<Activity>,
    /// Keeps a second `serve` out of the directory.
    claim: Option<File>,
    /// The start by both clocks, so that a jump of the calendar deletes nothing.
    started: (Seconds, Instant),
    last_sweep: Instant,
    saved_views: u64,
    is_failing: bool,
    /// What the directory holds has been read, so that saving loses nothing.
    is_read: bool,
    is_closed: bool,
}

impl Persistence {
    /// Reads the key, the switch, the counts and the visits. `begin` makes the site's activity from
    /// those visits. It fails only if another process has the directory.
    pub fn open(
        data_dir: DataDir,
        published: Arc<Published>,
        max_visits: usize,
        begin: impl FnOnce(LiveVisits) -> Activity,
    ) -> Result<(Self, Arc<Activity>)> {
        let stored_key = VisitorKey::of(&data_dir).or_else(|_| {
            load_or_set_aside::<VisitorKey>(&data_dir.key());
            VisitorKey::of(&data_dir)
        });
        if let Err(fault) = &stored_key {
            tracing::error!("{fault:#}. Pages are served, and storing resumes once that is mended");
        }
        let is_readable = stored_key.is_ok();
        published.set_key(stored_key.or_else(|_| VisitorKey::random())?);
        let claim = data_dir.lock()?;
        let activity =
            Arc::new(begin(LiveVisits::restored(max_visits, load_or_set_aside(&data_dir.sessions()))));
        // Visits are on disk only while the proxy is stopped.
        let _ = fs::remove_file(data_dir.sessions());
        let mut persistence = Self {
            data_dir,
            published,
            activity: activity.clone(),
            claim,
            started: (now(), Instant::now()),
            last_sweep: Instant::now(),
            saved_views: 0,
            is_failing: false,
            is_read: false,
            is_closed: false,
        };
        if is_readable {
            persistence.read_once();
        }
        Ok((persistence, activity))
    }

    pub fn tick(&mut self, log: &access_log::Settings) {
        if self.is_closed {
            return;
        }
        let mut outcome = self.save();
        if self.last_sweep.elapsed() >= SWEEP_PERIOD {
            self.last_sweep = Instant::now();
            self.activity.visits.sweep(now());
            outcome = outcome.and(self.delete_old_files(log));
        }
        if let Err(fault) = &outcome
            && !self.is_failing
        {
            tracing::error!("{fault:#}");
        }
        self.is_failing = outcome.is_err();
    }

    pub fn close(&mut self) {
        self.activity.log.flush(now());
        let visits = store::save(&self.data_dir.sessions(), &self.activity.visits.saved());
        if let Err(fault) = self.save().and(visits.map_err(Into::into)) {
            tracing::error!("{fault:#}");
        }
        self.is_closed = true;
        self.claim = None;
    }

    fn read_once(&mut self) {
        if !std::mem::replace(&mut self.is_read, true) {
            let effect = load_or_set_aside(&self.data_dir.effect());
            lock(&self.activity.effect).merge(effect);
            self.published.switch.adopt(load_or_set_aside::<Switch>(&self.data_dir.switch()).version());
        }
    }

    fn save(&mut self) -> Result<()> {
        if !self.is_read || self.claim.is_none() || !self.data_dir.key().exists() {
            self.published.set_key(self.published.key().store_if_absent(&self.data_dir)?);
            // The old claim goes first, or it would stand in the way of the new one.
            self.claim = None;
            self.claim = self.data_dir.lock()?;
            self.read_once();
        }
        let views = self.activity.views();
        if views != self.saved_views {
            let effect = lock(&self.activity.effect).clone();
            store::save(&self.data_dir.effect(), &effect)?;
            self.saved_views = views;
        }
        Ok(())
    }

    fn delete_old_files(&self, log: &access_log::Settings) -> Result<()> {
        let (start, steady_start) = self.started;
        let now = now().min(start.saturating_add(steady_start.elapsed().as_secs() as Seconds));
        if let Some(days) = log.keep_days {
            self.activity.log.delete_older_than(days.get(), now)?;
        }
        let lifetime = |name: &str| match name {
            _ if name.starts_with(DRAFT_PREFIX) => DRAFT_LIFETIME,
            _ if name.ends_with(".log") => log.peers_keep_days() * DAY,
            _ => PEERS_DAYS * DAY,
        };
        let drafts = |folder: &Path| files_in(folder, |name| name.starts_with(DRAFT_PREFIX));
        let copies = files_in(&self.data_dir.peers(), |_| true)?;
        for file in [drafts(self.data_dir.path())?, drafts(&self.data_dir.imports())?, copies].concat() {
            let modified = file.metadata().and_then(|file| file.modified());
            let age = modified.map_or(0, |time| now.saturating_sub(seconds(time)));
            if age > lifetime(&file.file_name().unwrap_or_default().to_string_lossy()) {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }
}

/// A file that cannot be read must neither stop the site nor be overwritten.
fn load_or_set_aside<T: Stored + Default>(path: &Path) -> T {
    let set_aside = |fault: &store::StoreError| {
        let kept = path.with_added_extension("unreadable");
        if fs::rename(path, &kept).is_ok() {
            tracing::error!("{fault}. It is kept as {}, and a new one is begun", kept.display());
        }
    };
    store::load(path).inspect_err(set_aside).ok().flatten().unwrap_or_default()
}
