//! The evidence that a visit gives for each other page.

use serde::{Deserialize, Serialize};

use crate::base::lists::Lists;
use crate::model::{Rules, Scored};

/// One value for each [`Kind`].
pub type Evidence = [f32; 8];
/// Evidence from the current page, the previous one and older ones, and then general evidence.
pub type Features = [Evidence; FEATURES];
pub const FEATURES: usize = 4;

pub(super) const GENERAL: usize = 3;
const SECOND_ORDER: usize = 0;
const RULE: usize = 1;
pub(super) const POPULARITY: usize = 2;

/// How much each of a visit's latest pages counts, and in which part of the features.
const RECENT: [(usize, f32); 6] = [(0, 1.0), (1, 1.0), (2, 0.5), (2, 0.35), (2, 0.25), (2, 0.2)];
const RULE_WINDOW: usize = 4;
const RULES_USED: usize = 8;
const POPULAR_PAGES: u32 = 12;
/// With this many views, a page's destinations count half.
const DESTINATION_DOUBT: f32 = 10.0;
/// A count is unusual from this many times the expected one, plus some standard deviations, which luck seldom gives.
const MIN_LIFT: f32 = 1.5;
const MIN_DEVIATIONS: f32 = 2.0;
/// Fewer views than this do not show a page to be popular.
const MIN_POPULAR_VIEWS: f32 = 10.0;
/// [`Kind::Later`] counts a page as one over its distance, which is about this for one that is not the next.
const USUAL_DISTANCE: f32 = 3.0;

/// What one page says of another. Most are shares of the first page's visits.
#[derive(Clone, Copy)]
pub enum Kind {
    Next,
    Later,
    Before,
    Together,
    /// Like `Together`, but discounting pages that go with everything.
    Similar,
    /// Like `Similar`, weighted by the time spent on both pages.
    Dwell,
    Folder,
    /// The share of the other page's visits that came straight from this one.
    Source,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Neighbour {
    pub page: u32,
    /// Three visitors have read the two together, and from two networks unless the site has only one.
    pub is_corroborated: bool,
    /// The upper half of each value, which is precise enough and halves the model.
    evidence: [[u8; 2]; 8],
}

impl Neighbour {
    pub fn new(page: u32, is_corroborated: bool, evidence: Evidence) -> Self {
        Self {
            page,
            is_corroborated,
            evidence: evidence.map(|value| (((value.to_bits() + 0x8000) >> 16) as u16).to_le_bytes()),
        }
    }

    fn evidence(&self) -> Evidence {
        self.evidence.map(|half| f32::from_bits(u32::from(u16::from_le_bytes(half)) << 16))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Tables {
    pub neighbours: Lists<Neighbour>,
    /// For each page: a page before it, a page after it and that one's share, in order.
    pub paths: Lists<(u32, u32, f32)>,
    /// Each page's share of all steps to a new page.
    pub popularity: Vec<f32>,
    /// The weight of each page's views.
    pub views: Vec<f32>,
}

/// A page that readers of another went on to, with the shares of that one's visits that did.
pub struct Destination {
    pub page: u32,
    pub directly: f32,
    /// By way of other pages.
    pub indirectly: f32,
    /// The two pages are read together clearly more often than their popularity explains.
    pub is_unusual: bool,
}

impl Tables {
    /// Where enough independent readers of a page went. `all_views` is the sum of [`Self::views`].
    pub fn destinations(&self, page: u32, all_views: f32) -> impl Iterator<Item = Destination> {
        let views = self.views.get(page as usize).copied().unwrap_or(0.0);
        let trust = views / (views + DESTINATION_DOUBT);
        let neighbours = self.neighbours.get(page as usize).unwrap_or_default().iter();
        let together = move |other: &Neighbour| views * other.evidence()[Kind::Together as usize];
        let companions: f32 = neighbours.clone().map(together).sum();
        // If nearly all visits have the page, the few others show nothing to be popular.
        let views_elsewhere = (all_views - views - companions).max(views + companions);
        neighbours.filter(|other| other.is_corroborated).map(move |other| {
            let evidence = other.evidence();
            let read_elsewhere = (self.views[other.page as usize] - together(other)).max(0.0);
            let expected = companions * read_elsewhere / views_elsewhere;
            let is_unusual = read_elsewhere < MIN_POPULAR_VIEWS
                || together(other) > MIN_LIFT * expected + MIN_DEVIATIONS * expected.sqrt();
            let next = evidence[Kind::Next as usize];
            let estimate = (evidence[Kind::Later as usize] - next) * USUAL_DISTANCE;
            let indirectly = estimate.min(evidence[Kind::Together as usize] - next).max(0.0);
            Destination {
                page: other.page,
                directly: trust * next,
                indirectly: trust * indirectly,
                is_unusual,
            }
        })
    }

    /// The pages for which `page` has evidence of one kind, the strongest first.
    pub fn strongest(&self, page: u32, kind: Kind) -> Vec<(u32, f32)> {
        let neighbours = self.neighbours.get(page as usize).unwrap_or_default();
        let mut found: Vec<_> = neighbours
            .iter()
            .map(|other| (other.page, other.evidence()[kind as usize]))
            .filter(|&(_, share)| share > 0.0)
            .collect();
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found
    }
}

pub struct Signals<'a> {
    tables: &'a Tables,
    pub(super) visit: Vec<u32>,
    /// Distinct, the latest first.
    recent: Vec<u32>,
    /// From the last two pages.
    paths: &'a [(u32, u32, f32)],
    by_rules: Vec<Scored>,
}

impl<'a> Signals<'a> {
    pub fn new(tables: &'a Tables, rules: &Rules, pages: &[u32]) -> Self {
        let visit: Vec<u32> =
            pages.iter().copied().filter(|&page| (page as usize) < tables.views.len()).collect();
        let mut recent = Vec::with_capacity(RECENT.len());
        for page in visit.iter().rev() {
            if recent.len() < RECENT.len() && !recent.contains(page) {
                recent.push(*page);
            }
        }
        let is_new = |page: u32| (page as usize) < tables.views.len() && !visit.contains(&page);
        let paths = if let [current, previous, ..] = recent[..] {
            let paths = &tables.paths[current as usize];
            let paths = &paths[paths.partition_point(|path| path.0 < previous)..];
            &paths[..paths.iter().take_while(|path| path.0 == previous).count()]
        } else {
            &[]
        };
        Self {
            paths,
            by_rules: rules.recommend(&recent[..recent.len().min(RULE_WINDOW)], RULES_USED, is_new),
            tables,
            visit,
            recent,
        }
    }

