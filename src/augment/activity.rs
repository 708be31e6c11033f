//! What a site's requests write. It outlives any one configuration.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use tokio::sync::mpsc;

use super::per_second::PerSecond;
use super::reason::Outcomes;
use super::recent::RecentPages;
use super::samples::Sample;
use crate::access_log::AccessLog;
use crate::base::clock::{DAY, Seconds};
use crate::base::sync::lock;
use crate::catalog::{Hint, Message};
use crate::fleet::{Lookup, Replica};
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;
use crate::visits::LiveVisits;
use crate::visits::effect::Effect;

/// In each second, at most this many copies of one page and of all pages are compared with the catalog's.
const SAMPLES_OF_ONE_PAGE: u8 = 4;
const SAMPLES: u8 = 40;
/// In each second, the catalog is told of the links of this many panels.
const SHOWN_PANELS: u8 = 10;

pub struct Activity {
    pub log: AccessLog,
    pub visits: LiveVisits,
    pub outcomes: Outcomes,
    pub effect: Mutex<Effect>,
    /// Present if the site has other replicas.
    pub(super) replica: Option<Arc<Replica>>,
    catalog: mpsc::Sender<Message>,
    views: AtomicU64,
    pub(super) recent_pages: RecentPages,
    /// The last day on which a page went out that a shared cache may keep.
    shared_page_day: AtomicU32,
    samples: Mutex<Vec<Sample>>,
    per_second: PerSecond,
    pub(super) untrusted_proxy_warning: Once,
}

impl Activity {
    pub fn new(
        log: AccessLog,
        visits: LiveVisits,
        catalog: mpsc::Sender<Message>,
        replica: Option<Arc<Replica>>,
    ) -> Self {
        Self {
            log,
            visits,
            outcomes: Outcomes::default(),
            effect: Mutex::default(),
            replica,
            catalog,
            views: AtomicU64::new(0),
            recent_pages: RecentPages::default(),
            shared_page_day: AtomicU32::new(0),
            samples: Mutex::default(),
            per_second: PerSecond::default(),
            untrusted_proxy_warning: Once::new(),
        }
    }

    /// Page views by people since the start.
    pub fn views(&self) -> u64 {
        self.views.load(Relaxed)
    }

    pub(super) fn count_view(&self) {
        self.views.fetch_add(1, Relaxed);
    }

    /// Never waits. A hint that finds the queue full is dropped, and comes again with another visitor.
    pub(super) fn hint(&self, hint: Hint, now: Seconds) {
        let is_crowded = self.catalog.capacity() < self.catalog.max_capacity() / 2;
        let limit = if hint.is_routine() { u8::from(!is_crowded) } else { 4 };
        if self.per_second.admits(&hint, limit, now) {
            let _ = self.catalog.try_send(Message::Hint(hint));
        }
    }

    pub(super) fn admits_sample(&self, page: PageKey, now: Seconds) -> bool {
        self.per_second.admits(("sample", page), SAMPLES_OF_ONE_PAGE, now)
            && self.per_second.admits("samples", SAMPLES, now)
    }

    pub(super) fn admits_shown_links(&self, now: Seconds) -> bool {
        self.per_second.admits("shown", SHOWN_PANELS, now)
    }

    pub(super) fn add_sample(&self, sample: Sample) {
        let mut samples = lock(&self.samples);
        if samples.len() < SAMPLES.into() {
            samples.push(sample);
        }
    }

    pub(super) fn take_samples(&self) -> Vec<Sample> {
        std::mem::take(&mut lock(&self.samples))
    }

    pub(super) fn note_shared_page(&self, now: Seconds) {
        if self.shared_page_day.load(Relaxed) != now / DAY {
            self.shared_page_day.store(now / DAY, Relaxed);
        }
    }

    pub(super) fn has_shared_pages(&self, now: Seconds) -> bool {
        self.shared_page_day.load(Relaxed) + 1 >= now / DAY
    }

    /// Adds what the other replicas know of a visit, if Redis answers in time.
    pub(super) async fn adopt_shared_visit(&self, lookup: Lookup) {
        let visitor = lookup.visitor;
        if let Some(replica) = &self.replica
            && let Some(visit) = replica.visits.answer(lookup).await
        {
            self.visits.adopt(visitor, visit);
        }
    }

    /// Tells the other replicas of a visitor's trails as they now stand.
    pub(super) fn share_visitor(&self, id: VisitorId, now: Seconds) {
        if let Some(replica) = &self.replica {
            self.visits.change(id, |visitor| replica.visits.share(id, visitor, now));
        }
    }
}
