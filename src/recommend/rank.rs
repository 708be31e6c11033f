//! The one ranking, in which what readers do meets what the pages say.
//!
//! A score is roughly the chance that this reader would want the page. The weights were chosen on
//! real visits, as docs/recommendations.md describes.

use indexmap::IndexMap;

use super::relate::Reasons;
use super::{ModelPage, Recommender};
use crate::catalog::body::Role;
use crate::catalog::{ListingId, Outgoing};
use crate::model::blend::{Destination, SHORT_LIST};
use crate::model::{Engine, Query, Trail};

/// The chance of being the next page counts for less if the page links there already.
const NEXT: f32 = 1.25;
const NEXT_IF_LINKED: f32 = 0.57;
/// What readers reached by way of other pages: after this page, after the one before it, and so on.
const LATER: [f32; 4] = [0.6, 0.25, 0.15, 0.1];
/// What they reached after related pages.
const NEARBY: f32 = 1.1;
const POPULARITY: f32 = 0.4;
/// A page that fewer readers than this would reach is filler, however popular it is.
const MIN_CHANCE: f32 = 0.001;
/// What being related counts for, over the square root of the site's size. The fewer pages there are, the
/// likelier it is that readers reach an unrelated one by chance, so the more a related one needs to compete.
const RELATED: f32 = 1.3;
const RELATED_RANGE: (f32, f32) = (0.02, 0.13);
/// It counts this many times more on a page that nobody has gone on from yet.
const RELATED_WHILE_IN_DOUBT: f32 = 1.5;

/// All that speaks for one page. The first four are parts of its score.
#[derive(Clone, Copy, Default)]
pub(super) struct Merits {
    /// From the chance that it is the next page.
    pub next: f32,
    /// From how often readers reach it after the pages of this visit.
    pub later: f32,
    /// From how often they reach it after related pages.
    pub nearby: f32,
    /// From the two pages' text and links.
    pub related: f32,
    pub reasons: Option<Reasons>,
    is_on_page: bool,
    /// Readers who come this way reach it more often than others do.
    is_favoured: bool,
    /// It is the page's previous, next or parent page, or one of its tags.
    pub is_navigation: bool,
}

impl Merits {
    pub fn has_any(&self) -> bool {
        self.related > 0.0 || self.is_learned()
    }

    /// Whether readers' visits speak for it.
    pub fn is_learned(&self) -> bool {
        self.next + self.later + self.nearby >= MIN_CHANCE
    }
}

pub(super) struct Ranked {
    pub id: ListingId,
    score: f32,
    /// The score counts readers who get there from anywhere, or by paging through posts in order of date.
    pub is_incidental: bool,
}

pub(super) type Candidates = IndexMap<ListingId, Merits, foldhash::fast::RandomState>;

impl Recommender {
    /// Gathers the merits of every page that has any, for the last page of `trail`. `is_wanted` only
    /// keeps other pages from crowding the model's short list.
    pub(super) fn candidates(
        &self,
        engine: Engine,
        count: usize,
        page: Option<ListingId>,
        trail: &Trail,
        is_wanted: impl Fn(ListingId) -> bool,
    ) -> Candidates {
        let mut candidates = Candidates::with_capacity_and_hasher(200, Default::default());
        for link in page.map_or(&[][..], |page| self.catalog.links.from(page)) {
            let merits = candidates.entry(link.target).or_default();
            merits.is_on_page = true;
            merits.is_navigation = link.role.is_navigation();
        }
        for &id in &self.at_hand {
            candidates.entry(id).or_default().is_on_page = true;
        }
        let is_navigation = |id| candidates.get(&id).is_some_and(|merits: &Merits| merits.is_navigation);
        let is_target = |page: ModelPage| {
            self.targets[page as usize].is_some_and(|id| !is_navigation(id) && is_wanted(id))
        };
        let query = Query { engine, top: SHORT_LIST.max(count * 2), no_filler: true };
        for (found, place) in self.model.recommend(query, trail, is_target).iter().zip(1u32..) {
            let Some(id) = self.targets[found.page as usize] else { continue };
            let merits = candidates.entry(id).or_default();
            merits.is_favoured |= self.journeys.is_unusual_step(found.score, id);
            merits.next = merits.next.max(match engine {
                Engine::Blend if merits.is_on_page => NEXT_IF_LINKED * found.score,
                Engine::Blend => NEXT * found.score,
                // The papers' engines give an order, and their scores are no chances.
                _ => 1.0 + (place as f32).recip(),
            });
        }
        if engine == Engine::Blend {
            self.add_destinations(trail, &mut candidates);
            if let Some(page) = page {
                self.add_related(page, &mut candidates);
            }
        }
        candidates
    }

