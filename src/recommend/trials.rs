//! Where a new page is tried. Readers cannot speak for a page that no panel has offered them.

use super::Recommender;
use super::relate::Relation;
use super::traits::{PAGING_DISTANCE, Trial};
use crate::catalog::ListingId;

impl Recommender {
    /// The new pages that may be tried in a page's panel, the most related first.
    pub(super) fn on_trial(&self, page: ListingId) -> impl Iterator<Item = ListingId> {
        self.related_on_trial(page).chain(self.strays_on_trial(page))
    }

    /// The new posts of about a post's own time that no related page would try.
    pub(super) fn strays_on_trial(&self, page: ListingId) -> impl Iterator<Item = ListingId> {
        let distance = PAGING_DISTANCE as usize;
        let place = self.traits[page.index()].place_in_time.map(|place| place as usize);
        let near = place
            .map_or(0..0, |place| place.saturating_sub(distance)..self.posts.len().min(place + distance + 1));
        self.posts[near].iter().copied().filter(|post| self.traits[post.index()].trial == Some(Trial::Stray))
    }

    /// Finds the new posts that are like no other page.
    pub(super) fn mark_strays(&mut self) {
        let is_stray = |&post: &ListingId| {
            let tries_it =
                |relation: Relation| self.related_on_trial(relation.page).any(|other| other == post);
            self.traits[post.index()].trial == Some(Trial::New) && !self.relatedness.of(post).any(tries_it)
        };
        for stray in self.posts.iter().copied().filter(is_stray).collect::<Vec<_>>() {
            self.traits[stray.index()].trial = Some(Trial::Stray);
        }
    }

    fn related_on_trial(&self, page: ListingId) -> impl Iterator<Item = ListingId> {
        let best = self.relatedness.of(page).next().map_or(0.0, |best| best.share);
        let is_tried_here = move |relation: &Relation| {
            self.traits[relation.page.index()]
                .trial
                .is_some_and(|trial| relation.share >= best * trial.closeness())
        };
        self.relatedness.of(page).filter(is_tried_here).map(|relation| relation.page)
    }
}
