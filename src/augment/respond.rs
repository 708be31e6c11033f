//! What happens to a page's response: the catalog hears of it, the panel goes in, and it is logged.

use std::sync::Arc;

use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::response::Parts;
use http::{HeaderMap, Method, Response, StatusCode};

use super::Personalize;
use super::logged::{AugmentedBody, Content, Entry};
use super::reason::{NoPanel, guarded};
use super::view::{Inquiry, View};
use super::{Site, caching, cookies};
use crate::access_log::Ident;
use crate::catalog::{Hint, ListingId, NotListed, PageStatus};
use crate::fleet::Lookup;
use crate::identity::page::PageKey;
use crate::message::body::ByteBody;
use crate::message::client::Route;
use crate::message::coding::{Accepted, Coding};
use crate::message::directives::Directives;
use crate::message::fields::{charset, has_member, is_attachment, is_html, value};
use crate::message::purpose::Purpose;
use crate::panel::Surroundings;
use crate::recommend::LinkQuery;
use crate::rewrite::{Facts, Format, Replay, Rewritten, Unsuitable};
use crate::visits::live::VisitSoFar;

/// Whether the response is a page to log. Tells the catalog of a page that has gone or moved.
pub(super) fn concerns_a_page<B>(site: &Site, inquiry: &Inquiry, response: &Response<B>) -> bool {
    let status = response.status();
    if status.is_success() {
        return is_html(response.headers());
    } else if status == StatusCode::NOT_MODIFIED {
        return inquiry.is_navigation();
    }
    if is_html(response.headers()) {
        site.state.outcomes.count(Err(NoPanel::Status));
    }
    if inquiry.method == Method::GET && matches!(status.as_u16(), 300..=401 | 403 | 404 | 410 | 451) {
        let view = View::new(site, inquiry);
        let Some((page, key)) = view.page.clone().zip(view.key).filter(|_| view.ident != Ident::OtherHost)
        else {
            return false;
        };
        if inquiry.is_anonymous() {
            site.state.open_pages.remove(&inquiry.at_host(key));
        }
        let has_moved = matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT);
        if view.is_public() {
            site.state.hint(Hint::Doubt(key));
        } else if has_moved && view.status.is_none() && matches!(view.ident, Ident::Person(_)) {
            site.state.hint(Hint::Visited { page, referrer: view.referrer(site, inquiry) });
        }
    }
    false
}

pub(super) async fn to_page<B: ByteBody>(
    site: Arc<Site>,
    mut inquiry: Inquiry,
    lookup: Option<Lookup>,
    response: Response<B>,
) -> Response<AugmentedBody<B>> {
    if let Some((replica, lookup)) = site.state.replica.as_ref().zip(lookup) {
        let visitor = lookup.visitor;
        replica
            .visits
            .answer(lookup)
            .await
            .into_iter()
            .for_each(|visit| site.state.sessions.adopt(visitor, visit));
    }
    let (mut head, body) = response.into_parts();
    let config = &site.settings.config;
    let stays_shared = !config.panel.log_only
        && match config.personalize {
            Personalize::Auto => {
                inquiry.client.route != Route::Direct && caching::grants_shared_caching(&head.headers)
            }
            Personalize::Always => false,
            Personalize::Never => true,
        };
    if config.session.cookie && !stays_shared {
        start_visit(&mut inquiry, &mut head);
    }
    let view = View::new(&site, &inquiry);
    if head.status == StatusCode::OK && inquiry.method == Method::GET && view.ident != Ident::OtherHost {
        tell_catalog(&site, &inquiry, &view, &head.headers);
    }
    let (ident, key) = (view.ident, view.key.map(|key| view.recommender.catalog.canonical_key(key)));
    // A cache would hand the held-out form of a shared page to everyone.
    let (is_held_out, is_compared) =
        (view.is_held_out(&site) && !stays_shared, !stays_shared || config.holdout.fraction() == 0.0);
    let offer = offer(&site, &inquiry, view, &head, stays_shared);
    let offered = offer
        .as_ref()
        .ok()
        .filter(|_| is_compared)
        .map(|(_, offer)| offer.keys().collect())
        .unwrap_or_default();
    let content = match offer {
        Ok(_) if is_held_out => {
            // As with a panel, or the browser's cache would hide more of this group's views.
            caching::make_private(&mut head.headers);
            site.state.outcomes.count(Err(NoPanel::Holdout));
            Content::Replay(Replay::unread(body))
        }
        Err(reason) => {
            site.state.outcomes.count(Err(reason));
            Content::Replay(Replay::unread(body))
        }
        Ok((format, offer)) => {
            let (coding, content) = if inquiry.method == Method::HEAD {
                (Some(format.coding), Content::Replay(Replay::unread(body)))
            } else {
                match site
                    .settings
                    .rewriter
                    .rewrite(body, format, Box::new(move |found| offer.conclude(found)))
                    .await
                {
                    Rewritten::Untouched(body) => (None, Content::Replay(body)),
                    Rewritten::Whole(coding, body) => (Some(coding), Content::Replay(body)),
                    Rewritten::Streaming(coding, body) => (Some(coding), Content::Spliced(body)),
                }
            };
            if let Some(coding) = coding {
                caching::describe_rewritten(
                    &mut head.headers,
                    coding,
                    format.coding != Coding::Identity || config.compress,
                );
                if stays_shared {
                    caching::vary_on(&mut head.headers, "Sec-Fetch-Mode");
                } else {
                    caching::make_private(&mut head.headers);
                }
            }
            content
        }
    };
    let entry = Entry { site, inquiry, ident, key, offered, status: head.status, bytes: 0 };
    Response::from_parts(head, AugmentedBody::logged(content, entry))
}

