//! Asks the origin for a page as an outside visitor would, one request at a time.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, FORWARDED, HOST, LOCATION, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};
use url::Url;

use super::scope::Scope;
use crate::identity::hosts::SiteHosts;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::message::client::{X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO, X_REAL_IP};
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::message::fields::{is_html, value};
use crate::proxy::{Origin, Upload};

const INTERVAL: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_PAGE_BYTES: usize = 16 << 20;
const AGENT: &str = concat!("awars/", env!("CARGO_PKG_VERSION"), " (catalog bot)");
/// Origins often trust their proxy's address, and some count the documentation ranges as private
/// too. This one is public and belongs to nobody (RFC 7526).
const OUTSIDE_ADDRESS: &str = "192.88.99.1";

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
    Redirect(Option<Url>),
    Refused(StatusCode),
}

pub struct Fetcher {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pub hosts: SiteHosts,
    /// No request starts before this.
    pub ready_at: Instant,
    backoff: Duration,
}

impl Fetcher {
    pub fn new(origin: Arc<Origin>, host_override: Option<HeaderValue>, hosts: SiteHosts) -> Self {
        Self { origin, host_override, hosts, ready_at: Instant::now(), backoff: INTERVAL }
    }

    pub fn scope(&self, site: SiteUrl) -> Scope {
        Scope { site, hosts: self.hosts.clone(), origin: self.origin.primary().url.clone() }
    }

    /// An error says why there is no verdict, and slows the requests that follow.
    pub async fn get(&mut self, site: &SiteUrl, page: &Page, wanted: Wanted) -> Result<Answer, String> {
        tokio::time::sleep_until(self.ready_at).await;
        let answer = timeout(TIME_LIMIT, self.ask(site, page, wanted)).await;
        let answer = answer.unwrap_or_else(|_| Err(format!("no answer within {TIME_LIMIT:?}")));
        self.backoff = if answer.is_ok() { INTERVAL } else { (self.backoff * 2).min(MAX_BACKOFF) };
        self.ready_at = self.ready_at.max(Instant::now() + self.backoff);
        answer
    }

    async fn ask(&mut self, site: &SiteUrl, page: &Page, wanted: Wanted) -> Result<Answer, String> {
        let scheme = site.url().scheme();
        let host = self.host_override.as_ref().map_or(site.authority().as_bytes(), HeaderValue::as_bytes);
        let request = Request::get(page.as_str())
            .header(HOST, host)
            .header(USER_AGENT, AGENT)
            .header(ACCEPT, "text/html,*/*;q=0.8")
            .header(ACCEPT_ENCODING, "gzip")
            .header(X_FORWARDED_FOR, OUTSIDE_ADDRESS)
            .header(X_REAL_IP, OUTSIDE_ADDRESS)
            .header(FORWARDED, format!("for={OUTSIDE_ADDRESS};proto={scheme}"))
            .header(X_FORWARDED_HOST, site.authority())
            .header(X_FORWARDED_PROTO, scheme)
            .body(Upload::default());
        let Ok(request) = request else { return Ok(Answer::Refused(StatusCode::BAD_REQUEST)) };
        let (head, mut body) =
            self.origin.send(request, None).await.map_err(|failure| failure.to_string())?.into_parts();
        let (status, headers) = (head.status, head.headers);
        if status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
        {
            let asked = String::from_utf8_lossy(value(&headers, RETRY_AFTER)).trim().parse().unwrap_or(0);
            self.ready_at = Instant::now() + Duration::from_secs(asked).min(MAX_RETRY_AFTER);
            return Err(format!("it answers {status}"));
        } else if status.is_redirection() {
            let location = String::from_utf8_lossy(value(&headers, LOCATION));
            return Ok(Answer::Redirect(site.url_of(page).and_then(|url| url.join(&location).ok())));
        } else if status != StatusCode::OK {
            return Ok(Answer::Refused(status));
        }
        let limit = match wanted {
            Wanted::Html if !is_html(&headers) => return Ok(Answer::Found { headers, body: None }),
            Wanted::Html => MAX_PAGE_BYTES,
            Wanted::File(limit) => limit,
        };
        let mut wire = Vec::new();
        while let (true, Some(frame)) = (wire.len() < limit, body.frame().await) {
            wire.extend_from_slice(
                &frame.map_err(|failure| failure.to_string())?.into_data().unwrap_or_default(),
            );
        }
        let decoded = Coding::of(&headers).and_then(|coding| decode_whole(coding, &wire, limit).ok());
        Ok(Answer::Found { headers, body: decoded.map(|decoded| decoded.bytes) })
    }

    /// Like [`Self::get`], following up to five redirects on the site's host.
    pub async fn follow(&mut self, scope: &Scope, mut page: Page, wanted: Wanted) -> Result<Answer, String> {
        for _ in 0..=5 {
            let answer = self.get(&scope.site, &page, wanted).await?;
            let Answer::Redirect(Some(target)) = &answer else { return Ok(answer) };
            // A redirect to itself wants another scheme.
            let Some(next) = scope.redirect_target(target).filter(|next| *next != page) else {
                return Ok(answer);
            };
            page = next;
        }
        Ok(Answer::Redirect(None))
    }
}
