//! What a site's requests write. It outlives any one configuration.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use http::HeaderValue;
use tokio::sync::mpsc;

use super::reason::Outcomes;
use crate::access_log::{AccessLog, Line};
use crate::catalog::{Hint, Message};
use crate::fleet::{Lookup, Replica};
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;
use crate::visits::effect::Effect;
use crate::visits::live::LiveVisits;

const REMEMBERED_OPEN_PAGES: usize = 100_000;

pub struct Activity {
    pub log: AccessLog,
    pub visits: LiveVisits,
    pub outcomes: Outcomes,
    pub effect: Mutex<Effect>,
    /// Present if the site has other replicas.
    pub(super) replica: Option<Arc<Replica>>,
    catalog: mpsc::Sender<Message>,
    views: AtomicU64,
    pub(super) open_pages: OpenPages,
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
            open_pages: OpenPages(quick_cache::sync::Cache::new(REMEMBERED_OPEN_PAGES)),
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
    pub(super) fn hint(&self, hint: Hint) {
        let _ = self.catalog.try_send(Message::Hint(hint));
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

    /// Tells the other replicas of a page view, and of its visit as that now stands.
    pub(super) fn share_view(&self, visitor: VisitorId, line: &Line) {
        if let Some(replica) = &self.replica {
            self.visits.change(visitor, |visit| replica.visits.share(visitor, visit, line.time));
            replica.outbox.push(line);
        }
    }
}

/// Pages outside the catalog that a visitor without cookies has received as 200. They are kept by host,
/// since an origin may show another site under another name.
pub(super) struct OpenPages(quick_cache::sync::Cache<(PageKey, PageKey), ()>);

impl OpenPages {
    pub fn contains(&self, host: &HeaderValue, page: PageKey) -> bool {
        self.0.get(&Self::key(host, page)).is_some()
    }

    pub fn insert(&self, host: &HeaderValue, page: PageKey) {
        // Looking first spares most requests the lock for writing.
        if !self.contains(host, page) {
            self.0.insert(Self::key(host, page), ());
        }
    }

    pub fn remove(&self, host: &HeaderValue, page: PageKey) {
        self.0.remove(&Self::key(host, page));
    }

    fn key(host: &HeaderValue, page: PageKey) -> (PageKey, PageKey) {
        (PageKey::of(host.to_str().unwrap_or_default()), page)
    }
}
