//! Insertion into a page that has arrived whole.

use std::sync::Arc;

use bytes::Bytes;

use super::locate::{Unsuitable, Verdict};
use super::prepared::Deflated;
use super::{Format, Placement, Supplier, shortcut};
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::message::coding::encode::encode_whole;

const MAX_DECODED_BYTES: usize = 4 << 20;

pub struct Analysed {
    pub verdict: Verdict,
    pub content: Content,
}

pub enum Content {
    Plain(Bytes),
    Deflated(Arc<Deflated>),
}

impl Analysed {
    /// `None` if the page is too large, or its compressed stream stops early.
    pub fn new(wire: &Bytes, format: Format, placement: &Placement) -> Option<Self> {
        let page = match format.coding {
            Coding::Identity => wire.clone(),
            coding => match decode_whole(coding, wire, MAX_DECODED_BYTES) {
                Ok(decoded) => decoded.complete.then_some(decoded.bytes)?.into(),
                Err(_) => {
                    return Some(Self {
                        verdict: Err(Unsuitable::Undecodable),
                        content: Content::Plain(Bytes::new()),
                    });
                }
            },
        };
        Some(Self {
            verdict: shortcut::locate(&page, placement, format.charset),
            content: Content::Plain(page),
        })
    }

    /// The page with the fragment in it, in pieces for one vectored write.
    pub fn splice(self, format: Format, supplier: Supplier) -> Option<(Coding, Vec<Bytes>)> {
        let fragment =
            supplier(self.verdict.as_ref().map(|spot| &spot.facts).map_err(|&unsuitable| unsuitable))?;
        let offset = self.verdict.ok()?.offset;
        match (self.content, format.accepted.cheapest()) {
            (Content::Deflated(page), _) => Some((Coding::Gzip, page.around(&fragment))),
            (Content::Plain(page), Coding::Identity) => {
                Some((Coding::Identity, vec![page.slice(..offset), fragment.into(), page.slice(offset..)]))
            }
            (Content::Plain(page), coding) => {
                let spliced = [&page[..offset], &fragment, &page[offset..]].concat();
                Some((coding, vec![encode_whole(coding, &spliced).ok()?.into()]))
            }
        }
    }
}
