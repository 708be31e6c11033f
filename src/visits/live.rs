//! The visitors who are on the site now.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use serde::{Deserialize, Serialize};

use super::effect::{Change, Counts};
use super::trail::{TrailId, VisitSoFar};
use super::version_1;
use super::visitor::{Counted, Joined, Move, Visitor};
use crate::base::clock::Seconds;
use crate::base::store::{self, Stored};
use crate::identity::page::PageKey;
use crate::identity::tempo::MIN_UNHURRIED_VISITS;
use crate::identity::visitor::{SESSION_TIMEOUT, VisitorId, continues_visit};

/// Bounds the memory of long visits: on average, the store has room for this many pages for each visitor.
const STEPS_PER_VISITOR: usize = 4;
const MIN_STEPS: usize = 100_000;

pub struct LiveVisits {
    /// Boxed, since up to half of the map's places are empty.
    visitors: DashMap<VisitorId, Box<Visitor>, foldhash::fast::RandomState>,
    /// The map's own `len` locks every shard.
    count: AtomicUsize,
    capacity: usize,
    /// How many visitors have been seen to read a page and go on, up to the number that matters.
    unhurried: AtomicUsize,
}

/// The visitors who were live when the proxy stopped.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedVisits(pub(super) Vec<(VisitorId, Visitor)>);

impl Stored for SavedVisits {
    const KIND: &str = "sessions";
    const READERS: &[store::Reader<Self>] =
        &[store::read_as::<version_1::SavedVisits, _>, store::read_as::<Self, _>];
}

impl LiveVisits {
    pub fn new(capacity: usize) -> Self {
        Self::restored(capacity, SavedVisits::default())
    }

    pub fn restored(capacity: usize, SavedVisits(saved): SavedVisits) -> Self {
        let visitors: DashMap<_, _, _> =
            saved.into_iter().take(capacity).map(|(id, visitor)| (id, Box::new(visitor))).collect();
        Self { count: visitors.len().into(), visitors, capacity, unhurried: AtomicUsize::new(0) }
    }

    pub fn saved(&self) -> SavedVisits {
        SavedVisits(self.visitors.iter().map(|entry| (*entry.key(), Visitor::clone(entry.value()))).collect())
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// The reading that would lead to a request, which is not noted.
    pub fn so_far(&self, id: VisitorId, step: &Move) -> VisitSoFar {
        self.visitors.get(&id).map(|visitor| visitor.so_far(step)).unwrap_or_default()
    }

    /// Adds a request to its trail. `None` if the store is full.
    pub fn enter(&self, id: VisitorId, step: &Move) -> Option<(Joined, VisitSoFar)> {
        self.change(id, |visitor| {
            let was_unhurried = visitor.tempo.is_unhurried();
            let entered = visitor.enter(step);
            if !was_unhurried && visitor.tempo.is_unhurried() && !self.has_readers() {
                self.unhurried.fetch_add(1, Relaxed);
            }
            entered
        })
    }

    /// Notes the links that a page was sent with, without counting it as a view.
    pub fn offer(&self, id: VisitorId, trail: TrailId, page: PageKey, links: &[PageKey]) {
        if let Some(trail) = self.visitors.get_mut(&id).as_mut().and_then(|visitor| visitor.trail_mut(trail))
        {
            trail.offer(page, links);
        }
    }

    /// Returns what a view does to the counts. `links` are those that it was sent with, if they have yet to be noted.
    pub fn count_view(
        &self,
        id: VisitorId,
        trail: TrailId,
        page: PageKey,
        links: Option<&[PageKey]>,
    ) -> Change {
        let Some(mut visitor) = self.visitors.get_mut(&id) else { return Change::Add(Counts::default()) };
        let counts = visitor.trail_mut(trail).map_or_else(Counts::default, |trail| {
            if let Some(links) = links {
                trail.offer(page, links);
            }
            trail.count_view(page)
        });
        let tempo = visitor.tempo;
        let is_scraper =
            !visitor.is_crowd() && (tempo.is_inhuman() || tempo.is_hurried() && self.has_readers());
        if is_scraper || visitor.counted.is_scraper {
            let counted =
                std::mem::replace(&mut visitor.counted, Counted { is_scraper: true, ..Counted::default() });
            return Change::TakeBack { views: counted.views.into(), counts: counted.counts() };
        }
        visitor.counted.add(counts);
        Change::Add(counts)
    }

    /// Notes that someone behind this address and browser may just have signed in.
    pub fn note_sign_in(&self, id: VisitorId) {
        if let Some(mut visitor) = self.visitors.get_mut(&id) {
            for trail in &mut visitor.trails {
                trail.is_signed_out = false;
            }
        }
    }

    /// Adds what other replicas know of a visitor.
    pub fn adopt(&self, id: VisitorId, shared: Visitor) {
        self.change(id, |visitor| visitor.merge(shared));
    }

    /// While the store is full, new visitors go untracked.
    pub fn change<T>(&self, id: VisitorId, change: impl FnOnce(&mut Visitor) -> T) -> Option<T> {
        match self.visitors.entry(id) {
            Entry::Occupied(mut entry) => Some(change(entry.get_mut())),
            Entry::Vacant(entry) if self.count() < self.capacity => {
                self.count.fetch_add(1, Relaxed);
                Some(change(&mut entry.insert(Box::default())))
            }
            Entry::Vacant(_) => None,
        }
    }

    /// Drops ended visits. If the store is still nearly full, it drops scrapers and visitors who have
    /// never clicked, and only then readers, those idle the longest first.
    pub fn sweep(&self, now: Seconds) {
        let mut steps = 0;
        self.visitors.retain(|_, visitor| {
            let is_live = continues_visit(visitor.last_seen(), now);
            if is_live {
                steps += visitor.steps();
            } else {
                self.count.fetch_sub(1, Relaxed);
            }
            is_live
        });
        let has_never_clicked = |visitor: &Visitor| visitor.trails.iter().all(|trail| trail.steps.len() <= 1);
        self.make_room(&mut steps, |visitor| visitor.counted.is_scraper || has_never_clicked(visitor));
        for idle in [SESSION_TIMEOUT / 2, SESSION_TIMEOUT / 8, 0] {
            self.make_room(&mut steps, |visitor| now.saturating_sub(visitor.last_seen()) >= idle);
        }
    }

    /// `steps` is the number of pages that the store holds.
    fn make_room(&self, steps: &mut usize, is_expendable: impl Fn(&Visitor) -> bool) {
        let max_visitors = self.capacity - self.capacity.div_ceil(10);
        let max_steps = MIN_STEPS.max(self.capacity * STEPS_PER_VISITOR);
        let is_full = |steps: usize| self.count() > max_visitors || steps > max_steps;
        if !is_full(*steps) {
            return;
        }
        self.visitors.retain(|_, visitor| {
            let is_dropped = is_full(*steps) && is_expendable(visitor);
            if is_dropped {
                self.count.fetch_sub(1, Relaxed);
                *steps = steps.saturating_sub(visitor.steps());
            }
            !is_dropped
        });
    }

    fn has_readers(&self) -> bool {
        self.unhurried.load(Relaxed) >= MIN_UNHURRIED_VISITS
    }
}
