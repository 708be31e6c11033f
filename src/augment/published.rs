//! What a site's requests read. Background work replaces it, and it outlives any one configuration.

use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;

use super::Switch;
use crate::base::clock::now;
use crate::base::sync::lock;
use crate::identity::visitor::VisitorKey;
use crate::model::Model;
use crate::recommend::{Recommender, RelatedCatalog};

#[derive(Default)]
pub struct Published {
    key: ArcSwap<VisitorKey>,
    pub switch: Switch,
    recommender: ArcSwap<Recommender>,
    /// Held while the recommender is replaced, so that a new model and a new catalog both get in.
    replacing: Mutex<()>,
}

impl Published {
    pub fn key(&self) -> VisitorKey {
        **self.key.load()
    }

    pub fn set_key(&self, key: VisitorKey) {
        self.key.store(Arc::new(key));
    }

    pub fn recommender(&self) -> Arc<Recommender> {
        self.recommender.load_full()
    }

    /// Whether the catalog has met a cache at `public_url`, which visitors' requests may show no sign of.
    pub(super) fn has_unseen_cache(&self) -> bool {
        self.recommender.load().catalog.door.has_cache
    }

    pub fn set_model(&self, model: Arc<Model>) {
        model.warm_up();
        let _replacing = lock(&self.replacing);
        self.recommender.store(Arc::new(self.recommender().with_model(model, now())));
    }

    pub fn set_catalog(&self, catalog: RelatedCatalog) {
        let _replacing = lock(&self.replacing);
        let model = self.recommender().model.clone();
        self.recommender.store(Arc::new(Recommender::new(model, catalog, now())));
    }
}
