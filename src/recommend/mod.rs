//! Which links a page gets. It joins the model, which knows what is read together, with the catalog,
//! which knows what may be shown.

mod choose;
mod evidence;
mod journeys;
mod rank;
mod relate;
mod traits;
mod trials;

use std::sync::Arc;

use foldhash::HashMap;

use crate::base::clock::Seconds;
use crate::base::lists::Lists;
use crate::catalog::{Catalog, ListingId};
use crate::identity::page::PageKey;
use crate::model::{Engine, Model};
pub use choose::LinkQuery;
use journeys::Journeys;
use relate::Relatedness;
pub use relate::Relater;
use traits::Traits;

/// More pages than this do not stand out.
const MAX_AT_HAND: usize = 20;

/// A page's number in the model.
type ModelPage = u32;

/// The owner's say in the links.
pub struct Settings {
    /// The most links in a panel.
    pub count: usize,
    pub pinned: Vec<PageKey>,
    pub site_wide_links: bool,
    /// Posts that are older than this are left out.
    pub max_age: Option<Seconds>,
    /// The engine that mining is set to use.
    pub engine: Option<Engine>,
}

/// One model with one catalog. It never changes, and is replaced when either does.
#[derive(Default)]
pub struct Recommender {
    pub model: Arc<Model>,
    pub catalog: Arc<Catalog>,
    relatedness: Arc<Relatedness>,
    /// The model's pages that are not in the catalog.
    unlisted: HashMap<PageKey, ModelPage>,
    /// For each of the model's pages, the listing to link to.
    targets: Vec<Option<ListingId>>,
    /// For each listing, the model's pages: more than one if an alias was learned after mining.
    pages_of_listing: Lists<ModelPage>,
    /// For each listing.
    traits: Vec<Traits>,
    /// The dated articles, the newest first.
    posts: Vec<ListingId>,
    journeys: Journeys,
    /// The pages that every page links to in a way that stands out.
    at_hand: Vec<ListingId>,
}

/// A catalog with its pages related to each other, which is the costly part of a new [`Recommender`].
pub struct RelatedCatalog {
    catalog: Arc<Catalog>,
    relatedness: Arc<Relatedness>,
}

impl Recommender {
    pub fn new(
        model: Arc<Model>,
        RelatedCatalog { catalog, relatedness }: RelatedCatalog,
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
            targets.push(listing.filter(|&listing| catalog.listing(listing).why_not_listed().is_none()));
        }
        let pages_of_listing = Lists::grouped(catalog.listings().len(), listed.into_iter());
        let visits = |pages: &[ModelPage]| pages.iter().map(|&page| model.pages[page as usize].1).sum();
        let is_mined = model.provenance.sessions > 0;
        let histories = catalog.listings().iter().zip(pages_of_listing.iter());
        let mut traits: Vec<Traits> = histories
            .map(|(listing, pages)| Traits::of(listing, is_mined.then(|| visits(pages)), now))
            .collect();
        let posts = traits::order_posts(catalog.listings(), &mut traits);
        let all = (0..catalog.listings().len()).map(ListingId::at);
        let at_hand = all
            .filter(|&id| catalog.listing(id).is_always_at_hand && !catalog.listing(id).is_site_wide)
            .take(MAX_AT_HAND)
            .collect();
        let journeys = Journeys::new(&model, &relatedness, &pages_of_listing, &targets);
        let mut recommender = Self {
            model,
            catalog,
            relatedness,
            unlisted,
            targets,
            pages_of_listing,
            traits,
            posts,
            journeys,
            at_hand,
        };
        recommender.mark_strays();
        recommender
    }

    pub fn with_model(&self, model: Arc<Model>, now: Seconds) -> Self {
        Self::new(
            model,
            RelatedCatalog { catalog: self.catalog.clone(), relatedness: self.relatedness.clone() },
            now,
        )
    }

    /// How many of the model's pages may be linked to.
    pub fn linkable_pages(&self) -> usize {
        self.targets.iter().flatten().count()
    }

    /// Whether the pages' own text and links give panels, as it must until there are visits to mine.
    pub fn has_related_pages(&self, settings: &Settings) -> bool {
        self.engine(settings) == Engine::Blend && self.relatedness.relates_any_pages()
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
