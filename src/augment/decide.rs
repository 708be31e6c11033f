//! Whether a page gets a panel, with which links, and whether caches may keep it.
//!
//! Everything here is pure: it reads no clock and no shared state, and changes nothing. So the proxy,
//! the dashboard, `explain` and `check` all get the same answer.

use std::sync::LazyLock;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};

use super::recent::LastSeen;
use super::{NoPanel, Outcome, PageRequest, Personalize, Settings, Snapshot, caching};
use crate::access_log::Ident;
use crate::catalog::{Listing, ListingId, PageStatus};
use crate::identity::page::PageKey;
use crate::message::client::Route;
use crate::message::coding::{Accepted, Coding};
use crate::message::directives::Directives;
use crate::message::fields::{charset, is_attachment, value};
use crate::message::purpose::Purpose;
use crate::recommend::LinkQuery;
use crate::rewrite::{Facts, Format};
use crate::visits::VisitSoFar;
use crate::visits::effect::is_held_out;

/// The head of a response that is HTML.
pub struct ResponseHead<'a> {
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    /// Those of the headers, to which a caller that has read the page may add those of its meta tags.
    pub directives: Directives,
}

impl<'a> ResponseHead<'a> {
    pub fn new(status: StatusCode, headers: &'a HeaderMap) -> Self {
        Self { status, headers, directives: Directives::from_headers(headers) }
    }

    /// A plain 200, for when the origin has not been asked.
    pub fn ordinary() -> Self {
        static NO_HEADERS: LazyLock<HeaderMap> = LazyLock::new(HeaderMap::new);
        Self::new(StatusCode::OK, &NO_HEADERS)
    }
}

/// The panel that a page gets, unless its body rules that out. See [`Self::confirm`].
pub struct Plan {
    basis: Basis,
    links: Vec<ListingId>,
    pub(super) format: Format,
    /// Shared caches may keep the page, so its panel is the same for everyone.
    pub(super) stays_shared: bool,
    /// The links are counted as if they were shown, and the page goes out without them.
    pub(super) is_held_out: bool,
}

/// What the links are chosen for.
#[derive(Clone, Copy)]
struct Basis {
    page: PageKey,
    follows_visit: bool,
    is_forwarded: bool,
}

/// Every reason that is known against a panel. There is at least one.
#[derive(Debug, PartialEq)]
pub struct Reasons(Vec<NoPanel>);

impl Reasons {
    /// The one that is counted and reported.
    pub fn first(&self) -> NoPanel {
        self.0[0]
    }

    pub fn contains(&self, reason: NoPanel) -> bool {
        self.0.contains(&reason)
    }
}

impl From<NoPanel> for Reasons {
    fn from(reason: NoPanel) -> Self {
        Self(vec![reason])
    }
}

pub fn decide(request: &PageRequest, head: &ResponseHead, snapshot: &Snapshot) -> Result<Plan, Reasons> {
    plan(request, head, snapshot, stays_shared(request, head.headers, &snapshot.settings))
}

/// What [`decide`] will say if the page is as the catalog last saw it.
pub(super) fn foresee(
    request: &PageRequest,
    snapshot: &Snapshot,
    stays_shared: bool,
) -> Result<Plan, NoPanel> {
    let directives = snapshot.listing().map(|listing| listing.directives).unwrap_or_default();
    let head = ResponseHead { directives, ..ResponseHead::ordinary() };
    plan(request, &head, snapshot, stays_shared).map_err(|reasons| reasons.first())
}

fn plan(
    request: &PageRequest,
    head: &ResponseHead,
    snapshot: &Snapshot,
    stays_shared: bool,
) -> Result<Plan, Reasons> {
    let settings = &*snapshot.settings;
    if !head.status.is_success() && head.status != StatusCode::NOT_MODIFIED {
        return Err(NoPanel::Status.into());
    }
    let objections = against_request(request, snapshot)
        .into_iter()
        .chain(against_page(request, snapshot))
        .chain(against_head(head, settings));
    let reasons: Vec<NoPanel> =
        objections.filter_map(|(applies, reason)| applies.then_some(reason)).collect();
    let page = match &snapshot.page {
        Some(page) if reasons.is_empty() => page.key,
        _ => return Err(Reasons(reasons)),
    };
    let format = format(request, head, settings, stays_shared)?;
    // Behind a proxy that names no visitor, everyone with one browser is taken for one.
    let is_told_apart = request.client.route != Route::UntrustedProxy || request.visit_cookie.is_some();
    let basis = Basis {
        page,
        follows_visit: !stays_shared && settings.personalize != Personalize::Never && is_told_apart,
        is_forwarded: request.front.is_present,
    };
    Ok(Plan {
        basis,
        links: basis.links(None, snapshot)?,
        format,
        stays_shared,
        // A cache would hand the held-out form of a shared page to everyone.
        is_held_out: !stays_shared
            && snapshot.visitor.is_some_and(|visitor| is_held_out(visitor, settings.holdout)),
    })
}

