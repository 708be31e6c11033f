//! Fills the places of one panel from the ranking.

use super::rank::Ranked;
use super::{ModelPage, Recommender, Settings};
use crate::catalog::{Edition, ListingId, Outside};
use crate::identity::page::PageKey;
use crate::model::{Engine, Trail};
use crate::visits::VisitSoFar;

/// The model sees this many of a visit's latest pages, which bounds the work.
const RECENT_PAGES: usize = 10;
/// A panel has no more links to one series, unless its own page is in that series or readers ask for more.
const MAX_OF_SERIES: usize = 2;
/// Without this limit on incidental links, the site's most popular pages would fill every panel.
const MAX_INCIDENTAL_SHARE: f32 = 0.4;
/// A smaller panel has no place to spare for a new page.
const MIN_PLACES_FOR_TRIAL: usize = 3;
/// A post that nothing else goes with gets this many of the newest posts.
const NEWEST_POSTS: usize = 3;
const MAX_NEWEST_TRIED: usize = 100;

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
    /// The pinned pages, and then the best of the ranking.
    pub fn links(&self, query: LinkQuery) -> Vec<ListingId> {
        let count = query.settings.count;
        let engine = self.engine(query.settings);
        let recent = self.recent_pages(query);
        let current = self.catalog.listing_of(query.page);
        let may_be_given = self.filter(query);
        let trail = Trail { pages: &recent, dwell: query.visit.dwell };
        let candidates = self.candidates(engine, count, current, &trail, &may_be_given);
        let is_wanted =
            |id| may_be_given(id) && !candidates.get(&id).is_some_and(|merits| merits.is_navigation);
        let ranking = self.ranking(engine, current, &candidates);
        let ranked = || ranking.iter().filter(|entry| may_be_given(entry.id));

        let mut panel = Selection { recommender: self, current, count, links: Vec::with_capacity(count) };
        let pinned = query.settings.pinned.iter().filter_map(|&page| self.catalog.listing_of(page));
        let may_be_pinned = self.pin_filter(query);
        panel.fill(pinned.filter(|&id| may_be_pinned(id)));
        let pins = panel.links.len();
        if engine != Engine::Blend {
            panel.fill(ranked().map(|entry| entry.id));
            return panel.links;
        }
        panel.fill_with_variety(ranked());
        panel.fill(ranked().map(|entry| entry.id).filter(|id| candidates[id].is_learned()));
        let is_post = current.is_some_and(|current| self.traits[current.index()].age.is_some());
        if is_post && panel.links.len() == pins {
            let newest = self.posts.iter().copied().take(MAX_NEWEST_TRIED).filter(|&id| is_wanted(id));
            panel.fill(newest.take(NEWEST_POSTS));
        }
        if let Some(current) = current.filter(|_| count >= MIN_PLACES_FOR_TRIAL && pins < count) {
            panel.give_last_place(self.on_trial(current).filter(|&id| is_wanted(id)));
        }
        panel.links
    }

    /// The visit's latest pages, the current one last.
    pub(super) fn recent_pages(&self, LinkQuery { page, visit, .. }: LinkQuery) -> Vec<ModelPage> {
        let earlier = &visit.pages[visit.pages.len().saturating_sub(RECENT_PAGES - 1)..];
        let mut recent = Vec::with_capacity(RECENT_PAGES);
        for &page in earlier.iter().chain([&page]) {
            recent.extend(self.in_model(page).iter().rev());
        }
        recent
    }

    /// Whether this reader may be given a page that is not pinned.
    pub(super) fn filter<'a>(&'a self, query: LinkQuery<'a>) -> impl Fn(ListingId) -> bool {
        let may_be_pinned = self.pin_filter(query);
        let Settings { site_wide_links, max_age, .. } = *query.settings;
        // A page that the catalog does not know is most likely in the edition that led to it.
        let mut visit = query.visit.pages.iter().chain([&query.page]);
        let known = visit
            .rfind(|&&page| self.catalog.listing_of(page).is_some())
            .and_then(|&page| self.catalog.listing_of(page));
        let edition = known.map(|id| &*self.catalog.listing(id).edition);
        let edition = edition
            .filter(|edition| query.language.is_none() || edition.language.as_deref() == query.language);
        let unknown = Edition::default();
        move |id| {
            let listing = self.catalog.listing(id);
            let is_too_old =
                || max_age.zip(self.traits[id.index()].age).is_some_and(|(max_age, age)| age > max_age);
            listing.why_not_listed().is_none()
                && (site_wide_links || !listing.is_site_wide)
                && edition.unwrap_or(&unknown).admits(&listing.edition)
                && !is_too_old()
                && may_be_pinned(id)
        }
    }

    /// Whether this reader may be given a page, even if it is pinned.
    fn pin_filter<'a>(&'a self, query: LinkQuery<'a>) -> impl Fn(ListingId) -> bool {
        let current = self.catalog.listing_of(query.page);
        let language = current
            .map_or(query.language, |current| self.catalog.listing(current).edition.language.as_deref());
        move |id| {
            let listing = self.catalog.listing(id);
            let is_seen = current == Some(id) || query.visit.pages.contains(&listing.key);
            listing.withheld.is_none()
                && (!query.is_forwarded || listing.outside == Outside::Open)
                && !is_seen
                && language.zip(listing.edition.language.as_deref()).is_none_or(|(own, other)| own == other)
        }
    }
}

