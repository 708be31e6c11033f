//! Which pages are due, and in what order.

use super::{Crawler, RETRY_INTERVAL, Review};
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::reach::{Reach, assess};
use crate::catalog::survey::{MAX_PAGES, SurveyedPage};

/// Pages are fetched in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    can_wait: bool,
    has_been_tried: bool,
    rank: u32,
    distance: u32,
}

impl Crawler {
    /// Returns the reach of each of the survey's pages.
    pub fn make_queue(&mut self, now: Seconds) -> Vec<Reach> {
        self.survey.forget_future(now);
        let mut reach = assess(&mut self.survey, &self.policy, now);
        if self.survey.pages.len() > MAX_PAGES * 9 / 10 {
            self.forget_strays(&reach);
            reach = assess(&mut self.survey, &self.policy, now);
        }
        if self.untried_pages(&reach) == 0 {
            self.follow_leads(&reach);
        }
        let mut due = Vec::new();
        let mut next_due = now + RECHECK_INTERVAL;
        for ((&key, entry), reach) in self.survey.pages.iter().zip(&reach) {
            let Some(distance) = reach.fetchable() else { continue };
            if entry.due.has_come(now) {
                let priority = Priority {
                    can_wait: !entry.due.is_urgent(),
                    has_been_tried: entry.due != Due::Untried,
                    rank: entry.rank.unwrap_or(u32::MAX),
                    distance,
                };
                due.push((priority, key));
            } else {
                next_due = next_due.min(entry.due.time());
            }
        }
        due.sort_by_key(|&(priority, _)| priority);
        self.queue = due.into_iter().rev().map(|(_, key)| key).collect();
        self.review = Review::At(next_due);
        reach
    }

    /// How many pages have yet to be fetched for the first time.
    pub(super) fn untried_pages(&self, reach: &[Reach]) -> usize {
        let pages = self.survey.pages.values().zip(reach);
        pages.filter(|(entry, reach)| reach.fetchable().is_some() && entry.due == Due::Untried).count()
    }

    /// A visited page that nothing links to may be new, and linked since its referrer was read.
    fn follow_leads(&mut self, reach: &[Reach]) {
        for (page, referrer) in std::mem::take(&mut self.leads) {
            let is_stray =
                self.survey.pages.get_index_of(&page).is_some_and(|index| reach[index] == Reach::Unlinked);
            if is_stray && let Some(referrer) = self.survey.pages.get_mut(&referrer) {
                let sooner = referrer.checked + RETRY_INTERVAL;
                if !referrer.due.has_come(sooner) {
                    referrer.due = Due::At(sooner);
                }
            }
        }
    }

    /// Makes room by dropping pages that cannot be listed, except the most visited.
    fn forget_strays(&mut self, reach: &[Reach]) {
        let mut reach = reach.iter();
        let is_popular =
            |entry: &SurveyedPage| entry.rank.is_some_and(|rank| (rank as usize) < MAX_PAGES / 10);
        self.survey
            .pages
            .retain(|_, entry| reach.next().is_some_and(|reach| reach.is_findable()) || is_popular(entry));
    }
}
