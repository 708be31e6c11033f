//! Tells the owner when panels start to show or, while there are none, why and what to do.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Weak};

use crate::augment::{Activity, NoPanel, Published, Settings};
use crate::base::clock::now;
use crate::catalog::{Blockage, Holdup, NotListed, Progress};
use crate::identity::page::PageKey;
use crate::recommend;
use crate::recommend::Recommender;

/// This many pages in a row without a panel, for one reason that the owner can change, earn a hint.
const PAGES_BEFORE_HINT: u64 = 5;

enum Status {
    Blocked(Arc<Blockage>),
    FrontPageRefused(NotListed),
    NoHistory,
    DayOne,
    NothingPublic(String, NotListed),
    Ready,
}

pub struct Reporter {
    published: Arc<Published>,
    activity: Arc<Activity>,
    judged: Weak<Recommender>,
    said: Option<Discriminant<Status>>,
    /// The kinds of holdup that the owner has been told of, and that still last.
    holdups: Vec<Discriminant<Holdup>>,
    hinted: bool,
}

impl Reporter {
    pub fn new(published: Arc<Published>, activity: Arc<Activity>) -> Self {
        Self { published, activity, judged: Weak::new(), said: None, holdups: Vec::new(), hinted: false }
    }

    pub fn tick(&mut self, settings: &Settings) {
        let recommender = self.published.recommender();
        let is_new = !std::mem::replace(&mut self.judged, Arc::downgrade(&recommender)).ptr_eq(&self.judged);
        if let Some(status) = is_new.then(|| judge(&recommender, &settings.links)).flatten()
            && self.said.replace(discriminant(&status)) != self.said
        {
            say(&status);
        }
        if is_new {
            self.say_holdups(&recommender.catalog.holdups(settings.public_url.is_some(), now()));
        }
        let outcomes = &self.activity.outcomes;
        let forbidden = outcomes
            .reasons()
            .any(|(reason, count)| reason == NoPanel::NoTransform && count >= PAGES_BEFORE_HINT);
        if forbidden && outcomes.panels() == 0 && !std::mem::replace(&mut self.hinted, true) {
            tracing::warn!(
                "no panels: the origin's pages say `Cache-Control: no-transform`. Remove that, or set ignore_no_transform = true"
            );
        }
    }

    fn say_holdups(&mut self, holdups: &[Holdup]) {
        for holdup in holdups.iter().filter(|holdup| !self.holdups.contains(&discriminant(holdup))) {
            tracing::warn!("{holdup} {}", holdup.remedy());
        }
        self.holdups = holdups.iter().map(discriminant).collect();
    }
}

/// `None` while it is too early to tell.
fn judge(recommender: &Recommender, settings: &recommend::Settings) -> Option<Status> {
    let Recommender { catalog, model, .. } = recommender;
    if model.has_advice() && recommender.linkable_pages() > 1 {
        return Some(Status::Ready);
    }
    let front_page = catalog.site.as_ref().map(|site| site.front_page());
    match (&catalog.progress, front_page.and_then(|page| catalog.why_not_listed(page.key()))) {
        (Progress::Blocked(fault), _) => Some(Status::Blocked(fault.clone())),
        (Progress::Complete, Some(reason)) if catalog.listings().is_empty() => {
            Some(Status::FrontPageRefused(reason))
        }
        (Progress::Starting, _) => None,
        _ if recommender.has_related_pages(settings) => Some(Status::DayOne),
        _ if !model.has_advice() => Some(Status::NoHistory),
        (Progress::Fetching(_), _) => None,
        (Progress::Complete, _) => {
            let mut by_reason: BTreeMap<NotListed, (u32, &str)> = BTreeMap::new();
            for (name, sessions) in &model.pages {
                if let Some(reason) = catalog.why_not_listed(PageKey::of(name)) {
                    by_reason.entry(reason).or_insert((0, &**name)).0 += sessions;
                }
            }
            let (reason, (_, example)) = by_reason.into_iter().max_by_key(|&(_, (sessions, _))| sessions)?;
            Some(Status::NothingPublic(example.escape_debug().to_string(), reason))
        }
    }
}

fn say(status: &Status) {
    match status {
        Status::Blocked(fault) => {
            tracing::warn!("no panels yet: {fault}. Check that --origin is right and that the site is up")
        }
        Status::FrontPageRefused(reason) => {
            tracing::warn!(
                "no panels: no public page is known. The front page is not one, since {reason}. {}",
                reason.remedy()
            );
        }
        Status::NoHistory => tracing::info!(
            "no panels yet: they appear once visitors have read a few public pages. \
             To start sooner, run `awars mine` on your old logs, add a sitemap, or use --crawl"
        ),
        Status::NothingPublic(example, reason) => tracing::warn!(
            "no panels: the visited pages are not known to be public. For example {example}: {reason}. {}",
            reason.remedy()
        ),
        Status::DayOne => {
            tracing::info!("panels are on, from the pages' text and links until its visits have been mined")
        }
        Status::Ready => tracing::info!("panels are on, from the site's mined visits"),
    }
}
