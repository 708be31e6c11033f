//! A public page, as a panel would show it.

use super::NotListed;
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};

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
    /// Why it is not linked to, although it is public.
    pub withheld: Option<NotListed>,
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
