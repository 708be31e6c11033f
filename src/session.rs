//! Live visits: the pages that each visitor has seen so far.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};

use crate::page::PageKey;
use crate::visitor::{SESSION_TIMEOUT, Seconds, VisitorId, continues_visit};

const MAX_PAGES_PER_VISIT: usize = 100;

pub struct Sessions {
    visits: DashMap<VisitorId, Visit, foldhash::fast::RandomState>,
    /// The map's own `len` locks every shard.
    count: AtomicUsize,
    capacity: usize,
}

struct Visit {
    last_seen: Seconds,
    /// Distinct, the most recent last.
    pages: Vec<PageKey>,
}

impl Sessions {
    pub fn new(capacity: usize) -> Self {
        Self { visits: DashMap::default(), count: AtomicUsize::new(0), capacity }
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// The visitor's pages so far, the most recent last.
    pub fn pages(&self, visitor: VisitorId, now: Seconds) -> Vec<PageKey> {
        match self.visits.get(&visitor) {
            Some(visit) if continues_visit(visit.last_seen, now) => visit.pages.clone(),
            _ => Vec::new(),
        }
    }

    /// Adds a page view. While the store is full, new visitors go untracked.
    pub fn record(&self, visitor: VisitorId, page: PageKey, now: Seconds) {
        match self.visits.entry(visitor) {
            Entry::Occupied(mut entry) => {
                let visit = entry.get_mut();
                if !continues_visit(visit.last_seen, now) {
                    visit.pages.clear();
                }
                visit.pages.retain(|&seen| seen != page);
                if visit.pages.len() == MAX_PAGES_PER_VISIT {
                    visit.pages.remove(0);
                }
                visit.pages.push(page);
                visit.last_seen = now;
            }
            Entry::Vacant(entry) if self.count() < self.capacity => {
                entry.insert(Visit { last_seen: now, pages: vec![page] });
                self.count.fetch_add(1, Relaxed);
            }
            Entry::Vacant(_) => {}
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
        let (sessions, visitor) = (Sessions::new(10), VisitorId(1));
        sessions.record(visitor, page(1), 0);
        sessions.record(visitor, page(2), 1800);
        assert_eq!(sessions.pages(visitor, 3600), [page(1), page(2)]);
        assert_eq!(sessions.pages(visitor, 3601), []);
        sessions.record(visitor, page(3), 3601);
        assert_eq!(sessions.pages(visitor, 3601), [page(3)]);
        sessions.sweep(6000);
        assert_eq!(sessions.count(), 0);
    }

    #[test]
    fn a_visit_keeps_its_latest_pages() {
        let sessions = Sessions::new(10);
        (0..150).for_each(|number| sessions.record(VisitorId(1), page(number), 0));
        assert_eq!(sessions.pages(VisitorId(1), 0), (50..150).map(page).collect::<Vec<_>>());
    }

    #[test]
    fn a_flood_of_one_page_visits_does_not_evict_a_reader() {
        let sessions = Sessions::new(20);
        sessions.record(VisitorId(0), page(1), 0);
        sessions.record(VisitorId(0), page(2), 0);
        for robot in 1..1000 {
            sessions.record(VisitorId(robot), page(1), 1000);
            assert!(sessions.count() <= 20);
            if robot % 50 == 0 {
                sessions.sweep(1000);
                assert_eq!(sessions.count(), 18);
            }
        }
        assert_eq!(sessions.pages(VisitorId(0), 1000).len(), 2);
    }
}
