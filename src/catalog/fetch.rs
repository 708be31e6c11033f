//! Asks the origin for a page as an outside visitor would, one request at a time.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, FORWARDED, HOST, LOCATION, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep_until, timeout};
use url::Url;

use super::pace::Pace;
use super::scope::Scope;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::message::client::{X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO, X_REAL_IP};
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::message::fields::{is_html, value};
use crate::proxy::{Failure, Origin, Upload};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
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
}

pub struct Fetcher {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pace: Pace,
}

impl Fetcher {
    pub fn new(origin: Arc<Origin>, host_override: Option<HeaderValue>) -> Self {
        Self { origin, host_override, pace: Pace::new(Instant::now()) }
    }

    /// No request starts before this.
    pub fn ready_at(&self) -> Instant {
        self.pace.ready_at
    }

    /// Waits for its turn, and asks once. An error slows the requests that follow.
    pub async fn get(&mut self, site: &SiteUrl, page: &Page, wanted: Wanted) -> Result<Answer, FetchError> {
        sleep_until(self.pace.ready_at).await;
        let answer =
            timeout(TIME_LIMIT, self.ask(site, page, wanted)).await.unwrap_or(Err(FetchError::Timeout));
        match answer {
            Ok(_) => self.pace.succeeded(Instant::now()),
            Err(FetchError::Unavailable { retry_after, .. }) => self.pace.failed(Instant::now(), retry_after),
            Err(_) => self.pace.failed(Instant::now(), Duration::ZERO),
        }
        answer
    }

    /// Like [`Self::get`], but follows redirects on the site's host.
    pub async fn follow(
        &mut self,
        scope: &Scope,
        mut page: Page,
        wanted: Wanted,
    ) -> Result<Answer, FetchError> {
        for _ in 0..=MAX_REDIRECTS {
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

    async fn ask(&self, site: &SiteUrl, page: &Page, wanted: Wanted) -> Result<Answer, FetchError> {
        let Ok(request) = self.request(site, page) else {
            return Ok(Answer::Refused(StatusCode::BAD_REQUEST));
        };
        let (head, mut body) = self.origin.send(request, None).await?.into_parts();
        let http::response::Parts { status, headers, .. } = head;
        let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        if status.is_server_error() || is_busy {
            let seconds = String::from_utf8_lossy(value(&headers, RETRY_AFTER)).trim().parse().unwrap_or(0);
            return Err(FetchError::Unavailable { status, retry_after: Duration::from_secs(seconds) });
        }
        if status.is_redirection() {
            let location = String::from_utf8_lossy(value(&headers, LOCATION));
            return Ok(Answer::Redirect(site.url_of(page).and_then(|url| url.join(&location).ok())));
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

    fn request(&self, site: &SiteUrl, page: &Page) -> http::Result<Request<Upload>> {
        let scheme = site.url().scheme();
        let host = self.host_override.as_ref().map_or(site.authority().as_bytes(), HeaderValue::as_bytes);
        Request::get(page.as_str())
            .header(HOST, host)
            .header(USER_AGENT, AGENT)
            .header(ACCEPT, "text/html,*/*;q=0.8")
            .header(ACCEPT_ENCODING, "gzip")
            .header(X_FORWARDED_FOR, OUTSIDE_ADDRESS)
            .header(X_REAL_IP, OUTSIDE_ADDRESS)
            .header(FORWARDED, format!("for={OUTSIDE_ADDRESS};proto={scheme}"))
            .header(X_FORWARDED_HOST, site.authority())
            .header(X_FORWARDED_PROTO, scheme)
            .body(Upload::default())
    }
}
