//! The `ident` field of the proxy's own log, which says who asked.

use super::line::HEX;
use crate::identity::visitor::VisitorId;
use crate::message::purpose::Purpose;

/// Starts a person's `ident` field, and is the version of that field's format.
const PERSON_PREFIX: &[u8] = b"v1.";
/// Ends it if the page was among the links in the visitor's last panel.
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

impl Ident {
    /// The ident of a request whose purpose makes it no page view. `None` if it may be one.
    pub fn of_purpose(purpose: Purpose) -> Option<Self> {
        match purpose {
            Purpose::Page => None,
            Purpose::Prefetch => Some(Self::Prefetch),
            Purpose::Frame => Some(Self::Frame),
            Purpose::Fragment => Some(Self::Fragment),
        }
    }

    /// Reads a field that the proxy wrote, and whether the view was prompted. `None` for any other server's.
    pub(super) fn parse(field: &[u8]) -> Option<(Self, bool)> {
        let Some(person) = field.strip_prefix(PERSON_PREFIX) else {
            return MARKERS.iter().find(|(_, marker)| *marker == field).map(|(ident, _)| (*ident, false));
        };
        let digits = person.strip_suffix(PROMPTED_SUFFIX).unwrap_or(person);
        let id = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        Some((Self::Person(VisitorId(id)), digits.len() < person.len()))
    }

    pub(super) fn write(self, prompted: bool, out: &mut Vec<u8>) {
        if let Self::Person(VisitorId(id)) = self {
            out.extend_from_slice(PERSON_PREFIX);
            out.extend((0..16).rev().map(|digit| HEX[(id >> (digit * 4)) as usize & 15]));
        } else if let Some((_, marker)) = MARKERS.iter().find(|(marked, _)| *marked == self) {
            out.extend_from_slice(marker);
        }
        if prompted {
            out.extend_from_slice(PROMPTED_SUFFIX);
        }
    }
}
