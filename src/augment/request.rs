//! One request, as far as it bears on pages: who is asking, and for what.

use std::net::{IpAddr, Ipv4Addr};

use http::header::{ACCEPT, AUTHORIZATION, COOKIE, HOST, REFERER, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue, Method, Request, Version};

use super::{Published, Settings, cookies, preview};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, looks_like_asset, split_absolute};
use crate::identity::visitor::{VisitorId, VisitorKey, is_robot};
use crate::message::client::{Client, Route};
use crate::message::coding::Accepted;
use crate::message::fields::{contains, value};
use crate::message::front::{Cache, FrontSigns};
use crate::message::purpose::Purpose;

const SEC_FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// What is kept of every request, in case its response is a page. Nothing here is costly to read.
pub struct PageRequest {
    pub(super) method: Method,
    target: Option<PathAndQuery>,
    pub(super) version: Version,
    pub(super) client: Client,
    /// The `Host` that caches key on, which a forwarded host is not.
    pub(super) host: HeaderValue,
    agent: Option<HeaderValue>,
    referrer: Option<HeaderValue>,
    pub(super) time: Seconds,
    pub(super) purpose: Purpose,
    pub(super) counting: Counting,
    pub(super) front: FrontSigns,
    /// It names HTML among the media types that it accepts.
    pub(super) asks_for_html: bool,
    /// The browser says that it comes from a page of this site, even if no referrer says which.
    pub(super) is_from_same_origin: bool,
    /// A cache that varies on `Sec-Fetch-Mode` would tell it from a navigation.
    pub(super) has_script_mode: bool,
    pub(super) accepted: Accepted,
    pub(super) visit_cookie: Option<Vec<u8>>,
    /// The site is in log-only mode, and this is not the owner's preview.
    pub(super) is_only_logged: bool,
    has_cookies: bool,
    pub(super) has_authorization: bool,
}

/// How a request bears on the count of views.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    /// It is a view if its purpose says so.
    AsRequested,
    /// Its page's script will report the view. Until then it is like a prefetch.
    LeftToScript,
    /// It is that report, and no request for the page at all.
    Reported,
}

impl PageRequest {
    /// Also takes out of `request` what the origin must not see: awars' own cookies, and codings
    /// that could not be decoded.
    pub(super) fn read<B>(
        request: &mut Request<B>,
        settings: &Settings,
        published: &Published,
        time: Seconds,
    ) -> Self {
        let client = request.extensions().get::<Client>().expect("the listener adds the client").clone();
        let is_only_logged =
            settings.panel.log_only && !cookies::take_preview(request.headers_mut(), &published.key());
        if settings.panel.log_only {
            preview::restore_address(request);
        }
        let visit_cookie =
            if settings.visit_cookie { cookies::take_visit(request.headers_mut()) } else { None };
        let headers = request.headers();
        let mut read = Self {
            method: request.method().clone(),
            target: request.uri().path_and_query().cloned(),
            version: request.version(),
            host: headers.get(HOST).unwrap_or(&client.host).clone(),
            client,
            agent: headers.get(USER_AGENT).cloned(),
            referrer: headers.get(REFERER).cloned(),
            time,
            purpose: Purpose::of(headers),
            counting: Counting::AsRequested,
            front: FrontSigns::of(headers, request.version()),
            asks_for_html: contains(value(headers, ACCEPT), "text/html"),
            is_from_same_origin: value(headers, SEC_FETCH_SITE) == b"same-origin",
            has_script_mode: !matches!(value(headers, SEC_FETCH_MODE), b"" | b"navigate"),
            accepted: Accepted::default(),
            visit_cookie,
            is_only_logged,
            has_cookies: headers.contains_key(COOKIE),
            has_authorization: headers.contains_key(AUTHORIZATION),
        };
        read.front.is_present |= read.has_rewritten_host();
        if read.front.is_present && read.front.cache.is_none() && published.has_unseen_cache() {
            read.front.cache = Some(Cache::ObeysVary);
        }
        if read.may_get_panel() {
            read.accepted = Accepted::negotiate(request.headers_mut());
        }
        read
    }

