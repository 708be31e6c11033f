//! One request, as far as it bears on pages: who is asking, and for what.

use std::net::{IpAddr, Ipv4Addr};

use http::header::{AUTHORIZATION, COOKIE, HOST, REFERER, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderValue, Method, Request, Version};

use super::{Published, Settings, cookies};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, looks_like_asset};
use crate::identity::visitor::{VisitorId, VisitorKey, is_robot};
use crate::message::client::{Client, Route};
use crate::message::coding::Accepted;
use crate::message::fields::contains;
use crate::message::purpose::Purpose;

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
    pub(super) accepted: Accepted,
    pub(super) visit_cookie: Option<Vec<u8>>,
    /// The site is in log-only mode, and this is not the owner's preview.
    pub(super) is_only_logged: bool,
    has_cookies: bool,
    pub(super) has_authorization: bool,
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
            accepted: Accepted::default(),
            visit_cookie,
            is_only_logged,
            has_cookies: headers.contains_key(COOKIE),
            has_authorization: headers.contains_key(AUTHORIZATION),
        };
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
            accepted: Accepted::default(),
            visit_cookie: None,
            is_only_logged: settings.panel.log_only,
            has_cookies: false,
            has_authorization: false,
        }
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
        !self.has_cookies && !self.has_authorization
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
