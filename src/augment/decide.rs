//! Whether a page gets a panel, with which links, and whether caches may keep it.
//!
//! Everything here is pure: it reads no clock and no shared state, and changes nothing. So the proxy,
//! the dashboard, `explain` and `check` all get the same answer.

use std::sync::LazyLock;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};

use super::recent::LastSeen;
use super::{Delivery, NoPanel, Outcome, PageRequest, Settings, Snapshot, caching};
use crate::access_log::Ident;
use crate::base::values::When;
use crate::catalog::{Listing, ListingId, Navigation, PageStatus};
use crate::identity::page::PageKey;
use crate::message::client::Route;
use crate::message::coding::{Accepted, Coding};
use crate::message::directives::Directives;
use crate::message::fields::{charset, is_attachment, value};
use crate::message::purpose::Purpose;
use crate::recommend::LinkQuery;
use crate::rewrite::{Facts, Format, PlaceFound};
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
    /// A page with no links may still need the script, for the pages that follow it, or the preview's note.
    links: Result<Vec<ListingId>, NoPanel>,
    pub(super) delivery: Delivery,
    is_preview: bool,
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
    let (Some(page), Some(template), [] | [NoPanel::Excluded]) =
        (&snapshot.page, snapshot.template(), &*reasons)
    else {
        return Err(Reasons(reasons));
    };
    let is_excluded = !reasons.is_empty();
    let is_preview = settings.panel.log_only;
    // Where the browser loads each page, the owner's wish for no panel needs no script to be kept.
    if is_excluded && template.behaviour.navigation == Navigation::ByBrowser && !is_preview {
        return Err(Reasons(reasons));
    }
    let delivery = Delivery::new(template, request, head.headers, settings, stays_shared)?;
    let format = format(request, head, settings, stays_shared)?;
    // Behind a proxy that names no visitor, everyone with one browser is taken for one.
    let is_told_apart = request.client.route != Route::UntrustedProxy || request.visit_cookie.is_some();
    let basis = Basis {
        page: page.key,
        follows_visit: !stays_shared && settings.personalize != When::Never && is_told_apart,
        is_forwarded: request.front.is_present,
    };
    let plan = Plan {
        basis,
        links: if is_excluded { Err(NoPanel::Excluded) } else { basis.links(None, snapshot) },
        delivery,
        is_preview,
        format,
        stays_shared,
        // A cache would hand the held-out form of a shared page to everyone.
        is_held_out: !stays_shared
            && snapshot.visitor.is_some_and(|visitor| is_held_out(visitor, settings.holdout)),
    };
    Ok(plan.unless_pointless()?)
}

impl Plan {
    /// Why the page gets no links after all, although it gets the panel's element.
    pub fn lacks_links(&self) -> Option<NoPanel> {
        self.links.as_ref().err().copied()
    }

    pub(super) fn shows_links(&self) -> bool {
        self.links.is_ok() && !self.is_held_out
    }

    /// Whether anything goes into the page.
    pub(super) fn inserts(&self) -> bool {
        self.shows_links() || self.delivery.script.is_some() || self.is_preview
    }

    /// The last step of the decision, once the body has been read up to the panel's place.
    pub(super) fn confirm(
        mut self,
        facts: &Facts,
        request: &PageRequest,
        snapshot: &Snapshot,
    ) -> Result<Self, NoPanel> {
        let listing = snapshot.listing();
        if facts.has_password_field && !listing.is_some_and(|listing| listing.has_login_box) {
            return Err(NoPanel::PasswordForm);
        }
        let policies = facts.policies.iter().map(String::as_str);
        self.delivery = self.delivery.under_policies(policies, request, &snapshot.settings)?;
        // Only the catalog's own pages were chosen for in their language.
        if listing.is_none() && facts.language.is_some() && self.links.is_ok() {
            self.links = self.basis.links(facts.language.as_deref(), snapshot);
        }
        self.unless_pointless()
    }

    fn unless_pointless(self) -> Result<Self, NoPanel> {
        match self.lacks_links() {
            Some(reason) if !self.inserts() => Err(reason),
            _ => Ok(self),
        }
    }

    pub(super) fn listings<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Listing> {
        self.links.iter().flatten().map(|&link| snapshot.recommender.catalog.listing(link))
    }

    pub(super) fn into_outcome(self, place: PlaceFound, snapshot: &Snapshot) -> Outcome {
        if let Some(reason) = self.lacks_links() {
            return Outcome::NoPanel(reason);
        }
        let links = self.listings(snapshot).map(|listing| listing.key).collect();
        if self.is_held_out {
            return Outcome::HeldOut { links };
        }
        let pages = self.listings(snapshot).chain(snapshot.listing());
        let digest = snapshot.settings.renderer.digest(&self.delivery, pages);
        Outcome::Panel { links, stays_shared: self.stays_shared, digest, delivery: self.delivery, place }
    }
}

/// Whether the page's script will report this view, so that counting it now would count it twice.
pub(super) fn leaves_view_to_script(
    request: &PageRequest,
    headers: &HeaderMap,
    snapshot: &Snapshot,
    stays_shared: bool,
) -> bool {
    let is_reported = |template| {
        let delivery = Delivery::new(template, request, headers, &snapshot.settings, stays_shared);
        delivery.is_ok_and(|delivery| delivery.script.is_some_and(|script| script.reports))
    };
    matches!(snapshot.ident, Ident::Person(_))
        && (stays_shared || request.purpose == Purpose::Swap)
        && !snapshot.is_switched_off
        && request.may_get_panel()
        && snapshot.template().is_some_and(is_reported)
}

/// Whether the script's endpoint, whose answers no cache keeps, gives everyone the same panel.
pub(super) fn stays_shared_without_origin(settings: &Settings) -> bool {
    settings.personalize == When::Never
}

/// Whether the page keeps the origin's caching.
pub(super) fn stays_shared(request: &PageRequest, headers: &HeaderMap, settings: &Settings) -> bool {
    match settings.personalize {
        // The owner's preview must not reach a cache.
        _ if settings.panel.log_only && !request.is_only_logged => false,
        When::Auto => caching::may_be_shared(headers, request.front, request.time),
        When::Always => false,
        When::Never => true,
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