    /// The best first. A page may be there twice, with and without the incidental part of its score.
    pub(super) fn ranking(
        &self,
        engine: Engine,
        page: Option<ListingId>,
        candidates: &Candidates,
    ) -> Vec<Ranked> {
        let is_post = |id: ListingId| self.traits[id.index()].age.is_some();
        let pages_to_post = |link: &Outgoing| link.role == Role::Paging && is_post(link.target);
        let paged_post =
            page.filter(|&page| is_post(page) && self.catalog.links.from(page).iter().any(pages_to_post));
        let mut ranking = Vec::with_capacity(candidates.len() * 2);
        for (&id, merits) in candidates.iter().filter(|(_, merits)| merits.has_any() && !merits.is_navigation)
        {
            if engine != Engine::Blend {
                ranking.push(Ranked { id, score: merits.next, is_incidental: false });
                continue;
            }
            let traits = &self.traits[id.index()];
            let is_a_few_posts_on =
                paged_post.is_some_and(|page| self.traits[page.index()].is_close_in_time(traits));
            let is_incidental = merits.is_learned() && (!merits.is_favoured || is_a_few_posts_on);
            let score = (self.learned(id, merits) + merits.related) * traits.freshness;
            if score > 0.0 && !(is_incidental && self.at_hand.contains(&id)) {
                ranking.push(Ranked { id, score, is_incidental });
            }
            if is_incidental && merits.related > 0.0 {
                ranking.push(Ranked { id, score: merits.related * traits.freshness, is_incidental: false });
            }
        }
        // The bits of a positive float sort as it does.
        ranking.sort_unstable_by_key(|entry| (!entry.score.to_bits(), entry.id));
        ranking
    }

    /// The part of a score that comes from readers' visits.
    fn learned(&self, id: ListingId, merits: &Merits) -> f32 {
        match merits {
            _ if !merits.is_learned() => 0.0,
            Merits { is_on_page: true, next, .. } => *next,
            Merits { next, later, nearby, .. } => {
                next + later + nearby + POPULARITY * self.journeys.popularity(id)
            }
        }
    }

    /// A link to where readers end up saves them clicks, unless the page has that link already.
    fn add_destinations(&self, trail: &Trail, candidates: &mut Candidates) {
        let Some(blend) = &self.model.blend else { return };
        for (&page, weight) in trail.pages.iter().rev().zip(LATER) {
            for Destination { page, indirectly, is_unusual, .. } in
                blend.tables.destinations(page, self.journeys.all_views)
            {
                let Some(id) = self.targets[page as usize] else { continue };
                let merits = candidates.entry(id).or_default();
                merits.is_favoured |= is_unusual;
                if !merits.is_on_page {
                    merits.later += weight * indirectly;
                }
            }
        }
    }

    fn add_related(&self, page: ListingId, candidates: &mut Candidates) {
        for &(id, share) in self.journeys.nearby(page) {
            let merits = candidates.entry(id).or_default();
            merits.nearby = if merits.is_on_page { 0.0 } else { NEARBY * share };
            merits.is_favoured |= self.journeys.is_unusual_share(share, id);
        }
        let doubt = self.journeys.doubt(page);
        let (least, most) = RELATED_RANGE;
        let by_size = (RELATED / (self.catalog.listings().len() as f32).sqrt()).clamp(least, most);
        let weight = by_size * (1.0 + RELATED_WHILE_IN_DOUBT * doubt);
        for relation in self.relatedness.of(page) {
            let merits = candidates.entry(relation.page).or_default();
            // In time, readers show which of the page's own links are worth repeating.
            let weight = if merits.is_on_page { weight * doubt * doubt } else { weight };
            merits.related = weight * relation.share.sqrt();
            merits.reasons = Some(relation.reasons);
        }
    }
}
