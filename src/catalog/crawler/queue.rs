//! Which pages are due, and in what order.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Crawler, Review, Task};
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::reach::{Reach, assess, seeds};
use crate::catalog::scope::Scope;
use crate::catalog::survey::{MAX_BYTES, SurveyedPage};
use crate::identity::page::PageKey;

/// The room for pages that nothing links to. A link to one may yet turn up.
const MAX_STRAY_BYTES: usize = 24 << 20;

/// An item may have been dealt with since it was added, so each is looked up again when it is taken.
#[derive(Default)]
pub(super) struct Queue {
    /// A page whose title has just changed, and which may have become an error page.
    pub retitled: Option<PageKey>,
    /// Doubted pages, by the time from which they may be fetched.
    urgent: BTreeSet<(Seconds, PageKey)>,
    /// A page that has just been fetched from the origin, and is to be tried at `public_url` too.
    pub next_at_door: Option<PageKey>,
    /// Pages that may have been edited, each with its rank. They do not wait for a review, which on
    /// a large site is rare.
    soon: BTreeSet<(Cause, u32, PageKey)>,
    /// What the last review found due, the most pressing last.
    routine: Vec<Errand>,
    /// How many pages have yet to be fetched, or tried at `public_url`, for the first time.
    pub untried: usize,
    pub is_survey_full: bool,
}

/// Why a page may have been edited. The stronger the sign, the lower.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Changed,
    Shown,
    Sweep,
}

/// Errands are run in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Errand {
    can_wait: bool,
    has_been_tried: bool,
    rank: u32,
    distance: u32,
    place: usize,
    page: PageKey,
    is_at_door: bool,
}

impl Crawler {
    /// Returns the reach of each of the survey's pages.
    pub fn make_queue(&mut self, now: Seconds) -> Vec<Reach> {
        self.survey.forget_future(now);
        let mut reach = assess(&mut self.survey, &self.policy, now);
        self.forget_strays(&mut reach);
        self.mark_fetchable(&reach);
        self.queue.is_survey_full =
            self.survey.pages.values().map(SurveyedPage::bytes).sum::<usize>() > MAX_BYTES;
        self.queue.urgent.clear();
        let mut errands = Vec::new();
        let mut next_due = now + RECHECK_INTERVAL;
        for (place, (&page, entry)) in self.survey.pages.iter().enumerate() {
            if !entry.attention.is_fetchable {
                continue;
            }
            let errand = Errand {
                can_wait: entry.due != Due::Soon,
                has_been_tried: entry.checked > 0 && entry.due != Due::Untried || entry.failures > 0,
                rank: entry.rank(),
                distance: reach[place].in_range().unwrap_or(u32::MAX),
                place,
                page,
                is_at_door: false,
            };
            if let Due::Urgent(time) = entry.due {
                self.queue.urgent.insert((time, page));
            } else if entry.due.has_come(now) {
                errands.push(errand);
            } else if self.awaits_first_try_at_door(entry, now) {
                errands.push(Errand { has_been_tried: false, is_at_door: true, ..errand });
            }
            if entry.attention.door_failures > 0 && entry.attention.next_at_door > now {
                next_due = next_due.min(entry.attention.next_at_door);
            }
            next_due = next_due.min(entry.due.time().filter(|&time| time > now).unwrap_or(next_due));
        }
        errands.sort_unstable_by_key(|&errand| Reverse(errand));
        self.queue.untried = errands.iter().filter(|errand| !errand.has_been_tried).count();
        self.queue.routine = errands;
        self.review = Review::At(next_due);
        self.compare_hosts_again_if_more_is_known();
        reach
    }

    pub(super) fn make_urgent(&mut self, page: PageKey, time: Seconds) {
        self.survey.pages[&page].due = Due::Urgent(time);
        self.queue.urgent.insert((time, page));
    }

    pub(super) fn look_soon(&mut self, page: PageKey, cause: Cause) {
        let Some(entry) = self.survey.pages.get_mut(&page).filter(|entry| !entry.due.is_urgent()) else {
            return;
        };
        if cause == Cause::Changed {
            entry.validator = None;
        }
        entry.due = Due::Soon;
        self.queue.soon.insert((cause, entry.rank(), page));
    }

    /// It asks without conditions, since the doubt may be about something that they do not cover.
    pub(super) fn urgent_page_task(&mut self, scope: &Scope, now: Seconds) -> Option<Task> {
        while self.queue.urgent.first()?.0 <= now {
            let (time, page) = self.queue.urgent.pop_first()?;
            if let Some(entry) = self.fetchable(page).filter(|entry| entry.due == Due::Urgent(time)) {
                let task = Task::Page(scope.clone(), entry.page.clone(), None);
                self.survey.pages[&page].validator = None;
                return Some(task);
            }
        }
        None
    }

    pub(super) fn queued_task(&mut self, scope: &Scope, now: Seconds) -> Option<Task> {
        let fetch =
            |entry: &SurveyedPage| Task::Page(scope.clone(), entry.page.clone(), entry.validator.clone());
        while let Some((.., page)) = self.queue.soon.pop_first() {
            if let Some(entry) = self.fetchable(page).filter(|entry| entry.due == Due::Soon) {
                return Some(fetch(entry));
            }
        }
        while let Some(errand) = self.queue.routine.pop() {
            let Some(entry) = self.fetchable(errand.page) else { continue };
            if entry.due.has_come(now) {
                return Some(fetch(entry));
            }
            if errand.is_at_door && self.awaits_first_try_at_door(entry, now) {
                return Some(Task::PageAtDoor(scope.clone(), entry.page.clone()));
            }
        }
        None
    }

    fn fetchable(&self, page: PageKey) -> Option<&SurveyedPage> {
        self.survey.pages.get(&page).filter(|entry| entry.attention.is_fetchable)
    }

    fn mark_fetchable(&mut self, reach: &[Reach]) {
        let seeds = seeds(&self.survey, &self.policy);
        let mut pages = self.survey.pages.values().zip(reach);
        let has_strays = pages.any(|(entry, reach)| entry.is_vouched_for && *reach == Reach::Unlinked);
        let needs_all_links = self.policy.crawl || has_strays;
        for (entry, reach) in self.survey.pages.values_mut().zip(reach) {
            // A page that is listed must be rechecked, however far away it now is.
            let is_in_reach = reach.in_range().is_some() || reach.is_findable() && entry.finding.is_some();
            let is_wanted = needs_all_links
                || !self.policy.never_list.matches(&entry.page)
                || seeds.contains(&entry.page);
            entry.attention.is_fetchable = is_in_reach && is_wanted;
        }
    }

    /// Drops the pages that cannot be listed and do not fit their room, keeping the most visited and then the newest.
    fn forget_strays(&mut self, reach: &mut Vec<Reach>) {
        let pages = &mut self.survey.pages;
        let mut strays: Vec<usize> = (0..pages.len()).filter(|&place| !reach[place].is_findable()).collect();
        strays.sort_unstable_by_key(|&place| (pages[place].rank(), Reverse(place)));
        let mut bytes = 0;
        let fits = |place: &usize| {
            bytes += pages[*place].bytes();
            bytes <= MAX_STRAY_BYTES
        };
        let dropped: HashSet<usize> = strays.into_iter().skip_while(fits).collect();
        if !dropped.is_empty() {
            let mut places = 0..;
            pages.retain(|_, _| places.next().is_some_and(|place| !dropped.contains(&place)));
            let mut places = 0..;
            reach.retain(|_| places.next().is_some_and(|place| !dropped.contains(&place)));
        }
    }
}
