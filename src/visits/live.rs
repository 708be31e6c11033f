//! Live visits: the pages that each visitor has seen so far.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use serde::Serialize;

use super::version_1;
use crate::base::clock::Seconds;
use crate::base::store::{self, Stored};
use crate::identity::page::PageKey;
use crate::identity::visitor::{SESSION_TIMEOUT, VisitorId, continues_visit};
use crate::model::Dwell;
use crate::visits::effect::Counts;

const MAX_PAGES_PER_VISIT: usize = 100;

pub struct LiveVisits {
    visits: DashMap<VisitorId, Visit, foldhash::fast::RandomState>,
    /// The map's own `len` locks every shard.
    count: AtomicUsize,
    capacity: usize,
}

#[derive(Clone, Default, Serialize)]
pub struct Visit {
    pub(super) started: Seconds,
    pub(super) last_seen: Seconds,
    pub(super) views: u32,
    /// One of its pages has had links.
    pub(super) is_counted: bool,
    /// The period in which this replica last put it in Redis.
    #[serde(skip)]
    pub shared_in: u16,
    /// Its distinct pages, the most recent last.
    pub(super) pages: Vec<PageKey>,
    /// The links that the last page had.
    pub(super) offered: Box<[PageKey]>,
}

/// The visits that were live when the proxy stopped.
#[derive(Default, Serialize)]
pub struct SavedVisits(pub(super) Vec<(VisitorId, Visit)>);

impl Stored for SavedVisits {
    const KIND: &str = "sessions";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<version_1::SavedVisits, _>];
}

#[derive(Default)]
pub struct VisitSoFar {
    /// The most recent last.
    pub pages: Vec<PageKey>,
    pub dwell: Option<Dwell>,
}

impl Visit {
    /// The visit as replicas share it.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        store::read_as::<version_1::Visit, _>(bytes).ok()
    }

    /// Either may have pages that the other lacks, if a replica once went without Redis.
    fn merge(&mut self, mut other: Self) {
        other.shared_in = self.shared_in;
        if (other.last_seen, other.views) > (self.last_seen, self.views) {
            std::mem::swap(self, &mut other);
        }
        if continues_visit(other.last_seen, self.last_seen) {
            other.pages.retain(|page| !self.pages.contains(page));
            self.pages.splice(..0, other.pages);
            self.started = self.started.min(other.started);
            self.views = self.views.max(other.views);
            self.is_counted |= other.is_counted;
        }
        self.pages.drain(..self.pages.len().saturating_sub(MAX_PAGES_PER_VISIT));
    }

    fn add(&mut self, page: PageKey, offered: Box<[PageKey]>, now: Seconds) -> Counts {
        if self.views == 0 || !continues_visit(self.last_seen, now) {
            *self = Self { started: now, ..Self::default() };
        }
        let follows = self.offered.contains(&page).into();
        let offers = (!offered.is_empty()).into();
        let visits = (offers > 0 && !std::mem::replace(&mut self.is_counted, true)).into();
        if let Some(earlier) = self.pages.iter().position(|&seen| seen == page) {
            self.pages.remove(earlier);
        } else if self.pages.len() == MAX_PAGES_PER_VISIT {
            self.pages.remove(0);
        }
        // Most visits are one page.
        self.pages.reserve_exact(usize::from(self.pages.is_empty()));
        self.pages.push(page);
        self.last_seen = now;
        self.views = self.views.saturating_add(1);
        self.offered = offered;
        Counts { visits, pages: self.is_counted.into(), offers, follows }
    }
}

impl LiveVisits {
    pub fn new(capacity: usize) -> Self {
        Self::restored(capacity, SavedVisits::default())
    }

    pub fn restored(capacity: usize, SavedVisits(saved): SavedVisits) -> Self {
        let visits: DashMap<_, _, _> = saved.into_iter().take(capacity).collect();
        Self { count: visits.len().into(), visits, capacity }
    }

