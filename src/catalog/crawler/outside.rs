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
const DOOR_INTERVAL: Seconds = 50;
/// After this many failures for one page there, the owner is told.
const REPORTED_FAILURES: u8 = 4;
/// A host is compared on the first pages in the survey, and on the newest, which a staging copy would have alone.
const FIRST_PAGES: usize = 4;
const NEWEST_PAGES: usize = 8;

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
            // The server is up. Only this page fails, or the catalog has met a rate limit.
            Err(fault @ FetchError::Unavailable { .. }) => {
                let attention = &mut entry.attention;
                attention.door_failures = attention.door_failures.saturating_add(1);
                attention.next_at_door = now + (1 << attention.door_failures.min(10));
                let retry = Review::At(attention.next_at_door);
                if attention.door_failures == REPORTED_FAILURES {
                    self.survey.door.page_fault = Some(fault.to_string());
                }
                self.review_by(retry);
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
        entry.attention.door_failures = 0;
        entry.attention.next_at_door = now + DOOR_INTERVAL;
        match was_open {
            Some(true) if !is_open => self.note_edit(),
            _ if was_open != Some(is_open) => self.note_change(),
            _ => self.note_detail(),
        }
    }

    pub(super) fn follow_up_at_door(&mut self, page: PageKey, is_doubted: bool, now: Seconds) {
        if is_doubted || self.survey.pages[&page].attention.next_at_door <= now {
            self.queue.next_at_door = Some(page);
        }
    }

    pub(super) fn awaits_first_try_at_door(&self, entry: &SurveyedPage, now: Seconds) -> bool {
        entry.at_door.is_none()
            && entry.attention.next_at_door <= now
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
        let is_enough = pages.len() >= FIRST_PAGES || !pages.is_empty() && self.queue.untried == 0;
        // While the catalog grows, a host that has a verdict would be compared again and again.
        let can_wait = self.queue.untried > 0 && self.survey.hosts.is_same_site(address.host()).is_some();
        (is_enough && !can_wait && self.watch.hosts.take(now))
            .then(|| Task::CompareHost(scope.clone(), address, pages))
    }

    /// `is_same_site` is `None` if the origin has failed.
    pub fn take_comparison(&mut self, address: &SiteUrl, is_same_site: Option<bool>, now: Seconds) {
        let known_pages = self.comparable_pages().count();
        self.survey.hosts.take_comparison(address, is_same_site, known_pages, now);
        self.note_change();
    }

    /// Two sites can both call their front page "Home".
    pub(super) fn compare_hosts_again_if_more_is_known(&mut self) {
        let known_pages = self.comparable_pages().count();
        self.survey.hosts.ask_again_if_fewer_were_known(known_pages, FIRST_PAGES);
    }

    fn pages_to_compare(&self) -> Vec<(Page, String)> {
        let mut pages = self.comparable_pages();
        let mut chosen: Vec<&SurveyedPage> = pages.by_ref().take(FIRST_PAGES).collect();
        chosen.extend(pages.rev().take(NEWEST_PAGES));
        chosen
            .into_iter()
            .filter_map(|entry| Some((entry.page.clone(), entry.content()?.title.clone())))
            .collect()
    }

    fn comparable_pages(&self) -> impl DoubleEndedIterator<Item = &SurveyedPage> {
        self.survey.pages.values().filter(|entry| entry.attention.is_fetchable && entry.is_accepted())
    }
}
