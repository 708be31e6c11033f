//! Prepared pages: the work done on a body, kept for the next time the origin sends the same bytes.
//!
//! The origin is always asked, and an entry is used only if its bytes equal the new ones. So no
//! URL or validator is trusted, and nobody can be sent a page that was meant for someone else.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::locate::Verdict;
use super::whole::{Analysed, Content};
use super::{Format, Placement};
use crate::message::coding::Coding;

const CAPACITY_BYTES: u64 = 64 << 20;
const REMEMBERED_SIGHTINGS: usize = 20_000;
const SAMPLE_BYTES: usize = 256;
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub struct PreparedPages {
    hasher: foldhash::fast::RandomState,
    /// Digests of bodies seen once. Most pages that differ each time never get further.
    sightings: Cache<u64, ()>,
    /// By a digest of samples from the body, which is quicker to take.
    pages: Cache<u64, Arc<Prepared>, BySize>,
}

struct Prepared {
    wire: Box<[u8]>,
    variant: Variant,
    placement: Placement,
    verdict: Verdict,
    deflated: Option<Arc<Deflated>>,
}

/// Everything besides the bytes and the placement that an entry depends on: coding, charset, and whether gzip goes out.
type Variant = (Coding, Option<&'static encoding_rs::Encoding>, bool);

#[derive(Clone)]
struct BySize;

impl Weighter<u64, Arc<Prepared>> for BySize {
    fn weight(&self, _: &u64, page: &Arc<Prepared>) -> u64 {
        let deflated = page.deflated.as_ref().map_or(0, |deflated| deflated.head.len() + deflated.tail.len());
        (page.wire.len() + deflated + 256) as u64
    }
}

impl Default for PreparedPages {
    fn default() -> Self {
        Self {
            hasher: Default::default(),
            sightings: Cache::new(REMEMBERED_SIGHTINGS),
            pages: Cache::with_weighter(128, CAPACITY_BYTES, BySize),
        }
    }
}

impl PreparedPages {
    /// `None` if the page is too large to decode in one piece.
    pub fn get_or_analyse(&self, wire: &Bytes, format: Format, placement: &Placement) -> Option<Analysed> {
        let analyse = || Analysed::new(wire, format, placement);
        let as_gzip = format.accepted.has(Coding::Gzip);
        if !as_gzip && format.coding != Coding::Identity {
            return analyse();
        }
        let variant = (format.coding, format.charset, as_gzip);
        let sample = |third: usize| {
            &wire[wire.len().saturating_sub(SAMPLE_BYTES) * third / 3..][..SAMPLE_BYTES.min(wire.len())]
        };
        let digest = self.hasher.hash_one((wire.len(), [0, 1, 2, 3].map(sample), variant));
        let is_same = |page: &Arc<Prepared>| {
            page.variant == variant && page.placement == *placement && *page.wire == **wire
        };
        if let Some(page) = self.pages.get(&digest).filter(is_same) {
            let content =
                page.deflated.clone().map_or_else(|| Content::Plain(wire.clone()), Content::Deflated);
            return Some(Analysed { verdict: page.verdict.clone(), content });
        }
        let mut page = analyse()?;
        let sighting = self.hasher.hash_one((&**wire, variant));
        if self.sightings.remove(&sighting).is_none() {
            self.sightings.insert(sighting, ());
        } else {
            let mut deflated = None;
            if let (Ok(spot), Content::Plain(plain), true) = (&page.verdict, &page.content, as_gzip) {
                let prepared = Arc::new(Deflated::new(plain, spot.offset).ok()?);
                (page.content, deflated) = (Content::Deflated(prepared.clone()), Some(prepared));
            }
            self.pages.insert(
                digest,
                Arc::new(Prepared {
                    wire: (**wire).into(),
                    variant,
                    placement: placement.clone(),
                    verdict: page.verdict.clone(),
                    deflated,
                }),
            );
        }
        Some(page)
    }
}

/// A page deflated in two independent halves, which make one gzip member with anything between.
pub struct Deflated {
    /// The gzip header and the first half, ending on a byte boundary.
    head: Bytes,
    head_crc: crc32fast::Hasher,
    tail: Bytes,
    tail_crc: crc32fast::Hasher,
    length: usize,
}

impl Deflated {
    fn new(page: &[u8], offset: usize) -> io::Result<Self> {
        let (head, tail) = page.split_at(offset);
        let crc = |bytes| {
            let mut crc = crc32fast::Hasher::new();
            crc.update(bytes);
            crc
        };
        let mut encoder = DeflateEncoder::new(GZIP_HEADER.to_vec(), Compression::new(7));
        encoder.write_all(head)?;
        encoder.flush()?;
        let deflated_head = Bytes::copy_from_slice(encoder.get_ref());
        encoder.reset(Vec::new())?;
        encoder.write_all(tail)?;
        let deflated_tail = Bytes::copy_from_slice(&encoder.finish()?);
        Ok(Self {
            head: deflated_head,
            head_crc: crc(head),
            tail: deflated_tail,
            tail_crc: crc(tail),
            length: page.len(),
        })
    }

    /// The fragment goes in stored blocks (RFC 1951, section 3.2.4). That costs no time, and its
    /// size tells nothing about the rest of the page.
    pub fn around(&self, fragment: &[u8]) -> Vec<Bytes> {
        let mut middle = Vec::with_capacity(fragment.len() + 16);
        for block in fragment.chunks(u16::MAX.into()) {
            let length = block.len() as u16;
            middle.push(0);
            middle.extend([length, !length].iter().flat_map(|half| half.to_le_bytes()));
            middle.extend_from_slice(block);
        }
        let mut crc = self.head_crc.clone();
        crc.update(fragment);
        crc.combine(&self.tail_crc);
        let trailer_start = middle.len();
        middle.extend(
            [crc.finalize(), (self.length + fragment.len()) as u32]
                .iter()
                .flat_map(|word| word.to_le_bytes()),
        );
        let mut middle = Bytes::from(middle);
        let trailer = middle.split_off(trailer_start);
        vec![self.head.clone(), middle, self.tail.clone(), trailer]
    }
}
