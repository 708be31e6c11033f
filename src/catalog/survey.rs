//! What the crawler has seen of a site. It is stored, and each catalog is made from it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::body::{Body, Kind, Price};
use super::door::{Door, DoorFinding};
use super::due::Due;
use super::fetch::Validator;
use super::hosts::VisitorHosts;
use super::robots::Robots;
use super::sightings::Sightings;
use super::status::NotListed;
use super::templates::Behaviour;
use super::version_1;
use crate::base::clock::Seconds;
use crate::base::store::{self, Stored};
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::message::directives::Directives;
use crate::rewrite::Position;

pub const MAX_ALIAS_HOPS: usize = 8;
pub const MAX_PAGES: usize = 400_000;
/// Past this size, only the pages that a sitemap or the owner names are added.
pub const MAX_BYTES: usize = 400 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub(super) site: Option<SiteUrl>,
    /// Whether the pages were fetched with `crawl` on, and so their links have entries.
    pub(super) crawled: bool,
    /// The text of robots.txt. Until it is known, nothing else is fetched.
    pub(super) robots: Option<Vec<u8>>,
    pub(super) robots_due: Due,
    pub(super) sitemaps: BTreeMap<Page, Sitemap>,
    pub(super) pages: IndexMap<PageKey, SurveyedPage, foldhash::fast::RandomState>,
    pub(super) sightings: Sightings,
    pub(super) door: Door,
    pub(super) hosts: VisitorHosts,
    /// Every page that was known has been fetched at some time, so any other is an addition.
    pub(super) has_been_complete: bool,
}

impl Stored for Survey {
    const KIND: &str = "catalog";
    const READERS: &[store::Reader<Self>] =
        &[store::read_as::<version_1::Survey, _>, store::read_as::<Self, _>];
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sitemap {
    pub due: Due,
    pub validator: Option<Validator>,
    pub pages: Vec<PageKey>,
    /// The sitemaps that it lists or redirects to.
    pub children: Vec<Page>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SurveyedPage {
    pub page: Page,
    /// Enough people have read it as a page that fetching it does nothing new to the site.
    pub is_vouched_for: bool,
    pub finding: Option<Finding>,
    pub validator: Option<Validator>,
    pub at_door: Option<DoorFinding>,
    /// A digest of the date that its sitemap gives it.
    pub last_modified: u32,
    pub first_seen: Seconds,
    /// It was not among the pages that the catalog began with.
    pub is_addition: bool,
    pub checked: Seconds,
    pub due: Due,
    /// Fetches in a row that gave no verdict, and when the first of them was.
    pub failures: u8,
    pub failing_since: Option<Seconds>,
    #[serde(skip)]
    pub attention: Attention,
}

/// What decides when a page is fetched, and is not worth storing.
#[derive(Default)]
pub(super) struct Attention {
    /// Whether the last review found that the crawler may ask for it.
    pub is_fetchable: bool,
    /// When it was last, or will next be, fetched because a visitor's response contradicted it.
    pub doubted: Option<Seconds>,
    /// How many such fetches in a row have found it still refused.
    pub idle_doubts: u8,
    /// Its place in the model, the most visited first.
    pub rank: Option<u32>,
    /// When it was last seen in a panel.
    pub shown: Seconds,
    /// When it may next be tried at `public_url`, and how often in a row that has failed.
    pub next_at_door: Seconds,
    pub door_failures: u8,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Finding {
    Html(Box<Content>),
    /// It holds the target, if that is on this site.
    Redirect(Option<Page>),
    Refused(NotListed),
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Content {
    pub title: String,
    pub headings: Vec<String>,
    pub description: String,
    /// A path on the site, or a whole address elsewhere.
    pub image: Option<String>,
    pub language: Option<String>,
    pub canonical: Option<Page>,
    pub directives: Directives,
    /// A digest of the page's password forms, if it has any.
    pub password_forms: Option<u64>,
    /// One of them asks for a password alone, and so guards the page and is no login box.
    pub is_locked: bool,
    /// It only says that there is no such page.
    pub is_error_page: bool,
    /// The pages that it names with `rel=next`.
    pub next: Vec<Page>,
    pub translations: Vec<Translation>,
    /// What its markup says that it is.
    pub declared_kind: Option<Kind>,
    pub published: Option<Seconds>,
    pub price: Option<Price>,
    pub is_sold_out: bool,
    pub own_text: OwnText,
    pub stretches: Vec<Stretch>,
    pub behaviour: Behaviour,
    pub body: Arc<Body>,
}

/// What an `hreflang` link says.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Translation {
    pub tag: String,
    pub page: PageKey,
}

/// The text that is neither a list nor marked as a part of the template.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct OwnText {
    pub bytes: u32,
    /// The digest and the length of each of its first and last blocks, which other pages may have too.
    pub outer_blocks: Vec<(u32, u16)>,
}

/// A part of a page that is content, or else a part of the template with no mark to say so.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stretch<End = Boundary> {
    pub end: End,
    /// How much text it has, with links counting for less, and a byline for next to nothing.
    pub weight: u32,
    pub holds_title: bool,
    /// It continues the title or the text, or reads like text.
    pub is_running: bool,
    /// The digest of its longest block, which other pages have too if it is a part of the template.
    pub digest: u32,
}

/// Where a [`Stretch`] ends.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Boundary {
    Element {
        selector: String,
        position: Position,
    },
    /// At the end of the body.
    Body,
    /// At the owner's `<awars-panel>`.
    Marker,
}

