//! The survey's file, which is written whole, and so the more rarely the larger it is.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::crawler::Unsaved;
use super::pace::Stint;
use super::survey::Survey;
use crate::base::store;

/// On average, new findings make the catalog write no more than this.
const BYTES_PER_SECOND: u64 = 100_000;
const MIN_INTERVAL: Duration = Duration::from_secs(1);
const EDITS_INTERVAL: Duration = Duration::from_secs(30);
const DETAILS_INTERVAL: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(60);
/// After a save there is no other for this many times as long as it took.
const REST_FACTOR: u32 = 20;

pub(super) struct SurveyFile {
    pub path: PathBuf,
    last_save: Stint,
    /// The time after the last save from which new findings are saved.
    interval: Duration,
}

impl SurveyFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, last_save: Stint::since(Instant::now()), interval: Duration::ZERO }
    }

    pub fn load_or_start_anew(&self) -> Survey {
        let survey =
            store::load(&self.path).inspect_err(|fault| tracing::warn!("{fault}. The catalog starts anew"));
        survey.ok().flatten().unwrap_or_default()
    }

    pub fn is_save_due(&self, unsaved: Unsaved) -> bool {
        let interval = match unsaved {
            Unsaved::Nothing => return false,
            Unsaved::Details => DETAILS_INTERVAL.max(self.interval * 4),
            Unsaved::Findings => self.interval,
            Unsaved::Edits => self.interval.min(EDITS_INTERVAL),
        };
        self.last_save.ended.elapsed() >= interval && self.last_save.is_rested(REST_FACTOR, Instant::now())
    }

    /// Returns whether it worked.
    pub fn save(&mut self, survey: &Survey) -> bool {
        let started = Instant::now();
        let saved = store::save(&self.path, survey).inspect_err(|fault| tracing::error!("{fault}"));
        self.last_save = Stint::since(started);
        self.interval = match self.path.metadata() {
            Ok(file) if saved.is_ok() => MIN_INTERVAL.max(Duration::from_secs(file.len() / BYTES_PER_SECOND)),
            _ => RETRY_INTERVAL,
        };
        saved.is_ok()
    }
}
