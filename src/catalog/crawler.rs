//! Keeps the survey up to date, and publishes a catalog whenever that changes something.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::fetch::{Answer, Fetcher, Scope, Wanted};
use super::reach::{Reach, assess};
use super::survey::{Entry, Finding, MAX_PAGES, Sitemap, Survey};
use super::{Catalog, NotListed, Policy, Progress, discover, inspect, sitemap};
use crate::fields::is_attachment;
use crate::page::{Page, PageKey};
use crate::proxy::Origin;
use crate::site_url::SiteUrl;
use crate::store;
use crate::visitor::{DAY, Seconds, now};

/// A time long past, which unlike 0 does not mean that the page was never tried.
const AT_ONCE: Seconds = 1;
const DOUBT_INTERVAL: Seconds = 60;
/// How soon a page is read again for links, when visitors go from it to pages that it lacks.
const LEAD_INTERVAL: Seconds = 600;
const MAX_LEADS: usize = 1000;
const MAX_SITEMAPS: usize = 1000;
/// RFC 9309, section 2.5.
const MAX_ROBOTS_BYTES: usize = 500 << 10;
/// Room that crawled links may fill, so that there is always some for pages that people visit.
const MAX_CRAWLED_PAGES: usize = MAX_PAGES / 2;
/// Reviewing and saving each take at most this share of the time: one part in so many.
const DUTY_CYCLE: u32 = 30;

pub enum Notice {
    /// A person has loaded this page, coming from that one.
    Visited {
        page: Page,
        referrer: Option<PageKey>,
    },
    /// A visitor's response contradicts the page's verdict.
    Doubt(PageKey),
    /// The owner wants the page fetched now.
    Recheck(Page),
    /// The pages in the mined logs, the most visited first.
    Mined(Vec<Page>),
    Reconfigure(Box<Setup>),
}

#[derive(Clone)]
pub struct Setup {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pub public_url: Option<SiteUrl>,
    pub policy: Policy,
}

pub struct Crawler {
    survey: Survey,
    file: PathBuf,
    setup: Setup,
    fetcher: Fetcher,
    /// Known once the site's address is.
    scope: Option<Scope>,
    publish: Box<dyn Fn(Catalog) + Send>,
    /// Pages to fetch, the most urgent last.
    queue: Vec<PageKey>,
    /// Newly visited pages, each with the page that should link to it.
    leads: Vec<(PageKey, PageKey)>,
    blocked: Option<String>,
    /// When the queue must next be made, as a page falls due. 0 after any change.
    review_due: Seconds,
    review_allowed: Instant,
    unsaved: bool,
    save_allowed: Instant,
}

impl Crawler {
    /// Publishes the stored catalog before it returns.
    pub fn new(file: PathBuf, setup: Setup, publish: impl Fn(Catalog) + Send + 'static) -> Self {
        let survey =
            store::load(&file).inspect_err(|fault| tracing::warn!("{fault}. The catalog starts anew"));
        let mut crawler = Self {
            survey: survey.ok().flatten().unwrap_or_default(),
            file,
            fetcher: Fetcher::new(setup.origin.clone(), setup.host_override.clone()),
            setup,
            scope: None,
            publish: Box::new(publish),
            queue: Vec::new(),
            leads: Vec::new(),
            blocked: None,
            review_due: 0,
            review_allowed: Instant::now(),
            unsaved: false,
            save_allowed: Instant::now(),
        };
        crawler.review();
        crawler
    }

