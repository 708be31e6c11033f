//! Runs the crawler: makes its requests, publishes its catalogs and saves its survey.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::crawler::{Crawler, Hint, MinedPages, Review, Task, Unsaved};
use super::fetch::{FetchError, Fetcher, Wanted};
use super::pace::Stint;
use super::scope::Scope;
use super::survey_file::SurveyFile;
use super::{Catalog, Policy, discover, robots, sitemap};
use crate::base::clock::now;
use crate::base::store;
use crate::identity::hosts::SiteHosts;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::proxy::Origin;

/// After a review, the keeper does no other for this many times as long as it took, or for the
/// smaller number if a page has been withdrawn or edited.
const REVIEW_REST_FACTOR: u32 = 30;
const EDIT_REST_FACTOR: u32 = 2;
/// How often an idle keeper looks whether anything is due, and how often while a review is waiting.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const REVIEW_PAUSE: Duration = Duration::from_millis(20);
/// What a page declares, such as its canonical address, takes a few fetches after its own.
const FETCHES_FROM_RECHECK: usize = 8;

/// What the rest of the program tells the keeper.
pub enum Message {
    Hint(Hint),
    Mined(MinedPages),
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
    file: SurveyFile,
    publish: Box<dyn FnMut(Catalog) + Send>,
    last_review: Stint,
}

impl Keeper {
    /// Publishes the stored catalog before it returns.
    pub fn new(file: PathBuf, setup: Setup, publish: impl FnMut(Catalog) + Send + 'static) -> Self {
        let file = SurveyFile::new(file);
        let mut keeper = Self {
            crawler: Crawler::new(file.load_or_start_anew(), setup.policy.clone()),
            fetcher: Fetcher::new(setup.origin.clone(), setup.host_override.clone()),
            setup,
            file,
            publish: Box::new(publish),
            last_review: Stint::since(Instant::now()),
        };
        keeper.review();
        keeper
    }

    /// Starts again from the stored survey, after a panic that may have left the one in memory unsound.
    pub fn recover(&mut self) {
        self.crawler = Crawler::new(self.file.load_or_start_anew(), self.setup.policy.clone());
    }

