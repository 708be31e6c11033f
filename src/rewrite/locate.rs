//! Finds the offset at which a fragment belongs, or why a body must be left alone.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use encoding_rs::Encoding;
use lol_html::MemorySettings;
use lol_html::send::HtmlRewriter;

use super::candidates::Candidates;
use super::findings::{self, Shared, WRAPPER};
use super::placement::{PlaceFound, Placement};
use crate::base::sync::lock;

/// Parses as a tag only where a fragment would too.
const PROBE: &[u8] = b"<awars-end>";
const BOM: &[u8] = "\u{feff}".as_bytes();
const DOCTYPE: &[u8] = b"<!doctype html";
/// After an unfinished tag, lol_html copies all of the next piece that it is given.
const FEED_BYTES: usize = 4 << 10;
const MAX_PARSER_BYTES: usize = 8 << 20;

/// What the page says, as far as it has been read, that the fragment may depend on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub language: Option<String>,
    pub has_base: bool,
    pub has_password_field: bool,
    /// The content security policies in its meta tags.
    pub policies: Vec<String>,
    pub place: PlaceFound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsuitable {
    NotADocument,
    Encoding,
    Amp,
    Frameset,
    Noindex,
    OptedOut,
    /// The page ends inside a tag, comment, script or the like.
    Unclosed,
    TooComplex,
    Undecodable,
    CutShort,
    /// The parser panicked.
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spot {
    pub offset: usize,
    pub facts: Facts,
}

pub type Verdict = Result<Spot, Unsuitable>;

type Sink = Box<dyn FnMut(&[u8]) + Send>;

pub struct Locator {
    parser: HtmlRewriter<'static, Sink>,
    findings: Shared,
    /// Bytes that the parser has finished with, wrapper included.
    settled: Arc<AtomicUsize>,
    fed: usize,
    /// The body's first bytes after any byte-order mark and white space.
    lead: Vec<u8>,
    bom_bytes: usize,
    charset: Option<&'static Encoding>,
    has_chosen_place: bool,
}

impl Locator {
    pub fn new(placement: &Placement, charset: Option<&'static Encoding>) -> Self {
        let (settings, findings) = findings::watch(placement);
        let memory = MemorySettings::new().with_max_allowed_memory_usage(MAX_PARSER_BYTES);
        // Strict mode refuses ambiguous markup, which matters to a sanitiser and not here.
        let settings = settings.with_strict(false).with_memory_settings(memory);
        let settled = Arc::new(AtomicUsize::new(0));
        let counter = settled.clone();
        let sink: Sink = Box::new(move |bytes| {
            counter.fetch_add(bytes.len(), Relaxed);
        });
        let mut locator = Self {
            parser: HtmlRewriter::new(settings, sink),
            findings,
            settled,
            fed: 0,
            lead: Vec::new(),
            bom_bytes: 0,
            charset,
            has_chosen_place: placement.chosen.is_some(),
        };
        locator.parse(WRAPPER);
        locator
    }

    /// Reads more of the page. After a verdict, the locator is spent.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Option<Verdict> {
        if let Err(unsuitable) = self.read_lead(bytes) {
            return Some(Err(unsuitable));
        }
        while !bytes.is_empty() {
            // A piece ends at the deadline, so that the verdict does not depend on the chunks.
            let room = self.bytes_to_deadline().unwrap_or(FEED_BYTES).min(FEED_BYTES);
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            bytes = rest;
            self.fed += piece.len();
            let mut verdict = self.parse(piece);
            if verdict.is_none() && self.bytes_to_deadline() == Some(0) {
                verdict = self.stop_looking_ahead();
            }
            if verdict.is_some() {
                return verdict;
            }
        }
        None
    }

    /// Takes a learned place that has been passed, or gives it up if the owner's place may yet come.
    pub fn stop_looking_ahead(&mut self) -> Option<Verdict> {
        let mut findings = lock(&self.findings);
        if !self.has_chosen_place {
            return findings.take_candidate();
        }
        if findings.candidates.best().is_some() {
            findings.candidates = Candidates::default();
        }
        None
    }

    /// The verdict on a page that ended without one.
    pub fn finish(mut self) -> Verdict {
        if !lock(&self.findings).is_document {
            return Err(Unsuitable::NotADocument);
        }
        if let Some(verdict) = lock(&self.findings).take_candidate() {
            return verdict;
        }
        let verdict = self.parse(PROBE);
        let at_end = |verdict: &Verdict| verdict.as_ref().is_ok_and(|spot| spot.offset == self.fed);
        verdict.filter(at_end).unwrap_or(Err(Unsuitable::Unclosed))
    }

    /// The fragment's place is known not to lie before this offset.
    pub fn settled(&self) -> usize {
        let parsed = self.settled.load(Relaxed).saturating_sub(WRAPPER.len());
        lock(&self.findings).candidates.earliest().map_or(parsed, |earliest| earliest.min(parsed))
    }

    /// Whether the last thing fed was the page's first `<body>` tag.
    pub fn is_at_body_start(&self) -> bool {
        lock(&self.findings).body_start == Some(self.fed)
    }

    fn bytes_to_deadline(&self) -> Option<usize> {
        lock(&self.findings).candidates.deadline().map(|deadline| deadline.saturating_sub(self.fed))
    }

    fn parse(&mut self, piece: &[u8]) -> Option<Verdict> {
        match catch_unwind(AssertUnwindSafe(|| self.parser.write(piece))) {
            Ok(Ok(())) => None,
            // A handler stops the parser with an error. Any other error is its memory limit.
            Ok(Err(_)) => Some(lock(&self.findings).verdict.take().unwrap_or(Err(Unsuitable::TooComplex))),
            Err(_) => Some(Err(Unsuitable::Failed)),
        }
    }

    fn read_lead(&mut self, bytes: &[u8]) -> Result<(), Unsuitable> {
        for (&byte, at) in bytes.iter().zip(self.fed..) {
            if self.lead.len() == DOCTYPE.len() {
                break;
            } else if at == self.bom_bytes && BOM.get(at) == Some(&byte) {
                self.bom_bytes += 1;
            } else if !self.lead.is_empty() {
                self.lead.push(byte);
                lock(&self.findings).is_document |= self.lead.eq_ignore_ascii_case(DOCTYPE);
            } else if !byte.is_ascii_whitespace() {
                // A byte-order mark outranks the header, which outranks a meta tag.
                let has_bom = self.bom_bytes == BOM.len();
                if matches!(byte, 0xfe | 0xff)
                    || !has_bom && self.charset.is_some_and(|named| !named.is_ascii_compatible())
                {
                    return Err(Unsuitable::Encoding);
                } else if byte != b'<' {
                    return Err(Unsuitable::NotADocument);
                }
                lock(&self.findings).encoding_is_known = has_bom || self.charset.is_some();
                self.lead.push(byte);
            }
        }
        Ok(())
    }
}