    /// Works until `stop`, and then saves the survey.
    pub async fn run(mut self, mut notices: mpsc::Receiver<Notice>, stop: impl Future<Output = ()>) {
        let work = async {
            loop {
                while let Ok(notice) = notices.try_recv() {
                    self.take(notice);
                }
                if self.review_due <= now() && self.review_allowed <= Instant::now() {
                    self.review();
                }
                if self.save_allowed <= Instant::now() {
                    self.save();
                }
                let wake = if self.fetcher.ready_at > Instant::now() {
                    self.fetcher.ready_at
                } else if self.fetch_next().await {
                    continue;
                } else {
                    Instant::now() + Duration::from_millis(if self.review_due == 0 { 20 } else { 1000 })
                };
                tokio::select! {
                    () = sleep_until(wake.min(Instant::now() + Duration::from_secs(1))) => {}
                    Some(notice) = notices.recv() => self.take(notice),
                }
            }
        };
        tokio::select! {
            () = work => {}
            () = stop => {}
        }
        self.save();
    }

    /// Fetches what it takes to give `page` a fresh verdict, and saves nothing. `mined` are the
    /// pages in the model, the most visited first.
    pub async fn look_into(&mut self, page: &Page, mined: Vec<Page>, patience: Duration) {
        let deadline = Instant::now() + patience;
        self.take(Notice::Mined(mined));
        self.take(Notice::Recheck(page.clone()));
        let is_settled =
            |crawler: &Self| crawler.survey.pages.get(&page.key()).is_none_or(|entry| entry.due != AT_ONCE);
        // What the page declares, such as its canonical address, takes a few more.
        let mut spare = 5;
        while spare > 0 && Instant::now() < deadline && self.blocked.is_none() {
            self.review();
            if !tokio::time::timeout_at(deadline, self.fetch_next()).await.unwrap_or(false) {
                break;
            }
            spare -= usize::from(is_settled(self));
        }
        self.review();
    }

    fn take(&mut self, notice: Notice) {
        match notice {
            Notice::Visited { page, referrer } => {
                let root = self.survey.root().map(|root| root.key());
                if self.mark_visited(&page).is_some() && self.leads.len() < MAX_LEADS {
                    self.leads.extend(referrer.or(root).map(|referrer| (page.key(), referrer)));
                }
            }
            Notice::Doubt(key) => {
                let now = now();
                if let Some(entry) =
                    self.survey.pages.get_mut(&key).filter(|entry| entry.due > now + DOUBT_INTERVAL)
                {
                    entry.doubted = now.max(entry.doubted + DOUBT_INTERVAL);
                    entry.due = entry.doubted;
                    self.review_due = self.review_due.min(entry.due);
                }
            }
            Notice::Reconfigure(setup) => {
                let (old, new) = (&self.setup, &*setup);
                let is_same = old.origin.endpoints().eq(new.origin.endpoints())
                    && (&old.host_override, &old.public_url, &old.policy)
                        == (&new.host_override, &new.public_url, &new.policy);
                if !is_same {
                    (self.scope, self.review_due) = (None, 0);
                }
                (self.fetcher.origin, self.fetcher.host_override) =
                    (setup.origin.clone(), setup.host_override.clone());
                self.setup = *setup;
            }
            Notice::Recheck(page) => {
                self.mark_visited(&page);
                self.survey
                    .pages
                    .get_mut(&page.key())
                    .into_iter()
                    .for_each(|entry| (entry.due, entry.doubted) = (AT_ONCE, AT_ONCE));
                self.review_due = 0;
            }
            Notice::Mined(pages) => {
                self.survey.pages.values_mut().for_each(|entry| entry.rank = None);
                for (page, rank) in pages.iter().zip(0..) {
                    self.mark_visited(page);
                    self.survey
                        .pages
                        .get_mut(&page.key())
                        .into_iter()
                        .for_each(|entry| entry.rank = Some(rank));
                }
            }
        }
    }

    /// `None` if that is no news.
    fn mark_visited(&mut self, page: &Page) -> Option<()> {
        self.survey.enter(page, MAX_PAGES).filter(|entry| !entry.visited)?.visited = true;
        self.changed();
        Some(())
    }

    fn changed(&mut self) {
        (self.review_due, self.unsaved) = (0, true);
    }

