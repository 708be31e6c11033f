//! What each of the origin's answers changes in the survey.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Crawler, RETRY_INTERVAL, Review, State};
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::fetch::{Answer, FetchError};
use crate::catalog::scope::Scope;
use crate::catalog::survey::{Finding, MAX_PAGES, Sitemap};
use crate::catalog::{Blockage, NotListed, inspect, sitemap};
use crate::identity::page::Page;
use crate::message::fields::is_attachment;

const MAX_SITEMAPS: usize = 1000;
/// Sitemaps and crawled links may fill this much, so that there is always room for pages that people visit.
const MAX_MAPPED_PAGES: usize = MAX_PAGES * 3 / 4;
const MAX_CRAWLED_PAGES: usize = MAX_PAGES / 2;
/// A page that fails is tried again after twice this time, which doubles up to ten times.
const FAILURE_PAUSE: Seconds = 5;

impl Crawler {
    pub fn take_address(&mut self, learned: Result<Scope, FetchError>) {
        let scope = match learned {
            Ok(scope) => scope,
            Err(fault) => return self.set_blockage(Some(Blockage::FrontPage(fault))),
        };
        let has_moved = self.survey.site.as_ref() != Some(&scope.site);
        if has_moved || self.policy.crawl && !self.survey.crawled {
            self.survey.expire_pages();
        }
        // A restart is how an owner asks for another look at these.
        self.survey.expire_site_files();
        self.survey.site = Some(scope.site.clone());
        self.survey.crawled = self.policy.crawl;
        self.state = State::Crawling(scope);
        self.set_blockage(None);
    }

    pub fn take_robots(&mut self, scope: &Scope, text: Result<Vec<u8>, FetchError>, now: Seconds) {
        match text {
            Ok(text) => {
                self.survey.robots = Some(text);
                self.survey.robots_due = Due::At(now + RECHECK_INTERVAL);
                self.relist_sitemaps(scope);
                self.set_blockage(None);
            }
            Err(fault) => {
                // The last copy serves meanwhile (RFC 9309, section 2.4), so that rechecks go on.
                if self.survey.robots.is_some() {
                    self.survey.robots_due = Due::At(now + RETRY_INTERVAL);
                }
                self.set_blockage(Some(Blockage::Robots(fault)));
            }
        }
    }

    pub fn take_sitemap(
        &mut self,
        scope: &Scope,
        location: Page,
        answer: Result<Answer, FetchError>,
        now: Seconds,
    ) {
        let found = match answer {
            Ok(Answer::Found { body: Some(file), .. }) => sitemap::parse(&file),
            Ok(_) => sitemap::Locations::default(),
            Err(_) => {
                self.survey.sitemaps.entry(location).or_default().due = Due::At(now + RETRY_INTERVAL);
                return;
            }
        };
        let urls = |urls: Vec<String>| urls.into_iter().filter_map(|url| scope.site.url().join(&url).ok());
        let pages = urls(found.pages)
            .filter_map(|url| scope.page_of(&url))
            .filter_map(|page| self.survey.enter(&page, MAX_MAPPED_PAGES, now).map(|_| page.key()))
            .collect();
        let children =
            urls(found.sitemaps).filter_map(|url| scope.page_on_host(&url)).take(MAX_SITEMAPS).collect();
        self.survey
            .sitemaps
            .insert(location, Sitemap { due: Due::At(now + RECHECK_INTERVAL), pages, children });
        self.relist_sitemaps(scope);
        // The queue may hold pages that were only in this sitemap.
        self.queue.clear();
    }

    pub fn take_page(
        &mut self,
        scope: &Scope,
        page: &Page,
        answer: Result<Answer, FetchError>,
        now: Seconds,
    ) {
        self.has_unsaved_changes = true;
        let entry = &mut self.survey.pages[&page.key()];
        let Ok(answer) = answer else {
            entry.failures = entry.failures.saturating_add(1);
            entry.due = Due::At(now + (FAILURE_PAUSE << entry.failures.min(10)));
            return self.review_by(Review::Soon);
        };
        let (finding, links) = read_answer(answer, page, scope);
        let is_changed = entry.finding.as_ref() != Some(&finding);
        let review = if is_changed && entry.finding.is_some() && !matches!(finding, Finding::Html(_)) {
            Review::AtOnce
        } else if is_changed || entry.due == Due::Untried {
            Review::Soon
        } else {
            Review::At(now + RECHECK_INTERVAL)
        };
        entry.checked = now;
        entry.due = Due::At(now + RECHECK_INTERVAL);
        entry.failures = 0;
        self.review_by(review);
        self.enter_named_pages(&finding, &links, now);
        self.survey.pages[&page.key()].finding = Some(finding);
    }

    /// Enters the pages that a page declares and, with `crawl`, those that it links to.
    fn enter_named_pages(&mut self, finding: &Finding, links: &[Page], now: Seconds) {
        let known = self.survey.pages.len();
        let declared = match finding {
            Finding::Redirect(target) => target.iter().collect(),
            Finding::Html(content) => content.canonical.iter().chain(&content.next).collect(),
            Finding::Refused(_) => Vec::new(),
        };
        for page in declared {
            self.survey.enter(page, MAX_PAGES, now);
        }
        if self.policy.crawl {
            for page in links {
                self.survey.enter(page, MAX_CRAWLED_PAGES, now);
            }
        }
        if self.survey.pages.len() > known {
            self.review_by(Review::Soon);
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
        self.note_change();
    }

    fn set_blockage(&mut self, blockage: Option<Blockage>) {
        self.blockage = blockage.map(Arc::new);
        self.review_by(Review::Soon);
    }
}

/// Returns the finding, and the pages that a crawl may go on to.
fn read_answer(answer: Answer, page: &Page, scope: &Scope) -> (Finding, Vec<Page>) {
    let finding = match (answer, scope.site.url_of(page)) {
        (Answer::Found { headers, body: Some(body) }, Some(url)) if !is_attachment(&headers) => {
            return inspect::inspect(&body, &headers, &url, scope);
        }
        (Answer::Found { .. }, _) => Finding::Refused(NotListed::NotHtml),
        (Answer::Redirect(target), _) => Finding::Redirect(target.and_then(|url| scope.page_of(&url))),
        (Answer::Refused(status), _) => Finding::Refused(NotListed::Status(status.as_u16())),
    };
    (finding, Vec::new())
}
