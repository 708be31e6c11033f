//! Notices that a page has been edited, by comparing a few of the copies that visitors get with the catalog's.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};

use super::{Activity, Published};
use crate::base::allowance::Allowance;
use crate::base::clock::Seconds;
use crate::catalog::{self, Hint};
use crate::identity::page::PageKey;
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::message::directives::Directives;

const MAX_SENT_BYTES: usize = 128 << 10;
const MAX_DECODED_BYTES: usize = 1 << 20;
/// Some pages always show visitors something else than the catalog. One difference is reported this often.
const REPORT_INTERVAL: Seconds = 600;

/// The beginning of a page as it was sent.
pub(super) struct Sample {
    page: PageKey,
    directives: Directives,
    content_type: HeaderValue,
    coding: Coding,
    bytes: Vec<u8>,
}

impl Sample {
    /// `directives` are those of the origin's headers, and `sent` the headers that the visitor gets.
    pub fn start(page: PageKey, directives: Directives, sent: &HeaderMap) -> Option<Box<Self>> {
        let content_type = sent.get(CONTENT_TYPE)?.clone();
        Some(Box::new(Self { page, directives, content_type, coding: Coding::of(sent)?, bytes: Vec::new() }))
    }

    /// Returns whether it has room for more.
    pub fn add(&mut self, data: &Bytes) -> bool {
        let room = MAX_SENT_BYTES - self.bytes.len();
        self.bytes.extend_from_slice(&data[..data.len().min(room)]);
        data.len() < room
    }

    fn outline(&self) -> Option<u32> {
        let page = decode_whole(self.coding, &self.bytes, MAX_DECODED_BYTES).ok()?;
        Some(catalog::outline(&page.bytes, self.content_type.as_bytes(), self.directives))
    }
}

/// Reads the samples, away from the threads that serve requests.
pub struct SampleReader {
    published: Arc<Published>,
    activity: Arc<Activity>,
    /// When each page was last reported with this outline, against that one in the catalog.
    reported: HashMap<(PageKey, u32, u32), Seconds>,
    reports: Allowance,
}

impl SampleReader {
    pub fn new(published: Arc<Published>, activity: Arc<Activity>) -> Self {
        Self { published, activity, reported: HashMap::default(), reports: Allowance::new(60, 2) }
    }

    pub fn tick(&mut self, now: Seconds) {
        self.reported.retain(|_, time| time.abs_diff(now) < REPORT_INTERVAL);
        let catalog = self.published.recommender().catalog.clone();
        for sample in self.activity.take_samples() {
            let Some((seen, known)) = sample.outline().zip(catalog.outline(sample.page)) else { continue };
            let difference = (sample.page, seen, known);
            if seen != known && !self.reported.contains_key(&difference) && self.reports.take(now) {
                self.reported.insert(difference, now);
                self.activity.hint(Hint::Doubt(sample.page), now);
            }
        }
    }
}
