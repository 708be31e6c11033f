//! One request, as far as it bears on pages: who is asking, for what, and what they may be shown.

use std::sync::Arc;

use http::header::{AUTHORIZATION, COOKIE, HOST, IF_MODIFIED_SINCE, IF_NONE_MATCH, REFERER, USER_AGENT};
use http::{HeaderValue, Method, Request, Uri, Version};

use super::reason::{NoPanel, guarded};
use super::{Site, cookies};
use crate::access_log::Ident;
use crate::base::clock::{Seconds, now};
use crate::catalog::PageStatus;
use crate::identity::hosts::is_same_site;
use crate::identity::page::{Page, PageKey, looks_like_asset, split_absolute};
use crate::identity::visitor::{VisitorId, is_robot};
use crate::message::client::{Client, Route};
use crate::message::coding::Accepted;
use crate::message::fields::contains;
use crate::message::purpose::Purpose;
use crate::recommend::{LinkQuery, Recommender};
use crate::visits::effect::is_held_out;
use crate::visits::live::VisitSoFar;

/// What is kept of every request, in case its response is a page. Nothing here is costly.
pub struct Inquiry {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    pub client: Client,
    /// The `Host` that caches key on, which a forwarded host is not.
    pub host: HeaderValue,
    pub agent: Option<HeaderValue>,
    pub referrer: Option<HeaderValue>,
    pub time: Seconds,
    pub purpose: Purpose,
    pub accepted: Accepted,
    pub visit_cookie: Option<Vec<u8>>,
    /// False in log-only mode, except for the owner's preview.
    pub panel_is_on: bool,
    has_cookies: bool,
    has_authorization: bool,
}

impl Inquiry {
    /// Also readies the request for the origin.
    pub(super) fn read<B>(site: &Site, request: &mut Request<B>) -> Self {
        let config = &site.settings.config;
        let client = request.extensions().get::<Client>().expect("the listener adds the client").clone();
        if client.route == Route::UntrustedProxy
            && !config.proxy_protocol
            && !client.address.ip.is_unspecified()
            && !config.trusted_proxies.contains(client.address.ip)
        {
            site.state.untrusted_proxy_warning.call_once(|| {
                let peer = client.address.ip;
                tracing::warn!(
                    "{peer} forwards requests but is not trusted, so its visitors get no personal panels. \
                     If it is your proxy, add it to this line of proxy.toml: trusted_proxies = [\"{peer}\"]"
                );
            });
        }
        let (method, uri, version) = (request.method().clone(), request.uri().clone(), request.version());
        let headers = request.headers_mut();
        let is_token = |token: Vec<u8>| token == cookies::preview_token(&site.state.key()).as_bytes();
        let panel_is_on =
            !config.panel.log_only || cookies::take(headers, cookies::PREVIEW).is_some_and(is_token);
        let visit_cookie = config.session.cookie.then(|| cookies::take(headers, cookies::VISIT)).flatten();
        let purpose = Purpose::of(headers);
        let may_get_panel =
            panel_is_on && purpose.is_whole_page() && matches!(method, Method::GET | Method::HEAD);
        let inquiry = Self {
            accepted: if may_get_panel { Accepted::negotiate(headers) } else { Accepted::default() },
            host: headers.get(HOST).unwrap_or(&client.host).clone(),
            agent: headers.get(USER_AGENT).cloned(),
            referrer: headers.get(REFERER).cloned(),
            has_cookies: headers.contains_key(COOKIE),
            has_authorization: headers.contains_key(AUTHORIZATION),
            time: now(),
            method,
            uri,
            version,
            client,
            purpose,
            visit_cookie,
            panel_is_on,
        };
        let is_conditional = headers.contains_key(IF_NONE_MATCH) || headers.contains_key(IF_MODIFIED_SINCE);
        // A 304 would keep a copy from before there was a panel.
        if may_get_panel && is_conditional && guarded(|| Ok(inquiry.expects_panel(site))) == Ok(true) {
            headers.remove(IF_NONE_MATCH);
            headers.remove(IF_MODIFIED_SINCE);
        }
        inquiry
    }

    pub fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    pub fn page(&self) -> Option<Page> {
        Page::parse(self.target())
    }

    pub fn agent(&self) -> &[u8] {
        self.agent.as_ref().map_or(b"", HeaderValue::as_bytes)
    }

    pub fn at_host(&self, page: PageKey) -> (PageKey, PageKey) {
        (PageKey::of(self.host.to_str().unwrap_or_default()), page)
    }

    pub fn is_anonymous(&self) -> bool {
        !self.has_cookies && !self.has_authorization
    }

    /// A whole page is asked for, at an address that could be one.
    pub fn is_navigation(&self) -> bool {
        self.method == Method::GET
            && self.purpose.is_whole_page()
            && !looks_like_asset(self.target().as_bytes())
    }

    pub fn is_robot(&self) -> bool {
        let agent = self.agent();
        let is_owners_tool =
            || agent.is_empty() || ["curl/", "Wget/", "Headless"].iter().any(|tool| contains(agent, tool));
        (agent.is_empty() || is_robot(agent)) && !(self.client.is_local() && is_owners_tool())
    }