    /// Makes one request, or a few in a row. False if none is due.
    async fn fetch_next(&mut self) -> bool {
        let outcome = match self.scope.clone() {
            None => self
                .settle_address()
                .await
                .map_err(|fault| format!("the origin gives no front page: {fault}")),
            Some(scope) if self.survey.robots_due <= now() => self
                .fetch_robots(&scope)
                .await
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

    /// Works out what is findable, what to fetch next and what the catalog now says.
    fn review(&mut self) {
        let (started, now) = (Instant::now(), now());
        let mut reach = assess(&mut self.survey, &self.setup.policy);
        if self.survey.pages.len() > MAX_PAGES * 9 / 10 {
            self.forget_strays(&reach);
            reach = assess(&mut self.survey, &self.setup.policy);
        }
        let is_new = |entry: &Entry| entry.due == 0;
        let unfetched = self
            .survey
            .pages
            .values()
            .zip(&reach)
            .filter(|(entry, reach)| reach.fetchable().is_some() && is_new(entry))
            .count();
        if unfetched == 0 {
            self.follow_leads(&reach);
        }
        let mut due = Vec::new();
        self.review_due = now + DAY;
        for ((&key, entry), distance) in
            self.survey.pages.iter().zip(&reach).filter_map(|(page, reach)| Some((page, reach.fetchable()?)))
        {
            if entry.due <= now {
                let is_doubted = entry.doubted > 0 && entry.doubted == entry.due;
                due.push(((!is_doubted, !is_new(entry), entry.rank.unwrap_or(u32::MAX), distance), key));
            } else {
                self.review_due = self.review_due.min(entry.due);
            }
        }
        due.sort_by_key(|&(urgency, _)| urgency);
        self.queue = due.into_iter().rev().map(|(_, key)| key).collect();

        let mut catalog = Catalog::conclude(&self.survey, &reach, &self.setup.policy);
        let is_starting = self.scope.is_none()
            || self.survey.robots_due <= now
            || self.survey.sitemaps.values().any(|sitemap| sitemap.due == 0);
        catalog.progress = match (&self.blocked, unfetched) {
            (Some(fault), _) => Progress::Blocked(fault.clone()),
            _ if is_starting => Progress::Starting,
            (None, 0) => Progress::Complete,
            (None, _) => Progress::Fetching(unfetched),
        };
        (self.publish)(catalog);
        self.review_allowed = Instant::now() + started.elapsed() * DUTY_CYCLE;
    }

    /// A visited page that nothing links to may be new, and linked since its referrer was read.
    fn follow_leads(&mut self, reach: &[Reach]) {
        for (page, referrer) in std::mem::take(&mut self.leads) {
            let is_stray =
                self.survey.pages.get_index_of(&page).is_some_and(|index| reach[index] == Reach::Unlinked);
            if let Some(entry) = self.survey.pages.get_mut(&referrer).filter(|_| is_stray) {
                entry.due = entry.due.min(entry.checked + LEAD_INTERVAL);
            }
        }
    }

    /// Makes room by dropping pages that cannot be listed, except the most visited.
    fn forget_strays(&mut self, reach: &[Reach]) {
        let mut reach = reach.iter();
        let is_popular = |entry: &Entry| entry.rank.is_some_and(|rank| (rank as usize) < MAX_PAGES / 10);
        self.survey
            .pages
            .retain(|_, entry| reach.next().is_some_and(|reach| reach.is_findable()) || is_popular(entry));
    }

    fn save(&mut self) {
        let started = Instant::now();
        if std::mem::take(&mut self.unsaved) {
            let saved = store::save(&self.file, &self.survey).inspect_err(|fault| tracing::error!("{fault}"));
            self.unsaved = saved.is_err();
            let rest = Duration::from_secs(if self.unsaved { 60 } else { 1 });
            self.save_allowed = Instant::now() + rest.max(started.elapsed() * DUTY_CYCLE * 3);
        }
    }
}
