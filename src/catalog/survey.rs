//! What the crawler has seen of a site. It is stored, and each catalog is made from it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::due::Due;
use super::robots::Robots;
use super::status::NotListed;
use super::version_1;
use crate::base::clock::Seconds;
use crate::base::store::{self, Stored};
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::message::directives::Directives;

pub const MAX_PAGES: usize = 400_000;

#[derive(Default, Serialize)]
pub struct Survey {
    pub(super) site: Option<SiteUrl>,
    /// Whether the pages were fetched with `crawl` on, and so their links have entries.
    pub(super) crawled: bool,
    /// The text of robots.txt. Until it is known, nothing else is fetched.
    pub(super) robots: Option<Vec<u8>>,
    pub(super) robots_due: Due,
    pub(super) sitemaps: BTreeMap<Page, Sitemap>,
    pub(super) pages: IndexMap<PageKey, SurveyedPage, foldhash::fast::RandomState>,
}

impl Stored for Survey {
    const KIND: &str = "catalog";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<version_1::Survey, _>];
}

#[derive(Default, Serialize)]
pub(super) struct Sitemap {
    pub due: Due,
    pub pages: Vec<PageKey>,
    /// The sitemaps that it lists or redirects to.
    pub children: Vec<Page>,
}

#[derive(Serialize)]
pub(super) struct SurveyedPage {
    pub page: Page,
    /// A person has loaded it as a page, so fetching it does nothing new to the site.
    pub visited: bool,
    pub finding: Option<Finding>,
    pub first_seen: Seconds,
    pub checked: Seconds,
    pub due: Due,
    /// Fetches in a row that gave no verdict.
    pub failures: u8,
    /// When it was last, or will next be, fetched because a visitor's response contradicted it.
    #[serde(skip)]
    pub doubted: Option<Seconds>,
    /// Its place in the model, the most visited first.
    #[serde(skip)]
    pub rank: Option<u32>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) enum Finding {
    Html(Box<Content>),
    /// It holds the target, if that is on this site.
    Redirect(Option<Page>),
    Refused(NotListed),
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(super) struct Content {
    pub title: String,
    pub headings: Vec<String>,
    pub description: String,
    pub image: Option<Page>,
    pub language: Option<String>,
    pub canonical: Option<Page>,
    pub directives: Directives,
    /// A digest of the page's password forms, if it has any.
    pub password_forms: Option<u64>,
    /// Same-site links that make a page findable.
    pub links: Vec<PageKey>,
    pub next: Vec<Page>,
    /// Digests of the words that its paragraphs use most, the commonest first.
    pub keywords: Vec<u32>,
}

impl SurveyedPage {
    fn new(page: Page, now: Seconds) -> Self {
        Self {
            page,
            visited: false,
            finding: None,
            first_seen: now,
            checked: 0,
            due: Due::Untried,
            failures: 0,
            doubted: None,
            rank: None,
        }
    }

    pub fn content(&self) -> Option<&Content> {
        match &self.finding {
            Some(Finding::Html(content)) => Some(content),
            _ => None,
        }
    }
}

impl Survey {
    /// The page's entry, which is made if there are fewer than `limit`.
    pub(super) fn enter(&mut self, page: &Page, limit: usize, now: Seconds) -> Option<&mut SurveyedPage> {
        let has_room = self.pages.len() < limit;
        match self.pages.entry(page.key()) {
            indexmap::map::Entry::Occupied(entry) => Some(entry.into_mut()),
            indexmap::map::Entry::Vacant(entry) => {
                has_room.then(|| entry.insert(SurveyedPage::new(page.clone(), now)))
            }
        }
    }

    pub(super) fn front_page(&self) -> Option<Page> {
        self.site.as_ref().map(SiteUrl::front_page)
    }

    /// Undoes what a clock that ran ahead has written, which would put off the next checks.
    pub(super) fn forget_future(&mut self, now: Seconds) {
        let mend = |time: &mut Seconds| {
            if Due::is_too_far_ahead(*time, now) {
                *time = now;
            }
        };
        self.robots_due.forget_future(now);
        for sitemap in self.sitemaps.values_mut() {
            sitemap.due.forget_future(now);
        }
        for entry in self.pages.values_mut() {
            entry.due.forget_future(now);
            entry.doubted.take_if(|time| Due::is_too_far_ahead(*time, now));
            mend(&mut entry.checked);
            mend(&mut entry.first_seen);
        }
    }

    /// Has robots.txt and the sitemaps fetched again.
    pub(super) fn expire_site_files(&mut self) {
        self.robots_due = Due::Untried;
        for sitemap in self.sitemaps.values_mut() {
            sitemap.due = Due::Untried;
        }
    }

    /// Keeps every page's verdict, but has it checked again.
    pub(super) fn expire_pages(&mut self) {
        for entry in self.pages.values_mut().filter(|entry| !entry.due.is_urgent()) {
            entry.due = Due::Untried;
        }
    }

    pub(super) fn robots(&self) -> Robots {
        self.robots.as_deref().map_or_else(Robots::unknown, Robots::new)
    }
}
