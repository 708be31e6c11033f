//! What to fetch next, and what the catalog now says.

use tokio::time::Instant;

use super::{Crawler, DUTY_CYCLE, LEAD_INTERVAL};
use crate::base::clock::{DAY, now};
use crate::catalog::reach::{Reach, assess};
use crate::catalog::survey::{MAX_PAGES, SurveyedPage};
use crate::catalog::{Progress, SiteGraph, build};

impl Crawler {
    pub(super) fn review(&mut self) {
        let started = Instant::now();
        let (reach, unfetched) = self.plan();
        let is_starting = self.scope.is_none() && self.followed.is_none()
            || self.survey.robots_due <= now()
            || self.survey.sitemaps.values().any(|sitemap| sitemap.due == 0);
        let progress = match (&self.blocked, unfetched) {
            (Some(fault), _) => Progress::Blocked(fault.clone()),
            _ if is_starting => Progress::Starting,
            (None, 0) => Progress::Complete,
            (None, _) => Progress::Fetching(unfetched),
        };
        let catalog = build::build(&self.survey, &reach, &self.setup.policy, progress);
        let graph = SiteGraph::new(&catalog, &self.survey);
        (self.publish)(catalog, graph);
        self.review_allowed = Instant::now() + started.elapsed() * DUTY_CYCLE;
    }

    /// Makes the queue. Returns each page's reach, and how many have yet to be fetched for the first time.
    pub(super) fn plan(&mut self) -> (Vec<Reach>, usize) {
        let now = now();
        self.survey.forget_future(now);
        let mut reach = assess(&mut self.survey, &self.setup.policy);
        if self.survey.pages.len() > MAX_PAGES * 9 / 10 {
            self.forget_strays(&reach);
            reach = assess(&mut self.survey, &self.setup.policy);
        }
        let is_new = |entry: &SurveyedPage| entry.due == 0;
        let unfetched = self
            .survey
            .pages
            .values()
            .zip(&reach)
            .filter(|(entry, reach)| reach.fetchable().is_some() && is_new(entry))
            .count();
        if unfetched == 0 {
            self.follow_leads(&reach);
        }
        let mut due = Vec::new();
        self.review_due = now + DAY;
        for ((&key, entry), distance) in
            self.survey.pages.iter().zip(&reach).filter_map(|(page, reach)| Some((page, reach.fetchable()?)))
        {
            if entry.due <= now {
                let is_doubted = entry.doubted > 0 && entry.doubted == entry.due;
                due.push(((!is_doubted, !is_new(entry), entry.rank.unwrap_or(u32::MAX), distance), key));
            } else {
                self.review_due = self.review_due.min(entry.due);
            }
        }
        due.sort_by_key(|&(urgency, _)| urgency);
        self.queue = due.into_iter().rev().map(|(_, key)| key).collect();

        (reach, unfetched)
    }

    /// A visited page that nothing links to may be new, and linked since its referrer was read.
    fn follow_leads(&mut self, reach: &[Reach]) {
        for (page, referrer) in std::mem::take(&mut self.leads) {
            let is_stray =
                self.survey.pages.get_index_of(&page).is_some_and(|index| reach[index] == Reach::Unlinked);
            if let Some(entry) = self.survey.pages.get_mut(&referrer).filter(|_| is_stray) {
                entry.due = entry.due.min(entry.checked + LEAD_INTERVAL);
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
