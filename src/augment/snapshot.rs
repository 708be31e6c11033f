//! What a site knows at one moment that bears on one request.

use std::sync::Arc;

use super::{Activity, PageRequest, Published, Settings};
use crate::access_log::Ident;
use crate::catalog::PageStatus;
use crate::identity::hosts::is_same_site;
use crate::identity::page::{Page, PageKey, split_absolute};
use crate::identity::visitor::VisitorId;
use crate::recommend::Recommender;
use crate::visits::live::VisitSoFar;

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
    /// The pages that the visitor's address and browser, or cookie, have had so far.
    pub visit: VisitSoFar,
    /// Whether a visitor without cookies has received the page. It is looked up only where it matters.
    pub(super) is_seen_open: bool,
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
        Self {
            settings: settings.clone(),
            recommender,
            is_switched_off: published.switch.is_off(),
            page,
            visitor,
            ident,
            visit: VisitSoFar::default(),
            is_seen_open: false,
        }
    }

    /// Adds what earlier requests have shown about this visitor and this page.
    pub(super) fn with_activity(mut self, activity: &Activity, request: &PageRequest) -> Self {
        if let Some(visitor) = self.visitor {
            self.visit = activity.visits.visit(visitor, request.time);
        }
        if let Some(page) = &self.page
            && !self.is_public()
            && !request.is_anonymous()
        {
            self.is_seen_open = activity.open_pages.contains(&request.host, page.key);
        }
        self
    }

    pub(super) fn status(&self) -> Option<PageStatus> {
        self.page.as_ref()?.status
    }

    pub(super) fn is_public(&self) -> bool {
        matches!(self.status(), Some(PageStatus::Public(_)))
    }

    /// The page on this site that the visitor came from.
    pub(super) fn referrer(&self, request: &PageRequest) -> Option<PageKey> {
        let (authority, target) = split_absolute(request.referrer())?;
        let host = str::from_utf8(authority).ok()?;
        let is_this_site = is_same_site(host, request.client.host())
            || self.settings.hosts.contains(host)
            || self.recommender.catalog.site.as_ref().is_some_and(|site| is_same_site(host, site.host()));
        if is_this_site { Page::parse(target).map(|page| page.key()) } else { None }
    }
}
