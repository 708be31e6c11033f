//! What a response leaves behind: a log line, the counts, and what is remembered of its page.

use std::sync::{Arc, OnceLock};

use http::{Method, StatusCode, Version};

use super::recent::LastSeen;
use super::request::Counting;
use super::{Delivery, NoPanel, PageRequest, Site, Snapshot, hints};
use crate::access_log::{Approach, Ident, Line, LogFormat};
use crate::base::sync::lock;
use crate::catalog::Hint;
use crate::identity::network::Network;
use crate::identity::page::{PageKey, split_absolute};
use crate::identity::visitor::VisitorId;
use crate::message::client::{Client, Route};
use crate::rewrite::PlaceFound;
use crate::visits::effect::{Change, is_held_out};
use crate::visits::{Joined, Source};

/// What became of a page in the end.
#[derive(Clone, Debug)]
pub enum Outcome {
    Panel {
        links: Box<[PageKey]>,
        stays_shared: bool,
        /// It changes with anything that the panel shows.
        digest: u64,
        delivery: Delivery,
        place: PlaceFound,
    },
    /// The page would have had these links.
    HeldOut {
        links: Box<[PageKey]>,
    },
    NoPanel(NoPanel),
}

impl Outcome {
    pub fn links(&self) -> Option<&[PageKey]> {
        match self {
            Self::Panel { links, .. } | Self::HeldOut { links } => Some(links),
            Self::NoPanel(_) => None,
        }
    }

    /// Why the visitor saw no panel. `None` if they saw one.
    pub fn reason(&self) -> Option<NoPanel> {
        match self {
            Self::Panel { .. } => None,
            Self::HeldOut { .. } => Some(NoPanel::Holdout),
            Self::NoPanel(reason) => Some(*reason),
        }
    }
}

/// Goes with a page until all of it has been sent.
pub(super) struct Recorder {
    pub site: Arc<Site>,
    pub request: PageRequest,
    status: StatusCode,
    ident: Ident,
    /// `None` if the address is too long to be a page's.
    page: Option<RecordedPage>,
    trail: Option<(VisitorId, Joined)>,
    source: Source,
    outcome: OnceLock<Outcome>,
}

#[derive(Clone, Copy)]
struct RecordedPage {
    asked_for: PageKey,
    canonical: PageKey,
    /// The catalog holds it to be public.
    is_public: bool,
    last_seen: Option<LastSeen>,
}

impl Recorder {
    pub fn new(
        site: Arc<Site>,
        request: PageRequest,
        status: StatusCode,
        snapshot: &Snapshot,
        joined: Option<Joined>,
    ) -> Self {
        let page = snapshot.page.as_ref().map(|page| RecordedPage {
            asked_for: page.key,
            canonical: snapshot.recommender.catalog.canonical_key(page.key),
            is_public: snapshot.is_public(),
            last_seen: snapshot.last_seen,
        });
        let trail = snapshot.visitor.zip(joined);
        Self {
            site,
            request,
            status,
            ident: snapshot.ident,
            page,
            trail,
            source: snapshot.source,
            outcome: OnceLock::new(),
        }
    }

