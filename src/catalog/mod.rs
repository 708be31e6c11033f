//! Which pages may be recommended, and under what titles.
//!
//! The [`Keeper`] fetches pages as an outside visitor, when the crawler says so, and what it saw is kept
//! in a [`Survey`]. A [`Catalog`] is made from a survey and never changes, so that requests can read it.

mod actions;
pub mod body;
mod build;
mod crawler;
mod discover;
mod door;
mod due;
mod editions;
mod error_pages;
#[cfg(any(test, fuzzing, feature = "bench"))]
pub mod examples;
mod fetch;
mod holdup;
mod hosts;
mod keeper;
mod kinds;
mod links;
mod listing;
mod pace;
mod probe;
mod reach;
mod reading;
pub mod robots;
mod scope;
mod settings;
mod sightings;
mod sitemap;
mod status;
mod survey;
mod survey_file;
mod templates;
mod titles;
mod verdicts;
mod version_1;

use std::sync::Arc;

use foldhash::HashMap;

use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
pub use crawler::{Hint, MinedPages, Opener};
pub use discover::public_url as discover_public_url;
pub use door::{Door, Outside};
pub use editions::Edition;
pub use fetch::{Answer, FetchError, Fetcher, Validator, Wanted};
pub use holdup::Holdup;
use hosts::VisitorHosts;
pub use keeper::{Keeper, Message, Setup};
pub use links::{Incoming, Outgoing, SiteLinks};
pub use listing::{Listing, ListingId};
pub use probe::Probe;
pub use reading::{outline, read_head};
pub use scope::Scope;
pub use settings::{Policy, Settings};
pub use status::{NotListed, PageStatus};
pub use survey::Survey;
use templates::Templates;
pub use templates::{Framework, Navigation, Template};

#[derive(Default)]
pub struct Catalog {
    pub site: Option<SiteUrl>,
    pub progress: Progress,
    pub door: Door,
    pub hosts: VisitorHosts,
    pub links: SiteLinks,
    /// Pages that were fetched and are not public, or that the catalog may not fetch.
    pub turned_away: Vec<Page>,
    /// How many pages the catalog gets, and a visitor was refused.
    denied_pages: usize,
    statuses: HashMap<PageKey, PageStatus>,
    outlines: HashMap<PageKey, u32>,
    listings: Vec<Listing>,
    templates: Templates,
}

#[derive(Clone, Debug, Default)]
pub enum Progress {
    #[default]
    Starting,
    /// This many pages have yet to be fetched for the first time.
    Fetching(usize),
    Complete,
    Blocked(Arc<Blockage>),
}

/// Why nothing can be fetched.
#[derive(Debug, thiserror::Error)]
pub enum Blockage {
    #[error("the origin gives no front page: {0}")]
    FrontPage(FetchError),
    #[error("the origin gives no robots.txt or 404 for it: {0}")]
    Robots(FetchError),
}

impl Progress {
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Complete)
    }
}

impl Catalog {
    /// Makes the catalog of a stored survey, without fetching anything.
    pub fn from_survey(survey: &mut Survey, policy: &Policy, now: Seconds) -> Self {
        let reach = reach::assess(survey, policy, now);
        build::build(survey, &reach, policy, Progress::Starting, now)
    }

    /// `None` for a page that the catalog has never heard of.
    pub fn status(&self, page: PageKey) -> Option<PageStatus> {
        self.statuses.get(&page).copied()
    }

    /// The listing of a page, or of the page that it is an alias of.
    pub fn listing_of(&self, page: PageKey) -> Option<ListingId> {
        self.status(page)?.listing()
    }

    pub fn listing(&self, id: ListingId) -> &Listing {
        &self.listings[id.index()]
    }

    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }

    /// The page's own template or, if it has not been read, that of the pages most like it.
    pub fn template(&self, page: &Page, status: Option<PageStatus>) -> &Arc<Template> {
        match status {
            Some(PageStatus::Public(listing)) => &self.listing(listing).template,
            _ => self.templates.like(page),
        }
    }

    pub fn listed_pages(&self) -> usize {
        self.listings.iter().filter(|listing| listing.why_not_listed().is_none()).count()
    }

    /// [`Self::why_not_listed`] for every page that the catalog has heard of.
    pub fn verdicts(&self) -> impl Iterator<Item = Option<NotListed>> {
        self.statuses.keys().map(|&page| self.why_not_listed(page))
    }

    /// Why a page is never linked to. `None` if it may be.
    pub fn why_not_listed(&self, page: PageKey) -> Option<NotListed> {
        match self.status(page) {
            Some(PageStatus::Public(listing) | PageStatus::MovedTo(listing)) => {
                self.listing(listing).why_not_listed()
            }
            Some(PageStatus::Not(reason)) => Some(reason),
            None => Some(NotListed::Unlinked),
        }
    }

    /// Every page that the catalog has heard of.
    pub fn pages(&self) -> impl Iterator<Item = PageKey> {
        self.statuses.keys().copied()
    }

    /// Whether the page has been looked at and will not be linked to.
    pub fn rules_out(&self, page: PageKey) -> bool {
        use NotListed::{NotSeenFromOutside, Pending, TooFewReaders, Unreachable};
        self.status(page).is_some()
            && !matches!(
                self.why_not_listed(page),
                None | Some(Pending | Unreachable | TooFewReaders | NotSeenFromOutside)
            )
    }

    /// The [`outline`] of a page as the catalog got it. `None` if that was no HTML page.
    pub fn outline(&self, page: PageKey) -> Option<u32> {
        self.outlines.get(&page).copied()
    }

    pub fn canonical_key(&self, page: PageKey) -> PageKey {
        self.listing_of(page).map_or(page, |listing| self.listing(listing).key)
    }

    /// The page that an address is an alias of.
    pub fn alias_target(&self, page: PageKey) -> Option<&Page> {
        let listing = self.listing(self.listing_of(page)?);
        (listing.key != page).then_some(&listing.page)
    }
}
