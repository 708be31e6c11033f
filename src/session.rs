//! Live visits: the pages that each visitor has seen so far.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use serde::{Deserialize, Serialize};

use crate::effect::Counts;
use crate::model::Dwell;
use crate::page::PageKey;
use crate::store::Stored;
use crate::visitor::{SESSION_TIMEOUT, Seconds, VisitorId, continues_visit};

const MAX_PAGES_PER_VISIT: usize = 100;

pub struct Sessions {
    visits: DashMap<VisitorId, Visit, foldhash::fast::RandomState>,
    /// The map's own `len` locks every shard.
    count: AtomicUsize,
    capacity: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Visit {
    started: Seconds,
    last_seen: Seconds,
    views: u32,
    /// One of its pages has had links.
    is_counted: bool,
    /// Distinct, the most recent last.
    pages: Vec<PageKey>,
    /// The links that the last page had.
    offered: Box<[PageKey]>,
}

/// The visits that were live when the proxy stopped.
#[derive(Serialize, Deserialize)]
pub struct SavedVisits(Vec<(VisitorId, Visit)>);

impl Stored for SavedVisits {
    const KIND: &str = "sessions";
    const VERSION: u32 = 1;
}

#[derive(Default)]
pub struct VisitSoFar {
    /// The most recent last.
    pub pages: Vec<PageKey>,
    pub dwell: Option<Dwell>,
}

impl Visit {
    fn add(&mut self, page: PageKey, offered: Box<[PageKey]>, now: Seconds) -> Counts {
        if self.views == 0 || !continues_visit(self.last_seen, now) {
            *self = Self { started: now, ..Self::default() };
        }
        let (follows, offers) = (self.offered.contains(&page).into(), (!offered.is_empty()).into());
        let visits = (offers > 0 && !std::mem::replace(&mut self.is_counted, true)).into();
        self.pages.retain(|&seen| seen != page);
        if self.pages.len() == MAX_PAGES_PER_VISIT {
            self.pages.remove(0);
        }
        self.pages.push(page);
        (self.last_seen, self.views, self.offered) = (now, self.views.saturating_add(1), offered);
        Counts { visits, pages: self.is_counted.into(), offers, follows }
    }
}

impl Sessions {
    pub fn new(capacity: usize) -> Self {
        Self { visits: DashMap::default(), count: AtomicUsize::new(0), capacity }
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
    /// While the store is full, new visitors go untracked.
    pub fn record(&self, visitor: VisitorId, page: PageKey, offered: Box<[PageKey]>, now: Seconds) -> Counts {
        match self.visits.entry(visitor) {
            Entry::Occupied(mut entry) => entry.get_mut().add(page, offered, now),
            Entry::Vacant(entry) if self.count() < self.capacity => {
                self.count.fetch_add(1, Relaxed);
                entry.insert(Visit::default()).add(page, offered, now)
            }
            Entry::Vacant(_) => Counts::default(),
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
        sessions.record(visitor, page(1), [].into(), 0);
        sessions.record(visitor, page(2), [].into(), 1800);
        assert_eq!(sessions.visit(visitor, 3600).pages, [page(1), page(2)]);
        assert_eq!(sessions.visit(visitor, 3601).pages, []);
        sessions.record(visitor, page(3), [].into(), 3601);
        assert_eq!(sessions.visit(visitor, 3601).pages, [page(3)]);
        sessions.sweep(6000);
        assert_eq!(sessions.count(), 0);
    }

    #[test]
    fn a_visit_keeps_its_latest_pages() {
        let sessions = Sessions::new(10);
        for number in 0..150 {
            sessions.record(VisitorId(1), page(number), [].into(), 0);
        }
        assert_eq!(sessions.visit(VisitorId(1), 0).pages, (50..150).map(page).collect::<Vec<_>>());
    }

    #[test]
    fn a_flood_of_one_page_visits_does_not_evict_a_reader() {
        let sessions = Sessions::new(20);
        sessions.record(VisitorId(0), page(1), [].into(), 0);
        sessions.record(VisitorId(0), page(2), [].into(), 0);
        for robot in 1..1000 {
            sessions.record(VisitorId(robot), page(1), [].into(), 1000);
            assert!(sessions.count() <= 20);
            if robot % 50 == 0 {
                sessions.sweep(1000);
                assert_eq!(sessions.count(), 18);
            }
        }
        assert_eq!(sessions.visit(VisitorId(0), 1000).pages.len(), 2);
    }
}
