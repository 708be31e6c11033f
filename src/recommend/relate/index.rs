//! Finds the pages that use the same words, by the cosine of their TF-IDF vectors.

use foldhash::HashMap;

use super::Slot;
use crate::catalog::body::{Term, Terms};

/// On a larger site, only each page's weightiest terms are indexed, so that memory stays within bounds.
const MAX_ENTRIES: usize = 10_000_000;
const MIN_ENTRIES_PER_PAGE: usize = 60;
/// The entries that all pages' searches may read together. A search takes its weightiest terms first, and
/// those have the fewest entries, so on a larger site it leaves out what matters least.
const MAX_READS: usize = 450_000_000;
const MIN_READS_PER_SEARCH: usize = 3_000;
/// A word that more pages go by is no name.
const MAX_PAGES_PER_NAME: usize = 4;

/// Weights that make a vector of length 1, the largest first.
pub(super) type Vector = Vec<(Term, f32)>;

/// The pages of one language.
#[derive(Default)]
pub(super) struct Index {
    pages: usize,
    pub texts: Field,
    pub titles: Field,
    pub addresses: Field,
    names: Field,
}

#[derive(Default)]
pub(super) struct Field(HashMap<Term, TermUse>);

#[derive(Default)]
struct TermUse {
    /// How many pages have the term, whether or not they have entries for it.
    pages: u32,
    entries: Vec<(Slot, f32)>,
}

impl Index {
    /// Counts a page's terms. All new pages are counted before any is [added](Self::add), so that their weights are right.
    pub fn count(&mut self, terms: &Terms) {
        self.pages += 1;
        for counted in &terms.text {
            self.texts.0.entry(counted.term()).or_default().pages += 1;
        }
        for &term in &terms.address {
            self.addresses.0.entry(term).or_default().pages += 1;
        }
    }

    pub fn add(&mut self, slot: Slot, terms: &Terms) {
        let mut text = self.text_vector(terms);
        text.truncate(MIN_ENTRIES_PER_PAGE.max(MAX_ENTRIES / self.pages));
        self.texts.add(slot, text);
        self.titles.add(slot, self.title_vector(terms));
        self.addresses.add(slot, self.address_vector(terms));
        self.names.add(slot, terms.names.iter().map(|&name| (name, 1.0)).collect());
    }

    pub fn remove(&mut self, slot: Slot, terms: &Terms) {
        self.pages -= 1;
        self.texts.remove(slot, terms.text.iter().map(|counted| counted.term()));
        self.titles.remove(slot, terms.title.iter().copied());
        self.addresses.remove(slot, terms.address.iter().copied());
        self.names.remove(slot, terms.names.iter().copied());
    }

    pub fn text_vector(&self, terms: &Terms) -> Vector {
        self.vector(&self.texts, terms.text.iter().map(|counted| (counted.term(), counted.weight())))
    }

    pub fn title_vector(&self, terms: &Terms) -> Vector {
        self.vector(&self.texts, terms.title.iter().map(|&term| (term, 1.0)))
    }

    pub fn address_vector(&self, terms: &Terms) -> Vector {
        self.vector(&self.addresses, terms.address.iter().map(|&term| (term, 1.0)))
    }

    /// The pages that a text calls by name. Each counts for less, the more pages use that name.
    pub fn named_in(&self, terms: &Terms) -> Vec<(Slot, f32)> {
        let mut named = Vec::new();
        for counted in &terms.text {
            let Some(bearers) = self.names.0.get(&counted.term()).map(|name| &name.entries) else { continue };
            let users = self.texts.pages_with(counted.term());
            if bearers.len() <= MAX_PAGES_PER_NAME && self.rarity(users) > 0.0 {
                let strength = counted.weight() / bearers.len() as f32 / (users as f32).sqrt();
                named.extend(bearers.iter().map(|&(slot, _)| (slot, strength)));
            }
        }
        let scale = (named.len() as f32).sqrt();
        named.iter().map(|&(slot, strength)| (slot, strength / scale)).collect()
    }

