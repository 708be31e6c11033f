//! Runs the crawler: makes its requests, publishes its catalogs and saves its survey.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::crawler::{Crawler, Hint, Review, Task};
use super::fetch::{FetchError, Fetcher, Wanted};
use super::pace::DutyCycle;
use super::scope::Scope;
use super::{Catalog, Policy, SiteGraph, discover, robots, sitemap};
use crate::base::clock::now;
use crate::base::store;
use crate::identity::hosts::SiteHosts;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::proxy::Origin;

/// After a review or a save, the keeper does no other for this many times as long as it took.
const REVIEW_REST_FACTOR: u32 = 30;
const SAVE_REST_FACTOR: u32 = 90;
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const FAILED_SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// How often an idle keeper looks whether anything is due, and how often while a review is waiting.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const REVIEW_PAUSE: Duration = Duration::from_millis(20);
/// What a page declares, such as its canonical address, takes a few fetches after its own.
const FETCHES_FROM_RECHECK: usize = 5;

/// What the rest of the program tells the keeper.
pub enum Message {
    Hint(Hint),
    /// The pages in the mined logs, the most visited first.
    Mined(Vec<Page>),
    Reconfigure(Box<Setup>),
}

/// Where and what the catalog fetches.
#[derive(Clone)]
pub struct Setup {
    pub origin: Arc<Origin>,
    pub host_override: Option<HeaderValue>,
    pub public_url: Option<SiteUrl>,
    pub hosts: SiteHosts,
    pub policy: Policy,
}

pub struct Keeper {
    crawler: Crawler,
    fetcher: Fetcher,
    setup: Setup,
    file: PathBuf,
    publish: Box<dyn Fn(Catalog, SiteGraph) + Send>,
    reviewing: DutyCycle,
    saving: DutyCycle,
}

impl Keeper {
    /// Publishes the stored catalog before it returns.
    pub fn new(file: PathBuf, setup: Setup, publish: impl Fn(Catalog, SiteGraph) + Send + 'static) -> Self {
        let survey =
            store::load(&file).inspect_err(|fault| tracing::warn!("{fault}. The catalog starts anew"));
        let mut keeper = Self {
            crawler: Crawler::new(survey.ok().flatten().unwrap_or_default(), setup.policy.clone()),
            fetcher: Fetcher::new(setup.origin.clone(), setup.host_override.clone()),
            setup,
            file,
            publish: Box::new(publish),
            reviewing: DutyCycle::new(REVIEW_REST_FACTOR, Instant::now()),
            saving: DutyCycle::new(SAVE_REST_FACTOR, Instant::now()),
        };
        keeper.review();
        keeper
    }

