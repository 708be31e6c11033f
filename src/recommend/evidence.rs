//! Says in plain words why a link is in a panel.

use super::traits::Trial;
use super::{LinkQuery, Recommender};
use crate::catalog::ListingId;
use crate::model::{Engine, Trail};

/// A reason with under this share of a link's score is not told.
const MIN_SHARE: f32 = 0.15;
const MAX_CLUES: usize = 3;

impl Recommender {
    /// Says why one of [`Self::links`] is there, the weightiest reason first.
    pub fn evidence(&self, query: LinkQuery, link: ListingId) -> String {
        if query.settings.pinned.iter().any(|&pinned| self.catalog.listing_of(pinned) == Some(link)) {
            return "pinned".into();
        }
        let recent = self.recent_pages(query);
        let trail = Trail { pages: &recent, dwell: query.visit.dwell };
        let current = self.catalog.listing_of(query.page);
        let engine = self.engine(query.settings);
        let merits = self
            .candidates(engine, query.settings.count, current, &trail, self.filter(query))
            .swap_remove(&link)
            .unwrap_or_default();
        let in_model = self.pages_of_listing[link.index()].iter();
        let as_next = in_model
            .map(|&page| self.model.main_evidence(engine, &trail, page))
            .find(|words| !words.is_empty());
        if engine != Engine::Blend {
            return as_next.unwrap_or_default();
        }
        let is_stray = current.is_some_and(|page| self.strays_on_trial(page).any(|stray| stray == link));
        if !merits.has_any() && merits.reasons.is_none() && !is_stray {
            return "it is one of the newest posts".into();
        }
        let clues: Vec<&str> =
            merits.reasons.iter().flat_map(|reasons| reasons.words()).take(MAX_CLUES).collect();
        let mut parts = [
            (merits.next, as_next.unwrap_or_default()),
            (merits.later, "readers who come this way often end up there, by way of other pages".into()),
            (merits.nearby, "readers of related pages often go on to it".into()),
            (merits.related, clues.join(", ")),
        ];
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = parts.iter().map(|(part, _)| part).sum::<f32>() * MIN_SHARE;
        let mut told: Vec<String> =
            parts.into_iter().filter(|(part, _)| *part > least).map(|(_, words)| words).collect();
        match self.traits[link.index()].trial.filter(|_| merits.reasons.is_some() || is_stray) {
            Some(Trial::New | Trial::Stray) => told.push("it is new, and on trial".into()),
            Some(Trial::Unread) => told.push("it has had few readers, and is on trial".into()),
            None => {}
        }
        told.join("; ")
    }
}
