//! Decides what to fetch and when, and keeps the survey up to date with the answers.
//!
//! It does no I/O and reads no clock. The [`Keeper`](super::Keeper) makes its requests and tells it the time.

mod edits;
mod hints;
mod outside;
mod pages;
mod queue;
mod site_files;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::due::Due;
use super::fetch::Validator;
use super::scope::Scope;
use super::survey::Survey;
use super::{Blockage, Catalog, Policy, Progress, build};
use crate::base::clock::Seconds;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use edits::Watch;
pub use hints::{Hint, MinedPages, Opener};
use queue::Queue;

pub(super) struct Crawler {
    pub survey: Survey,
    policy: Policy,
    state: State,
    queue: Queue,
    watch: Watch,
    /// How many of the pages each person has been refused.
    refusals: foldhash::HashMap<u32, usize>,
    blockage: Option<Arc<Blockage>>,
    robots_failures: u8,
    review: Review,
    pub unsaved: Unsaved,
}

enum State {
    /// Nothing else can be asked for until the site's public address is known.
    LearningAddress,
    Crawling(Scope),
    /// Another replica keeps the survey, and this one only reads it.
    Paused,
}

/// When the queue and the catalog must next be made anew. The sooner, the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Review {
    /// A listed page has been withdrawn or edited.
    AtOnce,
    /// The survey has changed.
    Soon,
    /// A page falls due at this time.
    At(Seconds),
}

/// The weightiest change to the survey since it was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unsaved {
    Nothing,
    /// Losing these would only repeat some work.
    Details,
    Findings,
    /// Other replicas must hear of it soon.
    Edits,
}

/// The next thing to fetch.
pub(super) enum Task {
    LearnAddress,
    Robots(Scope),
    Sitemap(Scope, Page, Option<Validator>),
    Page(Scope, Page, Option<Validator>),
    /// Ask for `made_up`, to see whether `page` has become the site's error page.
    ErrorPage {
        scope: Scope,
        page: Page,
        made_up: Page,
    },
    /// Ask for the front page at `public_url`.
    Door(Scope),
    /// Ask for a page at `public_url`.
    PageAtDoor(Scope, Page),
    /// Ask for these pages under a visitor's host, to see whether they have these titles there too.
    CompareHost(Scope, SiteUrl, Vec<(Page, String)>),
}

impl Crawler {
    pub fn new(survey: Survey, policy: Policy) -> Self {
        Self {
            survey,
            policy,
            state: State::LearningAddress,
            queue: Queue::default(),
            watch: Watch::default(),
            refusals: Default::default(),
            blockage: None,
            robots_failures: 0,
            review: Review::Soon,
            unsaved: Unsaved::Nothing,
        }
    }

    /// Starts again from the site's address, under changed settings.
    pub fn restart(&mut self, policy: Policy) {
        self.policy = policy;
        if let State::Crawling(_) = self.state {
            self.state = State::LearningAddress;
        }
        self.review_by(Review::Soon);
    }

    /// Fetches nothing until [`Self::resume`], and forgets that it had anything to save.
    pub fn pause(&mut self) {
        self.state = State::Paused;
        self.blockage = None;
        self.unsaved = Unsaved::Nothing;
    }

    pub fn resume(&mut self) {
        self.state = State::LearningAddress;
    }

    pub fn is_blocked(&self) -> bool {
        self.blockage.is_some()
    }

    /// Takes a task that may withdraw a listed page. It is done even while the origin is failing.
    pub fn next_urgent_task(&mut self, now: Seconds) -> Option<Task> {
        let State::Crawling(scope) = &self.state else { return None };
        let scope = scope.clone();
        self.error_page_task(&scope).or_else(|| self.urgent_page_task(&scope, now))
    }

    /// Takes the most pressing task. `None` if nothing is due.
    pub fn next_task(&mut self, now: Seconds) -> Option<Task> {
        let scope = match &self.state {
            State::LearningAddress => return Some(Task::LearnAddress),
            State::Crawling(scope) => scope.clone(),
            State::Paused => return None,
        };
        if self.survey.robots_due.has_come(now) {
            return Some(Task::Robots(scope));
        }
        self.survey.robots.as_ref()?;
        self.start_wanted_looks(now);
        self.next_urgent_task(now)
            .or_else(|| self.door_task(&scope, now))
            .or_else(|| self.sitemap_task(&scope, now))
            .or_else(|| self.host_task(&scope, now))
            .or_else(|| self.queued_task(&scope, now))
    }

    /// A time that has come, or that shows that the clock has gone back, is given as [`Review::Soon`].
    pub fn next_review(&self, now: Seconds) -> Review {
        match self.review {
            Review::At(time) if time <= now || Due::is_too_far_ahead(time, now) => Review::Soon,
            review => review,
        }
    }

    /// Makes the queue anew, and returns what the survey now says.
    pub fn review(&mut self, now: Seconds) -> Catalog {
        let reach = self.make_queue(now);
        let is_starting = matches!(self.state, State::LearningAddress)
            || self.survey.robots_due == Due::Untried
            || self.survey.door.due == Due::Untried
            || self.survey.sitemaps.values().any(|sitemap| sitemap.due == Due::Untried);
        let progress = match (&self.blockage, self.queue.untried) {
            (Some(blockage), _) => Progress::Blocked(blockage.clone()),
            _ if is_starting => Progress::Starting,
            (None, 0) => Progress::Complete,
            (None, untried) => Progress::Fetching(untried),
        };
        self.survey.has_been_complete |= progress.is_complete();
        build::build(&self.survey, &reach, &self.policy, progress, now)
    }

    fn review_by(&mut self, latest: Review) {
        self.review = self.review.min(latest);
    }

    fn note_detail(&mut self) {
        self.unsaved = self.unsaved.max(Unsaved::Details);
    }

    fn note_change(&mut self) {
        self.review_by(Review::Soon);
        self.unsaved = self.unsaved.max(Unsaved::Findings);
    }

    fn note_edit(&mut self) {
        self.review_by(Review::AtOnce);
        self.unsaved = Unsaved::Edits;
    }
}
