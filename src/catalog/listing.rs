//! A public page, as a panel would show it.

use super::{NotListed, Outside};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};
use crate::message::directives::Directives;

#[derive(Debug)]
pub struct Listing {
    pub page: Page,
    pub key: PageKey,
    pub first_seen: Seconds,
    pub has_login_box: bool,
    pub text: String,
    pub description: String,
    pub image: Option<Page>,
    pub language: Option<String>,
    pub directives: Directives,
    pub outside: Outside,
    /// More visitors from outside would add to what is known of it, or renew that.
    pub wants_evidence: bool,
    /// Why it is not linked to, although it is public.
    pub withheld: Option<NotListed>,
}

impl Listing {
    /// A listing of no real page, with which to try a template.
    pub fn example() -> Self {
        let page = Page::parse("/").expect("a valid path");
        Self {
            key: page.key(),
            page,
            first_seen: 0,
            has_login_box: false,
            text: "Home".into(),
            description: String::new(),
            image: None,
            language: None,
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
