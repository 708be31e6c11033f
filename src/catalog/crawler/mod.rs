//! Keeps the survey up to date, and publishes a catalog whenever that changes something.

mod requests;
mod review;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use http::HeaderValue;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::fetch::Fetcher;
use super::scope::Scope;
use super::survey::{MAX_PAGES, Survey};
use super::{Catalog, Policy};
use crate::base::clock::{DAY, Seconds, now};
use crate::base::store;
use crate::base::sync::lock;
use crate::identity::hosts::SiteHosts;
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::proxy::Origin;

/// A time long past, which unlike 0 does not mean that the page was never tried.
const AT_ONCE: Seconds = 1;
const DOUBT_INTERVAL: Seconds = 60;
/// How soon a page is read again for links, when visitors go from it to pages that it lacks.
const LEAD_INTERVAL: Seconds = 600;
const MAX_LEADS: usize = 1000;
const MAX_RELAYED_TIPS: usize = 256;
/// Reviewing and saving each take at most this share of the time: one part in so many.
const DUTY_CYCLE: u32 = 30;

/// A reason to look at one page.
#[derive(PartialEq, Serialize, Deserialize)]
pub enum Tip {
    /// A person has loaded this page, coming from that one.
    Visited { page: Page, referrer: Option<PageKey> },
    /// A visitor's response contradicts the page's verdict.
    Doubt(PageKey),
    /// The owner wants the page fetched now.
    Recheck(Page),
}

pub enum Notice {
    Tip(Tip),
    /// The pages in the mined logs, the most visited first.
    Mined(Vec<Page>),
    Reconfigure(Box<Setup>),
}

/// While another replica keeps the catalog, the tips that are waiting to be sent to it.
pub type Relay = Arc<Mutex<Option<Vec<Tip>>>>;

#[derive(Clone)]
pub struct Setup {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pub public_url: Option<SiteUrl>,
    pub hosts: SiteHosts,
    pub policy: Policy,
}

pub struct Crawler {
    survey: Survey,
    file: PathBuf,
    setup: Setup,
    fetcher: Fetcher,
    /// Known once the site's address is.
    scope: Option<Scope>,
    publish: Box<dyn Fn(Catalog, super::SiteGraph) + Send>,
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
    /// While another replica keeps the catalog, the time of the file that was last read.
    followed: Option<Option<SystemTime>>,
    /// The latest [`Notice::Mined`], until this replica keeps the catalog.
    mined: Option<Vec<Page>>,
}

impl Crawler {
    /// Publishes the stored catalog before it returns.
    pub fn new(
        file: PathBuf,
        setup: Setup,
        publish: impl Fn(Catalog, super::SiteGraph) + Send + 'static,
    ) -> Self {
        let survey =
            store::load(&file).inspect_err(|fault| tracing::warn!("{fault}. The catalog starts anew"));
        let mut crawler = Self {
            survey: survey.ok().flatten().unwrap_or_default(),
            file,
            fetcher: Fetcher::new(setup.origin.clone(), setup.host_override.clone(), setup.hosts.clone()),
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
            followed: None,
            mined: None,
        };
        crawler.review();
        crawler
    }

    /// Works until `stop`, and then saves the survey.
    pub async fn run(
        mut self,
        mut notices: mpsc::Receiver<Notice>,
        relay: Relay,
        stop: impl Future<Output = ()>,
    ) {
        let work = async {
            loop {
                if lock(&relay).is_some() {
                    self.follow(&mut notices, &relay).await;
                }
                while let Ok(notice) = notices.try_recv() {
                    self.take(notice);
                }
                // Nothing is ever due more than a day ahead, unless the clock has gone back.
                if !(now() + 1..=now() + DAY).contains(&self.review_due)
                    && self.review_allowed <= Instant::now()
                {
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

    /// Fetches nothing, and reads the file again whenever it changes, until the relay is closed.
    async fn follow(&mut self, notices: &mut mpsc::Receiver<Notice>, relay: &Relay) {
        (self.unsaved, self.blocked, self.scope, self.followed) = (false, None, None, Some(None));
        let mut is_following = true;
        while is_following {
            tokio::time::sleep(Duration::from_millis(100)).await;
            is_following = lock(relay).is_some();
            while let Ok(notice) = notices.try_recv() {
                match (notice, &mut *lock(relay)) {
                    (Notice::Tip(tip), Some(tips)) => {
                        if tips.len() < MAX_RELAYED_TIPS && !tips.contains(&tip) {
                            tips.push(tip);
                        }
                    }
                    (Notice::Mined(pages), _) => self.mined = Some(pages),
                    (notice, _) => self.take(notice),
                }
            }
            let modified = Some(self.file.metadata().and_then(|file| file.modified()).ok());
            if self.followed != modified && (self.review_allowed <= Instant::now() || !is_following) {
                self.followed = modified;
                match store::load(&self.file) {
                    Ok(survey) => survey.into_iter().for_each(|survey| self.survey = survey),
                    Err(fault) => tracing::error!("{fault}"),
                }
                self.review();
            } else if self.review_due == 0 && self.review_allowed <= Instant::now() {
                self.review();
            }
        }
        self.followed = None;
        self.mined.take().into_iter().for_each(|pages| self.take(Notice::Mined(pages)));
    }

    /// Fetches what it takes to give `page` a fresh verdict, and saves nothing. `mined` are the
    /// pages in the model, the most visited first.
    pub async fn look_into(&mut self, page: &Page, mined: Vec<Page>, patience: Duration) {
        let deadline = Instant::now() + patience;
        self.take(Notice::Mined(mined));
        self.take(Notice::Tip(Tip::Recheck(page.clone())));
        let is_settled =
            |crawler: &Self| crawler.survey.pages.get(&page.key()).is_none_or(|entry| entry.due != AT_ONCE);
        // What the page declares, such as its canonical address, takes a few more.
        let mut spare = 5;
        while spare > 0 && Instant::now() < deadline && self.blocked.is_none() {
            self.plan();
            if !tokio::time::timeout_at(deadline, self.fetch_next()).await.unwrap_or(false) {
                break;
            }
            spare -= usize::from(is_settled(self));
        }
        self.review();
    }

    fn take(&mut self, notice: Notice) {
        match notice {
            Notice::Tip(Tip::Visited { page, referrer }) => {
                let root = self.survey.root().map(|root| root.key());
                if self.mark_visited(&page).is_some() && self.leads.len() < MAX_LEADS {
                    self.leads.extend(referrer.or(root).map(|referrer| (page.key(), referrer)));
                }
            }
            Notice::Tip(Tip::Doubt(key)) => {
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
                self.fetcher.hosts = new.hosts.clone();
                if !is_same || old.hosts != new.hosts {
                    (self.scope, self.review_due) = (None, 0);
                }
                (self.fetcher.origin, self.fetcher.host_override) =
                    (setup.origin.clone(), setup.host_override.clone());
                self.setup = *setup;
            }
            Notice::Tip(Tip::Recheck(page)) => {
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