    /// `None` while the rewriter has yet to reach the panel's place.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.get()
    }

    /// Counts the outcome at once, since a page that is then cut short has had one too.
    pub fn settle(&self, outcome: Outcome) {
        let activity = &self.site.activity;
        match outcome.reason() {
            // It is counted with the script's report.
            _ if self.request.counting == Counting::LeftToScript && outcome.links().is_some() => {}
            Some(reason) => activity.outcomes.count_no_panel(reason),
            None if self.request.method == Method::GET => activity.outcomes.count_panel(),
            None => {}
        }
        if let Outcome::Panel { links, .. } = &outcome {
            hints::tell_of_links(activity, &self.request, links);
        }
        let has_seen_page = self.status == StatusCode::OK
            && self.request.method == Method::GET
            && self.request.counting != Counting::Reported;
        if let Some(page) = self.page.filter(|_| has_seen_page) {
            self.remember(page, &outcome);
        }
        let _ = self.outcome.set(outcome);
    }

    fn remember(&self, page: RecordedPage, outcome: &Outcome) {
        let Self { site, request, .. } = self;
        let reason = if let Outcome::NoPanel(reason) = outcome { Some(*reason) } else { None };
        if page.is_public && matches!(reason, Some(NoPanel::Noindex | NoPanel::PasswordForm)) {
            site.activity.hint(Hint::Doubt(page.asked_for), request.time);
        }
        if let Outcome::Panel { delivery, place, .. } = outcome
            && request.is_anonymous()
            && delivery.has_lost_place(*place, &site.settings)
        {
            site.activity.hint(Hint::Doubt(page.asked_for), request.time);
        }
        let was_open = page.last_seen == Some(LastSeen::OpenPage);
        let seen = match reason {
            _ if was_open && !request.is_anonymous() => return,
            Some(reason) if reason.lies_in_page() => LastSeen::UnfitPage,
            // Only a body that has been read is known to have no login form.
            None if request.is_anonymous() && !page.is_public => LastSeen::OpenPage,
            None => LastSeen::Page,
            Some(_) if page.last_seen.is_none() && request.purpose.is_whole_page() => LastSeen::Page,
            Some(_) => return,
        };
        let is_implied = page.is_public && page.last_seen.is_none() && seen == LastSeen::Page;
        if !is_implied {
            site.activity.recent_pages.set(&request.host, page.asked_for, seen);
        }
    }

    /// Logs and counts a page whose body has been sent whole.
    pub fn finish(&self, bytes: u64) {
        let Self { site, request, .. } = self;
        if let Some((visitor, joined)) = self.trail
            && let Some(page) = joined.confirms_prefetch
        {
            self.log_prefetched_source(visitor, joined, page);
        }
        if is_logged(self.status) {
            let is_view = matches!(self.ident, Ident::Person(_)) && request.method == Method::GET;
            let (ident, approach) = self.add_to_trail(is_view);
            let line = Line { ident, approach, status: self.status.as_u16(), bytes, ..self.line() };
            self.log(line, is_view, request.referrer());
        }
        if let Some((visitor, _)) = self.trail {
            site.activity.share_visitor(visitor, request.time);
        }
    }

    /// Notes the page's links and, for a view, counts it. Returns how to log it.
    fn add_to_trail(&self, is_view: bool) -> (Ident, Approach) {
        let Site { settings, activity, .. } = &*self.site;
        let Some(((visitor, joined), page)) = self.trail.zip(self.page) else {
            return (self.ident, Approach::default());
        };
        let offered = match self.outcome() {
            // Nobody is held out on a shared page, so counting its links would tilt the comparison.
            Some(Outcome::Panel { stays_shared: true, .. }) if settings.holdout.fraction() > 0.0 => None,
            outcome => outcome.and_then(Outcome::links),
        };
        let offered = offered.unwrap_or_default();
        if !is_view {
            if self.request.is_unconfirmed() {
                activity.visits.offer(visitor, joined.trail, page.canonical, offered);
            }
            return (self.ident, Approach::default());
        }
        let approach = Approach {
            is_prompted: self.count_view(visitor, joined, page.canonical, Some(offered)),
            branched_from: self.source.page().filter(|_| joined.has_branched),
        };
        (Ident::Person(visitor.on_trail(joined.trail.tag)), approach)
    }

    /// A request has come from a page that was only prefetched, which shows that it was opened.
    fn log_prefetched_source(&self, visitor: VisitorId, joined: Joined, page: PageKey) {
        let Some((_, target)) = split_absolute(self.request.referrer()) else { return };
        let line = Line {
            ident: Ident::Person(visitor.on_trail(joined.trail.tag)),
            approach: Approach {
                is_prompted: self.count_view(visitor, joined, page, None),
                branched_from: None,
            },
            method: "GET",
            target,
            ..self.line()
        };
        self.log(line, true, b"");
    }

    /// Returns whether the visitor came by one of a panel's links.
    fn count_view(
        &self,
        visitor: VisitorId,
        joined: Joined,
        page: PageKey,
        links: Option<&[PageKey]>,
    ) -> bool {
        let Site { settings, activity, .. } = &*self.site;
        let change = activity.visits.count_view(visitor, joined.trail, page, links);
        lock(&activity.effect).count(visitor, settings.holdout, self.request.time, change);
        matches!(change, Change::Add(counts) if counts.follows > 0) && !is_held_out(visitor, settings.holdout)
    }

    fn line(&self) -> Line<'_> {
        let request = &self.request;
        Line {
            address: request.client.address.text.to_str().unwrap_or("-"),
            ident: self.ident,
            approach: Approach::default(),
            time: request.time,
            method: request.method.as_str(),
            target: request.target().as_bytes(),
            protocol: match request.version {
                Version::HTTP_10 => "HTTP/1.0",
                Version::HTTP_2 => "HTTP/2.0",
                _ => "HTTP/1.1",
            },
            status: StatusCode::OK.as_u16(),
            bytes: 0,
            combined: None,
        }
    }

    /// A view goes to the other replicas too, always with a masked address.
    fn log(&self, line: Line, is_view: bool, referrer: &[u8]) {
        let Site { settings, activity, .. } = &*self.site;
        let replica = activity.replica.as_ref().filter(|_| is_view);
        let masked = (settings.log.mask_addresses || replica.is_some())
            .then(|| Network::of(self.request.client.address.ip).first_address().to_string());
        let masked = masked.as_deref().unwrap_or("-");
        if let Some(replica) = replica {
            replica.outbox.push(&Line { address: masked, ..line });
        }
        if is_view {
            activity.count_view();
        }
        activity.log.push(&Line {
            address: if settings.log.mask_addresses { masked } else { line.address },
            combined: (settings.log.format == LogFormat::Combined).then(|| [referrer, self.request.agent()]),
            ..line
        });
    }
}

/// Whether a page with this status is logged. A 304 is a returning reader.
pub(super) fn is_logged(status: StatusCode) -> bool {
    status.is_success() || status == StatusCode::NOT_MODIFIED
}

/// Says once that a peer forwards requests without being trusted.
pub(super) fn warn_of_untrusted_proxy(site: &Site, client: &Client) {
    let peer = client.address.ip;
    if client.route == Route::UntrustedProxy
        && !site.settings.proxy_protocol
        && !peer.is_unspecified()
        && !site.settings.trusted_proxies.contains(peer)
    {
        site.activity.untrusted_proxy_warning.call_once(|| {
            tracing::warn!(
                "{peer} forwards requests but is not trusted, so its visitors get no personal panels. \
                 If it is your proxy, add it to this line of proxy.toml: trusted_proxies = [\"{peer}\"]"
            );
        });
    }
}