    /// Leaves in `found` the cosine of `query` with each page's vector in `field`.
    pub fn search(&self, field: &Field, query: &Vector, found: &mut Scores) {
        found.clear();
        let mut reads_left = MIN_READS_PER_SEARCH.max(MAX_READS / self.pages.max(1));
        for (term, weight) in query {
            let Some(TermUse { entries, .. }) =
                field.0.get(term).filter(|known| known.entries.len() <= reads_left)
            else {
                continue;
            };
            reads_left -= entries.len();
            found.add_all(entries, *weight);
        }
    }

    fn vector(&self, field: &Field, terms: impl Iterator<Item = (Term, f32)>) -> Vector {
        let weighted = terms.map(|(term, weight)| (term, weight * self.rarity(field.pages_with(term))));
        let mut vector: Vector = weighted.filter(|&(_, weight)| weight > 0.0).collect();
        let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        for (_, weight) in &mut vector {
            *weight /= length;
        }
        // The bits of a positive float sort as it does.
        vector.sort_unstable_by_key(|&(_, weight)| !weight.to_bits());
        vector
    }

    /// A term that over half the pages have is the template's or the whole site's, and counts for nothing.
    fn rarity(&self, pages_with_term: usize) -> f32 {
        if pages_with_term > self.pages.div_ceil(2) {
            0.0
        } else {
            ((self.pages + 1) as f32 / (pages_with_term + 1) as f32).ln()
        }
    }
}

impl Field {
    fn pages_with(&self, term: Term) -> usize {
        self.0.get(&term).map_or(0, |known| known.pages as usize)
    }

    fn add(&mut self, slot: Slot, vector: Vector) {
        for (term, weight) in vector {
            let entries = &mut self.0.entry(term).or_default().entries;
            // Most terms are those of one page, and doubling would waste a third of the rest.
            if entries.len() == entries.capacity() {
                entries.reserve_exact(1 + entries.len() / 4);
            }
            entries.push((slot, weight));
        }
    }

    fn remove(&mut self, slot: Slot, terms: impl Iterator<Item = Term>) {
        for term in terms {
            if let Some(known) = self.0.get_mut(&term) {
                known.pages = known.pages.saturating_sub(1);
                known.entries.retain(|&(other, _)| other != slot);
            }
        }
    }
}

/// What one search has found. It is used again and again, since it has a place for every page.
pub(super) struct Scores {
    by_slot: Vec<f32>,
    /// The first `count` are the slots that have a score.
    slots: Vec<Slot>,
    count: usize,
}

impl Scores {
    pub fn new(slots: usize) -> Self {
        Self { by_slot: vec![0.0; slots], slots: vec![0; slots + 1], count: 0 }
    }

    pub fn of(&self, slot: Slot) -> f32 {
        self.by_slot[slot as usize]
    }

    /// The best `count` that are wanted, in order.
    pub fn best(&self, count: usize, is_wanted: impl Fn(Slot) -> bool) -> Vec<(Slot, f32)> {
        let mut best: Vec<(Slot, f32)> = Vec::with_capacity(count + 1);
        let mut least = 0.0;
        for &slot in &self.slots[..self.count] {
            let score = self.of(slot);
            if score > least && is_wanted(slot) {
                best.insert(best.partition_point(|&(_, other)| other >= score), (slot, score));
                best.truncate(count);
                least = best.get(count - 1).map_or(0.0, |&(_, last)| last);
            }
        }
        best
    }

    fn add_all(&mut self, entries: &[(Slot, f32)], scale: f32) {
        for &(slot, weight) in entries {
            let score = &mut self.by_slot[slot as usize];
            // Each slot is written and only new ones are counted, which needs no branch.
            self.slots[self.count] = slot;
            self.count += usize::from(*score == 0.0);
            *score += scale * weight;
        }
    }

    fn clear(&mut self) {
        for &slot in &self.slots[..self.count] {
            self.by_slot[slot as usize] = 0.0;
        }
        self.count = 0;
    }
}