    /// Does what is due and makes one fetch, or else waits for up to a second.
    pub async fn work(&mut self, inbox: &mut mpsc::Receiver<Message>) {
        while let Ok(message) = inbox.try_recv() {
            self.receive(message);
        }
        self.review_if_due();
        if self.saving.is_rested(Instant::now()) {
            self.save();
        }
        let wake = if self.fetcher.ready_at() > Instant::now() {
            self.fetcher.ready_at().min(Instant::now() + IDLE_PAUSE)
        } else if self.fetch_next().await {
            return;
        } else if self.crawler.next_review(now()) <= Review::Soon {
            Instant::now() + REVIEW_PAUSE
        } else {
            Instant::now() + IDLE_PAUSE
        };
        tokio::select! {
            () = sleep_until(wake) => {}
            Some(message) = inbox.recv() => self.receive(message),
        }
    }

    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Hint(hint) => self.crawler.take_hint(hint, now()),
            Message::Mined(pages) => self.crawler.take_mined_pages(&pages, now()),
            Message::Reconfigure(setup) => {
                if !self.setup.is_same_as(&setup) {
                    self.crawler.restart(setup.policy.clone());
                }
                self.fetcher.origin = setup.origin.clone();
                self.fetcher.host_override = setup.host_override.clone();
                self.setup = *setup;
            }
        }
    }

    /// Fetches what it takes to give `page` a fresh verdict, and saves nothing.
    pub async fn look_into(&mut self, page: &Page, patience: Duration) {
        let deadline = Instant::now() + patience;
        self.crawler.take_hint(Hint::Recheck(page.clone()), now());
        let mut fetches_left = FETCHES_FROM_RECHECK;
        while fetches_left > 0 && Instant::now() < deadline && !self.crawler.is_blocked() {
            self.crawler.make_queue(now());
            if timeout_at(deadline, self.fetch_next()).await != Ok(true) {
                break;
            }
            if !self.crawler.awaits_recheck(page.key()) {
                fetches_left -= 1;
            }
        }
        self.review();
    }

    pub fn review_if_due(&mut self) {
        match self.crawler.next_review(now()) {
            Review::AtOnce => self.review(),
            Review::Soon if self.is_rested() => self.review(),
            Review::Soon | Review::At(_) => {}
        }
    }

    /// Saves the survey, if it has changed.
    pub fn save(&mut self) {
        if !self.crawler.has_unsaved_changes {
            return;
        }
        let started = Instant::now();
        let saved =
            store::save(&self.file, &self.crawler.survey).inspect_err(|fault| tracing::error!("{fault}"));
        self.crawler.has_unsaved_changes = saved.is_err();
        self.saving.worked(
            started,
            Instant::now(),
            if saved.is_ok() { SAVE_INTERVAL } else { FAILED_SAVE_INTERVAL },
        );
    }

    /// Leaves the file to another process, until [`Self::resume`].
    pub fn pause(&mut self) {
        self.crawler.pause();
    }

    pub fn resume(&mut self) {
        self.crawler.resume();
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether the rest after the last review is over.
    pub fn is_rested(&self) -> bool {
        self.reviewing.is_rested(Instant::now())
    }

    /// Publishes the survey that another process has put in the file.
    pub fn reload(&mut self) {
        match store::load(&self.file) {
            Ok(Some(survey)) => self.crawler.survey = survey,
            Ok(None) => {}
            Err(fault) => tracing::error!("{fault}"),
        }
        self.review();
    }

    fn review(&mut self) {
        let started = Instant::now();
        let catalog = self.crawler.review(now());
        let graph = SiteGraph::new(&catalog, &self.crawler.survey);
        (self.publish)(catalog, graph);
        self.reviewing.worked(started, Instant::now(), Duration::ZERO);
    }

    /// Makes one request, or a few in a row. Returns false if none is due.
    async fn fetch_next(&mut self) -> bool {
        match self.crawler.next_task(now()) {
            None => return false,
            Some(Task::LearnAddress) => {
                let scope = self.learn_address().await;
                self.crawler.take_address(scope);
            }
            Some(Task::Robots(scope)) => {
                let text = robots::fetch(&mut self.fetcher, &scope).await;
                self.crawler.take_robots(&scope, text, now());
            }
            Some(Task::Sitemap(scope, location)) => {
                let answer =
                    self.fetcher.follow(&scope, location.clone(), Wanted::File(sitemap::MAX_BYTES)).await;
                self.crawler.take_sitemap(&scope, location, answer, now());
            }
            Some(Task::Page(scope, page)) => {
                let answer = self.fetcher.get(&scope.site, &page, Wanted::Html).await;
                self.crawler.take_page(&scope, &page, answer, now());
            }
        }
        true
    }

    async fn learn_address(&mut self) -> Result<Scope, FetchError> {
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
        Ok(Scope { site, hosts: self.setup.hosts.clone(), origin: self.setup.origin.primary().url.clone() })
    }
}

impl Setup {
    fn is_same_as(&self, other: &Self) -> bool {
        self.origin.endpoints().eq(other.origin.endpoints())
            && self.host_override == other.host_override
            && self.public_url == other.public_url
            && self.hosts == other.hosts
            && self.policy == other.policy
    }
}
