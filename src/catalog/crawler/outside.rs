//! Checks that visitors get what the catalog does: through the front door, and under their own host.

use super::{Crawler, Review, Task};
use crate::base::clock::Seconds;
use crate::catalog::door::DoorFinding;
use crate::catalog::fetch::{Answer, FetchError};
use crate::catalog::probe::Probe;
use crate::catalog::scope::Scope;
use crate::catalog::survey::SurveyedPage;
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;

/// A page that is rechecked at the origin is tried at `public_url` too, but no more often than this.
const DOOR_INTERVAL: Seconds = 300;
const COMPARED_PAGES: usize = 4;

impl Crawler {
    pub(super) fn door_task(&mut self, scope: &Scope, now: Seconds) -> Option<Task> {
        if self.survey.door.due.has_come(now) {
            return Some(Task::Door(scope.clone()));
        }
        let entry = self.survey.pages.get(&self.queue.next_at_door.take()?)?;
        self.is_worth_trying_at_door(entry, now).then(|| Task::PageAtDoor(scope.clone(), entry.page.clone()))
    }

    pub fn take_door(&mut self, answer: &Result<Answer, FetchError>, now: Seconds) {
        self.survey.door.take_answer(answer, now);
        self.note_change();
    }

    pub fn take_page_at_door(&mut self, page: &Page, answer: Result<Answer, FetchError>, now: Seconds) {
        let entry = &mut self.survey.pages[&page.key()];
        let was_open = entry.at_door.map(|finding| finding.is_open);
        let answer = match answer {
            Ok(answer) => answer,
            // The server is up, and only this page fails.
            Err(FetchError::Unavailable { .. }) => {
                entry.attention.tried_at_door = now;
                self.review_by(Review::At(now + DOOR_INTERVAL));
                return self.note_change();
            }
            Err(fault) => {
                self.survey.door.fail(&fault, now);
                return self.note_change();
            }
        };
        // A gateway may answer 200 with its own login page. A cache answers with the page itself.
        let is_from_awars =
            matches!(&answer, Answer::Found { headers, .. } if Probe::echoed(headers).is_some());
        let is_open =
            is_from_awars || entry.content().is_some_and(|own| answer.title().as_ref() == Some(&own.title));
        entry.at_door = Some(DoorFinding { is_open, checked: now });
        entry.attention.tried_at_door = now;
        match was_open {
            Some(true) if !is_open => self.note_edit(),
            _ if was_open != Some(is_open) => self.note_change(),
            _ => self.note_detail(),
        }
    }

    pub(super) fn follow_up_at_door(&mut self, page: PageKey, is_doubted: bool, now: Seconds) {
        if is_doubted || self.survey.pages[&page].attention.tried_at_door.abs_diff(now) >= DOOR_INTERVAL {
            self.queue.next_at_door = Some(page);
        }
    }

    pub(super) fn awaits_first_try_at_door(&self, entry: &SurveyedPage, now: Seconds) -> bool {
        entry.at_door.is_none()
            && entry.attention.tried_at_door.abs_diff(now) >= DOOR_INTERVAL
            && self.is_worth_trying_at_door(entry, now)
    }

    fn is_worth_trying_at_door(&self, entry: &SurveyedPage, now: Seconds) -> bool {
        self.survey.door.is_worth_asking(now) && entry.is_accepted()
    }

    pub(super) fn note_host(&mut self, address: SiteUrl, now: Seconds) {
        if self.survey.hosts.wants_comparison(address.host(), now) {
            self.survey.hosts.ask_for_comparison(address);
        }
    }

    pub(super) fn host_task(&mut self, scope: &Scope, now: Seconds) -> Option<Task> {
        let address = self.survey.hosts.next_to_compare()?.clone();
        let pages = self.pages_to_compare();
        let is_enough = pages.len() == COMPARED_PAGES || !pages.is_empty() && self.queue.untried == 0;
        (is_enough && self.watch.hosts.take(now)).then(|| Task::CompareHost(scope.clone(), address, pages))
    }

    /// `same` is how many of the `compared` pages had the catalog's title, unless the origin failed.
    pub fn take_comparison(&mut self, address: &SiteUrl, same: Option<usize>, compared: usize, now: Seconds) {
        // One page's title may hold the host or the time.
        let is_same_site = same.map(|same| same * 4 >= compared * 3);
        self.survey.hosts.take_comparison(address, is_same_site, compared, now);
        self.note_change();
    }

    /// Two sites can both call their front page "Home".
    pub(super) fn compare_hosts_again_if_more_is_known(&mut self) {
        let comparable = self.pages_to_compare().len();
        self.survey.hosts.forget_comparisons_of_fewer(comparable);
    }

    fn pages_to_compare(&self) -> Vec<(Page, String)> {
        let is_listed = |entry: &&SurveyedPage| entry.attention.is_fetchable && entry.is_accepted();
        let pages = self.survey.pages.values().filter(is_listed);
        pages
            .filter_map(|entry| Some((entry.page.clone(), entry.content()?.title.clone())))
            .take(COMPARED_PAGES)
            .collect()
    }
}
