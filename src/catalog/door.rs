//! The site's front door: whatever stands between outsiders and awars.
//!
//! A server there may demand a login or an address, which the catalog's fetch from the origin never
//! meets. So once there is a sign of one, a page is listed only with evidence from outside it.

use serde::{Deserialize, Serialize};

use super::due::{Due, RECHECK_INTERVAL};
use super::fetch::{Answer, FetchError};
use super::probe::Probe;
use crate::base::clock::{DAY, Seconds};

/// A server of which there has been no sign for this long has been taken away.
const SIGN_LIFETIME: Seconds = 2 * DAY;
/// A page may be put behind a login at any time, and awars never sees the refusals.
pub(super) const EVIDENCE_LIFETIME: Seconds = 30 * DAY;
const MAX_RETRY: Seconds = 3600;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Door {
    /// When there was last a sign of a server that is the owner's own.
    server_seen: Option<Seconds>,
    /// When any request last came through a server, which may be the visitor's own.
    forwarding_seen: Option<Seconds>,
    /// When to try the front page at `public_url`.
    pub(super) due: Due,
    failures: u8,
    /// `public_url` has stopped answering, and is tried again at the first request that comes through it.
    waits_for_server: bool,
    /// Why `public_url` cannot be asked.
    pub fault: Option<String>,
    /// Why some page has failed there again and again.
    pub(super) page_fault: Option<String>,
    /// `public_url` has answered, and so pages can be tried there.
    answers: bool,
    /// It let the catalog have the front page, so a refusal of another page is not merely one of robots.
    admits_catalog: bool,
    /// A cache is on the way from `public_url`, even if it leaves no sign in requests.
    pub has_cache: bool,
}

/// What a fetch through `public_url` gave for one page.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct DoorFinding {
    pub is_open: bool,
    pub checked: Seconds,
}

/// Whether outsiders can get a page through the front door.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outside {
    Open,
    Closed,
    Unknown,
}

impl Door {
    /// Whether every link needs evidence from outside. A forwarded request's links need it in any case.
    pub fn has_server(&self, now: Seconds) -> bool {
        is_recent(self.server_seen, now)
    }

    /// Whether some visitors' links need evidence from outside.
    pub fn matters(&self, now: Seconds) -> bool {
        self.has_server(now) || is_recent(self.forwarding_seen, now)
    }

    /// Whether fetches through `public_url` give that evidence.
    pub fn admits_catalog(&self) -> bool {
        self.admits_catalog && self.fault.is_none()
    }

    pub(super) fn has_answered(&self) -> bool {
        self.answers
    }

    pub(super) fn is_worth_asking(&self, now: Seconds) -> bool {
        self.answers && self.fault.is_none() && self.matters(now)
    }

    /// Whether it would be of use to hear of a forwarded request.
    pub fn wants_sign(&self, by_own_server: bool, now: Seconds) -> bool {
        let seen = if by_own_server { self.server_seen } else { self.forwarding_seen };
        seen.is_none_or(|seen| seen.abs_diff(now) > DAY) || self.waits_for_server
    }

    /// Notes a forwarded request. Returns whether that is news.
    pub(super) fn note_forwarding(&mut self, by_own_server: bool, now: Seconds) -> bool {
        let is_news = self.wants_sign(by_own_server, now);
        if std::mem::take(&mut self.waits_for_server) {
            self.due = Due::At(now);
        }
        *(if by_own_server { &mut self.server_seen } else { &mut self.forwarding_seen }) = Some(now);
        is_news
    }

    /// Takes what `public_url` has answered for the front page.
    pub(super) fn take_answer(&mut self, answer: &Result<Answer, FetchError>, now: Seconds) {
        let answer = match answer {
            Ok(answer) => answer,
            Err(fault) => return self.fail(fault, now),
        };
        let echo = match answer {
            Answer::Found { headers, .. } => Probe::echoed(headers),
            _ => None,
        };
        let demands_login = matches!(answer, Answer::Refused(http::StatusCode::UNAUTHORIZED));
        if echo.is_some() || demands_login {
            self.server_seen = Some(now);
        }
        if let Some(echo) = echo {
            self.has_cache = echo == Probe::ThroughCache;
        }
        self.answers = true;
        self.admits_catalog = matches!(answer, Answer::Found { .. });
        self.fault = None;
        self.page_fault = None;
        self.failures = 0;
        self.waits_for_server = false;
        self.due = Due::At(now + RECHECK_INTERVAL);
    }

    pub(super) fn fail(&mut self, fault: &FetchError, now: Seconds) {
        self.waits_for_server |= self.fault.is_none();
        self.fault = Some(fault.to_string());
        self.failures = self.failures.saturating_add(1);
        self.due = Due::At(now + MAX_RETRY.min(1 << self.failures.min(12)));
    }

    /// Starts again at a `public_url`, or with none.
    pub(super) fn reset(&mut self, has_public_url: bool) {
        let due = if has_public_url { Due::Untried } else { Due::OnNewEvidence };
        let has_cache = self.has_cache && has_public_url;
        let admits_catalog = self.admits_catalog && has_public_url;
        *self = Self {
            due,
            has_cache,
            admits_catalog,
            answers: false,
            failures: 0,
            waits_for_server: false,
            page_fault: None,
            fault: None,
            ..*self
        };
    }

    /// `is_seen_open` says that visitors from two networks have had the page.
    pub(super) fn judge(&self, finding: Option<DoorFinding>, is_seen_open: bool, now: Seconds) -> Outside {
        match finding {
            Some(DoorFinding { is_open: true, checked }) if checked + EVIDENCE_LIFETIME > now => {
                Outside::Open
            }
            Some(DoorFinding { is_open: false, .. }) if self.admits_catalog => Outside::Closed,
            _ if is_seen_open => Outside::Open,
            _ => Outside::Unknown,
        }
    }
}

fn is_recent(sign: Option<Seconds>, now: Seconds) -> bool {
    sign.is_some_and(|seen| seen + SIGN_LIFETIME > now)
}