impl Plan {
    /// The last step of the decision, once the body has been read up to the panel's place.
    pub(super) fn confirm(mut self, facts: &Facts, snapshot: &Snapshot) -> Result<Self, NoPanel> {
        let listing = snapshot.listing();
        if facts.has_password_field && !listing.is_some_and(|listing| listing.has_login_box) {
            return Err(NoPanel::PasswordForm);
        }
        // Only the catalog's own pages were chosen for in their language.
        if listing.is_none() && facts.language.is_some() {
            self.links = self.basis.links(facts.language.as_deref(), snapshot)?;
        }
        Ok(self)
    }

    pub(super) fn listings<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Listing> {
        self.links.iter().map(|&link| snapshot.recommender.catalog.listing(link))
    }

    pub(super) fn into_outcome(self, snapshot: &Snapshot) -> Outcome {
        let links = self.listings(snapshot).map(|listing| listing.key).collect();
        if self.is_held_out {
            return Outcome::HeldOut { links };
        }
        let digest = snapshot.settings.renderer.digest(self.listings(snapshot));
        Outcome::Panel { links, stays_shared: self.stays_shared, digest }
    }
}

/// Whether the page keeps the origin's caching.
pub(super) fn stays_shared(request: &PageRequest, headers: &HeaderMap, settings: &Settings) -> bool {
    match settings.personalize {
        // The owner's preview must not reach a cache.
        _ if settings.panel.log_only && !request.is_only_logged => false,
        Personalize::Auto => caching::may_be_shared(headers, request.front, request.time),
        Personalize::Always => false,
        Personalize::Never => true,
    }
}

/// A reason, and whether it applies.
type Objection = (bool, NoPanel);

fn against_request(request: &PageRequest, snapshot: &Snapshot) -> [Objection; 7] {
    [
        (snapshot.is_switched_off, NoPanel::SwitchedOff),
        (request.is_only_logged, NoPanel::LogOnly),
        (!request.is_get_or_head(), NoPanel::Method),
        (request.purpose == Purpose::Frame, NoPanel::Frame),
        (request.purpose == Purpose::Fragment, NoPanel::Fragment),
        (snapshot.ident == Ident::OtherHost || snapshot.is_same_site != Some(true), NoPanel::OtherHost),
        (request.has_authorization, NoPanel::Authorization),
    ]
}

fn against_page(request: &PageRequest, snapshot: &Snapshot) -> [Objection; 4] {
    let page = snapshot.page.as_ref().map(|page| &page.name);
    let site = snapshot.recommender.catalog.site.as_ref();
    let is_in_site = page.is_some_and(|page| site.is_none_or(|site| site.contains(page)));
    let is_open =
        snapshot.is_public() || request.is_anonymous() || snapshot.last_seen == Some(LastSeen::OpenPage);
    [
        (!is_in_site, NoPanel::OutsideSite),
        (page.is_some_and(|page| !snapshot.settings.panel.shows_on(page)), NoPanel::Excluded),
        (snapshot.status().is_some_and(PageStatus::is_refused), NoPanel::Refused),
        (!is_open, NoPanel::NotKnownPublic),
    ]
}

fn against_head(head: &ResponseHead, settings: &Settings) -> [Objection; 6] {
    let headers = head.headers;
    let forbids_change = !settings.ignore_no_transform && head.directives.no_transform;
    let is_signed = headers
        .keys()
        .any(|name| matches!(name.as_str(), "signature" | "signature-input" | "content-signature"));
    [
        (head.status != StatusCode::OK, NoPanel::Status),
        (is_attachment(headers), NoPanel::Attachment),
        (forbids_change, NoPanel::NoTransform),
        (is_signed, NoPanel::Signed),
        (head.directives.noindex, NoPanel::Noindex),
        (head.directives.no_panel, NoPanel::OptedOut),
    ]
}

fn format(
    request: &PageRequest,
    head: &ResponseHead,
    settings: &Settings,
    stays_shared: bool,
) -> Result<Format, NoPanel> {
    let coding = Coding::of(head.headers).ok_or(NoPanel::Undecodable)?;
    let accepted = match coding {
        _ if caching::must_keep_coding(head.headers, request.front, stays_shared) => Accepted::only(coding),
        Coding::Identity if !settings.compress => Accepted::default(),
        Coding::Identity => request.accepted,
        // The origin may have sent a coding that was not asked for, and then so may the proxy.
        _ if request.accepted == Accepted::default() => request.accepted.with(coding),
        _ => request.accepted,
    };
    Ok(Format { coding, charset: charset(value(head.headers, CONTENT_TYPE)), accepted })
}

impl Basis {
    /// Returns at least one link.
    fn links(self, language: Option<&str>, snapshot: &Snapshot) -> Result<Vec<ListingId>, NoPanel> {
        let Self { page, follows_visit, is_forwarded } = self;
        let recommender = &snapshot.recommender;
        let settings = &snapshot.settings.links;
        let visit = if follows_visit { &snapshot.visit } else { &VisitSoFar::default() };
        let links = recommender.links(LinkQuery { page, visit, language, is_forwarded, settings });
        if !links.is_empty() {
            Ok(links)
        } else if recommender.model.has_advice() || recommender.has_related_pages(settings) {
            Err(NoPanel::NoLinks)
        } else {
            Err(NoPanel::NoModel)
        }
    }
}
