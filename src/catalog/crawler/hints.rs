//! What visitors, the owner and the model tell the crawler.

use serde::{Deserialize, Serialize};

use super::{Crawler, Review};
use crate::base::clock::Seconds;
use crate::catalog::due::Due;
use crate::catalog::survey::MAX_PAGES;
use crate::identity::page::{Page, PageKey};

/// Visitors can have one page fetched no more often than this.
const DOUBT_INTERVAL: Seconds = 60;
const MAX_LEADS: usize = 1000;

/// A reason to look at one page. Replicas pass these to each other, so the layout is part of that of Redis.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Hint {
    /// A person has loaded this page, coming from that one.
    Visited { page: Page, referrer: Option<PageKey> },
    /// A visitor's response contradicts the page's verdict.
    Doubt(PageKey),
    /// The owner wants the page fetched now.
    Recheck(Page),
}

impl Crawler {
    pub fn take_hint(&mut self, hint: Hint, now: Seconds) {
        match hint {
            Hint::Visited { page, referrer } => self.note_visit(&page, referrer, now),
            Hint::Doubt(page) => self.doubt(page, now),
            Hint::Recheck(page) => self.recheck(&page, now),
        }
    }

    /// Takes the pages in the mined logs, the most visited first.
    pub fn take_mined_pages(&mut self, pages: &[Page], now: Seconds) {
        for entry in self.survey.pages.values_mut() {
            entry.rank = None;
        }
        for (page, rank) in pages.iter().zip(0..) {
            self.mark_visited(page, now);
            if let Some(entry) = self.survey.pages.get_mut(&page.key()) {
                entry.rank = Some(rank);
            }
        }
    }

    /// Whether a page still waits for the fetch that a hint asked for.
    pub fn awaits_recheck(&self, page: PageKey) -> bool {
        self.survey.pages.get(&page).is_some_and(|entry| entry.due.is_urgent())
    }

    fn note_visit(&mut self, page: &Page, referrer: Option<PageKey>, now: Seconds) {
        if self.mark_visited(page, now)
            && self.leads.len() < MAX_LEADS
            && let Some(referrer) = referrer.or_else(|| Some(self.survey.front_page()?.key()))
        {
            self.leads.push((page.key(), referrer));
        }
    }

    fn doubt(&mut self, page: PageKey, now: Seconds) {
        let Some(entry) = self.survey.pages.get_mut(&page) else { return };
        if entry.due.has_come(now + DOUBT_INTERVAL) {
            return;
        }
        let time = entry.doubted.map_or(now, |last| now.max(last + DOUBT_INTERVAL));
        entry.doubted = Some(time);
        entry.due = Due::Urgent(time);
        self.review_by(Review::At(time));
    }

    fn recheck(&mut self, page: &Page, now: Seconds) {
        self.mark_visited(page, now);
        if let Some(entry) = self.survey.pages.get_mut(&page.key()) {
            entry.doubted = None;
            entry.due = Due::Urgent(now);
        }
        self.review_by(Review::Soon);
    }

    /// Returns whether that was news.
    fn mark_visited(&mut self, page: &Page, now: Seconds) -> bool {
        let Some(entry) = self.survey.enter(page, MAX_PAGES, now).filter(|entry| !entry.visited) else {
            return false;
        };
        entry.visited = true;
        self.note_change();
        true
    }
}
