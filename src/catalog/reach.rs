//! Which pages anyone could find, and which of those the crawler may ask for.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Policy;
use super::survey::{Finding, MAX_PAGES, Survey};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};

/// Calendars and filters never end, so the crawler strays only so far from pages that are in a
/// sitemap or were visited: 1,000 `rel=next` links, 100 redirects or, with `crawl`, 20 other links.
const MAX_DISTANCE: u32 = 1000;
const NEXT_STEP: u32 = 1;
const REDIRECT_STEP: u32 = 10;
const LINK_STEP: u32 = 50;
/// A findable page that the crawler may not ask for.
const OUT_OF_RANGE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Unlinked,
    Disallowed,
    Findable { distance: u32 },
}

impl Reach {
    pub fn is_findable(self) -> bool {
        matches!(self, Self::Findable { .. })
    }

    /// How far it is from a page that someone vouches for, if the crawler may ask for it.
    pub fn fetchable(self) -> Option<u32> {
        match self {
            Self::Findable { distance } => Some(distance).filter(|&distance| distance <= MAX_DISTANCE),
            _ => None,
        }
    }
}

/// The reach of each of the survey's pages. Adds the entries that it finds a need for.
pub(super) fn assess(survey: &mut Survey, policy: &Policy, now: Seconds) -> Vec<Reach> {
    let seeds: Vec<Page> =
        survey.front_page().into_iter().chain(policy.start_pages.iter().cloned()).collect();
    for seed in &seeds {
        survey.enter(seed, usize::MAX, now);
    }
    let reach = walk(survey, &seeds, policy.crawl);
    if adopt_twins(survey, &reach, now) { walk(survey, &seeds, policy.crawl) } else { reach }
}

fn walk(survey: &Survey, seeds: &[Page], crawl: bool) -> Vec<Reach> {
    let robots = survey.robots();
    let mut reach = vec![Reach::Unlinked; survey.pages.len()];
    let mut arrive = |key: PageKey, distance: u32, pending: &mut VecDeque<(usize, u32)>| {
        let Some((index, _, entry)) = survey.pages.get_full(&key) else { return };
        let distance = if entry.visited { 0 } else { distance };
        let was = reach[index];
        match was {
            Reach::Unlinked if !robots.allows(&entry.page) => reach[index] = Reach::Disallowed,
            Reach::Disallowed => {}
            Reach::Findable { distance: known } if known <= distance => {}
            _ => {
                reach[index] = Reach::Findable { distance };
                // A page is left again only if it has just come within range, so at most twice.
                if !was.is_findable() || was.fetchable().is_none() && distance <= MAX_DISTANCE {
                    pending.push_back((index, distance));
                }
            }
        }
    };
    let mut pending = VecDeque::new();
    let mapped = survey.sitemaps.values().flat_map(|sitemap| sitemap.pages.iter().copied());
    seeds.iter().map(Page::key).chain(mapped).for_each(|key| arrive(key, 0, &mut pending));
    while let Some((index, distance)) = pending.pop_front() {
        let mut step = |key, cost: u32| arrive(key, distance.saturating_add(cost), &mut pending);
        match &survey.pages[index].finding {
            Some(Finding::Redirect(Some(target))) => step(target.key(), REDIRECT_STEP),
            Some(Finding::Html(content)) => {
                content.canonical.iter().for_each(|page| step(page.key(), REDIRECT_STEP));
                content.next.iter().for_each(|page| step(page.key(), NEXT_STEP));
                let cost = if crawl && !content.directives.nofollow { LINK_STEP } else { OUT_OF_RANGE };
                content.links.iter().for_each(|&key| step(key, cost));
            }
            _ => {}
        }
    }
    for (reach, entry) in reach.iter_mut().zip(survey.pages.values()) {
        if *reach == Reach::Unlinked && !robots.allows(&entry.page) {
            *reach = Reach::Disallowed;
        }
    }
    reach
}

/// People land on `/guide/` where pages link to `/guide` or `/guide/index.html`. Such a link then
/// counts as visited. Returns whether any was found.
fn adopt_twins(survey: &mut Survey, reach: &[Reach], now: Seconds) -> bool {
    let entries = || survey.pages.values().zip(reach);
    let strays = entries().filter(|(entry, reach)| entry.visited && **reach == Reach::Unlinked);
    let twins = strays.flat_map(|(entry, _)| {
        let without_slash = entry.page.as_str().strip_suffix('/').and_then(Page::parse);
        index_twin(&entry.page).into_iter().chain(without_slash)
    });
    let is_new = |twin: &(PageKey, Page)| survey.pages.get(&twin.0).is_none_or(|entry| !entry.visited);
    let mut twins: HashMap<PageKey, Page> = twins.map(|twin| (twin.key(), twin)).filter(is_new).collect();
    if twins.is_empty() {
        return false;
    }
    let findable =
        entries().filter(|(_, reach)| reach.is_findable()).filter_map(|(entry, _)| entry.content());
    let linked: Vec<Page> =
        findable.flat_map(|content| &content.links).filter_map(|key| twins.remove(key)).collect();
    for twin in &linked {
        if let Some(entry) = survey.enter(twin, MAX_PAGES, now) {
            entry.visited = true;
        }
    }
    !linked.is_empty()
}

/// `dir/index.html` for `dir/`, and the other way round.
pub(super) fn index_twin(page: &Page) -> Option<Page> {
    match page.as_str().rsplit_once('/').filter(|_| page.path() == page.as_str())? {
        (folder, "") => Page::parse(format!("{folder}/index.html")),
        (folder, "index.html") => Page::parse(format!("{folder}/")),
        _ => None,
    }
}
