//! Chooses the links of one panel, and says why each is there.

use super::{ModelPage, Recommender, Settings};
use crate::catalog::{Catalog, ListingId, Outside};
use crate::identity::page::PageKey;
use crate::model::{Engine, Query, Trail};
use crate::visits::VisitSoFar;

/// The model sees this many of a visit's latest pages, which bounds the work.
const RECENT_PAGES: usize = 10;
/// Once a page has this many visits, its panel is no longer filled up from the site's structure.
const WELL_KNOWN: u32 = 10;
/// The model is asked for this many more links than are needed, since some may have the same text.
const SPARE_LINKS: usize = 3;

/// The page and the visit that links are wanted for.
#[derive(Clone, Copy)]
pub struct LinkQuery<'a> {
    pub page: PageKey,
    pub visit: &'a VisitSoFar,
    /// The page's language, for when the catalog does not know it.
    pub language: Option<&'a str>,
    /// The request has come through another server, which may keep some pages from outsiders.
    pub is_forwarded: bool,
    pub settings: &'a Settings,
}

impl Recommender {
    /// Pinned pages, then the model's best, then those that the site's structure suggests.
    pub fn links(
        &self,
        LinkQuery { page, visit, language, is_forwarded, settings }: LinkQuery,
    ) -> Vec<ListingId> {
        let catalog = &*self.catalog;
        let count = settings.count;
        let engine = self.engine(settings);
        let current = catalog.listing_of(page);
        let language = current.map_or(language, |current| catalog.listing(current).language.as_deref());

        let suits_reader = |&id: &ListingId| {
            let listing = catalog.listing(id);
            let is_seen = current == Some(id) || visit.pages.contains(&listing.key);
            let is_open = !is_forwarded || listing.outside == Outside::Open;
            is_open
                && !is_seen
                && language.zip(listing.language.as_deref()).is_none_or(|(own, other)| own == other)
        };
        let is_useful = |id: &ListingId| {
            suits_reader(id) && (settings.site_wide_links || !self.structure.is_site_wide(*id))
        };
        let target = |page: ModelPage| self.targets[page as usize].filter(is_useful);

        let recent = self.recent_pages(page, visit);
        let trail = Trail { pages: &recent, dwell: visit.dwell };
        let query = Query { engine, top: count + SPARE_LINKS, no_filler: true };
        let mined = self.model.recommend(query, &trail, |page| target(page).is_some());
        let related = match current {
            Some(current) if engine == Engine::Blend => self.structure.related(current),
            _ => &[],
        };

        let pinned = settings.pinned.iter().filter_map(|&page| catalog.listing_of(page)).filter(suits_reader);
        let mut learned = mined.iter().filter_map(|found| target(found.page));
        let newcomers = related.iter().copied().take(count).filter(|id| self.is_newcomer[id.index()]);
        let mut panel = Selection { catalog, current, links: Vec::with_capacity(count) };
        panel.fill(pinned, count);
        // In a panel of three links or more, a new page may have the last place.
        panel.fill(&mut learned, if count > 2 { count - 1 } else { count });
        panel.fill(newcomers.filter(is_useful).take(1), count);
        panel.fill(learned, count);
        if self.visits(page) < WELL_KNOWN || mined.is_empty() {
            panel.fill(related.iter().copied().filter(is_useful), count);
        }
        panel.links
    }

    /// Says why one of [`Self::links`] is there.
    pub fn evidence(&self, LinkQuery { page, visit, settings, .. }: LinkQuery, link: ListingId) -> String {
        if settings.pinned.iter().any(|&pinned| self.catalog.listing_of(pinned) == Some(link)) {
            return "pinned".into();
        }
        let engine = self.engine(settings);
        let recent = self.recent_pages(page, visit);
        let trail = Trail { pages: &recent, dwell: visit.dwell };
        let query = Query { engine, top: 1, no_filler: true };
        match self.model.recommend(query, &trail, |page| self.targets[page as usize] == Some(link)).pop() {
            Some(found) => self.model.evidence(engine, &trail, found.page),
            None => "related by the site's links and titles".into(),
        }
    }

    /// The visit's latest pages, the current one last.
    fn recent_pages(&self, page: PageKey, visit: &VisitSoFar) -> Vec<ModelPage> {
        let earlier = &visit.pages[visit.pages.len().saturating_sub(RECENT_PAGES - 1)..];
        let mut recent = Vec::with_capacity(RECENT_PAGES);
        for &page in earlier.iter().chain([&page]) {
            recent.extend(self.in_model(page).iter().rev());
        }
        recent
    }
}

/// The links chosen so far.
struct Selection<'a> {
    catalog: &'a Catalog,
    current: Option<ListingId>,
    links: Vec<ListingId>,
}

impl Selection<'_> {
    /// Takes candidates until there are `up_to` links. No two read the same, or read like the page itself.
    fn fill(&mut self, mut candidates: impl Iterator<Item = ListingId>, up_to: usize) {
        while self.links.len() < up_to
            && let Some(id) = candidates.next()
        {
            let candidate = self.catalog.listing(id);
            let reads_the_same = |&other: &ListingId| self.catalog.listing(other).text == candidate.text;
            if candidate.withheld.is_none() && !self.links.iter().chain(&self.current).any(reads_the_same) {
                self.links.push(id);
            }
        }
    }
}
