//! The crawler's requests, and what each answer changes in the survey.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::{Crawler, LEAD_INTERVAL};
use crate::base::clock::{DAY, now};
use crate::catalog::fetch::{Answer, Wanted};
use crate::catalog::scope::Scope;
use crate::catalog::survey::{Finding, MAX_PAGES, Sitemap};
use crate::catalog::{NotListed, discover, inspect, sitemap};
use crate::identity::page::{Page, PageKey};
use crate::message::fields::is_attachment;

const MAX_SITEMAPS: usize = 1000;
/// RFC 9309, section 2.5.
const MAX_ROBOTS_BYTES: usize = 500 << 10;
/// Room that crawled links may fill, so that there is always some for pages that people visit.
const MAX_CRAWLED_PAGES: usize = MAX_PAGES / 2;

impl Crawler {
    /// Makes one request, or a few in a row. False if none is due.
    pub(super) async fn fetch_next(&mut self) -> bool {
        let outcome = match self.scope.clone() {
            None => self
                .settle_address()
                .await
                .map_err(|fault| format!("the origin gives no front page: {fault}")),
            Some(scope) if self.survey.robots_due <= now() => self
                .fetch_robots(&scope)
                .await
                // The last copy serves meanwhile (RFC 9309, section 2.4), so that rechecks go on.
                .inspect_err(|_| {
                    self.survey.robots_due =
                        if self.survey.robots.is_some() { now() + LEAD_INTERVAL } else { 0 }
                })
                .map_err(|fault| format!("the origin gives no robots.txt or 404 for it: {fault}")),
            Some(scope) => {
                let sitemap = self.survey.sitemaps.iter().find(|(_, sitemap)| sitemap.due <= now());
                if let Some(location) = sitemap.map(|(location, _)| location.clone()) {
                    self.fetch_sitemap(&scope, location).await;
                } else if let Some(key) = self.queue.pop() {
                    self.fetch_page(&scope, key).await;
                } else {
                    return false;
                }
                return true;
            }
        };
        (self.blocked, self.review_due) = (outcome.err(), 0);
        true
    }

    async fn settle_address(&mut self) -> Result<(), String> {
        let site = match self.setup.public_url.clone() {
            Some(site) => site,
            None => {
                let site = discover::public_url(&mut self.fetcher).await?;
                tracing::info!(
                    "the site's public address is taken to be {site} (set --public-url if it is not)"
                );
                site
            }
        };
        let crawl = self.setup.policy.crawl;
        if self.survey.site.as_ref() != Some(&site) || crawl && !self.survey.crawled {
            self.survey.expire();
        }
        // A restart is how an owner asks for another look at these.
        self.survey.robots_due = 0;
        self.survey.sitemaps.values_mut().for_each(|sitemap| sitemap.due = 0);
        (self.survey.site, self.survey.crawled) = (Some(site.clone()), crawl);
        self.scope = Some(self.fetcher.scope(site));
        Ok(())
    }

    async fn fetch_robots(&mut self, scope: &Scope) -> Result<(), String> {
        let text =
            match self.fetcher.follow(scope, "/robots.txt".parse()?, Wanted::File(MAX_ROBOTS_BYTES)).await? {
                Answer::Found { body, .. } => body.ok_or("its content coding cannot be read")?,
                // RFC 9309, section 2.3.1.3: no robots.txt allows everything.
                Answer::Redirect(_) | Answer::Refused(_) => Vec::new(),
            };
        (self.survey.robots, self.survey.robots_due) = (Some(text), now() + DAY);
        self.relist_sitemaps(scope);
        Ok(())
    }

    /// Keeps the sitemaps that robots.txt leads to, or else the conventional one.
    fn relist_sitemaps(&mut self, scope: &Scope) {
        let robots = self.survey.robots();
        let named =
            robots.sitemaps().iter().filter_map(|url| scope.page_on_host(&scope.site.url().join(url).ok()?));
        let mut pending: Vec<Page> = named.collect();
        if pending.is_empty() {
            pending.extend(
                Page::parse(format!("{}sitemap.xml", scope.site.prefix())).filter(|page| robots.allows(page)),
            );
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
        self.changed();
    }

    async fn fetch_sitemap(&mut self, scope: &Scope, location: Page) {
        let found = match self.fetcher.follow(scope, location.clone(), Wanted::File(sitemap::MAX_BYTES)).await
        {
            Ok(Answer::Found { body: Some(file), .. }) => sitemap::parse(&file),
            Ok(_) => sitemap::Locations::default(),
            Err(_) => return self.survey.sitemaps.entry(location).or_default().due = now() + LEAD_INTERVAL,
        };
        let urls = |urls: Vec<String>| urls.into_iter().filter_map(|url| scope.site.url().join(&url).ok());
        let pages = urls(found.pages).filter_map(|url| scope.page_of(&url));
        let pages = pages
            .filter_map(|page| self.survey.enter(&page, MAX_PAGES * 3 / 4).map(|_| page.key()))
            .collect();
        let children =
            urls(found.sitemaps).filter_map(|url| scope.page_on_host(&url)).take(MAX_SITEMAPS).collect();
        self.survey.sitemaps.insert(location, Sitemap { due: now() + DAY, pages, children });
        self.relist_sitemaps(scope);
        // The queue may hold pages that were only in this sitemap.
        self.queue.clear();
    }

    async fn fetch_page(&mut self, scope: &Scope, key: PageKey) {
        let Some(page) = self.survey.pages.get(&key).map(|entry| entry.page.clone()) else { return };
        let outcome = self.fetcher.get(&scope.site, &page, Wanted::Html).await.map(|answer| {
            match (answer, scope.site.url_of(&page)) {
                (Answer::Found { headers, body: Some(body) }, Some(url)) if !is_attachment(&headers) => {
                    inspect::inspect(&body, &headers, &url, scope)
                }
                (Answer::Found { .. }, _) => (Finding::Refused(NotListed::NotHtml), Vec::new()),
                (Answer::Redirect(target), _) => {
                    (Finding::Redirect(target.and_then(|url| scope.page_of(&url))), Vec::new())
                }
                (Answer::Refused(status), _) => {
                    (Finding::Refused(NotListed::Status(status.as_u16())), Vec::new())
                }
            }
        });
        let (entry, now) = (&mut self.survey.pages[&key], now());
        self.unsaved = true;
        let Ok((finding, links)) = outcome else {
            entry.failures = entry.failures.saturating_add(1);
            entry.due = now + (5 << entry.failures.min(10));
            return self.changed();
        };
        self.review_due = if entry.due == 0 { 0 } else { self.review_due.min(now + DAY) };
        (entry.checked, entry.due, entry.failures) = (now, now + DAY, 0);
        if entry.finding.as_ref() != Some(&finding) {
            if entry.finding.is_some() && !matches!(finding, Finding::Html(_)) {
                self.review_allowed = Instant::now();
            }
            self.review_due = 0;
        }
        let declared = match &finding {
            Finding::Redirect(target) => target.iter().collect(),
            Finding::Html(content) => content.canonical.iter().chain(&content.next).collect(),
            Finding::Refused(_) => Vec::new(),
        };
        let crawled = links.iter().filter(|_| self.setup.policy.crawl).map(|link| (link, MAX_CRAWLED_PAGES));
        for (page, limit) in declared.into_iter().map(|page| (page, MAX_PAGES)).chain(crawled) {
            let is_new = !self.survey.pages.contains_key(&page.key());
            if self.survey.enter(page, limit).is_some() && is_new {
                self.review_due = 0;
            }
        }
        self.survey.pages[&key].finding = Some(finding);
    }
}
