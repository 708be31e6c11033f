//! Gathers the clues for one page, and ranks the pages that they point to.

use std::sync::Arc;

use indexmap::IndexMap;

use super::clues::{CLUES, Clue, Clues, Reasons};
use super::index::Scores;
use super::{Indexes, Numbering, Relation, Relations, Slot, weights};
use crate::catalog::body::{Kind, Role};
use crate::catalog::{Catalog, Incoming, Listing, ListingId};

const RELATED_PAGES: usize = 16;
const SIMILAR_PAGES: usize = 10;
const NAMED_PAGES: usize = 12;

// These bound the work for one page.
const TEXT_CANDIDATES: usize = 32;
const TITLE_CANDIDATES: usize = 8;
const MAX_LINKS: usize = 80;
const MAX_LINKS_OF_SIMILAR: usize = 30;
const MAX_REFERRERS: usize = 30;
/// Two entries of a list are side by side within the first distance, and near each other within the second.
const BESIDE: usize = 3;
const NEAR: usize = 20;
/// A name counts this much of a link.
const NAME_AS_LINK: f32 = 0.3;

type Candidates = IndexMap<ListingId, Clues, foldhash::fast::RandomState>;

/// A link near another in one page.
struct Entry {
    page: ListingId,
    distance: usize,
    /// How many links that page has.
    length: usize,
    is_in_archive: bool,
}

pub(super) struct Search<'a> {
    catalog: &'a Catalog,
    numbering: &'a Numbering,
    indexes: &'a Indexes,
    /// For the four comparisons of words.
    scores: [Scores; 4],
}

/// Whether a panel could link to the page for what it says.
pub(super) fn is_worth_relating(listing: &Listing) -> bool {
    listing.why_not_listed().is_none() && !listing.is_site_wide && listing.page.as_str() != "/"
}

/// How similar a page is to the page most like it.
fn best_cosine(pages: &[Option<Arc<Relations>>], slot: Slot) -> f32 {
    pages[slot as usize].as_ref().and_then(|page| page.similar.first()).map_or(0.0, |&(_, cosine)| cosine)
}

impl<'a> Search<'a> {
    pub fn new(catalog: &'a Catalog, numbering: &'a Numbering, indexes: &'a Indexes) -> Self {
        Self {
            catalog,
            numbering,
            indexes,
            scores: std::array::from_fn(|_| Scores::new(numbering.listings.len())),
        }
    }

    /// The pages whose relations may change when this one does. `old` are its relations before that.
    pub fn close_to(&mut self, slot: Slot, old: Option<&Relations>) -> Vec<Slot> {
        let mut close: Vec<Slot> = Vec::new();
        if let Some(old) = old {
            close.extend(old.similar.iter().map(|&(other, _)| other));
            close.extend(old.related.iter().map(|relation| relation.page));
        }
        if let Some(page) = self.id(slot) {
            close.extend(self.most_similar(page, TEXT_CANDIDATES).iter().map(|&(other, _)| other));
            let links = &self.catalog.links;
            let targets = links.from(page).iter().map(|link| link.target).take(MAX_REFERRERS);
            let sources = links.to(page).iter().map(|link| link.source).take(MAX_REFERRERS);
            let beside = self
                .listed_nearby(page)
                .filter(|entry| entry.distance <= BESIDE)
                .map(|entry| entry.page)
                .take(MAX_REFERRERS);
            close.extend(targets.chain(sources).chain(beside).map(|other| self.slot(other)));
        }
        close
    }

    /// The part of a page's relations that its text alone gives.
    pub fn by_text(&mut self, slot: Slot) -> Relations {
        let Some(page) = self.id(slot) else { return Relations::default() };
        let listing = self.catalog.listing(page);
        let mut named = self.indexes.of(listing).named_in(&listing.body.terms);
        named.retain(|&(other, _)| other != slot);
        named.sort_by(|a, b| b.1.total_cmp(&a.1));
        named.truncate(NAMED_PAGES);
        named.shrink_to_fit();
        let similar = self.most_similar(page, SIMILAR_PAGES);
        Relations { similar, named, ..Relations::default() }
    }