/// The links chosen so far.
struct Selection<'a> {
    recommender: &'a Recommender,
    current: Option<ListingId>,
    count: usize,
    links: Vec<ListingId>,
}

impl Selection<'_> {
    fn fill(&mut self, mut candidates: impl Iterator<Item = ListingId>) {
        while self.links.len() < self.count
            && let Some(id) = candidates.next()
        {
            if self.reads_differently(id) {
                self.links.push(id);
            }
        }
    }

    /// Takes only a few links of one series, and only a few incidental ones, which go last.
    fn fill_with_variety<'r>(&mut self, mut ranked: impl Iterator<Item = &'r Ranked>) {
        let mut incidental: Vec<ListingId> = Vec::new();
        let max_incidental = (self.count as f32 * MAX_INCIDENTAL_SHARE).round() as usize;
        while self.links.len() < self.count
            && let Some(&Ranked { id, is_incidental, .. }) = ranked.next()
        {
            if !is_incidental {
                // It has earned its place anyway.
                incidental.retain(|&other| other != id);
            }
            let has_place = !is_incidental || incidental.len() < max_incidental;
            if has_place && self.reads_differently(id) && !self.has_enough_like(id) {
                self.links.push(id);
                incidental.extend(is_incidental.then_some(id));
            }
        }
        self.links.sort_by_key(|id| incidental.contains(id));
    }

    /// Gives the last place to the first of the candidates that has no better one.
    fn give_last_place(&mut self, mut candidates: impl Iterator<Item = ListingId>) {
        let last = if self.links.len() == self.count { self.links.pop() } else { None };
        let taker = candidates.find(|&id| self.reads_differently(id) && !self.has_enough_like(id));
        self.links.extend(taker.or(last));
    }

    /// No two links read the same, or read like the page itself.
    fn reads_differently(&self, id: ListingId) -> bool {
        let text = |id: ListingId| &self.recommender.catalog.listing(id).text;
        !self.links.iter().chain(&self.current).any(|&other| text(other) == text(id))
    }

    fn has_enough_like(&self, id: ListingId) -> bool {
        let traits = &self.recommender.traits;
        let is_like = |other: &ListingId| traits[other.index()].series.is_same(traits[id.index()].series);
        !self.current.as_ref().is_some_and(is_like)
            && self.links.iter().filter(|other| is_like(other)).count() >= MAX_OF_SERIES
    }
}