    /// `None` for a robot.
    fn visitor(&self, site: &Site) -> Option<VisitorId> {
        (!self.is_robot()).then(|| match &self.visit_cookie {
            Some(cookie) => site.state.key().identify(b"\ncookie", cookie),
            None => site.state.key().identify(self.client.address.text.as_bytes(), self.agent()),
        })
    }

    /// The visitor, if this request could be a page of their visit.
    pub(super) fn reader(&self, site: &Site) -> Option<VisitorId> {
        (self.method == Method::GET && self.purpose.is_whole_page()).then(|| self.visitor(site))?
    }

    fn expects_panel(&self, site: &Site) -> bool {
        let view = View::new(site, self);
        let is_page = matches!(view.status, Some(PageStatus::Public(_))) || self.is_navigation();
        let has_links = |history: &VisitSoFar| {
            view.link_query(site, history)
                .is_some_and(|link_query| !view.recommender.links(link_query).is_empty())
        };
        is_page
            && view.check(site, self).is_ok()
            && (has_links(&VisitSoFar::default()) || has_links(&view.history(site, self)))
    }
}

/// An inquiry set against the site's catalog and sessions.
pub struct View {
    pub recommender: Arc<Recommender>,
    pub page: Option<Page>,
    pub key: Option<PageKey>,
    pub status: Option<PageStatus>,
    pub ident: Ident,
    /// Whose history the panel may use. A prefetch has one, though it is not a view.
    visitor: Option<VisitorId>,
}

impl View {
    pub(super) fn new(site: &Site, inquiry: &Inquiry) -> Self {
        let (recommender, page) = (site.state.recommender(), inquiry.page());
        let key = page.as_ref().map(Page::key);
        let visitor = inquiry.visitor(site);
        let ident = match visitor {
            _ if site.settings.is_other_host(inquiry.client.host()) => Ident::OtherHost,
            None => Ident::Robot,
            Some(visitor) => Ident::of_purpose(inquiry.purpose).unwrap_or(Ident::Person(visitor)),
        };
        Self {
            status: key.and_then(|key| recommender.catalog.status(key)),
            recommender,
            page,
            key,
            ident,
            visitor,
        }
    }

    /// Whether the request and the page allow a panel, should the answer be 200 HTML.
    pub(super) fn check(&self, site: &Site, inquiry: &Inquiry) -> Result<(), NoPanel> {
        let unless = |fails: bool, reason| if fails { Err(reason) } else { Ok(()) };
        unless(site.state.switch.is_off(), NoPanel::SwitchedOff)?;
        unless(!inquiry.panel_is_on, NoPanel::LogOnly)?;
        unless(!matches!(inquiry.method, Method::GET | Method::HEAD), NoPanel::Method)?;
        unless(inquiry.purpose == Purpose::Frame, NoPanel::Frame)?;
        unless(inquiry.purpose == Purpose::Fragment, NoPanel::Fragment)?;
        unless(self.ident == Ident::OtherHost, NoPanel::OtherHost)?;
        unless(inquiry.has_authorization, NoPanel::Authorization)?;
        let (page, key) = self.page.as_ref().zip(self.key).ok_or(NoPanel::OutsideSite)?;
        site.settings.admits(page, &self.recommender.catalog, self.status)?;
        unless(
            !self.is_public()
                && !inquiry.is_anonymous()
                && site.state.open_pages.get(&inquiry.at_host(key)).is_none(),
            NoPanel::NotKnownPublic,
        )
    }

    pub fn is_public(&self) -> bool {
        matches!(self.status, Some(PageStatus::Public(_)))
    }

    /// The visit's earlier pages, unless they may be someone else's.
    pub(super) fn history(&self, site: &Site, inquiry: &Inquiry) -> VisitSoFar {
        let is_shared_address =
            inquiry.client.route == Route::UntrustedProxy && inquiry.visit_cookie.is_none();
        let Some(visitor) = self.visitor.filter(|_| !is_shared_address) else { return VisitSoFar::default() };
        let history = site.state.sessions.visit(visitor, inquiry.time);
        let is_in_visit = |referrer: PageKey| {
            [referrer, self.recommender.catalog.canonical_key(referrer)]
                .iter()
                .any(|key| history.pages.contains(key))
        };
        // A colleague at the same address, with the same browser, comes from a page of their own.
        if self.referrer(site, inquiry).is_none_or(is_in_visit) { history } else { VisitSoFar::default() }
    }

    /// The page on this site that the visitor came from.
    pub(super) fn referrer(&self, site: &Site, inquiry: &Inquiry) -> Option<PageKey> {
        let (authority, target) = split_absolute(inquiry.referrer.as_ref()?.as_bytes())?;
        let host = str::from_utf8(authority).ok()?;
        let is_site = is_same_site(host, inquiry.client.host())
            || site.settings.hosts.contains(host)
            || self.recommender.catalog.site.as_ref().is_some_and(|site| is_same_site(host, site.host()));
        is_site.then(|| Page::parse(target).map(|page| page.key()))?
    }

    pub(super) fn link_query<'a>(&self, site: &'a Site, visit: &'a VisitSoFar) -> Option<LinkQuery<'a>> {
        Some(LinkQuery { page: self.key?, visit, language: None, settings: &site.settings.links })
    }

    pub(super) fn is_held_out(&self, site: &Site) -> bool {
        self.visitor.is_some_and(|visitor| is_held_out(visitor, site.settings.config.holdout))
    }
}
