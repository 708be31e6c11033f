//! Conditional requests (RFC 9110, section 13). A 304 must keep neither an old panel nor a copy from
//! before there was one, and everything else keeps its 304s.

use std::fmt::Write;

use http::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue};

use super::decide::{Plan, foresee};
use super::record::Outcome;
use super::{NoPanel, PageRequest, Site, caching, trails};
use crate::catalog::Validator;
use crate::identity::page::hex_byte;
use crate::message::fields::value;
use crate::rewrite::PlaceFound;

const TAG_PREFIX: &str = "W/\"awars-";

/// The entity tag of a page with a panel. It holds the origin's own validator, so that nothing need be remembered.
#[derive(Debug, PartialEq)]
pub(super) struct PanelTag {
    pub digest: u64,
    pub stays_shared: bool,
    pub origin: Validator,
}

/// The visitor has the panel that they would get now, and the origin is being asked about the page.
pub(super) struct Revalidation {
    tag: PanelTag,
    outcome: Outcome,
}

impl PanelTag {
    pub fn set(&self, headers: &mut HeaderMap) {
        let sharing = if self.stays_shared { 's' } else { 'p' };
        let kind = if matches!(self.origin, Validator::Tag(_)) { 't' } else { 'd' };
        let mut text = format!("{TAG_PREFIX}{:016x}{sharing}{kind}", self.digest);
        for byte in self.origin.condition().1 {
            let _ = write!(text, "{byte:02x}");
        }
        text.push('"');
        headers.extend(HeaderValue::try_from(text).ok().map(|tag| (ETAG, tag)));
    }

    fn parse(tag: &[u8]) -> Option<Self> {
        let (digest, rest) =
            tag.strip_prefix(TAG_PREFIX.as_bytes())?.strip_suffix(b"\"")?.split_at_checked(16)?;
        let [sharing, kind, digits @ ..] = rest else { return None };
        let bytes = digits.chunks(2).map(hex_byte).collect::<Option<_>>()?;
        Some(Self {
            digest: u64::from_str_radix(str::from_utf8(digest).ok()?, 16).ok()?,
            stays_shared: *sharing == b's',
            origin: if *kind == b't' { Validator::Tag(bytes) } else { Validator::Date(bytes) },
        })
    }
}

impl Revalidation {
    pub fn stays_shared(&self) -> bool {
        self.tag.stays_shared
    }

    /// Gives the origin's 304 the headers that the page had, and returns what the visitor now sees.
    pub fn finish(self, request: &PageRequest, headers: &mut HeaderMap) -> Outcome {
        caching::drop_description_of_bytes(headers);
        caching::describe_sharing(headers, self.tag.stays_shared, request);
        self.tag.set(headers);
        self.outcome
    }
}

pub(super) fn is_conditional(headers: &HeaderMap) -> bool {
    headers.contains_key(IF_NONE_MATCH) || headers.contains_key(IF_MODIFIED_SINCE)
}

/// Leaves in the request only the conditions under which a 304 is right.
pub(super) fn translate(
    site: &Site,
    request: &PageRequest,
    headers: &mut HeaderMap,
) -> Option<Box<Revalidation>> {
    let mut snapshot = site.snapshot(request);
    let tag = PanelTag::parse(value(headers, IF_NONE_MATCH));
    if tag.is_none() && !snapshot.is_known_to_take_panel() {
        return None;
    }
    let mut plan = |stays_shared| -> Result<Plan, NoPanel> {
        snapshot.visit = trails::so_far(site, request, &snapshot, stays_shared);
        foresee(request, &snapshot, stays_shared)
    };
    let Some(tag) = tag else {
        // Only the response will tell whether the panel follows the visit or the page alone.
        if [true, false].into_iter().any(|stays_shared| {
            plan(stays_shared).is_ok_and(|plan| plan.lacks_links().is_none() || site.settings.panel.log_only)
        }) {
            drop_conditions(headers);
        }
        return None;
    };
    drop_conditions(headers);
    let plan = plan(tag.stays_shared).ok().filter(Plan::shows_links)?;
    let outcome = plan.into_outcome(PlaceFound::default(), &snapshot);
    let (name, condition) = tag.origin.condition();
    let is_same_panel = matches!(outcome, Outcome::Panel { digest, .. } if digest == tag.digest);
    headers.insert(name, HeaderValue::from_bytes(condition).ok().filter(|_| is_same_panel)?);
    Some(Box::new(Revalidation { tag, outcome }))
}

fn drop_conditions(headers: &mut HeaderMap) {
    headers.remove(IF_NONE_MATCH);
    headers.remove(IF_MODIFIED_SINCE);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_tag_gives_back_what_was_put_in(digest: u64, stays_shared: bool, is_date: bool, bytes: Vec<u8>) {
            let origin = if is_date { Validator::Date(bytes.into()) } else { Validator::Tag(bytes.into()) };
            let tag = PanelTag { digest, stays_shared, origin };
            let mut headers = HeaderMap::new();
            tag.set(&mut headers);
            prop_assert_eq!(PanelTag::parse(value(&headers, ETAG)), Some(tag));
        }
    }
}