/// Gives a person without the session cookie a new one.
fn start_visit(inquiry: &mut Inquiry, head: &mut Parts) {
    let is_page =
        head.status == StatusCode::OK && inquiry.method == Method::GET && inquiry.purpose == Purpose::Page;
    if let (true, None, false, Ok(id)) =
        (is_page, &inquiry.visit_cookie, inquiry.is_robot(), getrandom::u64())
    {
        let id = format!("{id:016x}");
        cookies::set(&mut head.headers, cookies::VISIT, &id, inquiry.client.https);
        caching::make_private(&mut head.headers);
        inquiry.visit_cookie = Some(id.into_bytes());
    }
}

/// For a page that a visitor has received as 200.
fn tell_catalog(site: &Site, inquiry: &Inquiry, view: &View, headers: &HeaderMap) {
    let Some((page, key)) = view.page.as_ref().zip(view.key) else { return };
    match view.status {
        Some(PageStatus::Public(_)) if Directives::from_headers(headers).noindex => {
            site.state.hint(Hint::Doubt(key))
        }
        Some(PageStatus::Public(_)) => {}
        // It has been published since it was refused.
        Some(PageStatus::MovedTo(_) | PageStatus::Not(NotListed::Status(_) | NotListed::Redirects))
            if inquiry.is_anonymous() =>
        {
            site.state.hint(Hint::Doubt(key));
        }
        status => {
            if inquiry.is_anonymous() && site.state.open_pages.get(&inquiry.at_host(key)).is_none() {
                site.state.open_pages.insert(inquiry.at_host(key), ());
            }
            let may_be_unvisited = matches!(status, None | Some(PageStatus::Not(NotListed::Pending)));
            if may_be_unvisited && matches!(view.ident, Ident::Person(_)) {
                site.state.hint(Hint::Visited { page: page.clone(), referrer: view.referrer(site, inquiry) });
            }
        }
    }
}

/// How to rewrite the page, if all that can be known without reading it allows a panel.
fn offer(
    site: &Arc<Site>,
    inquiry: &Inquiry,
    view: View,
    head: &Parts,
    stays_shared: bool,
) -> Result<(Format, Offer), NoPanel> {
    let config = &site.settings.config;
    view.check(site, inquiry)?;
    check_head(head, config.ignore_no_transform)?;
    let coding = Coding::of(&head.headers).ok_or(NoPanel::Undecodable)?;
    let history = if stays_shared || config.personalize == Personalize::Never {
        VisitSoFar::default()
    } else {
        view.history(site, inquiry)
    };
    let links = guarded(|| links(site, &view, &history, None))?;
    let accepted = match coding {
        Coding::Identity if !config.compress => Accepted::default(),
        Coding::Identity => inquiry.accepted,
        // The origin may have sent a coding that was not asked for, and then so may the proxy.
        _ if inquiry.accepted == Accepted::default() => inquiry.accepted.with(coding),
        _ => inquiry.accepted,
    };
    let format = Format { coding, charset: charset(value(&head.headers, CONTENT_TYPE)), accepted };
    let offer = Offer {
        site: site.clone(),
        view,
        history,
        links,
        https: inquiry.client.https,
        host: inquiry.host.clone(),
    };
    Ok((format, offer))
}

