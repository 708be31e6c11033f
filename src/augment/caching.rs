//! Which pages a shared cache may keep, and the headers of a page whose bytes are no longer the origin's (RFC 9111).

use http::header::{CACHE_CONTROL, CONTENT_ENCODING, EXPIRES, VARY};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::PageRequest;
use crate::base::clock::{Seconds, seconds};
use crate::message::coding::Coding;
use crate::message::fields::{has_member, members, remove_where};
use crate::message::front::{Cache, FrontSigns};

const FETCH_MODE: &str = "Sec-Fetch-Mode";
const SURROGATE_CONTROL: HeaderName = HeaderName::from_static("surrogate-control");

/// These outrank `Cache-Control` in the caches that they address.
fn is_for_cdn(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.ends_with("-cache-control")
        || matches!(name, "surrogate-control" | "edge-control" | "x-accel-expires")
}

fn has_lifetime(directive: &str, name: &str) -> bool {
    let lifetime = directive.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    lifetime.is_some_and(|(_, seconds)| {
        seconds.trim_matches(['"', ' ', '0']).starts_with(|first: char| first.is_ascii_digit())
    })
}

/// Whether a shared cache may keep the page, as far as the origin's headers and the request show.
pub fn may_be_shared(headers: &HeaderMap, front: FrontSigns, now: Seconds) -> bool {
    let for_cdn = headers.keys().filter(|name| is_for_cdn(name)).any(|name| {
        members(headers, name).any(|directive| match name.as_str() {
            "x-accel-expires" => !matches!(directive, "0" | "off"),
            _ => ["max-age", "s-maxage", "cache-maxage"].iter().any(|key| has_lifetime(directive, key)),
        })
    });
    if for_cdn || front.cache == Some(Cache::KeepsPrivatePages) {
        return true;
    }
    let says = |directive| has_member(headers, CACHE_CONTROL, directive);
    let lasts = |key| members(headers, CACHE_CONTROL).any(|directive| has_lifetime(directive, key));
    let expires_later = || {
        let expires =
            headers.get(EXPIRES).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        expires.is_some_and(|time| seconds(time) > now)
    };
    let may_be_kept = lasts("s-maxage")
        || front.cache.is_some()
        || front.is_present && (lasts("max-age") || expires_later());
    may_be_kept && !says("private") && !says("no-store")
}

/// A cache may have to read the page, as it does for ESI, and then knows only the coding that it has had so far.
pub fn must_keep_coding(headers: &HeaderMap, front: FrontSigns, stays_shared: bool) -> bool {
    front.cache.is_some() || front.is_present && stays_shared || headers.contains_key(SURROGATE_CONTROL)
}

/// Says who may keep a page that has a panel.
pub fn describe_sharing(headers: &mut HeaderMap, stays_shared: bool, request: &PageRequest) {
    if !stays_shared {
        make_private(headers);
    } else if is_vary_obeyed(request.front) {
        vary_on(headers, FETCH_MODE);
    }
}

/// Keeps the form of a shared page that a script or a frame gets from taking the place of the one with the panel.
pub fn keep_apart_from_panel(headers: &mut HeaderMap, request: &PageRequest) {
    describe_sharing(headers, request.has_script_mode && is_vary_obeyed(request.front), request);
}

fn is_vary_obeyed(front: FrontSigns) -> bool {
    front.cache.is_none_or(|cache| cache == Cache::ObeysVary)
}

/// Keeps a response out of shared caches, and has the browser ask again each time.
pub fn make_private(headers: &mut HeaderMap) {
    let says = |directive| has_member(headers, CACHE_CONTROL, directive);
    let caching = match (says("no-store"), says("no-transform")) {
        (false, false) => "private, no-cache",
        (true, false) => "private, no-cache, no-store",
        (false, true) => "private, no-cache, no-transform",
        (true, true) => "private, no-cache, no-store, no-transform",
    };
    // This directive switches on a cache's ESI processing, without which the page is broken.
    let esi = members(headers, SURROGATE_CONTROL).find(|directive| directive.starts_with("content="));
    let esi = esi.and_then(|content| format!("no-store, {content}").try_into().ok());
    remove_where(headers, |name| is_for_cdn(name) || name == EXPIRES);
    headers.extend(esi.map(|esi| (SURROGATE_CONTROL, esi)));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
}

pub fn drop_description_of_bytes(headers: &mut HeaderMap) {
    #[rustfmt::skip]
    let describes_bytes = |name: &HeaderName| matches!(name.as_str(),
        "content-length" | "content-encoding" | "etag" | "last-modified" | "accept-ranges" | "content-digest"
        | "repr-digest" | "unencoded-digest" | "digest" | "content-md5" | "use-as-dictionary");
    remove_where(headers, describes_bytes);
}

/// Drops what described the origin's bytes, and names the coding of the new ones.
pub fn describe_rewritten(headers: &mut HeaderMap, coding: Coding, coding_was_chosen: bool) {
    drop_description_of_bytes(headers);
    if coding != Coding::Identity {
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static(coding.name()));
    }
    if coding_was_chosen {
        vary_on(headers, "Accept-Encoding");
    }
}

pub fn vary_on(headers: &mut HeaderMap, name: &'static str) {
    if !headers.contains_key(VARY) {
        headers.insert(VARY, HeaderValue::from_static(name));
    } else if !has_member(headers, VARY, name) && !has_member(headers, VARY, "*") {
        // One line, since some caches read only the first.
        let merged = members(headers, VARY).chain([name]).collect::<Vec<_>>().join(", ");
        headers.insert(VARY, merged.try_into().unwrap_or(HeaderValue::from_static("*")));
    }
}