impl Finding {
    pub fn content(&self) -> Option<&Content> {
        match self {
            Self::Html(content) => Some(content),
            Self::Redirect(_) | Self::Refused(_) => None,
        }
    }

    /// Whether it shows that the page itself is not for outsiders, or is no page.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Html(content) => content.directives.noindex || content.is_locked || content.is_error_page,
            Self::Redirect(_) | Self::Refused(_) => true,
        }
    }
}

impl Content {
    /// The pages that it makes findable.
    pub fn links(&self) -> impl Iterator<Item = PageKey> {
        self.body.links.iter().map(|link| link.target)
    }

    /// A digest of what decides whether a page is listed, and under which title.
    pub fn outline(&self) -> u32 {
        outline(&self.title, self.directives, self.password_forms)
    }
}

pub(super) fn outline(title: &str, directives: Directives, password_forms: Option<u64>) -> u32 {
    foldhash::fast::FixedState::default().hash_one((title, directives, password_forms)) as u32
}

impl SurveyedPage {
    pub fn new(page: Page, now: Seconds) -> Self {
        Self {
            page,
            is_vouched_for: false,
            finding: None,
            validator: None,
            at_door: None,
            last_modified: 0,
            first_seen: now,
            is_addition: false,
            checked: 0,
            due: Due::Untried,
            failures: 0,
            failing_since: None,
            attention: Attention::default(),
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let content = self.content().map_or(0, |content| 1000 + content.body.bytes());
        size_of::<Self>() + self.page.as_str().len() + content
    }

    pub fn content(&self) -> Option<&Content> {
        self.finding.as_ref()?.content()
    }

    /// Whether it has been fetched, and was a page that outsiders may have.
    pub fn is_accepted(&self) -> bool {
        self.finding.as_ref().is_some_and(|finding| !finding.is_refusal())
    }

    /// The more visited, the lower.
    pub fn rank(&self) -> u32 {
        self.attention.rank.unwrap_or(u32::MAX)
    }
}

impl Survey {
    /// The page's entry, which is made if there are fewer than `limit`.
    pub(super) fn enter(&mut self, page: &Page, limit: usize, now: Seconds) -> Option<&mut SurveyedPage> {
        let has_room = self.pages.len() < limit;
        match self.pages.entry(page.key()) {
            indexmap::map::Entry::Occupied(entry) => Some(entry.into_mut()),
            indexmap::map::Entry::Vacant(entry) => {
                let is_addition = self.has_been_complete;
                has_room.then(|| {
                    entry.insert(SurveyedPage { is_addition, ..SurveyedPage::new(page.clone(), now) })
                })
            }
        }
    }

    pub(super) fn front_page(&self) -> Option<Page> {
        self.site.as_ref().map(SiteUrl::front_page)
    }

    /// The page that the front page's address leads to, once that has been fetched.
    pub(super) fn landing_page(&self) -> Option<&SurveyedPage> {
        let follow = |entry: &&SurveyedPage| match &entry.finding {
            Some(Finding::Redirect(Some(target))) => self.pages.get(&target.key()),
            _ => None,
        };
        let front = self.pages.get(&self.front_page()?.key());
        std::iter::successors(front, follow).take(MAX_ALIAS_HOPS).find(|entry| entry.content().is_some())
    }

    /// Undoes what a clock that ran ahead has written, which would put off the next checks.
    pub(super) fn forget_future(&mut self, now: Seconds) {
        let mend = |time: &mut Seconds| {
            if Due::is_too_far_ahead(*time, now) {
                *time = now;
            }
        };
        self.robots_due.forget_future(now);
        self.door.due.forget_future(now);
        for sitemap in self.sitemaps.values_mut() {
            sitemap.due.forget_future(now);
        }
        for entry in self.pages.values_mut() {
            entry.due.forget_future(now);
            entry.attention.doubted.take_if(|time| Due::is_too_far_ahead(*time, now));
            mend(&mut entry.attention.next_at_door);
            mend(&mut entry.checked);
            mend(&mut entry.first_seen);
        }
    }

    /// Has robots.txt and the sitemaps fetched again.
    pub(super) fn expire_site_files(&mut self) {
        self.robots_due = Due::Untried;
        for sitemap in self.sitemaps.values_mut() {
            sitemap.due = Due::Untried;
            sitemap.validator = None;
        }
    }

    /// Drops what was true only of the site's last address.
    pub(super) fn forget_address(&mut self) {
        self.expire_pages();
        self.hosts = VisitorHosts::default();
        self.door = Door::default();
        for entry in self.pages.values_mut() {
            entry.at_door = None;
            entry.attention.next_at_door = 0;
        }
    }

    /// Keeps every page's verdict, but has it checked again.
    pub(super) fn expire_pages(&mut self) {
        for entry in self.pages.values_mut().filter(|entry| !entry.due.is_urgent()) {
            entry.due = Due::Untried;
            entry.validator = None;
        }
    }

    pub(super) fn robots(&self) -> Robots {
        self.robots.as_deref().map_or_else(Robots::unknown, Robots::new)
    }
}
