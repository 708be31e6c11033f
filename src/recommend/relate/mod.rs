//! Which pages go together, by their text and links alone.
//!
//! A page is related anew only when it, or a page close to it, has changed. The weights of words drift as
//! a site changes, so all pages are related anew once a twentieth of them have.

mod clues;
mod index;
mod search;
#[cfg(test)]
mod tests;
mod weights;

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use foldhash::fast::{FixedState, RandomState};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::RelatedCatalog;
use crate::base::store::{self, Stored};
use crate::catalog::body::{Body, Kind};
use crate::catalog::{Catalog, Listing, ListingId};
use crate::identity::page::PageKey;
pub use clues::Reasons;
use index::Index;
use search::Search;

/// A site of up to this many pages is quickly related whole.
const SMALL_SITE: usize = 500;
const REBUILD_SHARE: usize = 20;

/// A page's number, which unlike its listing's stays the same from one catalog to the next.
type Slot = u32;

/// Keeps the relations of a site's pages up to date. It is stored, so that a restart need not repeat the work.
#[derive(Default, Serialize, Deserialize)]
pub struct Relater {
    slots: IndexSet<PageKey, RandomState>,
    /// By slot. `None` for a page that is no longer in the catalog.
    pages: Vec<Option<Arc<Relations>>>,
    /// How many pages have changed since all were related.
    changes: usize,
    /// It is made when it is first needed.
    #[serde(skip)]
    indexes: Option<Indexes>,
    #[serde(skip)]
    pub is_unsaved: bool,
}

