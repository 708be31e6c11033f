//! What the crawler has seen of a site. This is the stored form of the catalog.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::status::NotListed;
use crate::base::clock::{DAY, Seconds};
use crate::base::store::{self, Stored};
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::message::directives::Directives;

pub const MAX_PAGES: usize = 400_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub(super) site: Option<SiteUrl>,
    /// Whether the pages were fetched with `crawl` on, and so their links have entries.
    pub(super) crawled: bool,
    /// Until it is known, nothing else is fetched.
    pub(super) robots: Option<Vec<u8>>,
    pub(super) robots_due: Seconds,
    pub(super) sitemaps: BTreeMap<Page, Sitemap>,
    pub(super) pages: IndexMap<PageKey, SurveyedPage, foldhash::fast::RandomState>,
}

impl Stored for Survey {
    const KIND: &str = "catalog";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sitemap {
    pub due: Seconds,
    pub pages: Vec<PageKey>,
    /// The sitemaps that it lists or redirects to.
    pub children: Vec<Page>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SurveyedPage {
    pub page: Page,
    /// A person has loaded it as a page, so fetching it does nothing new to the site.
    pub visited: bool,
    pub finding: Option<Finding>,
    pub first_seen: Seconds,
    pub checked: Seconds,
    /// When to fetch it. 0 until it has been tried under the site's current address.
    pub due: Seconds,
    /// Fetches in a row that gave no verdict.
    pub failures: u8,
    /// When it was last, or will next be, fetched because a visitor's response contradicted it.
    #[serde(skip)]
    pub doubted: Seconds,
    /// Its place in the model, the most visited first.
    #[serde(skip)]
    pub rank: Option<u32>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Finding {
    Html(Box<Content>),
    /// With its target, if that is on this site.
    Redirect(Option<Page>),
    Refused(NotListed),
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub fn content(&self) -> Option<&Content> {
        match &self.finding {
            Some(Finding::Html(content)) => Some(content),
            _ => None,
        }
    }
}

impl Survey {
    /// The page's entry, made if there are fewer than `limit`.
    pub(super) fn enter(&mut self, page: &Page, limit: usize) -> Option<&mut SurveyedPage> {
        let has_room = self.pages.len() < limit;
        match self.pages.entry(page.key()) {
            indexmap::map::Entry::Occupied(entry) => Some(entry.into_mut()),
            indexmap::map::Entry::Vacant(entry) => has_room.then(|| {
                let page = page.clone();
                entry.insert(SurveyedPage {
                    page,
                    visited: false,
                    finding: None,
                    first_seen: crate::base::clock::now(),
                    checked: 0,
                    due: 0,
                    failures: 0,
                    doubted: 0,
                    rank: None,
                })
            }),
        }
    }

    pub(super) fn root(&self) -> Option<Page> {
        Page::parse(self.site.as_ref()?.prefix())
    }

    /// Undoes what a clock that ran ahead has written, which would put off the next checks.
    pub(super) fn forget_future(&mut self, now: Seconds) {
        let mend = |due: &mut Seconds| *due = if *due > now + DAY { now } else { *due };
        mend(&mut self.robots_due);
        self.sitemaps.values_mut().for_each(|sitemap| mend(&mut sitemap.due));
        for entry in self.pages.values_mut() {
            [&mut entry.due, &mut entry.doubted, &mut entry.checked, &mut entry.first_seen]
                .into_iter()
                .for_each(mend);
        }
    }

    /// Keeps every verdict, but has it checked again.
    pub(super) fn expire(&mut self) {
        self.robots_due = 0;
        self.sitemaps.values_mut().for_each(|sitemap| sitemap.due = 0);
        self.pages.values_mut().filter(|entry| entry.due != entry.doubted).for_each(|entry| entry.due = 0);
    }

    pub(super) fn robots(&self) -> Robots {
        self.robots.as_deref().map_or(Robots(None), Robots::new)
    }
}

/// Allows nothing while robots.txt is unknown or unreadable.
pub(super) struct Robots(Option<texting_robots::Robot>);

pub fn robots_allow(text: &[u8], page: &Page) -> bool {
    Robots::new(text).allows(page)
}

impl Robots {
    fn new(text: &[u8]) -> Self {
        Self(texting_robots::Robot::new("awars", text).ok())
    }

    pub fn allows(&self, page: &Page) -> bool {
        self.0.as_ref().is_some_and(|robot| robot.allowed(page.as_str()))
    }

    pub fn sitemaps(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |robot| &robot.sitemaps)
    }
}
