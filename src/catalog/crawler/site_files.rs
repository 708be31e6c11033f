//! What the site says about itself: its address, its robots.txt and its sitemaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::queue::Cause;
use super::{Crawler, Review, State, Task};
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::fetch::{Answer, FetchError, Validator};
use crate::catalog::scope::Scope;
use crate::catalog::survey::{MAX_PAGES, Sitemap};
use crate::catalog::{Blockage, sitemap};
use crate::identity::page::{Page, PageKey};

/// How soon a sitemap, or a robots.txt of which there is a copy, is tried again after a failure.
const RETRY_INTERVAL: Seconds = 600;
const MAX_SITEMAPS: usize = 1000;
/// Sitemaps may fill this much, so that there is always room for pages that people visit.
const MAX_MAPPED_PAGES: usize = MAX_PAGES * 3 / 4;
/// Where more dates than this change at once, and most of a sitemap's, they only tell when it was written.
const MAX_DATES_CHANGED: usize = 10;

impl Crawler {
    pub fn take_address(&mut self, learned: Result<Scope, FetchError>, has_public_url: bool) {
        let scope = match learned {
            Ok(scope) => scope,
            Err(fault) => return self.set_blockage(Some(Blockage::FrontPage(fault))),
        };
        if self.survey.site.as_ref().is_some_and(|site| *site != scope.site) {
            self.survey.forget_address();
        } else if self.policy.crawl && !self.survey.crawled {
            self.survey.expire_pages();
        }
        // A restart is how an owner asks for another look at these.
        self.survey.expire_site_files();
        self.survey.door.reset(has_public_url);
        self.survey.site = Some(scope.site.clone());
        self.survey.crawled = self.policy.crawl;
        self.state = State::Crawling(scope);
        self.set_blockage(None);
    }

    pub fn take_robots(&mut self, scope: &Scope, text: Result<Vec<u8>, FetchError>, now: Seconds) {
        match text {
            Ok(text) => {
                let is_changed = self.survey.robots.as_ref() != Some(&text);
                let is_news = is_changed || self.is_blocked() || self.survey.robots_due == Due::Untried;
                self.survey.robots = Some(text);
                self.survey.robots_due = Due::At(now + RECHECK_INTERVAL);
                self.robots_failures = 0;
                if is_changed {
                    self.withhold_all_pages();
                    self.note_edit();
                }
                if is_news {
                    self.relist_sitemaps(scope);
                    self.set_blockage(None);
                }
            }
            Err(fault) => {
                // The last copy serves meanwhile (RFC 9309, section 2.4), so that rechecks go on.
                let pause = match self.survey.robots {
                    Some(_) => RETRY_INTERVAL,
                    None => (1 << self.robots_failures.min(7)) / 2,
                };
                self.robots_failures = self.robots_failures.saturating_add(1);
                self.survey.robots_due = Due::At(now + pause);
                self.set_blockage(Some(Blockage::Robots(fault)));
            }
        }
    }

    pub(super) fn sitemap_task(&self, scope: &Scope, now: Seconds) -> Option<Task> {
        let (location, sitemap) =
            self.survey.sitemaps.iter().find(|(_, sitemap)| sitemap.due.has_come(now))?;
        Some(Task::Sitemap(scope.clone(), location.clone(), sitemap.validator.clone()))
    }

    pub fn take_sitemap(
        &mut self,
        scope: &Scope,
        location: Page,
        answer: Result<Answer, FetchError>,
        now: Seconds,
    ) {
        self.watch.sitemaps_checked = now;
        let known = self.survey.sitemaps.entry(location.clone()).or_default();
        let was_untried = known.due == Due::Untried;
        known.due = Due::At(now + if answer.is_ok() { RECHECK_INTERVAL } else { RETRY_INTERVAL });
        match answer {
            Ok(Answer::Found { headers, body: Some(file) }) => {
                self.take_locations(scope, location, sitemap::parse(&file), Validator::of(&headers), now);
            }
            Ok(Answer::Unchanged(_)) | Err(_) => {}
            Ok(_) => self.take_locations(scope, location, sitemap::Locations::default(), None, now),
        }
        if was_untried {
            self.note_change();
        }
    }

    fn take_locations(
        &mut self,
        scope: &Scope,
        location: Page,
        found: sitemap::Locations,
        validator: Option<Validator>,
        now: Seconds,
    ) {
        let url = |text: &String| scope.site.url().join(text).ok();
        let mut pages = Vec::new();
        let mut redated = Vec::new();
        for (text, &date) in found.pages.iter().zip(&found.dates) {
            let Some(page) = url(text).and_then(|url| scope.page_of(&url)) else { continue };
            let Some(entry) = self.survey.enter(&page, MAX_MAPPED_PAGES, now) else { continue };
            pages.push(page.key());
            if std::mem::replace(&mut entry.last_modified, date) != date && entry.finding.is_some() {
                redated.push(page.key());
            }
        }
        if redated.len() > MAX_DATES_CHANGED.max(pages.len() / 2) {
            redated.clear();
        }
        let children = found.sitemaps.iter().filter_map(url).filter_map(|url| scope.page_on_host(&url));
        let children = children.take(MAX_SITEMAPS).collect();
        let new = Sitemap { due: Due::At(now + RECHECK_INTERVAL), validator, pages, children };
        let old = self.survey.sitemaps.remove(&location).unwrap_or_default();
        let moved = if old.pages.is_empty() { Vec::new() } else { in_one_only(&old.pages, &new.pages) };
        let is_changed = old.pages != new.pages || old.children != new.children;
        self.survey.sitemaps.insert(location, new);
        if is_changed {
            self.relist_sitemaps(scope);
            self.note_change();
        }
        for page in moved.into_iter().chain(redated) {
            self.look_soon(page, Cause::Changed);
        }
    }

    /// Keeps the sitemaps that robots.txt leads to, or else the conventional one.
    fn relist_sitemaps(&mut self, scope: &Scope) {
        let robots = self.survey.robots();
        let named =
            robots.sitemaps().iter().filter_map(|url| scope.page_on_host(&scope.site.url().join(url).ok()?));
        let mut pending: Vec<Page> = named.collect();
        if pending.is_empty() {
            let conventional = Page::parse(format!("{}sitemap.xml", scope.site.prefix()));
            pending.extend(conventional.filter(|page| robots.allows(page)));
        }
        let mut kept: BTreeMap<Page, Sitemap> = BTreeMap::new();
        while let Some(location) = pending.pop() {
            if kept.len() < MAX_SITEMAPS && !kept.contains_key(&location) {
                let sitemap = self.survey.sitemaps.remove(&location).unwrap_or_default();
                pending.extend(sitemap.children.iter().cloned());
                kept.insert(location, sitemap);
            }
        }
        self.survey.sitemaps = kept;
    }

    /// Nothing more is fetched until a review has applied the new rules.
    fn withhold_all_pages(&mut self) {
        for entry in self.survey.pages.values_mut() {
            entry.attention.is_fetchable = false;
        }
    }

    fn set_blockage(&mut self, blockage: Option<Blockage>) {
        self.blockage = blockage.map(Arc::new);
        self.review_by(Review::Soon);
    }
}

/// The pages that have joined or left a sitemap.
fn in_one_only(old: &[PageKey], new: &[PageKey]) -> Vec<PageKey> {
    let [old, new] = [old, new].map(|pages| pages.iter().copied().collect::<HashSet<_>>());
    old.symmetric_difference(&new).copied().collect()
}
