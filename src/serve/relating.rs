//! Relates the pages of each new catalog, and keeps that work in a file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::augment::Published;
use crate::base::store;
use crate::catalog::Catalog;
use crate::recommend::Relater;

/// A page that changed after the last save is only related again at the next start.
const SAVE_INTERVAL: Duration = Duration::from_secs(300);

pub struct Relating {
    relater: Relater,
    file: PathBuf,
    last_save: Instant,
    published: Arc<Published>,
}

impl Relating {
    pub fn new(file: PathBuf, published: Arc<Published>) -> Self {
        Self { relater: Relater::load(&file), file, last_save: Instant::now(), published }
    }

    pub fn publish(&mut self, catalog: Catalog) {
        self.published.set_catalog(self.relater.relate(catalog));
        if self.last_save.elapsed() >= SAVE_INTERVAL {
            self.save();
        }
    }

    fn save(&mut self) {
        if std::mem::take(&mut self.relater.is_unsaved)
            && let Err(fault) = store::save(&self.file, &self.relater)
        {
            tracing::error!("{fault}");
        }
        self.last_save = Instant::now();
    }
}

impl Drop for Relating {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.save();
        }
    }
}
