//! Follows the site's editors, without becoming a load on the origin however many signs of an edit there are.

use std::cmp::Reverse;

use super::queue::Cause;
use super::{Crawler, Review};
use crate::base::allowance::Allowance;
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::reach::seeds;
use crate::catalog::survey::SurveyedPage;
use crate::identity::page::PageKey;

/// Visitors can have one page fetched no more often than this.
const MIN_INTERVAL: Seconds = 60;
/// An origin may take a moment to empty its own page cache after an edit.
const SETTLING_TIME: Seconds = 2;
/// After an edit, at most this many pages are read again: those that were last shown.
const MAX_SWEPT_PAGES: usize = 300;
/// Sitemaps are read again no faster than this.
const MAPPED_PAGES_PER_SECOND: usize = 200;

pub(super) struct Watch {
    pub sitemaps_checked: Seconds,
    sitemaps: Look,
    start_pages: Look,
    sweeps: Allowance,
    shown_pages: Allowance,
    referrers: Allowance,
    pub hosts: Allowance,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            sitemaps_checked: 0,
            sitemaps: Look { wanted_from: None, allowance: Allowance::new(3, 45) },
            start_pages: Look { wanted_from: None, allowance: Allowance::new(2, 30) },
            sweeps: Allowance::new(10, 600),
            shown_pages: Allowance::new(30, 3),
            referrers: Allowance::new(20, 10),
            hosts: Allowance::new(16, 30),
        }
    }
}

/// Work that is done once for any number of reasons, as soon as its allowance lets it.
struct Look {
    wanted_from: Option<Seconds>,
    allowance: Allowance,
}

impl Look {
    fn want(&mut self, from: Seconds) {
        self.wanted_from = Some(self.wanted_from.map_or(from, |earlier| earlier.min(from)));
    }

    fn starts(&mut self, now: Seconds) -> bool {
        self.wanted_from.take_if(|from| *from <= now && self.allowance.take(now)).is_some()
    }
}

impl Crawler {
    pub(super) fn note_signed_in_write(&mut self, now: Seconds) {
        self.watch.sitemaps.want(now + SETTLING_TIME);
        self.watch.start_pages.want(now + SETTLING_TIME);
    }

    pub(super) fn note_shown(&mut self, page: PageKey, now: Seconds) {
        if self.watch.sitemaps_checked + MIN_INTERVAL <= now {
            self.watch.sitemaps.want(now);
        }
        let Some(entry) = self.survey.pages.get_mut(&page) else { return };
        entry.attention.shown = now;
        let is_stale = entry.checked + MIN_INTERVAL <= now && entry.failures == 0 && entry.due != Due::Soon;
        if is_stale && self.watch.shown_pages.take(now) {
            self.look_soon(page, Cause::Shown);
        }
    }

    /// An unknown page may be new, and have been put in a sitemap or linked since those were read.
    pub(super) fn note_unknown_page(&mut self, page: PageKey, referrer: Option<PageKey>, now: Seconds) {
        self.watch.sitemaps.want(now);
        let referrer = referrer.and_then(|referrer| self.survey.pages.get(&referrer));
        let Some(source) = referrer.filter(|entry| entry.content().is_some()).or(self.survey.landing_page())
        else {
            return;
        };
        let time = now.max(source.checked + MIN_INTERVAL);
        let has_link = source.content().is_some_and(|content| content.links().any(|link| link == page));
        if !has_link && !source.due.has_come(time) && self.watch.referrers.take(now) {
            self.look_at(source.page.key(), time, now);
        }
    }

    /// A visitor's response contradicts what the catalog has.
    pub(super) fn doubt(&mut self, page: PageKey, now: Seconds) {
        let Some(entry) = self.survey.pages.get_mut(&page) else { return };
        let is_listed = entry.is_accepted();
        let attention = &mut entry.attention;
        if entry.due.is_urgent() || attention.doubted.is_some_and(|time| time > now) {
            return;
        }
        // A page that shows visitors one thing and the catalog another would be doubted for ever.
        let interval = MIN_INTERVAL << attention.idle_doubts.saturating_sub(1).min(10);
        let time = attention.doubted.map_or(now, |last| now.max(last + interval));
        attention.doubted = Some(time);
        if is_listed {
            self.make_urgent(page, time);
        } else if !entry.due.has_come(time) {
            self.look_at(page, time, now);
        }
    }

    pub(super) fn start_wanted_looks(&mut self, now: Seconds) {
        let mapped: usize = self.survey.sitemaps.values().map(|sitemap| sitemap.pages.len()).sum();
        let rest = (mapped / MAPPED_PAGES_PER_SECOND) as Seconds;
        if self.watch.sitemaps_checked.abs_diff(now) >= rest && self.watch.sitemaps.starts(now) {
            // It is next due in a day from when it was read, or sooner after a failure.
            if self.robots_failures == 0
                && self.survey.robots_due.has_come(now + RECHECK_INTERVAL - MIN_INTERVAL)
            {
                self.survey.robots_due = Due::At(now + 1);
            }
            for sitemap in self.survey.sitemaps.values_mut() {
                if !sitemap.pages.is_empty() || !sitemap.children.is_empty() {
                    sitemap.due = Due::Soon;
                }
            }
        }
        if self.watch.start_pages.starts(now) {
            let landing = self.survey.landing_page().map(|entry| entry.page.clone());
            for page in seeds(&self.survey, &self.policy).into_iter().chain(landing) {
                self.look_soon(page.key(), Cause::Shown);
            }
            if self.watch.sweeps.take(now) {
                self.sweep();
            } else {
                self.watch.start_pages.want(now + MIN_INTERVAL);
            }
        }
    }

    fn sweep(&mut self) {
        let is_listed = |entry: &&SurveyedPage| entry.is_accepted();
        let mut pages: Vec<_> = (self.survey.pages.values().filter(is_listed))
            .map(|entry| (Reverse(entry.attention.shown), entry.rank(), entry.page.key()))
            .collect();
        pages.sort_unstable();
        for (Reverse(shown), _, page) in pages.into_iter().take(MAX_SWEPT_PAGES) {
            self.look_soon(page, if shown > 0 { Cause::Shown } else { Cause::Sweep });
        }
    }

    fn look_at(&mut self, page: PageKey, time: Seconds, now: Seconds) {
        if time <= now {
            self.look_soon(page, Cause::Changed);
        } else {
            let entry = &mut self.survey.pages[&page];
            entry.due = Due::At(time);
            entry.validator = None;
            self.review_by(Review::At(time));
        }
    }
}