    /// A request for a page from nobody in particular, with which to ask what a visitor would get.
    pub fn ordinary(page: &Page, settings: &Settings) -> Self {
        let host = HeaderValue::from_static("");
        let address = IpAddr::from(Ipv4Addr::UNSPECIFIED).into();
        Self {
            method: Method::GET,
            target: page.as_str().parse().ok(),
            version: Version::HTTP_11,
            client: Client { address, route: Route::Direct, https: false, host: host.clone() },
            host,
            agent: None,
            referrer: None,
            time: 0,
            purpose: Purpose::Page,
            counting: Counting::AsRequested,
            front: FrontSigns::default(),
            asks_for_html: true,
            is_from_same_origin: false,
            has_script_mode: false,
            accepted: Accepted::default(),
            visit_cookie: None,
            is_only_logged: settings.panel.log_only,
            has_cookies: false,
            has_authorization: false,
        }
    }

    /// The script's fetch is always from this origin. The view is only if it names the page before.
    pub(super) fn into_report(self) -> Self {
        let is_from_same_origin = self.referrer.is_some();
        Self { purpose: Purpose::Page, counting: Counting::Reported, is_from_same_origin, ..self }
    }

    /// Whether its page is not yet known to have been shown.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.purpose == Purpose::Prefetch || self.counting == Counting::LeftToScript
    }

    pub(super) fn target(&self) -> &str {
        self.target.as_ref().map_or("/", PathAndQuery::as_str)
    }

    pub(super) fn agent(&self) -> &[u8] {
        self.agent.as_ref().map_or(b"", HeaderValue::as_bytes)
    }

    pub(super) fn referrer(&self) -> &[u8] {
        self.referrer.as_ref().map_or(b"", HeaderValue::as_bytes)
    }

    pub(super) fn is_anonymous(&self) -> bool {
        !self.has_cookies && !self.has_login()
    }

    pub(super) fn has_login(&self) -> bool {
        self.has_authorization || self.front.names_user
    }

    /// Whether the browser asked for another host than the one that arrived, as behind a bare `proxy_pass`.
    fn has_rewritten_host(&self) -> bool {
        self.is_from_same_origin
            && split_absolute(self.referrer())
                .is_some_and(|(host, _)| !host.eq_ignore_ascii_case(self.client.host.as_bytes()))
    }

    /// Whether a later click could come from its response.
    pub(super) fn may_join_trail(&self) -> bool {
        self.purpose != Purpose::Fragment && matches!(self.method, Method::GET | Method::POST)
    }

    pub(super) fn is_get_or_head(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    /// Whether it is worth readying the request for a panel. Only [`decide`](super::decide) grants one.
    pub(super) fn may_get_panel(&self) -> bool {
        !self.is_only_logged && self.purpose.is_whole_page() && self.is_get_or_head()
    }

    /// Whether a whole page is asked for, at an address that could be one.
    pub(super) fn is_navigation(&self) -> bool {
        self.method == Method::GET
            && self.purpose.is_whole_page()
            && !looks_like_asset(self.target().as_bytes())
    }

    pub(super) fn is_robot(&self) -> bool {
        let agent = self.agent();
        let is_owners_tool =
            || agent.is_empty() || ["curl/", "Wget/", "Headless"].iter().any(|tool| contains(agent, tool));
        (agent.is_empty() || is_robot(agent)) && !(self.client.is_local() && is_owners_tool())
    }

    /// Who is asking. `None` for a robot.
    pub(super) fn visitor(&self, key: &VisitorKey) -> Option<VisitorId> {
        (!self.is_robot()).then(|| match &self.visit_cookie {
            Some(cookie) => key.identify(b"\ncookie", cookie),
            None => key.identify(self.client.address.text.as_bytes(), self.agent()),
        })
    }
}
