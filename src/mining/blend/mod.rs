//! Trains `blend`. Its weights are fitted on visits that the evidence was not counted from.

mod mix;
mod readers;
mod rerank;
mod tables;

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use rayon::prelude::*;

use super::context::Context;
use super::visits::{Step, Visits};
use super::{Lattice, support, wul};
use crate::model::blend::{Blend, Features, Network, SHORT_LIST, Signals, inputs};
use crate::model::{Provenance, Rules};
pub use readers::readers_only;

const FOLDS: usize = 10;
/// More cases than this no longer improve the fit.
const MAX_CASES: usize = 30_000;
/// The fit uses the latest visits. The evidence is counted from all of them.
const MAX_FITTED_VISITS: usize = 200_000;
const MIN_MEASURED_CASES: usize = 100;
const MAX_CASES_PER_VISIT: usize = 30;
/// For all folds' lattices together.
const MAX_CONCEPTS: u64 = 600_000;
/// A page is contested once this many of its views come from outside its largest network.
const CONTESTED: u32 = 3;

/// A model of most visits, and the others in its numbering.
struct Fold {
    blend: Blend,
    rules: Rules,
    held_out: Vec<Vec<u32>>,
}

pub fn train(visits: &Visits, context: &Context, made: &Provenance) -> Blend {
    let excess = visits.len().saturating_sub(MAX_FITTED_VISITS);
    let latest = (excess > 0).then(|| visits.select(|&visit| visit >= excess));
    let ((weights, network, hit_rate), tables) =
        rayon::join(|| fit(latest.as_ref().unwrap_or(visits), made), || tables::count(visits, context));
    Blend { tables, weights, network, hit_rate }
}

fn fit(visits: &Visits, made: &Provenance) -> (Features, Option<Network>, Option<f32>) {
    let cases = visits.steps.items().len() - visits.len();
    let parts = FOLDS.max(cases / MAX_CASES);
    let wanted = MAX_CASES
        .div_ceil((cases / parts).max(1))
        .min((MAX_CONCEPTS / made.concepts.max(1)) as usize)
        .clamp(1, FOLDS);
    let mut folds: Vec<Fold> = (0..wanted)
        .into_par_iter()
        .map(|part| Fold::new(visits, |visit| visit % parts == part, made))
        .collect();
    let observe = |signals: &Signals, next| (signals.features(next), signals.totals());
    let weights = mix::fit(&folds.iter().flat_map(|fold| fold.cases(observe)).collect::<Vec<_>>());
    folds.iter_mut().for_each(|fold| fold.blend.weights = weights);
    let lists = folds.iter().flat_map(|fold| {
        fold.cases(|signals, next| {
            let (found, features) = fold.blend.short_list(signals, SHORT_LIST, false, |_| true);
            let (answer, context) = (found.iter().position(|found| found.page == next)?, signals.context());
            let candidates = found
                .iter()
                .zip(&features)
                .map(|(found, features)| (found.score.ln(), inputs(features, found.score, context)));
            Some(rerank::Case { candidates: candidates.collect(), answer })
        })
    });
    let lists: Vec<rerank::Case> = lists.flatten().collect();
    let steps: usize = folds
        .iter()
        .flat_map(|fold| &fold.held_out)
        .map(|pages| {
            (1..pages.len()).filter(|&at| pages[at] == u32::MAX || !pages[..at].contains(&pages[at])).count()
        })
        .sum();
    let hit_rate = (steps >= MIN_MEASURED_CASES)
        .then(|| lists.iter().filter(|case| case.answer < 5).count() as f32 / steps as f32);
    drop(folds);
    (weights, rerank::fit(&lists), hit_rate)
}

impl Fold {
    fn new(visits: &Visits, is_held_out: impl Fn(usize) -> bool, made: &Provenance) -> Self {
        let known = visits.select(|&visit| !is_held_out(visit));
        let context = Context::new(&known);
        // The automatic support grows as the square root of the visits.
        let share = (known.len() as f64 / f64::from(made.sessions)).sqrt();
        let min_count = (f64::from(made.min_count) * share).ceil() as u32;
        let build = |count| Lattice::build(&context, count, support::AUTOMATIC);
        let lattice = build(min_count).or_else(|| build(made.min_count)).unwrap_or_default();
        let number = |step: &Step| context.number(step.page).unwrap_or(u32::MAX);
        let held_out = (0..visits.len()).filter(|&visit| is_held_out(visit) && visits.steps[visit].len() > 1);
        Self {
            held_out: held_out
                .map(|visit| visits.steps[visit].iter().take(MAX_CASES_PER_VISIT).map(number).collect())
                .collect(),
            rules: wul::mine_rules(&lattice, &context.supports, made.recipe.confidence()),
            blend: Blend {
                tables: tables::count(&known, &context),
                weights: mix::PRIOR,
                network: None,
                hit_rate: None,
            },
        }
    }

    /// Looks at each step of a held-out visit to a page that is new to it.
    fn cases<T: Send>(&self, look: impl Fn(&Signals, u32) -> T + Sync) -> Vec<T> {
        let steps = self
            .held_out
            .par_iter()
            .flat_map_iter(|pages| (1..pages.len()).map(|at| (&pages[..at], pages[at])));
        let new = steps.filter(|(before, next)| *next != u32::MAX && !before.contains(next));
        new.map(|(before, next)| look(&Signals::new(&self.blend.tables, &self.rules, before), next)).collect()
    }
}

/// Drops one network's repeats of a visit beyond as many as all other networks made, wherever
/// that visit has a page which others read too. `None` if there are none.
pub fn without_repeats(visits: &Visits) -> Option<Visits> {
    let digest = |steps: &[Step]| {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        steps.iter().for_each(|step| hasher.write_u32(step.page));
        hasher.finish()
    };
    let networks = || {
        visits
            .circumstances
            .iter()
            .enumerate()
            .filter_map(|(visit, known)| Some((visit, known.as_ref()?.network)))
    };
    let mut keys: Vec<(u64, u16, u32)> =
        networks().map(|(visit, network)| (digest(&visits.steps[visit]), network, visit as u32)).collect();
    keys.par_sort_unstable();
    let mut excess = Vec::new();
    for copies in keys.chunk_by(|a, b| a.0 == b.0) {
        for own in copies.chunk_by(|a, b| a.1 == b.1) {
            // The latest are the ones kept.
            let surplus = own.len().saturating_sub((copies.len() - own.len()).max(1));
            excess.extend((surplus > 0).then(|| (own[0].1, &own[..surplus])));
        }
    }
    let pages = |visit: u32| visits.steps[visit as usize].iter().map(|step| step.page);
    let mut own_views: HashMap<(u16, u32), u32> = excess
        .iter()
        .flat_map(|(network, surplus)| pages(surplus[0].2).map(|page| ((*network, page), 0)))
        .collect();
    let mut views = vec![0u32; visits.names.iter().len()];
    for (page, network) in networks()
        .filter(|_| !excess.is_empty())
        .flat_map(|(visit, network)| pages(visit as u32).map(move |page| (page, network)))
    {
        views[page as usize] += 1;
        own_views.entry((network, page)).and_modify(|own| *own += 1);
    }
    excess.retain(|(network, surplus)| {
        pages(surplus[0].2).any(|page| views[page as usize] - own_views[&(*network, page)] >= CONTESTED)
    });
    let mut is_kept = vec![true; visits.len()];
    excess.iter().flat_map(|(_, surplus)| *surplus).for_each(|key| is_kept[key.2 as usize] = false);
    (!excess.is_empty()).then(|| visits.select(|&visit| is_kept[visit]))
}
