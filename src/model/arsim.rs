//! ARsim's recommendations, from the last two pages of a visit (ARsim paper, equation 3).

use serde::{Deserialize, Serialize};

use super::{Scored, Trail};
use crate::base::lists::Lists;

#[derive(Serialize, Deserialize)]
pub struct Arsim {
    pub similar: Lists<Similar>,
    /// What a second on each page weighs.
    pub scales: Vec<f32>,
    pub threshold: f32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Similar {
    pub page: u32,
    pub similarity: f32,
    pub confidence: f32,
}

impl Arsim {
    /// A page scores the similarity-weighted mean of the window's weights, times its highest
    /// confidence. The heavier page of the window weighs 1, so scores lie between 0 and 1.
    pub(super) fn recommend(&self, trail: &Trail, top: usize, wanted: impl Fn(u32) -> bool) -> Vec<Scored> {
        // The current page has not been left yet, so it takes the visit's mean.
        let dwells = trail
            .dwell
            .filter(|dwell| dwell.mean > 0.0)
            .map_or([1.0; 2], |dwell| [dwell.mean, dwell.previous]);
        let weigh = |(&page, dwell): (&u32, f32)| Some((page, dwell * self.scales.get(page as usize)?));
        let window: Vec<(u32, f32)> = trail.pages.iter().rev().zip(dwells).filter_map(weigh).collect();
        let heaviest = window.iter().fold(f32::MIN_POSITIVE, |heaviest, &(_, weight)| heaviest.max(weight));
        let rules = window.iter().flat_map(|&(page, weight)| {
            self.similar[page as usize].iter().map(move |rule| (rule, weight / heaviest))
        });
        let mut rules: Vec<(&Similar, f32)> = rules.collect();
        rules.sort_by_key(|(rule, _)| rule.page);
        let score = |rules: &[(&Similar, f32)]| {
            let weighted: f32 = rules.iter().map(|(rule, weight)| rule.similarity * weight).sum();
            let similarity: f32 = rules.iter().map(|(rule, _)| rule.similarity).sum();
            let confidence = rules.iter().fold(0.0, |best: f32, (rule, _)| best.max(rule.confidence));
            Scored { page: rules[0].0.page, score: weighted / similarity * confidence }
        };
        let suits = |found: &Scored| {
            found.score > 0.0
                && found.score >= self.threshold
                && !trail.pages.contains(&found.page)
                && wanted(found.page)
        };
        let mut found: Vec<Scored> =
            rules.chunk_by(|a, b| a.0.page == b.0.page).map(score).filter(suits).collect();
        Scored::keep_best(&mut found, top);
        found
    }
}
