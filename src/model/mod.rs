//! The model: a visit in, ranked pages out.

mod matcher;
mod rules;
mod thresholds;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::lists::Lists;
use crate::store::Stored;
use matcher::Matcher;
pub use rules::{Rule, Rules};
pub use thresholds::{Share, Support, Thresholds};

/// Pages are known by their place in [`Model::pages`].
#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    pub provenance: Provenance,
    pages: Vec<(Box<str>, u32)>,
    rules: Rules,
    companions: Lists<(u32, u32)>,
    #[serde(skip)]
    matcher: OnceLock<Matcher>,
}

/// What a model was mined from, and how.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// As asked for, so that mining again can ask the same.
    pub thresholds: Thresholds,
    pub sessions: u32,
    /// The minimum support used, in sessions.
    pub min_count: u32,
    pub concepts: u64,
    pub edges: u64,
}

impl Stored for Model {
    const KIND: &str = "model";
    const VERSION: u32 = 1;
}

impl Model {
    pub fn new(
        provenance: Provenance,
        pages: Vec<(Box<str>, u32)>,
        rules: Rules,
        companions: Lists<(u32, u32)>,
    ) -> Self {
        Self { provenance, pages, rules, companions, matcher: OnceLock::new() }
    }

    /// Each page's name and number of sessions, the most visited first.
    pub fn pages(&self) -> impl ExactSizeIterator<Item = (&str, u32)> {
        self.pages.iter().map(|(name, sessions)| (&**name, *sessions))
    }

    pub fn name(&self, page: u32) -> &str {
        &self.pages[page as usize].0
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Builds the index that the first recommendation would otherwise wait for.
    pub fn warm_up(&self) {
        self.matcher();
    }

    /// The best `top` pages outside `visit` that pass `wanted`. A page scores the highest
    /// confidence among the rules whose antecedent lies within the visit.
    pub fn recommend(&self, visit: &[u32], top: usize, wanted: impl Fn(u32) -> bool) -> Vec<u32> {
        self.matcher().recommend(&self.rules, visit, top, wanted)
    }

    /// The pages most often read in the same visit as `page`, the best first.
    pub fn companions(&self, page: u32) -> impl Iterator<Item = u32> {
        let known = ((page as usize) < self.companions.len()).then(|| &self.companions[page as usize]);
        known.into_iter().flatten().map(|&(other, _)| other)
    }

    pub fn has_advice(&self) -> bool {
        self.rules.len() > 0 || !self.companions.items().is_empty()
    }

    fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| Matcher::new(&self.rules))
    }
}
