//! Which pages anyone could find, and which of those the crawler may ask for.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Policy;
use super::actions::looks_like_action;
use super::body::Term;
use super::robots::Robots;
use super::survey::{Content, Finding, MAX_PAGES, Survey, SurveyedPage};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};

/// Calendars and filters never end, so the crawler strays only so far from pages that are in a
/// sitemap or were read: 1,000 `rel=next` links, 100 redirects or, with `crawl`, 20 other links.
const MAX_DISTANCE: u32 = 1000;
const NEXT_STEP: u32 = 1;
const REDIRECT_STEP: u32 = 10;
const LINK_STEP: u32 = 50;
/// A findable page that the crawler may not ask for.
const OUT_OF_RANGE: u32 = u32::MAX;
/// It follows `rel=next` past no more pages in a row that add nothing to the one before.
const MAX_DULL_PAGES: u8 = 10;
const MIN_NEW_TERMS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Unlinked,
    Disallowed,
    /// It is linked, but looks like an action.
    Avoided,
    Findable {
        distance: u32,
    },
}

impl Reach {
    pub fn is_findable(self) -> bool {
        matches!(self, Self::Findable { .. })
    }

    /// How far it is from a page that someone vouches for, if that is within the crawler's range.
    pub fn in_range(self) -> Option<u32> {
        match self {
            Self::Findable { distance } if distance <= MAX_DISTANCE => Some(distance),
            _ => None,
        }
    }
}

/// The front page, and the pages that the owner has named.
pub(super) fn seeds(survey: &Survey, policy: &Policy) -> Vec<Page> {
    survey.front_page().into_iter().chain(policy.start_pages.iter().cloned()).collect()
}

/// The reach of each of the survey's pages. Adds the entries that it finds a need for.
pub(super) fn assess(survey: &mut Survey, policy: &Policy, now: Seconds) -> Vec<Reach> {
    let seeds = seeds(survey, policy);
    for seed in &seeds {
        survey.enter(seed, usize::MAX, now);
    }
    let reach = Walk::over(survey, &seeds, policy.crawl);
    if adopt_twins(survey, &reach, now) { Walk::over(survey, &seeds, policy.crawl) } else { reach }
}

struct Walk<'a> {
    survey: &'a Survey,
    robots: Robots,
    reach: Vec<Reach>,
    pending: VecDeque<(usize, Way)>,
}

/// How a page was come to.
#[derive(Clone, Copy, Default)]
struct Way {
    distance: u32,
    /// A sitemap or the owner names it, or names a page that redirects to it.
    is_named: bool,
    /// The page whose `rel=next` led here, and how many before that added nothing.
    after: Option<(usize, u8)>,
}

impl<'a> Walk<'a> {
    fn over(survey: &'a Survey, seeds: &[Page], crawl: bool) -> Vec<Reach> {
        let reach = vec![Reach::Unlinked; survey.pages.len()];
        let mut walk = Self { survey, robots: survey.robots(), reach, pending: VecDeque::new() };
        let mapped = survey.sitemaps.values().flat_map(|sitemap| sitemap.pages.iter().copied());
        for page in seeds.iter().map(Page::key).chain(mapped) {
            walk.arrive(page, Way { is_named: true, ..Way::default() });
        }
        while let Some((index, way)) = walk.pending.pop_front() {
            walk.leave(index, way, crawl);
        }
        for (reach, entry) in walk.reach.iter_mut().zip(survey.pages.values()) {
            if *reach == Reach::Unlinked && !walk.robots.allows(&entry.page) {
                *reach = Reach::Disallowed;
            }
        }
        walk.reach
    }

    fn arrive(&mut self, page: PageKey, mut way: Way) {
        let Some((index, _, entry)) = self.survey.pages.get_full(&page) else { return };
        if entry.is_vouched_for {
            way = Way { is_named: way.is_named, ..Way::default() };
        }
        let was = self.reach[index];
        match was {
            Reach::Unlinked if !self.robots.allows(&entry.page) => self.reach[index] = Reach::Disallowed,
            Reach::Unlinked if !way.is_named && looks_like_action(&entry.page) => {
                self.reach[index] = Reach::Avoided
            }
            Reach::Avoided if !way.is_named => {}
            Reach::Disallowed => {}
            Reach::Findable { distance } if distance <= way.distance => {}
            _ => {
                self.reach[index] = Reach::Findable { distance: way.distance };
                // A page is left again only if it has just come within range, so at most twice.
                if !was.is_findable() || was.in_range().is_none() && way.distance <= MAX_DISTANCE {
                    self.pending.push_back((index, way));
                }
            }
        }
    }