    /// No fewer than the calls that [`Self::each`] makes.
    pub(super) fn most_calls(&self) -> usize {
        let neighbours = self.recent.iter().map(|&page| self.tables.neighbours[page as usize].len());
        neighbours.sum::<usize>() + self.paths.len() + RULES_USED + POPULAR_PAGES as usize
    }

    /// Calls `take` with a page, a part of its features, a scale, evidence to add there, and
    /// whether that is corroborated. Popularity is left out, as every page has some.
    pub fn each(&self, mut take: impl FnMut(u32, usize, f32, &Evidence, bool)) {
        for (&page, (slot, scale)) in self.recent.iter().zip(RECENT) {
            for neighbour in &self.tables.neighbours[page as usize] {
                take(neighbour.page, slot, scale, &neighbour.evidence(), neighbour.is_corroborated);
            }
        }
        let only = |kind| std::array::from_fn(|at| f32::from(at == kind));
        self.paths
            .iter()
            .for_each(|&(_, next, share)| take(next, GENERAL, share, &only(SECOND_ORDER), false));
        self.by_rules.iter().for_each(|found| take(found.page, GENERAL, found.score, &only(RULE), false));
        (0..POPULAR_PAGES.min(self.tables.views.len() as u32))
            .for_each(|page| take(page, GENERAL, 0.0, &[0.0; 8], false));
    }

    /// A page's features before any evidence is added.
    pub(super) fn blank(&self, page: u32) -> Features {
        let mut features = Features::default();
        features[GENERAL][POPULARITY] = self.tables.popularity.get(page as usize).copied().unwrap_or(0.0);
        features
    }

    pub fn features(&self, page: u32) -> Features {
        self.sum(self.blank(page), |other| other == page)
    }

    /// The features of all pages outside the visit, added up.
    pub fn totals(&self) -> Features {
        let mut totals = Features::default();
        totals[GENERAL][POPULARITY] = (1.0
            - self.recent.iter().map(|&page| self.tables.popularity[page as usize]).sum::<f32>())
        .max(0.0);
        self.sum(totals, |page| !self.visit.contains(&page))
    }

    fn sum(&self, mut sum: Features, counts: impl Fn(u32) -> bool) -> Features {
        self.each(|page, slot, scale, evidence, _| {
            if counts(page) {
                add(&mut sum[slot], scale, evidence);
            }
        });
        sum
    }

    /// The visit's length, and how much is known of its last two pages.
    pub fn context(&self) -> [f32; 3] {
        let views =
            |place: usize| self.recent.get(place).map_or(0.0, |&page| self.tables.views[page as usize]);
        [self.visit.len().min(10) as f32, views(0), views(1)].map(|count| count.ln_1p() / 3.0)
    }
}

pub(super) fn add(sum: &mut Evidence, scale: f32, evidence: &Evidence) {
    sum.iter_mut().zip(evidence).for_each(|(sum, value)| *sum += scale * value);
}

pub(super) fn describe(slot: usize, kind: usize) -> String {
    const KINDS: [&str; 8] = [
        "read next after",
        "read later than",
        "read just before",
        "read together with",
        "similar in readers to",
        "similar in time spent to",
        "in the same folder as",
        "mostly reached from",
    ];
    match ["this page", "the previous page", "earlier pages"].get(slot) {
        Some(page) => format!("{} {page}", KINDS[kind]),
        None => ["read next after the last two pages", "a lattice rule", "popular"]
            .get(kind)
            .copied()
            .unwrap_or_default()
            .into(),
    }
}
