//! Asks for a page as an outside visitor would, one request at a time.

use std::sync::Arc;
use std::time::Duration;

use http::header::{
    ACCEPT, ACCEPT_ENCODING, ETAG, FORWARDED, HOST, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    LOCATION, RETRY_AFTER, USER_AGENT,
};
use http::request::Builder;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout};
use url::Url;

use super::pace::{Pace, Setback};
use super::scope::Scope;
use super::{probe, reading};
use crate::identity::hosts::is_example;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::message::client::{X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO};
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::message::fields::{is_html, value};
use crate::proxy::{Failure, Limits, Origin, Upload};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_VALIDATOR_BYTES: usize = 200;
const AGENT: &str = concat!("awars/", env!("CARGO_PKG_VERSION"), " (catalog bot)");
/// Origins often trust their proxy's address, and some count the documentation ranges as private
/// too. This one is public and belongs to nobody (RFC 7526).
const OUTSIDE_ADDRESS: &str = "192.88.99.1";
/// An origin that reads its visitor's address from one of these falls back on its proxy's when it is missing.
const ADDRESS_FIELDS: [&str; 10] = [
    "x-forwarded-for",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
    "fastly-client-ip",
    "fly-client-ip",
    "x-client-ip",
    "x-cluster-client-ip",
    "x-azure-clientip",
    "x-envoy-external-address",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Html,
    /// Anything, up to this many bytes.
    File(usize),
}

pub enum Answer {
    /// A 200. The body is decoded, and absent if it is not what was wanted or cannot be read.
    Found {
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    },
    /// A 304, with its headers.
    Unchanged(HeaderMap),
    Redirect(Option<Url>),
    Refused(StatusCode),
}

impl Answer {
    /// `None` unless it is an HTML page.
    pub(super) fn title(&self) -> Option<String> {
        match self {
            Self::Found { headers, body: Some(body) } => Some(reading::title(body, headers)),
            _ => None,
        }
    }
}

/// What lets the origin say that a page has not changed (RFC 9110, section 8.8).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Validator {
    Tag(Box<[u8]>),
    Date(Box<[u8]>),
}

impl Validator {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let usable =
            |name| Some(value(headers, name)).filter(|text| (1..=MAX_VALIDATOR_BYTES).contains(&text.len()));
        usable(ETAG)
            .map(|tag| Self::Tag(tag.into()))
            .or_else(|| usable(LAST_MODIFIED).map(|date| Self::Date(date.into())))
    }

    /// The field that makes a request conditional on it.
    pub fn condition(&self) -> (http::HeaderName, &[u8]) {
        match self {
            Self::Tag(tag) => (IF_NONE_MATCH, tag),
            Self::Date(date) => (IF_MODIFIED_SINCE, date),
        }
    }
}

/// Why a fetch says nothing about its page.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Origin(#[from] Failure),
    #[error("no answer within {TIME_LIMIT:?}")]
    Timeout,
    #[error("it answers {status}")]
    Unavailable { status: StatusCode, retry_after: Duration },
    #[error("its content coding cannot be read")]
    Undecodable,
    #[error("it redirects without end")]
    EndlessRedirects,
    #[error("its name is reserved for examples")]
    ExampleName,
    #[error("this machine has no certificates to verify it with")]
    NoRoots,
}

impl FetchError {
    pub(super) fn retry_after(&self) -> Duration {
        match self {
            Self::Unavailable { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }
}

pub struct Fetcher {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pub(super) pace: Pace,
    /// The server that was last asked other than the origin.
    elsewhere: Option<Arc<Origin>>,
}

impl Fetcher {
    pub fn new(origin: Arc<Origin>, host_override: Option<HeaderValue>) -> Self {
        Self { origin, host_override, pace: Pace::new(Instant::now()), elsewhere: None }
    }

    /// Asks the origin once, under the name of `site`.
    pub async fn get(
        &mut self,
        site: &SiteUrl,
        page: &Page,
        wanted: Wanted,
        validator: Option<&Validator>,
    ) -> Result<Answer, FetchError> {
        let scheme = site.url().scheme();
        let host = self.host_override.as_ref().map_or(site.authority().as_bytes(), HeaderValue::as_bytes);
        let mut request = request(page, host)
            .header(FORWARDED, format!("for={OUTSIDE_ADDRESS};proto={scheme}"))
            .header(X_FORWARDED_HOST, site.authority())
            .header(X_FORWARDED_PROTO, scheme);
        for name in ADDRESS_FIELDS {
            request = request.header(name, OUTSIDE_ADDRESS);
        }
        if let Some((name, condition)) = validator.map(Validator::condition) {
            request = request.header(name, condition);
        }
        let started = self.take_turn().await;
        let answer = ask(&self.origin, request, site.url_of(page), wanted).await;
        match &answer {
            Ok(_) => self.pace.succeeded(started, Instant::now()),
            Err(fault) => {
                let is_rate_limit =
                    matches!(fault, FetchError::Unavailable { status: StatusCode::TOO_MANY_REQUESTS, .. });
                self.pace.failed(
                    started,
                    Instant::now(),
                    Setback { retry_after: fault.retry_after(), is_rate_limit },
                );
            }
        }
        answer
    }

    /// Like [`Self::get`], but follows redirects on the site's host.
    pub async fn follow(
        &mut self,
        scope: &Scope,
        mut page: Page,
        wanted: Wanted,
        validator: Option<&Validator>,
    ) -> Result<Answer, FetchError> {
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.get(&scope.site, &page, wanted, validator).await?;
            let Answer::Redirect(Some(target)) = &answer else { return Ok(answer) };
            // A redirect to itself wants another scheme.
            let Some(next) = scope.redirect_target(target).filter(|next| *next != page) else {
                return Ok(answer);
            };
            page = next;
        }
        Ok(Answer::Redirect(None))
    }

    /// Asks for the front page at the site's public address, and follows its redirects there.
    pub(super) async fn knock(&mut self, scope: &Scope) -> Result<Answer, FetchError> {
        let mut page = scope.site.front_page();
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.get_as_visitor(&scope.site, &page, true).await?;
            let Answer::Redirect(Some(target)) = &answer else { return Ok(answer) };
            let Some(next) = scope.redirect_target(target).filter(|next| *next != page) else {
                return Ok(answer);
            };
            page = next;
        }
        Ok(Answer::Redirect(None))
    }

