//! Which links a page gets. It joins the model, which knows what is read together, with the catalog,
//! which knows what may be shown.

mod choose;
mod structure;
mod vocabulary;

use std::sync::Arc;

use foldhash::HashMap;

use crate::base::clock::{DAY, Seconds};
use crate::base::lists::Lists;
use crate::catalog::{Catalog, ListingId, SiteGraph};
use crate::identity::page::PageKey;
use crate::model::{Engine, Model};
pub use choose::LinkQuery;
use structure::Structure;

/// For this long, a page with no history may take the last place in related pages' panels.
const TRIAL_PERIOD: Seconds = 14 * DAY;

/// A page's number in the model.
type ModelPage = u32;

/// The owner's say in the links.
pub struct Settings {
    /// The most links in a panel.
    pub count: usize,
    pub pinned: Vec<PageKey>,
    pub site_wide_links: bool,
    /// The engine that mining is set to use.
    pub engine: Option<Engine>,
}

/// One model with one catalog. It never changes, and is replaced when either does.
#[derive(Default)]
pub struct Recommender {
    pub model: Arc<Model>,
    pub catalog: Arc<Catalog>,
    pub structure: Arc<Structure>,
    /// The model's pages that are not in the catalog.
    unlisted: HashMap<PageKey, ModelPage>,
    /// For each of the model's pages, the listing to link to.
    targets: Vec<Option<ListingId>>,
    /// For each listing, the model's pages: more than one if an alias was learned after mining.
    pages_of_listing: Lists<ModelPage>,
    /// For each listing, whether it is recent and has no history.
    is_newcomer: Vec<bool>,
}

/// A catalog with its pages related to each other, which is the costly part of a new [`Recommender`].
pub struct RelatedCatalog {
    catalog: Arc<Catalog>,
    structure: Arc<Structure>,
}

impl RelatedCatalog {
    pub fn new(catalog: Catalog, graph: &SiteGraph) -> Self {
        Self { structure: Arc::new(Structure::new(catalog.listings(), graph)), catalog: Arc::new(catalog) }
    }
}

impl Recommender {
    pub fn new(
        model: Arc<Model>,
        RelatedCatalog { catalog, structure }: RelatedCatalog,
        now: Seconds,
    ) -> Self {
        let mut unlisted = HashMap::default();
        let mut listed = Vec::new();
        let mut targets = Vec::with_capacity(model.pages.len());
        for (name, page) in model.names().zip(0..) {
            let key = PageKey::of(name);
            let listing = catalog.listing_of(key);
            if let Some(listing) = listing {
                listed.push((listing.index() as u32, page));
            } else {
                unlisted.insert(key, page);
            }
            targets.push(listing.filter(|&listing| catalog.listing(listing).withheld.is_none()));
        }
        let pages_of_listing = Lists::grouped(catalog.listings().len(), listed.into_iter());
        let histories = catalog.listings().iter().zip(pages_of_listing.iter());
        let is_newcomer = histories
            .map(|(listing, pages)| pages.is_empty() && listing.first_seen + TRIAL_PERIOD > now)
            .collect();
        Self { model, catalog, structure, unlisted, targets, pages_of_listing, is_newcomer }
    }

    pub fn with_model(&self, model: Arc<Model>, now: Seconds) -> Self {
        Self::new(
            model,
            RelatedCatalog { catalog: self.catalog.clone(), structure: self.structure.clone() },
            now,
        )
    }

    /// How many of the model's pages may be linked to.
    pub fn linkable_pages(&self) -> usize {
        self.targets.iter().flatten().count()
    }

    /// Whether the site's structure gives links, as it must until there are visits to mine.
    pub fn has_structural_links(&self, settings: &Settings) -> bool {
        self.engine(settings) == Engine::Blend && self.structure.relates_any_pages()
    }

    /// How many of the mined visits had the page.
    pub fn visits(&self, page: PageKey) -> u32 {
        self.in_model(page).iter().map(|&page| self.model.pages[page as usize].1).sum()
    }

    /// The model's numbers for a page and its aliases.
    pub fn in_model(&self, page: PageKey) -> &[ModelPage] {
        match self.catalog.listing_of(page) {
            Some(listing) => &self.pages_of_listing[listing.index()],
            None => self.unlisted.get(&page).map_or(&[], std::slice::from_ref),
        }
    }

    /// The model's engine or, while there is no model, the one that will be mined.
    fn engine(&self, settings: &Settings) -> Engine {
        if self.model.provenance.sessions > 0 {
            self.model.engine()
        } else {
            settings.engine.unwrap_or_default()
        }
    }
}
