//! The `ident` field of the proxy's own log, which says who asked.

use super::line::HEX;
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;
use crate::message::purpose::Purpose;

/// Starts a person's `ident` field, and is the version of that field's format.
const PERSON_PREFIX: &[u8] = b"v1.";
/// Version 2 also names the page at which the visit began. Only a line that must do so has it.
const BRANCH_PREFIX: &[u8] = b"v2.";
/// Ends either if the page was among the links in the panel that it was reached from.
const PROMPTED_SUFFIX: &[u8] = b".p";
const MARKERS: [(Ident, &[u8]); 5] = [
    (Ident::Robot, b"robot"),
    (Ident::Prefetch, b"prefetch"),
    (Ident::Fragment, b"fragment"),
    (Ident::Frame, b"frame"),
    (Ident::OtherHost, b"other-host"),
];

/// Who a logged request was: a person viewing a page, or why it is no such view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ident {
    Person(VisitorId),
    Robot,
    Prefetch,
    Fragment,
    Frame,
    OtherHost,
}

/// What the field says of how a person reached the page.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Approach {
    /// It was by one of the panel's links.
    pub is_prompted: bool,
    /// The visit began at this page, which several people had and which is logged under another visit.
    pub branched_from: Option<PageKey>,
}

impl Ident {
    /// The ident of a request whose purpose makes it no page view. `None` if it may be one.
    pub fn of_purpose(purpose: Purpose) -> Option<Self> {
        match purpose {
            Purpose::Page | Purpose::Swap => None,
            Purpose::Prefetch => Some(Self::Prefetch),
            Purpose::Frame => Some(Self::Frame),
            Purpose::Fragment => Some(Self::Fragment),
        }
    }

    /// Reads a field that the proxy wrote. `None` for any other server's.
    pub(super) fn parse(field: &[u8]) -> Option<(Self, Approach)> {
        if let Some((ident, _)) = MARKERS.iter().find(|(_, marker)| *marker == field) {
            return Some((*ident, Approach::default()));
        }
        let number = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let unmarked = field.strip_suffix(PROMPTED_SUFFIX).unwrap_or(field);
        let (visitor, branched_from) = match unmarked.strip_prefix(PERSON_PREFIX) {
            Some(digits) => (digits, None),
            None => {
                let (digits, rest) = unmarked.strip_prefix(BRANCH_PREFIX)?.split_at_checked(16)?;
                (digits, Some(PageKey::from_bits(number(rest.strip_prefix(b".")?)?)))
            }
        };
        let approach = Approach { is_prompted: unmarked.len() < field.len(), branched_from };
        Some((Self::Person(VisitorId(number(visitor)?)), approach))
    }

    pub(super) fn write(self, approach: Approach, out: &mut Vec<u8>) {
        let digits = |number: u64| (0..16).rev().map(move |digit| HEX[(number >> (digit * 4)) as usize & 15]);
        let Self::Person(VisitorId(id)) = self else {
            let marker = MARKERS.iter().find(|(marked, _)| *marked == self);
            return out.extend_from_slice(marker.map_or(b"-", |(_, marker)| marker));
        };
        out.extend_from_slice(if approach.branched_from.is_some() { BRANCH_PREFIX } else { PERSON_PREFIX });
        out.extend(digits(id));
        if let Some(page) = approach.branched_from {
            out.push(b'.');
            out.extend(digits(page.bits()));
        }
        if approach.is_prompted {
            out.extend_from_slice(PROMPTED_SUFFIX);
        }
    }
}