    /// Asks at the site's public address, and so through whatever servers stand before awars.
    pub(super) async fn get_as_visitor(
        &mut self,
        site: &SiteUrl,
        page: &Page,
        looks_for_cache: bool,
    ) -> Result<Answer, FetchError> {
        let request = request(page, site.authority().as_bytes()).header(X_FORWARDED_FOR, OUTSIDE_ADDRESS);
        self.ask_elsewhere(site, page, probe::mark(request, looks_for_cache), Wanted::Html).await
    }

    /// Asks a host that the origin has redirected to.
    pub(super) async fn get_from_elsewhere(
        &mut self,
        host: &SiteUrl,
        page: &Page,
        wanted: Wanted,
    ) -> Result<Answer, FetchError> {
        self.ask_elsewhere(host, page, request(page, host.authority().as_bytes()), wanted).await
    }

    /// A server that cannot be reached says nothing about the origin, and so slows nothing.
    async fn ask_elsewhere(
        &mut self,
        site: &SiteUrl,
        page: &Page,
        request: Builder,
        wanted: Wanted,
    ) -> Result<Answer, FetchError> {
        let server = self.server_at(site)?;
        let started = self.take_turn().await;
        let answer = ask(&server, request, site.url_of(page), wanted).await;
        match &answer {
            Ok(_) => self.pace.succeeded(started, Instant::now()),
            // nginx answers 503 where a client is over its rate limit.
            Err(FetchError::Unavailable { .. }) => {
                self.pace.failed(
                    started,
                    Instant::now(),
                    Setback { retry_after: Duration::ZERO, is_rate_limit: true },
                );
            }
            Err(_) => {}
        }
        answer
    }

    fn server_at(&mut self, site: &SiteUrl) -> Result<Arc<Origin>, FetchError> {
        if is_example(site.host()) {
            return Err(FetchError::ExampleName);
        }
        if let Some(known) = self.elsewhere.as_ref().filter(|known| known.primary().url.base() == site.base())
        {
            return Ok(known.clone());
        }
        let server =
            Origin::new(&[site.clone().into()], None, Limits::default()).map_err(|_| FetchError::NoRoots)?;
        Ok(self.elsewhere.insert(Arc::new(server.unreported())).clone())
    }

    pub(super) fn close_idle(&self) {
        if let Some(server) = &self.elsewhere {
            server.close_idle();
        }
    }

    /// Returns when the request starts. Waiting out a backoff is left to the caller, who knows what is urgent.
    async fn take_turn(&self) -> Instant {
        sleep_until(self.pace.ready_for_urgent_at()).await;
        Instant::now()
    }
}

fn request(page: &Page, host: &[u8]) -> Builder {
    Request::get(page.as_str())
        .header(HOST, host)
        .header(USER_AGENT, AGENT)
        .header(ACCEPT, "text/html,*/*;q=0.8")
        .header(ACCEPT_ENCODING, "gzip")
}

/// `url` is what a redirect is relative to.
async fn ask(
    server: &Origin,
    request: Builder,
    url: Option<Url>,
    wanted: Wanted,
) -> Result<Answer, FetchError> {
    let Ok(request) = request.body(Upload::default()) else {
        return Ok(Answer::Refused(StatusCode::BAD_REQUEST));
    };
    timeout(TIME_LIMIT, read_answer(server, request, url, wanted)).await.unwrap_or(Err(FetchError::Timeout))
}

async fn read_answer(
    server: &Origin,
    request: Request<Upload>,
    url: Option<Url>,
    wanted: Wanted,
) -> Result<Answer, FetchError> {
    let (head, mut body) = server.send(request, None).await?.into_parts();
    let http::response::Parts { status, headers, .. } = head;
    if status.is_server_error()
        || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
    {
        let seconds = String::from_utf8_lossy(value(&headers, RETRY_AFTER)).trim().parse().unwrap_or(0);
        return Err(FetchError::Unavailable {
            status,
            retry_after: Duration::from_secs(seconds).min(MAX_RETRY_AFTER),
        });
    }
    if status == StatusCode::NOT_MODIFIED {
        return Ok(Answer::Unchanged(headers));
    }
    if status.is_redirection() {
        let location = String::from_utf8_lossy(value(&headers, LOCATION));
        return Ok(Answer::Redirect(url.and_then(|url| url.join(&location).ok())));
    }
    if status != StatusCode::OK {
        return Ok(Answer::Refused(status));
    }
    let limit = match wanted {
        Wanted::Html if !is_html(&headers) => return Ok(Answer::Found { headers, body: None }),
        Wanted::Html => MAX_PAGE_BYTES,
        Wanted::File(limit) => limit,
    };
    let mut wire = Vec::new();
    while wire.len() < limit
        && let Some(frame) = body.frame().await
    {
        wire.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    let decoded = Coding::of(&headers).and_then(|coding| decode_whole(coding, &wire, limit).ok());
    Ok(Answer::Found { headers, body: decoded.map(|decoded| decoded.bytes) })
}
