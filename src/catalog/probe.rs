//! The catalog's requests to the site's public address, which come back to awars itself.

use http::header::IF_NONE_MATCH;
use http::request::Builder;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::message::fields::value;

const PROBE: HeaderName = HeaderName::from_static(Probe::FIELD);
const LOOKS_FOR_CACHE: &str = "cache";
const PLAIN: &str = "plain";

/// What a probe has met on its way to awars.
#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    Plain,
    /// A cache takes a request's conditions off, to get a whole page that it can store.
    ThroughCache,
}

pub(super) fn mark(request: Builder, looks_for_cache: bool) -> Builder {
    if looks_for_cache {
        request.header(PROBE, LOOKS_FOR_CACHE).header(IF_NONE_MATCH, "\"awars-probe\"")
    } else {
        request.header(PROBE, PLAIN)
    }
}

impl Probe {
    pub const FIELD: &str = "x-awars-probe";

    /// Takes the marks off a request. `None` if it is no probe.
    pub fn take(request: &mut HeaderMap) -> Option<Self> {
        let looks_for_cache = request.remove(PROBE)? == LOOKS_FOR_CACHE;
        let has_condition = request.remove(IF_NONE_MATCH).is_some();
        Some(if looks_for_cache && !has_condition { Self::ThroughCache } else { Self::Plain })
    }

    pub fn echo(self, response: &mut HeaderMap) {
        let echo = if self == Self::ThroughCache { LOOKS_FOR_CACHE } else { PLAIN };
        response.insert(PROBE, HeaderValue::from_static(echo));
    }

    /// `None` if the answer is not from awars, or is a cache's copy of what a visitor got.
    pub(super) fn echoed(response: &HeaderMap) -> Option<Self> {
        match value(response, PROBE) {
            b"" => None,
            echo if echo == LOOKS_FOR_CACHE.as_bytes() => Some(Self::ThroughCache),
            _ => Some(Self::Plain),
        }
    }
}