fn check_head(head: &Parts, ignore_no_transform: bool) -> Result<(), NoPanel> {
    let (headers, directives) = (&head.headers, Directives::from_headers(&head.headers));
    let is_signed = headers
        .keys()
        .any(|name| matches!(name.as_str(), "signature" | "signature-input" | "content-signature"));
    let reasons = [
        (head.status != StatusCode::OK, NoPanel::Status),
        (is_attachment(headers), NoPanel::Attachment),
        (!ignore_no_transform && has_member(headers, CACHE_CONTROL, "no-transform"), NoPanel::NoTransform),
        (is_signed, NoPanel::Signed),
        (directives.noindex, NoPanel::Noindex),
        (directives.no_panel, NoPanel::OptedOut),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, reason)| Err(reason))
}

/// Places in the catalog's listings. Never empty.
fn links(
    site: &Site,
    view: &View,
    history: &VisitSoFar,
    language: Option<&str>,
) -> Result<Vec<ListingId>, NoPanel> {
    let links = view
        .link_query(site, history)
        .map(|link_query| view.recommender.links(LinkQuery { language, ..link_query }));
    let why_none = || {
        if view.recommender.model.has_advice() || view.recommender.has_structural_links(&site.settings.links)
        {
            NoPanel::NoLinks
        } else {
            NoPanel::NoModel
        }
    };
    links.filter(|links| !links.is_empty()).ok_or_else(why_none)
}

/// Links that wait for the rewriter to find their place.
struct Offer {
    site: Arc<Site>,
    view: View,
    history: VisitSoFar,
    links: Vec<ListingId>,
    https: bool,
    host: http::HeaderValue,
}

impl Offer {
    fn keys(&self) -> impl Iterator<Item = PageKey> {
        self.links.iter().map(|&link| self.view.recommender.catalog.listing(link).key)
    }

    fn conclude(self, found: Result<&Facts, Unsuitable>) -> Option<Vec<u8>> {
        let panel = guarded(|| self.render(found?));
        if let (Err(NoPanel::Noindex | NoPanel::PasswordForm), true, Some(key)) =
            (&panel, self.view.is_public(), self.view.key)
        {
            self.site.state.hint(Hint::Doubt(key));
        }
        self.site.state.outcomes.count(panel.as_ref().map(drop).map_err(|&reason| reason));
        panel.ok()
    }

    fn render(&self, facts: &Facts) -> Result<Vec<u8>, NoPanel> {
        let (settings, language) = (&self.site.settings, facts.language.as_deref());
        let listings = self.view.recommender.catalog.listings();
        let own = self.view.status.and_then(PageStatus::listing).map(|listing| &listings[listing.index()]);
        if facts.has_password_field && !own.is_some_and(|own| own.has_login_box) {
            return Err(NoPanel::PasswordForm);
        }
        // For a public page, the catalog has already noted its language.
        let relinked = (own.is_none() && language.is_some())
            .then(|| links(&self.site, &self.view, &self.history, language))
            .transpose()?;
        let links: Vec<_> =
            relinked.as_ref().unwrap_or(&self.links).iter().map(|&link| &listings[link.index()]).collect();
        let base = facts.has_base.then(|| match &settings.config.public_url {
            Some(site) => site.base().to_owned(),
            None => format!(
                "http{}://{}",
                if self.https { "s" } else { "" },
                self.host.to_str().unwrap_or_default()
            ),
        });
        let surroundings = Surroundings { language, base: base.as_deref(), placed: facts.placed };
        settings.panel.render(&links, &surroundings).map_err(|_| NoPanel::Failed)
    }
}