    /// `pages` has, by slot, what [`Self::by_text`] gave.
    pub fn related(&mut self, slot: Slot, pages: &[Option<Arc<Relations>>]) -> Vec<Relation<Slot>> {
        let Some(page) = self.id(slot).filter(|&page| self.has_subject(page)) else { return Vec::new() };
        let mut candidates = self.candidates(page, pages);
        // Under a product, a reader expects other products.
        let is_product = |page: ListingId| self.catalog.listing(page).kind == Kind::Product;
        if is_product(page) && candidates.keys().any(|&other| is_product(other)) {
            candidates.retain(|&other, _| is_product(other));
        }
        let mut strongest = [0.0f32; CLUES];
        for clues in candidates.values() {
            strongest = std::array::from_fn(|clue| strongest[clue].max(clues.strengths[clue]));
        }
        let own = self.catalog.listing(page);
        let relation = |(&id, clues): (&ListingId, &Clues)| {
            let reasons = Reasons::of(clues, &strongest)?;
            let other = self.catalog.listing(id);
            let traits = weights::traits(own, other, clues, self.catalog.links.citations(id));
            let odds = (weights::score(clues, &strongest, traits) + weights::for_kinds(own, other)).exp();
            Some(Relation { page: self.slot(id), share: odds, reasons })
        };
        let mut related: Vec<Relation<Slot>> = candidates.iter().filter_map(relation).collect();
        related.sort_unstable_by(|a, b| b.share.total_cmp(&a.share).then(a.page.cmp(&b.page)));
        let total: f32 = related.iter().map(|relation| relation.share).sum();
        related
            .iter()
            .take(RELATED_PAGES)
            .map(|&relation| Relation { share: relation.share / total, ..relation })
            .collect()
    }

    /// A shop's range is complete in itself, and a basket is about nothing.
    fn has_subject(&self, page: ListingId) -> bool {
        let lists_products = || {
            self.catalog
                .links
                .from(page)
                .iter()
                .any(|link| self.catalog.listing(link.target).kind == Kind::Product)
        };
        match self.catalog.listing(page).kind {
            Kind::Archive => !lists_products(),
            Kind::Utility => false,
            Kind::Article | Kind::Product | Kind::Index => true,
        }
    }

    fn id(&self, slot: Slot) -> Option<ListingId> {
        self.numbering.listings[slot as usize]
    }

    fn slot(&self, page: ListingId) -> Slot {
        self.numbering.slots[page.index()]
    }

    /// Whether `other` is another page that a reader of `page` may be sent to, and is wanted.
    fn is_match(&self, page: ListingId, other: ListingId, is_wanted: impl Fn(&Listing) -> bool) -> bool {
        let listing = self.catalog.listing(other);
        other != page && is_wanted(listing) && self.catalog.listing(page).edition.admits(&listing.edition)
    }

    fn best(
        &self,
        scores: &Scores,
        page: ListingId,
        count: usize,
        is_wanted: impl Fn(&Listing) -> bool,
    ) -> Vec<(Slot, f32)> {
        scores.best(count, |slot| self.id(slot).is_some_and(|other| self.is_match(page, other, &is_wanted)))
    }

    fn most_similar(&mut self, page: ListingId, count: usize) -> Vec<(Slot, f32)> {
        let listing = self.catalog.listing(page);
        let index = self.indexes.of(listing);
        index.search(&index.texts, &index.text_vector(&listing.body.terms), &mut self.scores[0]);
        self.best(&self.scores[0], page, count, |_| true)
    }

    /// The pages that any clue points to, with all their clues.
    fn candidates(&mut self, page: ListingId, pages: &[Option<Arc<Relations>>]) -> Candidates {
        let mut candidates = Candidates::with_capacity_and_hasher(256, Default::default());
        self.add_links(page, &mut candidates);
        self.add_citations(page, pages, &mut candidates);
        self.add_words(page, &mut candidates);
        candidates
            .retain(|&other, clues| !clues.is_navigation && self.is_match(page, other, is_worth_relating));
        for entry in self.listed_nearby(page) {
            if let Some(clues) = candidates.get_mut(&entry.page) {
                clues.add(Clue::LinkedFromSamePages, (entry.length as f32).recip());
            }
        }
        let referrers = |page| self.catalog.links.to(page).len() + 1;
        for (&other, clues) in &mut candidates {
            let scale = ((referrers(page) * referrers(other)) as f32).sqrt();
            clues.strengths[Clue::BesideInList as usize] /= scale;
            clues.strengths[Clue::LinkedFromSamePages as usize] /= scale;
            let best = best_cosine(pages, self.slot(other)).max(f32::MIN_POSITIVE);
            clues.add(Clue::MutuallySimilar, (clues.of(Clue::SimilarText) / best).min(1.0));
        }
        candidates
    }

    /// A link says more the fewer links its page has, and the fewer pages link to its target.
    fn link_strength(&self, source: ListingId, target: ListingId) -> f32 {
        let links = &self.catalog.links;
        ((links.from(source).len() * links.to(target).len()) as f32).sqrt().recip()
    }

