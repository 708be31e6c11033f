//! What a site knows at one moment that bears on one request.

use std::sync::Arc;

use super::recent::LastSeen;
use super::{Activity, PageRequest, Published, Settings};
use crate::access_log::Ident;
use crate::catalog::{Catalog, Listing, NotListed, PageStatus, Template};
use crate::identity::hosts::is_same_site;
use crate::identity::page::{Page, PageKey, split_absolute};
use crate::identity::visitor::VisitorId;
use crate::recommend::Recommender;
use crate::visits::{Source, VisitSoFar};

/// It holds a model and a catalog, so it must not be kept for as long as a slow visitor reads.
pub struct Snapshot {
    pub(super) settings: Arc<Settings>,
    pub recommender: Arc<Recommender>,
    pub(super) is_switched_off: bool,
    /// `None` if the address is too long to be a page's.
    pub(super) page: Option<RequestedPage>,
    /// `None` for a robot. A prefetch has a visitor, though it is not a view.
    pub(super) visitor: Option<VisitorId>,
    pub(super) ident: Ident,
    /// Whether the origin serves the catalog's site under the visitor's host. `None` until that is known.
    pub(super) is_same_site: Option<bool>,
    pub(super) source: Source,
    /// The reading that has led to this request.
    pub visit: VisitSoFar,
    pub(super) last_seen: Option<LastSeen>,
}

pub(super) struct RequestedPage {
    pub name: Page,
    pub key: PageKey,
    /// `None` if the catalog has never heard of it.
    pub status: Option<PageStatus>,
}

impl Snapshot {
    /// Takes a snapshot that knows nothing of earlier requests.
    pub fn new(settings: &Arc<Settings>, published: &Published, request: &PageRequest) -> Self {
        let recommender = published.recommender();
        let page = Page::parse(request.target()).map(|name| {
            let key = name.key();
            RequestedPage { name, key, status: recommender.catalog.status(key) }
        });
        let visitor = request.visitor(&published.key());
        let ident = match visitor {
            _ if settings.is_other_host(request.client.host()) => Ident::OtherHost,
            None => Ident::Robot,
            Some(visitor) => Ident::of_purpose(request.purpose).unwrap_or(Ident::Person(visitor)),
        };
        let catalog = &recommender.catalog;
        let host = request.client.host();
        Self {
            is_same_site: if settings.must_compare_host(host, catalog) {
                catalog.hosts.is_same_site(host)
            } else {
                Some(true)
            },
            source: source(request, settings, catalog),
            settings: settings.clone(),
            recommender,
            is_switched_off: published.switch.is_off(),
            page,
            visitor,
            ident,
            visit: VisitSoFar::default(),
            last_seen: None,
        }
    }

    /// Adds what earlier responses have shown about this page.
    pub(super) fn with_recent(mut self, activity: &Activity, request: &PageRequest) -> Self {
        self.last_seen =
            self.page.as_ref().and_then(|page| activity.recent_pages.get(&request.host, page.key));
        self
    }

    /// The visitor, if that is a person on this site.
    pub(super) fn person(&self) -> Option<VisitorId> {
        self.visitor.filter(|_| self.ident != Ident::OtherHost)
    }

    pub(super) fn status(&self) -> Option<PageStatus> {
        self.page.as_ref()?.status
    }

    pub(super) fn is_public(&self) -> bool {
        matches!(self.status(), Some(PageStatus::Public(_)))
    }

    pub(super) fn listing(&self) -> Option<&Listing> {
        Some(self.recommender.catalog.listing(self.status()?.listing()?))
    }

    pub(super) fn template(&self) -> Option<&Arc<Template>> {
        self.page.as_ref().map(|page| self.recommender.catalog.template(&page.name, page.status))
    }

    /// Whether the address is known to give an HTML page, and nothing about that to rule a panel out.
    pub(super) fn is_known_to_take_panel(&self) -> bool {
        match self.last_seen {
            Some(seen) => matches!(seen, LastSeen::OpenPage | LastSeen::Page),
            None => self.is_public(),
        }
    }

    /// Whether a response that does not say what it is stands for an HTML page.
    pub(super) fn is_likely_page(&self, request: &PageRequest) -> bool {
        match (self.last_seen, self.status()) {
            (Some(seen), _) => seen != LastSeen::NotHtml,
            (None, Some(PageStatus::Not(NotListed::NotHtml))) => false,
            (None, _) => self.is_public() || request.asks_for_html,
        }
    }
}

fn source(request: &PageRequest, settings: &Settings, catalog: &Catalog) -> Source {
    let Some((authority, target)) = split_absolute(request.referrer()) else {
        return if request.is_from_same_origin { Source::Unnamed } else { Source::Outside };
    };
    let host = str::from_utf8(authority).unwrap_or_default();
    let is_this_site = request.is_from_same_origin
        || is_same_site(host, request.client.host())
        || settings.hosts.contains(host)
        || catalog.site.as_ref().is_some_and(|site| is_same_site(host, site.host()));
    match Page::parse(request.referrer()).filter(|_| is_this_site) {
        Some(page) if matches!(target, b"" | b"/") => Source::Root(catalog.canonical_key(page.key())),
        Some(page) => Source::Page(catalog.canonical_key(page.key())),
        None => Source::Outside,
    }
}
