//! What a site remembers while the proxy runs. It outlives any one configuration.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use arc_swap::ArcSwap;
use tokio::sync::mpsc;

use super::advisor::Advisor;
use super::reason::Outcomes;
use crate::access_log::AccessLog;
use crate::catalog::{Catalog, Notice};
use crate::effect::Effect;
use crate::model::Model;
use crate::page::PageKey;
use crate::session::Sessions;
use crate::sync::lock;
use crate::visitor::VisitorKey;

const REMEMBERED_PAGES: usize = 100_000;

pub struct SiteState {
    pub key: VisitorKey,
    pub log: AccessLog,
    pub sessions: Sessions,
    pub outcomes: Outcomes,
    pub effect: Mutex<Effect>,
    pub is_switched_off: AtomicBool,
    pub mining_is_wanted: AtomicBool,
    /// Never waited for: a notice that finds the queue full is dropped, and comes again.
    pub notices: mpsc::Sender<Notice>,
    advisor: ArcSwap<Advisor>,
    /// Held while the advisor is replaced, so that a new model and a new catalog both get in.
    replacing: Mutex<()>,
    views: AtomicU64,
    /// Pages outside the catalog that a visitor without cookies has received as 200. By host too,
    /// since an origin may show another site under another name.
    pub(super) open_pages: quick_cache::sync::Cache<(PageKey, PageKey), ()>,
    pub(super) untrusted_proxy_warning: Once,
}

impl SiteState {
    pub fn new(
        key: VisitorKey,
        log: AccessLog,
        sessions: Sessions,
        effect: Effect,
        is_switched_off: bool,
        notices: mpsc::Sender<Notice>,
    ) -> Self {
        Self {
            key,
            log,
            sessions,
            outcomes: Outcomes::default(),
            effect: Mutex::new(effect),
            is_switched_off: is_switched_off.into(),
            mining_is_wanted: false.into(),
            notices,
            advisor: ArcSwap::default(),
            replacing: Mutex::default(),
            views: AtomicU64::new(0),
            open_pages: quick_cache::sync::Cache::new(REMEMBERED_PAGES),
            untrusted_proxy_warning: Once::new(),
        }
    }

    pub fn advisor(&self) -> Arc<Advisor> {
        self.advisor.load_full()
    }

    pub fn set_model(&self, model: Arc<Model>) {
        model.warm_up();
        let _replacing = lock(&self.replacing);
        self.advisor.store(Arc::new(Advisor::new(model, self.advisor().catalog.clone())));
    }

    pub fn set_catalog(&self, catalog: Catalog) {
        let _replacing = lock(&self.replacing);
        self.advisor.store(Arc::new(Advisor::new(self.advisor().model.clone(), Arc::new(catalog))));
    }

    /// Page views by people since the start.
    pub fn views(&self) -> u64 {
        self.views.load(Relaxed)
    }

    pub(super) fn count_view(&self) {
        self.views.fetch_add(1, Relaxed);
    }
}