    fn add_links(&self, page: ListingId, candidates: &mut Candidates) {
        let links = &self.catalog.links;
        let is_archive = self.catalog.listing(page).kind == Kind::Archive;
        for link in links.from(page) {
            let is_navigation = link.role.is_navigation() || is_archive;
            if is_navigation || candidates.len() < MAX_LINKS {
                let clues = candidates.entry(link.target).or_default();
                clues.is_navigation = is_navigation;
                clues.is_linked = link.role.is_in_content();
            }
        }
        for link in links.to(page).iter().filter(|link| link.role == Role::Prose).take(MAX_REFERRERS) {
            candidates
                .entry(link.source)
                .or_default()
                .add(Clue::LinksHere, self.link_strength(link.source, page));
        }
        for entry in self.listed_nearby(page) {
            // An archive is in order of date, so all its entries are equally close.
            if entry.is_in_archive {
                candidates
                    .entry(entry.page)
                    .or_default()
                    .add(Clue::BesideInList, (entry.length as f32).sqrt().recip());
            } else if entry.distance <= BESIDE {
                candidates
                    .entry(entry.page)
                    .or_default()
                    .add(Clue::BesideInList, (entry.distance as f32).recip());
            }
        }
    }

    /// The links near each link to a page.
    fn listed_nearby(&self, page: ListingId) -> impl Iterator<Item = Entry> {
        let catalog = self.catalog;
        let is_telling =
            move |link: &&Incoming| !link.role.is_navigation() && !catalog.listing(link.source).is_timeline;
        catalog.links.to(page).iter().filter(is_telling).take(MAX_REFERRERS).flat_map(|link| {
            let list = catalog.links.from(link.source);
            let place = usize::from(link.place);
            let is_in_archive = catalog.listing(link.source).kind == Kind::Archive;
            let near = place.saturating_sub(NEAR)..list.len().min(place + NEAR + 1);
            near.filter(move |&at| at != place && !list[at].role.is_navigation()).map(move |at| Entry {
                page: list[at].target,
                distance: at.abs_diff(place),
                length: list.len(),
                is_in_archive,
            })
        })
    }

    /// Adds the pages that this one calls by name, and those that its most similar pages name or link to.
    fn add_citations(&self, page: ListingId, pages: &[Option<Arc<Relations>>], candidates: &mut Candidates) {
        let Some(own) = &pages[self.slot(page) as usize] else { return };
        let mut add = |slot: Slot, clue, strength| {
            if let Some(other) = self.id(slot) {
                candidates.entry(other).or_default().add(clue, strength);
            }
        };
        for &(named, strength) in &own.named {
            add(named, Clue::CallsItByName, strength);
        }
        let total: f32 = own.similar.iter().map(|(_, cosine)| cosine).sum();
        for &(slot, cosine) in &own.similar {
            let Some((similar, relations)) = self.id(slot).zip(pages[slot as usize].as_ref()) else {
                continue;
            };
            let links = self.catalog.links.from(similar).iter().filter(|link| link.role.is_in_content());
            for link in links.take(MAX_LINKS_OF_SIMILAR) {
                add(
                    self.slot(link.target),
                    Clue::CitedBySimilar,
                    cosine / total * self.link_strength(similar, link.target),
                );
            }
            for &(named, strength) in &relations.named {
                add(named, Clue::CitedBySimilar, cosine / total * strength * NAME_AS_LINK);
            }
        }
    }

    fn add_words(&mut self, page: ListingId, candidates: &mut Candidates) {
        let listing = self.catalog.listing(page);
        let terms = &listing.body.terms;
        let index = self.indexes.of(listing);
        let text = index.text_vector(terms);
        let comparisons = [
            (Clue::SimilarText, &text, &index.texts, TEXT_CANDIDATES),
            (Clue::UsesItsTitle, &text, &index.titles, TITLE_CANDIDATES),
            (Clue::HasOwnTitleInIt, &index.title_vector(terms), &index.texts, TITLE_CANDIDATES),
            (Clue::SimilarAddress, &index.address_vector(terms), &index.addresses, TITLE_CANDIDATES),
        ];
        for (at, &(_, query, field, count)) in comparisons.iter().enumerate() {
            index.search(field, query, &mut self.scores[at]);
            let best = self.best(&self.scores[at], page, count, is_worth_relating);
            for other in best.iter().filter_map(|&(slot, _)| self.id(slot)) {
                candidates.entry(other).or_default();
            }
        }
        for (&other, clues) in candidates {
            for ((clue, ..), scores) in comparisons.iter().zip(&self.scores) {
                clues.add(*clue, scores.of(self.slot(other)));
            }
        }
    }
}
