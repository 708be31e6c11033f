//! What a response leaves behind: a log line, a step in a visit, the counts, and hints for the catalog.

use std::sync::{Arc, OnceLock};

use http::{Method, StatusCode, Version};

use super::decide::ResponseHead;
use super::{Activity, NoPanel, PageRequest, Site, Snapshot};
use crate::access_log::{Ident, Line, LogFormat};
use crate::base::sync::lock;
use crate::catalog::{Hint, NotListed, PageStatus};
use crate::identity::network::Network;
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;
use crate::message::client::{Client, Route};
use crate::visits::effect::is_held_out;

/// What became of a page in the end.
#[derive(Clone, Debug)]
pub enum Outcome {
    Panel {
        links: Box<[PageKey]>,
        stays_shared: bool,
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
    /// The page under its canonical address.
    page: Option<PageKey>,
    /// The page as it was asked for, if the catalog holds it to be public.
    public_page: Option<PageKey>,
    outcome: OnceLock<Outcome>,
}

impl Recorder {
    pub fn new(site: Arc<Site>, request: PageRequest, status: StatusCode, snapshot: &Snapshot) -> Self {
        let asked_for = snapshot.page.as_ref().map(|page| page.key);
        Self {
            site,
            request,
            status,
            ident: snapshot.ident,
            page: asked_for.map(|page| snapshot.recommender.catalog.canonical_key(page)),
            public_page: asked_for.filter(|_| snapshot.is_public()),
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
            Some(reason) => activity.outcomes.count_no_panel(reason),
            None if self.request.method == Method::GET => activity.outcomes.count_panel(),
            None => {}
        }
        if let Outcome::NoPanel(NoPanel::Noindex | NoPanel::PasswordForm) = outcome
            && let Some(page) = self.public_page
        {
            activity.hint(Hint::Doubt(page));
        }
        let _ = self.outcome.set(outcome);
    }

    /// Logs a page whose body has been sent whole, and adds it to its visit.
    pub fn finish(&self, bytes: u64) {
        if !is_logged(self.status) {
            return;
        }
        let Site { settings, activity, .. } = &*self.site;
        let request = &self.request;
        let is_masked = settings.log.mask_addresses;
        let masked = (is_masked || activity.replica.is_some())
            .then(|| Network::of(request.client.address.ip).first_address().to_string());
        let masked = masked.as_deref().unwrap_or("-");
        let mut line = Line {
            address: if is_masked { masked } else { request.client.address.text.to_str().unwrap_or("-") },
            ident: self.ident,
            prompted: false,
            time: request.time,
            method: request.method.as_str(),
            target: request.target().as_bytes(),
            protocol: match request.version {
                Version::HTTP_10 => "HTTP/1.0",
                Version::HTTP_2 => "HTTP/2.0",
                _ => "HTTP/1.1",
            },
            status: self.status.as_u16(),
            bytes,
            combined: None,
        };
        if let Ident::Person(visitor) = self.ident
            && let Some(page) = self.page
            && request.method == Method::GET
        {
            line.prompted = self.add_to_visit(visitor, page);
            activity.share_view(visitor, &Line { address: masked, ..line });
            activity.count_view();
        }
        if settings.log.format == LogFormat::Combined {
            line.combined = Some([request.referrer(), request.agent()]);
        }
        activity.log.push(&line);
    }

    /// Returns whether the visitor's last panel had a link to this page.
    fn add_to_visit(&self, visitor: VisitorId, page: PageKey) -> bool {
        let Site { settings, activity, .. } = &*self.site;
        let offered = match self.outcome() {
            // Nobody is held out on a shared page, so counting its links would tilt the comparison.
            Some(Outcome::Panel { stays_shared: true, .. }) if settings.holdout.fraction() > 0.0 => None,
            outcome => outcome.and_then(Outcome::links),
        };
        let time = self.request.time;
        let counts = activity.visits.record(visitor, page, offered.unwrap_or_default().into(), time);
        lock(&activity.effect).count(visitor, settings.holdout, time, counts);
        counts.follows > 0 && !is_held_out(visitor, settings.holdout)
    }
}

/// Whether a page with this status is logged. A 304 is a returning reader.
pub(super) fn is_logged(status: StatusCode) -> bool {
    status.is_success() || status == StatusCode::NOT_MODIFIED
}

/// Whether a response, of any media type, may mean that a page has gone, moved or become private.
pub(super) fn may_contradict_catalog(request: &PageRequest, status: StatusCode) -> bool {
    request.method == Method::GET
        && status != StatusCode::NOT_MODIFIED
        && matches!(status.as_u16(), 300..=401 | 403 | 404 | 410 | 451)
}

/// Passes on what a visitor's response shows. The catalog never believes it, but goes and looks.
pub(super) fn tell_catalog(
    activity: &Activity,
    request: &PageRequest,
    head: &ResponseHead,
    snapshot: &Snapshot,
) {
    let Some(page) = &snapshot.page else { return };
    if snapshot.ident == Ident::OtherHost || request.method != Method::GET {
        return;
    }
    let doubt = || activity.hint(Hint::Doubt(page.key));
    let note_visit = || {
        if let Ident::Person(_) = snapshot.ident {
            activity.hint(Hint::Visited { page: page.name.clone(), referrer: snapshot.referrer(request) });
        }
    };
    if may_contradict_catalog(request, head.status) {
        if request.is_anonymous() {
            activity.open_pages.remove(&request.host, page.key);
        }
        let has_moved = matches!(head.status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT);
        match page.status {
            Some(PageStatus::Public(_)) => doubt(),
            None if has_moved => note_visit(),
            _ => {}
        }
    } else if head.status == StatusCode::OK {
        match page.status {
            Some(PageStatus::Public(_)) if head.directives.noindex => doubt(),
            Some(PageStatus::Public(_)) => {}
            // It has been published since it was refused.
            Some(PageStatus::MovedTo(_) | PageStatus::Not(NotListed::Status(_) | NotListed::Redirects))
                if request.is_anonymous() =>
            {
                doubt();
            }
            status => {
                if request.is_anonymous() {
                    activity.open_pages.insert(&request.host, page.key);
                }
                if let None | Some(PageStatus::Not(NotListed::Pending)) = status {
                    note_visit();
                }
            }
        }
    }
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
