//! The model: a visit in, ranked pages out.

mod arsim;
pub mod blend;
mod explain;
mod matcher;
mod recipe;
mod rules;
mod version_1;

use serde::{Deserialize, Serialize};

use crate::base::clock::Seconds;
use crate::base::lists::Lists;
use crate::base::store::{self, Stored};
use crate::identity::page::{Page, PageKey};
pub use arsim::{Arsim, Similar};
use blend::Blend;
pub use explain::NamedRule;
pub use recipe::{Engine, Recipe, Share, Support, Weight};
pub use rules::{Rule, Rules};

/// Pages are known by their place in `pages`. Only what the engine needed is present.
#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    pub provenance: Provenance,
    /// Each page's name and number of sessions, the most visited first.
    pub pages: Vec<(Box<str>, u32)>,
    /// The distinct sets of frequent pages and how often each occurred, for drawing the lattice.
    pub context: (Lists, Vec<u32>),
    pub wul: Option<Rules>,
    pub apriori: Option<Rules>,
    pub arsim: Option<Arsim>,
    pub blend: Option<Blend>,
    /// For each page, whether visitors who are independent of each other have had it.
    pub has_several_readers: Vec<bool>,
    pub open_pages: OpenPages,
}

/// The pages that two public networks have had without credentials, in the imported logs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenPages {
    pub pages: Vec<PageKey>,
    pub imported: Seconds,
}

/// What a model was mined from, and how.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// As asked for, so that mining again can ask the same.
    pub recipe: Recipe,
    pub sessions: u32,
    /// The minimum support used, in sessions.
    pub min_count: u32,
    pub concepts: u64,
    pub edges: u64,
}

impl Stored for Model {
    const KIND: &str = "model";
    const READERS: &[store::Reader<Self>] =
        &[store::read_as::<version_1::Model, _>, store::read_as::<Self, _>];
}

/// A visit so far.
#[derive(Clone, Copy, Default)]
pub struct Trail<'a> {
    /// Those that the model knows, the current one last.
    pub pages: &'a [u32],
    pub dwell: Option<Dwell>,
}

/// In seconds.
#[derive(Clone, Copy)]
pub struct Dwell {
    pub previous: f32,
    pub mean: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Scored {
    pub page: u32,
    pub score: f32,
}

impl Scored {
    /// Lower is better, and of equals the more visited page. Scores are never negative, so their bits
    /// sort as they do.
    fn rank(self) -> u64 {
        u64::from(!self.score.to_bits()) << 32 | u64::from(self.page)
    }

    fn of_rank(rank: u64) -> Self {
        Self { page: rank as u32, score: f32::from_bits(!(rank >> 32) as u32) }
    }

    /// Leaves the best `top`, in order.
    fn keep_best(found: &mut Vec<Self>, top: usize) {
        if found.len() > top {
            found.select_nth_unstable_by_key(top, |found| found.rank());
            found.truncate(top);
        }
        found.sort_unstable_by_key(|found| found.rank());
    }
}

#[derive(Clone, Copy)]
pub struct Query {
    pub engine: Engine,
    pub top: usize,
    /// Leave out what `blend` would offer only for want of anything better.
    pub no_filler: bool,
}

/// Finds a page by its name in a model, or by any other spelling of its address.
pub struct PageFinder(foldhash::HashMap<PageKey, u32>);

impl PageFinder {
    pub fn new(model: &Model) -> Self {
        Self(model.names().map(PageKey::of).zip(0..).collect())
    }

    pub fn find(&self, page: &str) -> Option<u32> {
        self.0.get(&PageKey::of(page)).or_else(|| self.0.get(&Page::parse(page)?.key())).copied()
    }
}

impl Model {
    pub fn engine(&self) -> Engine {
        self.provenance.recipe.engine.unwrap_or_default()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.pages.iter().map(|(name, _)| &**name)
    }

    pub fn name(&self, page: u32) -> &str {
        &self.pages[page as usize].0
    }

    /// The association rules that an engine uses.
    pub fn rules(&self, engine: Engine) -> Option<&Rules> {
        match engine {
            Engine::Wul | Engine::Blend => self.wul.as_ref(),
            Engine::Apriori => self.apriori.as_ref(),
            Engine::Arsim => None,
        }
    }

    pub fn rule_count(&self) -> usize {
        self.arsim
            .as_ref()
            .map(|arsim| arsim.similar.items().len())
            .or(self.rules(self.engine()).map(Rules::len))
            .unwrap_or(0)
    }

    pub fn supports(&self, engine: Engine) -> bool {
        match engine {
            Engine::Arsim => self.arsim.is_some(),
            Engine::Blend => self.blend.is_some(),
            Engine::Wul | Engine::Apriori => self.rules(engine).is_some(),
        }
    }

    pub fn has_advice(&self) -> bool {
        self.blend.as_ref().map_or(self.rule_count() > 0, Blend::has_advice)
    }

    /// Builds the index that the first recommendation would otherwise wait for.
    pub fn warm_up(&self) {
        self.recommend(Query { engine: self.engine(), top: 1, no_filler: false }, &Trail::default(), |_| {
            true
        });
    }

    /// The best pages outside the visit that pass `wanted`. None if the model lacks the engine.
    pub fn recommend(&self, query: Query, trail: &Trail, wanted: impl Fn(u32) -> bool) -> Vec<Scored> {
        let found = match (query.engine, self.rules(query.engine)) {
            (Engine::Arsim, _) => self.arsim.as_ref().map(|arsim| arsim.recommend(trail, query.top, wanted)),
            (Engine::Blend, rules) => self
                .blend
                .as_ref()
                .zip(rules)
                .map(|(blend, rules)| blend.recommend(rules, trail, query, wanted)),
            (_, rules) => rules.map(|rules| rules.recommend(trail.pages, query.top, wanted)),
        };
        found.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_model_of_each_engine_opens() {
        for (name, engine) in [
            ("version-1/model.awars", Engine::Blend),
            ("version-1-engines/wul.awars", Engine::Wul),
            ("version-1-engines/apriori.awars", Engine::Apriori),
            ("version-1-engines/arsim.awars", Engine::Arsim),
        ] {
            let model: Model = store::fixtures::upgrade(name);
            assert!(model.engine() == engine && model.supports(engine) && model.has_advice(), "{name}");
        }
    }
}
