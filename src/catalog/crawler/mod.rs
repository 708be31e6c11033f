//! Decides what to fetch and when, and keeps the survey up to date with the answers.
//!
//! It does no I/O and reads no clock. The [`Keeper`](super::Keeper) makes its requests and tells it the time.

mod answers;
mod hints;
mod queue;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::due::Due;
use super::scope::Scope;
use super::survey::Survey;
use super::{Blockage, Catalog, Policy, Progress, build};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};
pub use hints::Hint;

/// How soon robots.txt or a sitemap is tried again after a failure. It is also how soon a page is
/// read again for links, when visitors go from it to pages that it lacks.
const RETRY_INTERVAL: Seconds = 600;

pub(super) struct Crawler {
    pub survey: Survey,
    policy: Policy,
    state: State,
    /// Pages to fetch, the most urgent last.
    queue: Vec<PageKey>,
    /// Newly visited pages, each with the page that should link to it.
    leads: Vec<(PageKey, PageKey)>,
    blockage: Option<Arc<Blockage>>,
    review: Review,
    pub has_unsaved_changes: bool,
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
    /// A page may have stopped being public.
    AtOnce,
    /// The survey has changed.
    Soon,
    /// A page falls due at this time.
    At(Seconds),
}

/// The next thing to fetch.
pub(super) enum Task {
    LearnAddress,
    Robots(Scope),
    Sitemap(Scope, Page),
    Page(Scope, Page),
}

impl Crawler {
    pub fn new(survey: Survey, policy: Policy) -> Self {
        Self {
            survey,
            policy,
            state: State::LearningAddress,
            queue: Vec::new(),
            leads: Vec::new(),
            blockage: None,
            review: Review::Soon,
            has_unsaved_changes: false,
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
        self.has_unsaved_changes = false;
    }

    pub fn resume(&mut self) {
        self.state = State::LearningAddress;
    }

    pub fn is_blocked(&self) -> bool {
        self.blockage.is_some()
    }

    /// Takes the most urgent task. `None` if nothing is due.
    pub fn next_task(&mut self, now: Seconds) -> Option<Task> {
        let scope = match &self.state {
            State::LearningAddress => return Some(Task::LearnAddress),
            State::Crawling(scope) => scope.clone(),
            State::Paused => return None,
        };
        if self.survey.robots_due.has_come(now) {
            return Some(Task::Robots(scope));
        }
        if let Some((location, _)) =
            self.survey.sitemaps.iter().find(|(_, sitemap)| sitemap.due.has_come(now))
        {
            return Some(Task::Sitemap(scope, location.clone()));
        }
        let key = self.queue.pop()?;
        Some(Task::Page(scope, self.survey.pages[&key].page.clone()))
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
            || self.survey.robots_due.has_come(now)
            || self.survey.sitemaps.values().any(|sitemap| sitemap.due == Due::Untried);
        let progress = match (&self.blockage, self.untried_pages(&reach)) {
            (Some(blockage), _) => Progress::Blocked(blockage.clone()),
            _ if is_starting => Progress::Starting,
            (None, 0) => Progress::Complete,
            (None, untried) => Progress::Fetching(untried),
        };
        build::build(&self.survey, &reach, &self.policy, progress)
    }

    fn review_by(&mut self, latest: Review) {
        self.review = self.review.min(latest);
    }

    fn note_change(&mut self) {
        self.review_by(Review::Soon);
        self.has_unsaved_changes = true;
    }
}
