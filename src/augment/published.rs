//! What a site remembers while the proxy runs. It outlives any one configuration.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use arc_swap::ArcSwap;
use tokio::sync::mpsc;

use super::reason::Outcomes;
use super::switch::Switch;
use crate::access_log::AccessLog;
use crate::base::clock::now;
use crate::base::sync::lock;
use crate::catalog::{Catalog, Hint, Message, SiteGraph};
use crate::fleet::Replica;
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorKey;
use crate::model::Model;
use crate::recommend::Recommender;
use crate::recommend::RelatedCatalog;
use crate::visits::effect::Effect;
use crate::visits::live::LiveVisits;

const REMEMBERED_PAGES: usize = 100_000;

pub struct SiteState {
    key: ArcSwap<VisitorKey>,
    pub log: AccessLog,
    pub sessions: LiveVisits,
    pub outcomes: Outcomes,
    pub effect: Mutex<Effect>,
    pub switch: Switch,
    /// Present if the site has other replicas.
    pub replica: Option<Arc<Replica>>,
    /// The last exchange with them worked.
    pub is_in_step: AtomicBool,
    pub mining_is_wanted: AtomicBool,
    /// Never waited for: a notice that finds the queue full is dropped, and comes again.
    pub notices: mpsc::Sender<Message>,
    recommender: ArcSwap<Recommender>,
    /// Held while the recommender is replaced, so that a new model and a new catalog both get in.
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
        sessions: LiveVisits,
        notices: mpsc::Sender<Message>,
    ) -> Self {
        Self {
            key: ArcSwap::from_pointee(key),
            log,
            sessions,
            outcomes: Outcomes::default(),
            effect: Mutex::default(),
            switch: Switch::default(),
            replica: None,
            is_in_step: false.into(),
            mining_is_wanted: false.into(),
            notices,
            recommender: ArcSwap::default(),
            replacing: Mutex::default(),
            views: AtomicU64::new(0),
            open_pages: quick_cache::sync::Cache::new(REMEMBERED_PAGES),
            untrusted_proxy_warning: Once::new(),
        }
    }

    pub fn key(&self) -> VisitorKey {
        **self.key.load()
    }

    pub fn set_key(&self, key: VisitorKey) {
        self.key.store(Arc::new(key));
    }

    pub fn hint(&self, hint: Hint) {
        let _ = self.notices.try_send(Message::Hint(hint));
    }

    pub fn may_mine(&self) -> bool {
        self.replica.as_ref().is_none_or(|replica| replica.lease.is_held())
    }

    /// Like [`Self::views`], with the other replicas' too.
    pub fn all_views(&self) -> u64 {
        self.views() + self.replica.as_ref().map_or(0, |replica| replica.outbox.received())
    }

    pub fn recommender(&self) -> Arc<Recommender> {
        self.recommender.load_full()
    }

    pub fn set_model(&self, model: Arc<Model>) {
        model.warm_up();
        let _replacing = lock(&self.replacing);
        self.recommender.store(Arc::new(self.recommender().with_model(model, now())));
    }

    pub fn set_catalog(&self, catalog: Catalog, graph: SiteGraph) {
        let catalog = RelatedCatalog::new(catalog, &graph);
        drop(graph);
        let _replacing = lock(&self.replacing);
        self.recommender.store(Arc::new(Recommender::new(self.recommender().model.clone(), catalog, now())));
    }

    /// Page views by people since the start.
    pub fn views(&self) -> u64 {
        self.views.load(Relaxed)
    }

    pub(super) fn count_view(&self) {
        self.views.fetch_add(1, Relaxed);
    }
}
