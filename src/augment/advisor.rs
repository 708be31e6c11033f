//! A model joined with a catalog: a visit in, links that may be shown out.

use std::sync::Arc;

use foldhash::HashMap;

use crate::catalog::Catalog;
use crate::lists::Lists;
use crate::model::Model;
use crate::page::PageKey;

/// Rules are matched against this many of a visit's latest pages, which bounds the work.
const RECENT_PAGES: usize = 10;

#[derive(Default)]
pub struct Advisor {
    pub model: Arc<Model>,
    pub catalog: Arc<Catalog>,
    /// The model's pages that are not in the catalog.
    unlisted: HashMap<PageKey, u32>,
    /// For each of the model's pages, the listing to link to.
    targets: Vec<Option<u32>>,
    /// For each listing, the model's pages: more than one if an alias was learned after mining.
    pages_of_listing: Lists,
}

/// What a panel is wanted for.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub page: PageKey,
    /// Earlier pages, the most recent last.
    pub history: &'a [PageKey],
    /// The page's language, for when the catalog does not know it.
    pub language: Option<&'a str>,
    pub pinned: &'a [PageKey],
    pub count: usize,
}

impl Advisor {
    pub fn new(model: Arc<Model>, catalog: Arc<Catalog>) -> Self {
        let (mut unlisted, mut listed) = (HashMap::default(), Vec::new());
        let target = |((name, _), page): ((&str, u32), u32)| {
            let key = PageKey::of(name);
            let listing = catalog.listing_of(key);
            match listing {
                Some(listing) => listed.push((listing, page)),
                None => drop(unlisted.insert(key, page)),
            }
            listing.filter(|&listing| catalog.listings()[listing as usize].withheld.is_none())
        };
        let targets = model.pages().zip(0..).map(target).collect();
        let pages_of_listing = Lists::grouped(catalog.listings().len(), listed.into_iter());
        Self { model, catalog, unlisted, targets, pages_of_listing }
    }

    /// How many of the model's pages may be linked to.
    pub fn linkable_pages(&self) -> usize {
        self.targets.iter().flatten().count()
    }

    /// Pinned pages, then the rules' best, then the current page's companions, as places in
    /// the catalog's listings.
    pub fn links(&self, occasion: Occasion) -> Vec<u32> {
        let listings = self.catalog.listings();
        let visit = || occasion.history.iter().chain([&occasion.page]);
        let seen: Vec<u32> = visit().filter_map(|&page| self.catalog.listing_of(page)).collect();
        let current = self.catalog.listing_of(occasion.page).map(|listing| &listings[listing as usize]);
        let language = current.map_or(occasion.language, |current| current.language.as_deref());
        let suits = |listing: &u32| {
            let other = listings[*listing as usize].language.as_deref();
            !seen.contains(listing) && language.zip(other).is_none_or(|(language, other)| language == other)
        };
        let target = |page: u32| self.targets[page as usize].filter(suits);

        let recent: Vec<u32> =
            visit().rev().take(RECENT_PAGES).flat_map(|&page| self.in_model(page)).copied().collect();
        // A few more than needed, since some may turn out to have the same text.
        let by_rules = self.model.recommend(&recent, occasion.count + 3, |page| target(page).is_some());
        let companions = self.in_model(occasion.page).iter().flat_map(|&page| self.model.companions(page));
        let pinned = occasion.pinned.iter().filter_map(|&page| self.catalog.listing_of(page)).filter(suits);

        let mut links = Vec::new();
        for listing in pinned.chain(by_rules.into_iter().chain(companions).filter_map(target)) {
            let link = &listings[listing as usize];
            let mut others = links.iter().map(|&other: &u32| &listings[other as usize]).chain(current);
            if link.withheld.is_none() && !others.any(|other| other.text == link.text) {
                links.push(listing);
            }
            if links.len() == occasion.count {
                break;
            }
        }
        links
    }

    fn in_model(&self, page: PageKey) -> &[u32] {
        match self.catalog.listing_of(page) {
            Some(listing) => &self.pages_of_listing[listing as usize],
            None => self.unlisted.get(&page).map_or(&[], std::slice::from_ref),
        }
    }
}
