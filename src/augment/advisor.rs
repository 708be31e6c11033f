//! A model joined with a catalog: a visit in, links that may be shown out.

use std::sync::Arc;

use foldhash::HashMap;

use super::Settings;
use crate::base::clock::{DAY, Seconds, now};
use crate::base::lists::Lists;
use crate::catalog::{Catalog, Listing};
use crate::identity::page::PageKey;
use crate::model::{Engine, Model, Query, Trail};
use crate::visits::live::VisitSoFar;

/// The model sees this many of a visit's latest pages, which bounds the work.
const RECENT_PAGES: usize = 10;
/// Once a page has this many visits, its panel is no longer filled up from the site's structure.
const WELL_KNOWN: u32 = 10;
/// For this long, a page with no history may take the last place in related pages' panels.
const TRIAL_PERIOD: Seconds = 14 * DAY;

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
    /// For each listing, whether it is recent and has no history.
    is_newcomer: Vec<bool>,
}

/// What a panel is wanted for.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub page: PageKey,
    pub visit: &'a VisitSoFar,
    /// The page's language, for when the catalog does not know it.
    pub language: Option<&'a str>,
    pub settings: &'a Settings,
}

impl Advisor {
    pub fn new(model: Arc<Model>, catalog: Arc<Catalog>) -> Self {
        let (mut unlisted, mut listed) = (HashMap::default(), Vec::new());
        let target = |(name, page): (&str, u32)| {
            let key = PageKey::of(name);
            let listing = catalog.listing_of(key);
            match listing {
                Some(listing) => listed.push((listing, page)),
                None => drop(unlisted.insert(key, page)),
            }
            listing.filter(|&listing| catalog.listings()[listing as usize].withheld.is_none())
        };
        let targets = model.names().zip(0..).map(target).collect();
        let (pages_of_listing, now) = (Lists::grouped(catalog.listings().len(), listed.into_iter()), now());
        let histories = catalog.listings().iter().zip(pages_of_listing.iter());
        let is_newcomer = histories
            .map(|(listing, pages)| pages.is_empty() && listing.first_seen + TRIAL_PERIOD > now)
            .collect();
        Self { model, catalog, unlisted, targets, pages_of_listing, is_newcomer }
    }

    /// How many of the model's pages may be linked to.
    pub fn linkable_pages(&self) -> usize {
        self.targets.iter().flatten().count()
    }

    /// The model's own, or while there is none, the one that will be mined.
    pub fn engine(&self, configured: Option<Engine>) -> Engine {
        if self.model.provenance.sessions > 0 { self.model.engine() } else { configured.unwrap_or_default() }
    }

    /// Pinned pages, then the model's best, then those that the site's structure suggests, as
    /// places in the catalog's listings.
    pub fn links(&self, Occasion { page, visit, language, settings }: Occasion) -> Vec<u32> {
        let (catalog, config) = (&*self.catalog, &settings.config);
        let (listings, count, engine) =
            (catalog.listings(), config.panel.links, self.engine(config.mining.engine));

        let current = catalog.listing_of(page);
        let language = current.map_or(language, |current| listings[current as usize].language.as_deref());
        let suits = |&listing: &u32| {
            let Listing { key, language: other, .. } = &listings[listing as usize];
            let is_seen = current == Some(listing) || visit.pages.contains(key);
            !is_seen && language.zip(other.as_deref()).is_none_or(|(language, other)| language == other)
        };
        let is_useful = |listing: &u32| {
            suits(listing)
                && (config.panel.site_wide_links || !catalog.structure.is_site_wide[*listing as usize])
        };
        let target = |page: u32| self.targets[page as usize].filter(is_useful);

        let recent = self.recent(page, visit);
        // A few more than needed, since some may turn out to have the same text.
        let query = Query { engine, top: count + 3, no_filler: true };
        let mined = self
            .model
            .recommend(query, &Trail { pages: &recent, dwell: visit.dwell }, |page| target(page).is_some());
        let related = current
            .filter(|_| engine == Engine::Blend)
            .map_or(&[][..], |current| &catalog.structure.related[current as usize]);

        let mut links = Vec::with_capacity(count);
        let mut fill = |candidates: &mut dyn Iterator<Item = u32>, up_to: usize| {
            while links.len() < up_to
                && let Some(listing) = candidates.next()
            {
                let link = &listings[listing as usize];
                if link.withheld.is_none()
                    && !links.iter().chain(&current).any(|&other| listings[other as usize].text == link.text)
                {
                    links.push(listing);
                }
            }
        };
        fill(&mut settings.pinned.iter().filter_map(|&page| catalog.listing_of(page)).filter(suits), count);
        let mut learned = mined.iter().filter_map(|found| target(found.page));
        fill(&mut learned, count.saturating_sub(1).max(2).min(count));
        fill(
            &mut related
                .iter()
                .copied()
                .take(count)
                .filter(|&other| self.is_newcomer[other as usize])
                .filter(is_useful)
                .take(1),
            count,
        );
        fill(&mut learned, count);
        if self.visits(page) < WELL_KNOWN || mined.is_empty() {
            fill(&mut related.iter().copied().filter(is_useful), count);
        }
        links
    }

    /// Why one of [`Self::links`] is there.
    pub fn evidence(&self, Occasion { page, visit, settings, .. }: Occasion, link: u32) -> String {
        if settings.pinned.iter().any(|&pinned| self.catalog.listing_of(pinned) == Some(link)) {
            return "pinned".into();
        }
        let (recent, engine) = (self.recent(page, visit), self.engine(settings.config.mining.engine));
        let (trail, query) =
            (Trail { pages: &recent, dwell: visit.dwell }, Query { engine, top: 1, no_filler: true });
        let mined =
            self.model.recommend(query, &trail, |page| self.targets[page as usize] == Some(link)).pop();
        mined.map_or("related by the site's links and titles".into(), |found| {
            self.model.evidence(engine, &trail, found.page)
        })
    }

    /// How many of the mined visits had the page.
    pub fn visits(&self, page: PageKey) -> u32 {
        self.in_model(page).iter().map(|&page| self.model.pages[page as usize].1).sum()
    }

    /// The visit's latest pages in the model's numbers, the current one last.
    fn recent(&self, page: PageKey, visit: &VisitSoFar) -> Vec<u32> {
        let earlier = &visit.pages[visit.pages.len().saturating_sub(RECENT_PAGES - 1)..];
        let mut recent = Vec::with_capacity(RECENT_PAGES);
        earlier.iter().chain([&page]).for_each(|&page| recent.extend(self.in_model(page).iter().rev()));
        recent
    }

    pub fn in_model(&self, page: PageKey) -> &[u32] {
        match self.catalog.listing_of(page) {
            Some(listing) => &self.pages_of_listing[listing as usize],
            None => self.unlisted.get(&page).map_or(&[], std::slice::from_ref),
        }
    }
}