    fn leave(&mut self, index: usize, way: Way, crawl: bool) {
        let further = |cost: u32| Way { distance: way.distance.saturating_add(cost), ..Way::default() };
        match &self.survey.pages[index].finding {
            Some(Finding::Redirect(Some(target))) => {
                self.arrive(target.key(), Way { is_named: way.is_named, ..further(REDIRECT_STEP) });
            }
            Some(Finding::Html(content)) => {
                if let Some(canonical) = &content.canonical {
                    self.arrive(canonical.key(), further(REDIRECT_STEP));
                }
                let dull_pages = match way.after {
                    Some((previous, dull_pages)) if !self.adds_to(content, previous) => {
                        dull_pages.saturating_add(1)
                    }
                    _ => 0,
                };
                let cost = if dull_pages < MAX_DULL_PAGES { NEXT_STEP } else { OUT_OF_RANGE };
                for next in &content.next {
                    self.arrive(next.key(), Way { after: Some((index, dull_pages)), ..further(cost) });
                }
                let cost = if crawl && !content.directives.nofollow { LINK_STEP } else { OUT_OF_RANGE };
                let next: Vec<PageKey> = content.next.iter().map(Page::key).collect();
                for link in content.links().filter(|link| !next.contains(link)) {
                    self.arrive(link, further(cost));
                }
            }
            _ => {}
        }
    }

    /// Whether a page has text, or a link to a page that people read, which the one before it lacks.
    /// A manual's chapters and an archive's pages do. The months of an empty calendar do not.
    fn adds_to(&self, content: &Content, previous: usize) -> bool {
        let Some(previous) = self.survey.pages[previous].content() else { return true };
        let known: HashSet<Term> = previous.body.terms.text.iter().map(|counted| counted.term()).collect();
        let new_terms = content.body.terms.text.iter().filter(|counted| !known.contains(&counted.term()));
        let has_new_link = || {
            let known: HashSet<PageKey> = previous.links().collect();
            let is_read =
                |link| self.survey.pages.get(&link).is_some_and(|entry: &SurveyedPage| entry.is_vouched_for);
            content.links().any(|link| !known.contains(&link) && is_read(link))
        };
        new_terms.count() >= MIN_NEW_TERMS || has_new_link()
    }
}

/// People land on `/guide/` where pages link to `/guide` or `/guide/index.html`. They then vouch for
/// such a link too. Returns whether any was found.
fn adopt_twins(survey: &mut Survey, reach: &[Reach], now: Seconds) -> bool {
    let entries = || survey.pages.values().zip(reach);
    let strays = entries().filter(|(entry, reach)| entry.is_vouched_for && **reach == Reach::Unlinked);
    let twins = strays.flat_map(|(entry, _)| {
        let without_slash = entry.page.as_str().strip_suffix('/').and_then(Page::parse);
        index_twin(&entry.page).into_iter().chain(without_slash)
    });
    let is_new = |twin: &(PageKey, Page)| survey.pages.get(&twin.0).is_none_or(|entry| !entry.is_vouched_for);
    let mut twins: HashMap<PageKey, Page> = twins.map(|twin| (twin.key(), twin)).filter(is_new).collect();
    if twins.is_empty() {
        return false;
    }
    let linked: Vec<Page> = findable_links(survey, reach).filter_map(|key| twins.remove(&key)).collect();
    for twin in &linked {
        if let Some(entry) = survey.enter(twin, MAX_PAGES, now) {
            entry.is_vouched_for = true;
        }
    }
    !linked.is_empty()
}

/// Every link on the pages that anyone could find.
pub(super) fn findable_links(survey: &Survey, reach: &[Reach]) -> impl Iterator<Item = PageKey> {
    let findable = survey.pages.values().zip(reach).filter(|(_, reach)| reach.is_findable());
    findable.filter_map(|(entry, _)| entry.content()).flat_map(Content::links)
}

/// `dir/index.html` for `dir/`, and the other way round.
pub(super) fn index_twin(page: &Page) -> Option<Page> {
    match page.as_str().rsplit_once('/').filter(|_| page.path() == page.as_str())? {
        (folder, "") => Page::parse(format!("{folder}/index.html")),
        (folder, "index.html") => Page::parse(format!("{folder}/")),
        _ => None,
    }
}