    /// Does what is due and makes one fetch, or else waits for up to a second.
    pub async fn work(&mut self, inbox: &mut mpsc::Receiver<Message>) {
        // Visitors may send hints as fast as they are taken.
        for _ in 0..inbox.len() {
            if let Ok(message) = inbox.try_recv() {
                self.receive(message);
            }
        }
        self.review_if_due();
        if self.file.is_save_due(self.crawler.unsaved) {
            self.save();
        }
        if self.fetch_next().await {
            return;
        }
        self.fetcher.close_idle();
        let pause = if self.crawler.next_review(now()) <= Review::Soon { REVIEW_PAUSE } else { IDLE_PAUSE };
        let pace = &self.fetcher.pace;
        let turns =
            [pace.ready_for_urgent_at(), pace.ready_at()].into_iter().filter(|turn| *turn > Instant::now());
        let wake = turns.fold(Instant::now() + pause, Instant::min);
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
            let Some(task) = self.crawler.next_task(now()) else { break };
            if timeout_at(deadline, self.run(task)).await.is_err() {
                break;
            }
            if !self.crawler.awaits_recheck(page.key()) {
                fetches_left -= 1;
            }
        }
        self.review();
    }

    pub fn review_if_due(&mut self) {
        let rest_factor = match self.crawler.next_review(now()) {
            Review::AtOnce => EDIT_REST_FACTOR,
            Review::Soon => REVIEW_REST_FACTOR,
            Review::At(_) => return,
        };
        if self.last_review.is_rested(rest_factor, Instant::now()) {
            self.review();
        }
    }

    /// Saves the survey, if it has changed.
    pub fn save(&mut self) {
        if self.crawler.unsaved != Unsaved::Nothing && self.file.save(&self.crawler.survey) {
            self.crawler.unsaved = Unsaved::Nothing;
        }
    }

    /// Leaves the file to another process, until [`Self::resume`].
    pub fn pause(&mut self) {
        self.crawler.pause();
    }

    pub fn resume(&mut self) {
        self.crawler.resume();
    }

    pub fn file(&self) -> &Path {
        &self.file.path
    }

    /// Whether enough time has passed since the last review to take up another process's file.
    pub fn is_rested(&self) -> bool {
        self.last_review.is_rested(EDIT_REST_FACTOR * 4, Instant::now())
    }

    /// Publishes the survey that another process has put in the file.
    pub fn reload(&mut self) {
        match store::load(&self.file.path) {
            Ok(Some(survey)) => self.crawler.survey = survey,
            Ok(None) => {}
            Err(fault) => tracing::error!("{fault}"),
        }
        self.review();
    }

    fn review(&mut self) {
        let started = Instant::now();
        (self.publish)(self.crawler.review(now()));
        self.last_review = Stint::since(started);
    }

    /// Returns false if nothing is due, or the origin must be left to rest.
    async fn fetch_next(&mut self) -> bool {
        let pace = &self.fetcher.pace;
        let task = if pace.ready_at() <= Instant::now() {
            self.crawler.next_task(now())
        } else if pace.ready_for_urgent_at() <= Instant::now() {
            self.crawler.next_urgent_task(now())
        } else {
            None
        };
        let Some(task) = task else { return false };
        self.run(task).await;
        true
    }

    /// Makes one request, or a few in a row.
    async fn run(&mut self, task: Task) {
        let fetcher = &mut self.fetcher;
        match task {
            Task::LearnAddress => {
                let scope = self.learn_address().await;
                self.crawler.take_address(scope, self.setup.public_url.is_some());
            }
            Task::Robots(scope) => {
                let text = robots::fetch(fetcher, &scope).await;
                self.crawler.take_robots(&scope, text, now());
                fetcher.pace.crawl_delay = self.crawler.survey.robots().crawl_delay();
            }
            Task::Sitemap(scope, location, validator) => {
                let wanted = Wanted::File(sitemap::MAX_BYTES);
                let answer = fetcher.follow(&scope, location.clone(), wanted, validator.as_ref()).await;
                self.crawler.take_sitemap(&scope, location, answer, now());
            }
            Task::Page(scope, page, validator) => {
                let answer = fetcher.get(&scope.site, &page, Wanted::Html, validator.as_ref()).await;
                self.crawler.take_page(&scope, &page, answer, now());
            }
            Task::ErrorPage { scope, page, made_up } => {
                let answer = fetcher.get(&scope.site, &made_up, Wanted::Html, None).await;
                self.crawler.take_error_page(&page, answer.ok().and_then(|answer| answer.title()).as_deref());
            }
            Task::Door(scope) => {
                let answer = fetcher.knock(&scope).await;
                self.crawler.take_door(&answer, now());
            }
            Task::PageAtDoor(scope, page) => {
                let answer = fetcher.get_as_visitor(&scope.site, &page, false).await;
                self.crawler.take_page_at_door(&page, answer, now());
            }
            Task::CompareHost(scope, address, pages) => {
                let is_same = is_same_site(fetcher, &scope.site, &address, &pages).await;
                self.crawler.take_comparison(&address, is_same.ok(), now());
            }
        }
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

/// Whether `other` has all the pages, and three quarters of them under the same title. Some titles hold the host or the time.
async fn is_same_site(
    fetcher: &mut Fetcher,
    own: &SiteUrl,
    other: &SiteUrl,
    pages: &[(Page, String)],
) -> Result<bool, FetchError> {
    let mut different = 0;
    for (page, known_title) in pages {
        let title = fetcher.get(other, page, Wanted::Html, None).await?.title();
        // The page may have been edited since the catalog read it.
        if title.as_ref() != Some(known_title)
            && title != fetcher.get(own, page, Wanted::Html, None).await?.title()
        {
            different += 1;
            if title.is_none() || different * 4 > pages.len() {
                return Ok(false);
            }
        }
    }
    Ok(true)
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
