//! What the model says of each listed page, worked out once so that a request need not.

use super::ModelPage;
use super::relate::Relatedness;
use crate::base::lists::Lists;
use crate::catalog::ListingId;
use crate::model::Model;
use crate::model::blend::Tables;

const NEARBY_PAGES: usize = 24;
/// What the readers of fewer related pages than this did counts for less.
const MIN_RELATED_PAGES: usize = 4;
/// Once this many readers have gone on from a page, what they did counts as much as what it says.
const HALFWAY_READERS: f32 = 10.0;
/// An estimated chance of reaching a page is unusual from this many times the chance for all readers.
const MIN_LIFT: f32 = 2.0;

#[derive(Default)]
pub(super) struct Journeys {
    /// By listing: where the readers of its related pages went, with the mean share that did.
    nearby: Lists<(ListingId, f32)>,
    /// By listing: 1 while nobody has gone on from the page, and near 0 once many have.
    doubt: Vec<f32>,
    /// By listing: the share of all visits that go on to it.
    popularity: Vec<f32>,
    /// The weight of all the model's views.
    pub all_views: f32,
    steps_per_visit: f32,
}

impl Journeys {
    /// `targets` has the listing to link to for each of the model's pages.
    pub fn new(
        model: &Model,
        relatedness: &Relatedness,
        pages_of_listing: &Lists<ModelPage>,
        targets: &[Option<ListingId>],
    ) -> Self {
        let Some(tables) = model.blend.as_ref().map(|blend| &blend.tables) else { return Self::default() };
        // The most visited of a page's addresses stands for it.
        let pages = || {
            pages_of_listing
                .iter()
                .map(|pages| pages.first().copied().filter(|&page| (page as usize) < tables.views.len()))
        };
        let all_views = tables.views.iter().sum();
        let destinations = |page: Option<ModelPage>| {
            let all = page.into_iter().flat_map(|page| tables.destinations(page, all_views));
            all.filter_map(|other| Some((targets[other.page as usize]?, other.directly + other.indirectly)))
        };
        let views: u64 = model.pages.iter().map(|&(_, visits)| u64::from(visits)).sum();
        let steps_per_visit = (views as f32 / model.provenance.sessions.max(1) as f32 - 1.0).max(0.0);
        Self {
            nearby: nearby(&pages().map(destinations).collect(), relatedness),
            all_views,
            steps_per_visit,
            doubt: pages().map(|page| page.map_or(1.0, |page| doubt(tables, page, all_views))).collect(),
            popularity: pages()
                .map(|page| page.map_or(0.0, |page| tables.popularity[page as usize] * steps_per_visit))
                .collect(),
        }
    }

    pub fn nearby(&self, page: ListingId) -> &[(ListingId, f32)] {
        self.nearby.get(page.index()).unwrap_or_default()
    }

    pub fn doubt(&self, page: ListingId) -> f32 {
        self.doubt.get(page.index()).copied().unwrap_or(1.0)
    }

    pub fn popularity(&self, page: ListingId) -> f32 {
        self.popularity.get(page.index()).copied().unwrap_or(0.0)
    }

    /// Whether it is unusual for this share of some visits to go on to a page.
    pub fn is_unusual_share(&self, share: f32, page: ListingId) -> bool {
        share > MIN_LIFT * self.popularity(page)
    }

    /// Whether it is unusual for a page to have this chance of being the very next.
    pub fn is_unusual_step(&self, chance: f32, page: ListingId) -> bool {
        self.is_unusual_share(chance * self.steps_per_visit, page)
    }
}

fn doubt(tables: &Tables, page: ModelPage, all_views: f32) -> f32 {
    let onward: f32 = tables.destinations(page, all_views).map(|destination| destination.directly).sum();
    HALFWAY_READERS / (HALFWAY_READERS + onward * tables.views[page as usize])
}

fn nearby(destinations: &Lists<(ListingId, f32)>, relatedness: &Relatedness) -> Lists<(ListingId, f32)> {
    let mut all = Lists::default();
    let mut shares = vec![0.0; destinations.len()];
    let mut found: Vec<(ListingId, f32)> = Vec::new();
    for page in (0..destinations.len()).map(ListingId::at) {
        let related_pages = relatedness.of(page).count().max(MIN_RELATED_PAGES) as f32;
        for relation in relatedness.of(page) {
            for &(other, share) in &destinations[relation.page.index()] {
                if shares[other.index()] == 0.0 {
                    found.push((other, 0.0));
                }
                shares[other.index()] += share / related_pages;
            }
        }
        for (other, share) in &mut found {
            *share = std::mem::take(&mut shares[other.index()]);
        }
        if found.len() > NEARBY_PAGES {
            // The bits of a positive float sort as it does.
            found.select_nth_unstable_by_key(NEARBY_PAGES, |&(other, share)| (!share.to_bits(), other));
        }
        all.push(found.drain(..).take(NEARBY_PAGES));
    }
    all
}
