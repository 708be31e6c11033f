//! What counts for or against a page in any panel: its age, and the series that it belongs to.

use std::cmp::Reverse;

use crate::base::clock::{DAY, Seconds};
use crate::catalog::body::Kind;
use crate::catalog::{Listing, ListingId};

/// A new page is on trial for this long, or until it has had this many visits.
const TRIAL_PERIOD: Seconds = 14 * DAY;
const TRIAL_VISITS: u32 = 50;
/// So few visits may all be the author's own.
const AUTHORS_VISITS: u32 = 2;
/// A post's score falls towards this share as it ages, and is halfway there after a year.
const OLD_POST: f32 = 0.6;
const HALF_LIFE: Seconds = 365 * DAY;
/// Readers who follow "Newer" or "Older" pass through the posts within this distance, whatever they are about.
pub(super) const PAGING_DISTANCE: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// `None` for a page that is no dated post.
    pub age: Option<Seconds>,
    /// How many posts are newer.
    pub place_in_time: Option<u32>,
    /// What its score is multiplied by.
    pub freshness: f32,
    pub trial: Option<Trial>,
    pub series: Series,
}

/// Why a page is given a place for a while.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trial {
    New,
    /// It is a new post that no related page would try.
    Stray,
    /// It was there when the catalog began, and may or may not be new, but hardly anyone has read it.
    Unread,
}

impl Trial {
    /// How related the page must be, as a share of the most related page.
    pub fn closeness(self) -> f32 {
        match self {
            Self::New | Self::Stray => 0.1,
            Self::Unread => 1.0,
        }
    }
}

impl Traits {
    /// `visits` is `None` while there is no model.
    pub fn of(listing: &Listing, visits: Option<u32>, now: Seconds) -> Self {
        let published = listing.published.filter(|_| listing.kind == Kind::Article);
        let age = published.map(|published| now.saturating_sub(published));
        let fading = |age: Seconds| OLD_POST + (1.0 - OLD_POST) * (-(age as f32) / HALF_LIFE as f32).exp2();
        let trial = match visits {
            _ if now.saturating_sub(published.unwrap_or(listing.first_seen)) >= TRIAL_PERIOD => None,
            Some(TRIAL_VISITS..) => None,
            _ if published.is_some() || listing.is_addition => Some(Trial::New),
            Some(..=AUTHORS_VISITS) => Some(Trial::Unread),
            _ => None,
        };
        Self {
            age,
            place_in_time: None,
            freshness: age.map_or(1.0, fading),
            trial,
            series: Series::of(&listing.text),
        }
    }

    pub fn is_close_in_time(&self, other: &Self) -> bool {
        self.place_in_time
            .zip(other.place_in_time)
            .is_some_and(|(own, other)| own.abs_diff(other) <= PAGING_DISTANCE)
    }
}

/// Gives each post its place in time, and returns the posts with the newest first. `traits` are by listing.
pub(super) fn order_posts(listings: &[Listing], traits: &mut [Traits]) -> Vec<ListingId> {
    let mut posts: Vec<ListingId> =
        (0..traits.len()).filter(|&index| traits[index].age.is_some()).map(ListingId::at).collect();
    posts.sort_by_key(|post| (traits[post.index()].age, Reverse(listings[post.index()].first_seen)));
    for (post, place) in posts.iter().zip(0..) {
        traits[post.index()].place_in_time = Some(place);
    }
    posts
}

/// The words of a title without its numbers, as a Bloom filter.
#[derive(Clone, Copy)]
pub(super) struct Series(u128);

impl Series {
    fn of(title: &str) -> Self {
        let words = title.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
        Self(words.fold(0, |bits, word| bits | 1 << (crc32fast::hash(word.as_bytes()) % u128::BITS)))
    }

    /// Whether the two titles have two thirds of their words in common, as "Version 2.1" and "Version 3.0" do.
    pub fn is_same(self, other: Self) -> bool {
        (self.0 & other.0).count_ones() * 3 >= (self.0 | other.0).count_ones() * 2
    }
}