    pub fn saved(&self) -> SavedVisits {
        SavedVisits(self.visits.iter().map(|entry| (*entry.key(), entry.value().clone())).collect())
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub fn visit(&self, visitor: VisitorId, now: Seconds) -> VisitSoFar {
        let Some(visit) = self.visits.get(&visitor).filter(|visit| continues_visit(visit.last_seen, now))
        else {
            return VisitSoFar::default();
        };
        let since = |time: Seconds| now.saturating_sub(time) as f32;
        VisitSoFar {
            pages: visit.pages.clone(),
            dwell: Some(Dwell {
                previous: since(visit.last_seen),
                mean: since(visit.started) / visit.views as f32,
            }),
        }
    }

    /// Adds a page view and the links that the page had, and returns what that adds to the counts.
    pub fn record(&self, visitor: VisitorId, page: PageKey, offered: Box<[PageKey]>, now: Seconds) -> Counts {
        self.change(visitor, |visit| visit.add(page, offered, now)).unwrap_or_default()
    }

    /// Adds what other replicas know of a visit.
    pub fn adopt(&self, visitor: VisitorId, shared: Visit) {
        self.change(visitor, |visit| visit.merge(shared));
    }

    /// While the store is full, new visitors go untracked.
    pub fn change<T>(&self, visitor: VisitorId, change: impl FnOnce(&mut Visit) -> T) -> Option<T> {
        match self.visits.entry(visitor) {
            Entry::Occupied(mut entry) => Some(change(entry.get_mut())),
            Entry::Vacant(entry) if self.count() < self.capacity => {
                self.count.fetch_add(1, Relaxed);
                Some(change(&mut entry.insert(Visit::default())))
            }
            Entry::Vacant(_) => None,
        }
    }

    /// Drops ended visits. If the store is still nearly full, drops one-page visits, which are
    /// mostly robots, and then those idle the longest.
    pub fn sweep(&self, now: Seconds) {
        self.evict(0, |visit| !continues_visit(visit.last_seen, now));
        let target = self.capacity - self.capacity.div_ceil(10);
        self.evict(target, |visit| visit.pages.len() == 1);
        for idle in [SESSION_TIMEOUT / 2, SESSION_TIMEOUT / 8, 0] {
            self.evict(target, |visit| now.saturating_sub(visit.last_seen) >= idle);
        }
    }

    fn evict(&self, down_to: usize, expendable: impl Fn(&Visit) -> bool) {
        if self.count() <= down_to {
            return;
        }
        self.visits.retain(|_, visit| {
            let evicted = self.count() > down_to && expendable(visit);
            if evicted {
                self.count.fetch_sub(1, Relaxed);
            }
            !evicted
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(number: usize) -> PageKey {
        PageKey::of(&format!("/{number}"))
    }

    #[test]
    fn a_visit_ends_after_thirty_idle_minutes() {
        let visits = LiveVisits::new(10);
        let visitor = VisitorId(1);
        visits.record(visitor, page(1), [].into(), 0);
        visits.record(visitor, page(2), [].into(), 1800);
        assert_eq!(visits.visit(visitor, 3600).pages, [page(1), page(2)]);
        assert_eq!(visits.visit(visitor, 3601).pages, []);
        visits.record(visitor, page(3), [].into(), 3601);
        assert_eq!(visits.visit(visitor, 3601).pages, [page(3)]);
        visits.sweep(6000);
        assert_eq!(visits.count(), 0);
    }

    #[test]
    fn two_replicas_halves_of_a_visit_are_joined_in_order() {
        let ([here, there], visitor) = ([LiveVisits::new(1), LiveVisits::new(1)], VisitorId(1));
        here.record(visitor, page(1), [].into(), 10);
        here.record(visitor, page(2), [].into(), 20);
        there.record(visitor, page(3), [].into(), 30);
        there.record(visitor, page(1), [].into(), 40);
        here.adopt(visitor, there.change(visitor, |visit| visit.clone()).unwrap());
        assert_eq!(here.visit(visitor, 50).pages, [2, 3, 1].map(page));
    }

    #[test]
    fn a_visit_keeps_its_latest_pages() {
        let visits = LiveVisits::new(10);
        for number in 0..150 {
            visits.record(VisitorId(1), page(number), [].into(), 0);
        }
        assert_eq!(visits.visit(VisitorId(1), 0).pages, (50..150).map(page).collect::<Vec<_>>());
    }

    #[test]
    fn a_flood_of_one_page_visits_does_not_evict_a_reader() {
        let visits = LiveVisits::new(20);
        visits.record(VisitorId(0), page(1), [].into(), 0);
        visits.record(VisitorId(0), page(2), [].into(), 0);
        for robot in 1..1000 {
            visits.record(VisitorId(robot), page(1), [].into(), 1000);
            assert!(visits.count() <= 20);
            if robot % 50 == 0 {
                visits.sweep(1000);
                assert_eq!(visits.count(), 18);
            }
        }
        assert_eq!(visits.visit(VisitorId(0), 1000).pages.len(), 2);
    }
}