impl Stored for Relater {
    const KIND: &str = "related";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Relations {
    /// It stands for all that the relations were made from.
    digest: u64,
    /// The pages with the most similar text, and their cosines, the best first.
    similar: Vec<(Slot, f32)>,
    /// The pages that its text calls by name.
    named: Vec<(Slot, f32)>,
    related: Vec<Relation<Slot>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Relation<Id = ListingId> {
    pub page: Id,
    /// The chance that an author who chose one related page would choose this one.
    pub share: f32,
    pub reasons: Reasons,
}

/// The relations among one catalog's pages.
#[derive(Default)]
pub struct Relatedness {
    /// By listing.
    pages: Vec<Arc<Relations>>,
    /// By slot.
    listings: Vec<Option<ListingId>>,
}

impl Relatedness {
    /// The pages that go with a page, the best first.
    pub fn of(&self, page: ListingId) -> impl Iterator<Item = Relation> {
        self.pages[page.index()].related.iter().filter_map(|&Relation { page, share, reasons }| {
            Some(Relation { page: self.listings[page as usize]?, share, reasons })
        })
    }

    pub fn relates_any_pages(&self) -> bool {
        self.pages.iter().any(|page| !page.related.is_empty())
    }
}

/// One index for each language.
struct Indexes {
    by_language: HashMap<Option<String>, Index>,
    /// Pages that name no language are taken to be in the site's commonest.
    usual_language: Option<String>,
    /// By slot, what the page was indexed with.
    indexed: Vec<Option<(Option<String>, Arc<Body>)>>,
}

/// The two numbers of each page of a catalog.
struct Numbering {
    slots: Vec<Slot>,
    listings: Vec<Option<ListingId>>,
}

impl Relater {
    /// The file only saves work, so one that cannot be read is no fault.
    pub fn load(file: &Path) -> Self {
        store::load(file).ok().flatten().unwrap_or_default()
    }

    pub fn relate(&mut self, catalog: Catalog) -> RelatedCatalog {
        RelatedCatalog { relatedness: Arc::new(self.update(&catalog)), catalog: Arc::new(catalog) }
    }

    fn update(&mut self, catalog: &Catalog) -> Relatedness {
        let mut numbering = self.number(catalog);
        let mut changed = self.changed(catalog, &numbering);
        let pages = catalog.listings().len();
        self.changes += changed.len();
        if !changed.is_empty() && (pages <= SMALL_SITE || self.changes * REBUILD_SHARE > pages) {
            *self = Self::default();
            numbering = self.number(catalog);
            changed = numbering.slots.clone();
        }
        if !changed.is_empty() {
            self.renew(catalog, &numbering, &changed);
            self.is_unsaved = true;
        }
        let relations = |&slot: &Slot| self.pages[slot as usize].clone().unwrap_or_default();
        Relatedness { pages: numbering.slots.iter().map(relations).collect(), listings: numbering.listings }
    }

    fn number(&mut self, catalog: &Catalog) -> Numbering {
        let slots: Vec<Slot> =
            catalog.listings().iter().map(|listing| self.slots.insert_full(listing.key).0 as Slot).collect();
        self.pages.resize(self.slots.len(), None);
        let mut listings = vec![None; self.slots.len()];
        for (index, &slot) in slots.iter().enumerate() {
            listings[slot as usize] = Some(ListingId::at(index));
        }
        Numbering { slots, listings }
    }

    /// The pages that are new, edited or gone.
    fn changed(&self, catalog: &Catalog, numbering: &Numbering) -> Vec<Slot> {
        let is_changed = |&slot: &Slot| {
            let now = numbering.listings[slot as usize].map(|id| digest(catalog.listing(id)));
            now != self.pages[slot as usize].as_ref().map(|relations| relations.digest)
        };
        (0..self.slots.len() as Slot).filter(is_changed).collect()
    }

    fn renew(&mut self, catalog: &Catalog, numbering: &Numbering, changed: &[Slot]) {
        let listing = |slot: Slot| numbering.listings[slot as usize].map(|id| catalog.listing(id));
        let indexes = match &mut self.indexes {
            Some(indexes) => {
                indexes.replace(changed, listing);
                indexes
            }
            none => none.insert(Indexes::new(&numbering.slots, listing)),
        };
        let mut search = Search::new(catalog, numbering, indexes);
        let mut stale: IndexSet<Slot> = changed.iter().copied().collect();
        if changed.len() < numbering.slots.len() {
            for &slot in changed {
                stale.extend(search.close_to(slot, self.pages[slot as usize].as_deref()));
            }
        }
        // What makes two pages related includes what is similar to each, so that comes first.
        for &slot in &stale {
            let relations = |listing| Relations { digest: digest(listing), ..search.by_text(slot) };
            self.pages[slot as usize] = listing(slot).map(relations).map(Arc::new);
        }
        for &slot in &stale {
            let related = search.related(slot, &self.pages);
            if let Some(relations) = &mut self.pages[slot as usize] {
                Arc::make_mut(relations).related = related;
            }
        }
    }
}

fn digest(listing: &Listing) -> u64 {
    let Listing { body, kind, edition, published, .. } = listing;
    FixedState::default().hash_one((
        body.digest,
        kind,
        edition,
        published,
        search::is_worth_relating(listing),
    ))
}

impl Indexes {
    fn new<'a>(slots: &[Slot], listing: impl Fn(Slot) -> Option<&'a Listing>) -> Self {
        let mut counts: HashMap<&str, usize> = HashMap::default();
        for language in slots.iter().filter_map(|&slot| listing(slot)?.edition.language.as_deref()) {
            *counts.entry(language).or_default() += 1;
        }
        let usual = counts.into_iter().max_by_key(|&(language, count)| (count, language));
        let mut indexes = Self {
            by_language: HashMap::default(),
            usual_language: usual.map(|(language, _)| language.into()),
            indexed: Vec::new(),
        };
        indexes.replace(slots, listing);
        indexes
    }

    fn replace<'a>(&mut self, slots: &[Slot], listing: impl Fn(Slot) -> Option<&'a Listing>) {
        for &slot in slots {
            self.indexed.resize(self.indexed.len().max(slot as usize + 1), None);
            // An archive repeats the words of its entries, which would make those seem common.
            let new = listing(slot)
                .filter(|listing| listing.kind != Kind::Archive)
                .map(|listing| (self.language_of(listing).clone(), listing.body.clone()));
            if let Some((language, body)) = &new {
                self.by_language.entry(language.clone()).or_default().count(&body.terms);
            }
            if let Some((language, body)) = std::mem::replace(&mut self.indexed[slot as usize], new) {
                self.by_language.entry(language).or_default().remove(slot, &body.terms);
            }
        }
        for &slot in slots {
            if let Some((language, body)) = &self.indexed[slot as usize] {
                self.by_language.entry(language.clone()).or_default().add(slot, &body.terms);
            }
        }
    }

    fn language_of<'a>(&'a self, listing: &'a Listing) -> &'a Option<String> {
        if listing.edition.language.is_some() { &listing.edition.language } else { &self.usual_language }
    }

    fn of(&self, listing: &Listing) -> &Index {
        static EMPTY: LazyLock<Index> = LazyLock::new(Index::default);
        self.by_language.get(self.language_of(listing)).unwrap_or(&EMPTY)
    }
}
