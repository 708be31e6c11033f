//! A public page, as a panel would show it.

use std::sync::Arc;

use super::body::{Body, Kind, Price};
use super::{Edition, NotListed, Outside, Template};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};
use crate::message::directives::Directives;

#[derive(Debug)]
pub struct Listing {
    pub page: Page,
    pub key: PageKey,
    pub first_seen: Seconds,
    /// It was not among the pages that the catalog began with.
    pub is_addition: bool,
    pub has_login_box: bool,
    pub text: String,
    pub description: String,
    /// A path on the site, or a whole address elsewhere.
    pub image: Option<String>,
    pub kind: Kind,
    pub edition: Arc<Edition>,
    pub published: Option<Seconds>,
    pub price: Option<Price>,
    pub is_sold_out: bool,
    /// Nearly every page links to it, as to the front page, the menu and legal pages.
    pub is_site_wide: bool,
    /// Every page has a link to it that stands out, as to a site-wide page or one of the latest posts.
    pub is_always_at_hand: bool,
    /// It is an archive by date or author, whose entries have no subject in common.
    pub is_timeline: bool,
    pub body: Arc<Body>,
    pub template: Arc<Template>,
    pub directives: Directives,
    pub outside: Outside,
    /// More visitors from outside would add to what is known of it, or renew that.
    pub wants_evidence: bool,
    /// Why it is not linked to, although it is public, and even if it is pinned.
    pub withheld: Option<NotListed>,
}

impl Listing {
    /// Why it is not linked to unless it is pinned. `None` if it may be.
    pub fn why_not_listed(&self) -> Option<NotListed> {
        self.withheld.or(match self.kind {
            Kind::Archive => Some(NotListed::Archive),
            Kind::Utility => Some(NotListed::Utility),
            Kind::Product if self.is_sold_out => Some(NotListed::SoldOut),
            Kind::Article | Kind::Product | Kind::Index => None,
        })
    }

    /// What the catalog takes the page to be, in words.
    pub fn facts(&self) -> Vec<String> {
        let mut facts = vec![self.kind.to_string()];
        let edition: Vec<&str> = self.edition.names().collect();
        if !edition.is_empty() {
            facts.push(format!("in the edition {}", edition.join(" ")));
        }
        let date = self.published.and_then(|time| jiff::Timestamp::from_second(time.into()).ok());
        facts.extend(date.map(|date| format!("published on {}", date.strftime("%Y-%m-%d"))));
        facts.extend(self.price.as_ref().map(|price| format!("priced at {price}")));
        facts
    }

    /// A listing of no real page, with which to try a template.
    pub fn example() -> Self {
        let page = Page::parse("/").expect("a valid path");
        Self {
            key: page.key(),
            page,
            first_seen: 0,
            is_addition: false,
            has_login_box: false,
            text: "Home".into(),
            description: String::new(),
            image: None,
            kind: Kind::Article,
            edition: Arc::default(),
            published: None,
            price: None,
            is_sold_out: false,
            is_site_wide: false,
            is_always_at_hand: false,
            is_timeline: false,
            body: Arc::default(),
            template: Arc::default(),
            directives: Directives::default(),
            outside: Outside::Open,
            wants_evidence: false,
            withheld: None,
        }
    }
}

/// A listing's place in one catalog. It means nothing in the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListingId(u32);

impl ListingId {
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}
