//! Looks after a running site's data directory. The site is served even if that cannot be written.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::mpsc::Sender;

use crate::access_log::AccessLog;
use crate::augment::{SiteState, Switch};
use crate::base::clock::{DAY, Seconds, now, seconds};
use crate::base::data_dir::{DataDir, PEERS_DAYS, files_in};
use crate::base::store::{self, Stored};
use crate::base::sync::lock;
use crate::catalog::Message;
use crate::config::Config;
use crate::fleet::Replica;
use crate::identity::visitor::VisitorKey;
use crate::visits::live::LiveVisits;

/// An older draft was left by a crash, and is not one that `awars mine` is about to keep.
const DRAFT_LIFETIME: Seconds = DAY;
const SWEEP_PERIOD: Duration = Duration::from_secs(20);

pub struct Custody {
    data_dir: DataDir,
    claim: Option<File>,
    /// By both clocks, so that a jump of the calendar deletes nothing.
    started: (Seconds, Instant),
    last_sweep: Instant,
    saved_views: u64,
    is_failing: bool,
    /// What the directory holds has been read, so that saving loses nothing.
    is_read: bool,
    is_closed: bool,
}

impl Custody {
    /// Fails only if another process has the directory.
    pub fn take(config: &Config, notices: Sender<Message>) -> Result<(Self, SiteState)> {
        let (data_dir, capacity) = (config.data_dir(), config.session.max_visits);
        let key = VisitorKey::of(&data_dir).or_else(|_| {
            load_or_set_aside::<VisitorKey>(&data_dir.key());
            VisitorKey::of(&data_dir)
        });
        let key = key.inspect_err(|fault| {
            tracing::error!("{fault:#}. Pages are served, and storing resumes once that is mended")
        });
        let (is_read, key, claim) = (key.is_ok(), key.or_else(|_| VisitorKey::random())?, data_dir.lock()?);
        let sessions = LiveVisits::restored(capacity, load_or_set_aside(&data_dir.sessions()));
        // Visits are on disk only while the proxy is stopped.
        let _ = fs::remove_file(data_dir.sessions());
        let mut state = SiteState::new(key, AccessLog::new(data_dir.access_log()), sessions, notices);
        if is_read {
            read_into(&state, &data_dir);
        }
        state.replica = config.fleet().map(|space| Replica::new(&space, capacity).into());
        let started = (now(), Instant::now());
        Ok((
            Self {
                data_dir,
                claim,
                started,
                last_sweep: started.1,
                saved_views: 0,
                is_failing: false,
                is_read,
                is_closed: false,
            },
            state,
        ))
    }

    pub fn tick(&mut self, state: &SiteState, config: &Config) {
        if self.is_closed {
            return;
        }
        let mut outcome = self.save(state);
        if self.last_sweep.elapsed() >= SWEEP_PERIOD {
            self.last_sweep = Instant::now();
            state.sessions.sweep(now());
            outcome = outcome.and(self.delete_old_files(state, config));
        }
        if let (false, Err(fault)) = (std::mem::replace(&mut self.is_failing, outcome.is_err()), outcome) {
            tracing::error!("{fault:#}");
        }
    }

    pub fn close(&mut self, state: &SiteState) {
        state.log.flush(now());
        let sessions = store::save(&self.data_dir.sessions(), &state.sessions.saved());
        if let Err(fault) = self.save(state).and(sessions.map_err(Into::into)) {
            tracing::error!("{fault:#}");
        }
        (self.is_closed, self.claim) = (true, None);
    }

    fn save(&mut self, state: &SiteState) -> Result<()> {
        if !self.is_read || self.claim.is_none() || !self.data_dir.key().exists() {
            state.set_key(state.key().store_if_absent(&self.data_dir)?);
            self.claim = None;
            self.claim = self.data_dir.lock()?;
            if !std::mem::replace(&mut self.is_read, true) {
                read_into(state, &self.data_dir);
            }
        }
        let views = state.views();
        if views != self.saved_views {
            let effect = lock(&state.effect).clone();
            store::save(&self.data_dir.effect(), &effect)?;
            self.saved_views = views;
        }
        Ok(())
    }

    fn delete_old_files(&self, state: &SiteState, config: &Config) -> Result<()> {
        let now = now().min(self.started.0.saturating_add(self.started.1.elapsed().as_secs() as Seconds));
        let keep_days = config.log.keep_days.map(u32::from);
        keep_days.map(|days| state.log.delete_older_than(days, now)).transpose()?;
        let lifetime = |name: &str| match name {
            _ if name.starts_with(store::DRAFT_PREFIX) => DRAFT_LIFETIME,
            _ if name.ends_with(".log") => config.log.peers_keep_days() * DAY,
            _ => PEERS_DAYS * DAY,
        };
        let drafts = |folder: &Path| files_in(folder, |name| name.starts_with(store::DRAFT_PREFIX));
        for file in [
            drafts(self.data_dir.path())?,
            drafts(&self.data_dir.imports())?,
            files_in(&self.data_dir.peers(), |_| true)?,
        ]
        .concat()
        {
            let age = file
                .metadata()
                .and_then(|file| file.modified())
                .map_or(0, |time| now.saturating_sub(seconds(time)));
            if age > lifetime(&file.file_name().unwrap_or_default().to_string_lossy()) {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }
}

fn read_into(state: &SiteState, data_dir: &DataDir) {
    let stored = load_or_set_aside(&data_dir.effect());
    lock(&state.effect).merge(stored);
    state.switch.adopt(load_or_set_aside::<Switch>(&data_dir.switch()).version());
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
