//! `blend`: a fitted mix of every kind of evidence picks a short list, and a small network orders it.

mod network;
mod signals;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::{Query, Rules, Scored, Trail};
pub use network::{HIDDEN, Inputs, Network, inputs};
pub use signals::{Destination, Evidence, Features, Kind, Neighbour, Signals, Tables};

pub const SHORT_LIST: usize = 16;
/// A link less likely than this to be the next page is filler.
const MIN_CHANCE: f32 = 0.01;

#[derive(Serialize, Deserialize)]
pub struct Blend {
    pub tables: Tables,
    /// Never negative.
    pub weights: Features,
    /// Absent on a site with too few visits to fit one.
    pub network: Option<Network>,
    /// How often the mix had the next page among its best five, on visits that it was not counted from.
    pub hit_rate: Option<f32>,
}

/// A page's score in the mix, and whether independent visitors bear it out.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    is_corroborated: bool,
    /// One more than its place on the short list.
    place: u8,
    is_touched: bool,
}

thread_local! {
    /// By page, and all empty between calls.
    static TALLIES: RefCell<Vec<Tally>> = RefCell::default();
}

impl Blend {
    pub(super) fn has_advice(&self) -> bool {
        self.tables.neighbours.items().iter().any(|neighbour| neighbour.is_corroborated)
    }

    /// Scores are the chance of being the next page.
    pub(super) fn recommend(
        &self,
        rules: &Rules,
        trail: &Trail,
        query: Query,
        wanted: impl Fn(u32) -> bool,
    ) -> Vec<Scored> {
        let signals = Signals::new(&self.tables, rules, trail.pages);
        let (mut found, features) =
            self.short_list(&signals, query.top.max(SHORT_LIST), query.no_filler, wanted);
        if let (Some(network), listed @ [_, ..]) = (&self.network, &mut found[..features.len()]) {
            let (before, floor): (f32, f32) =
                (listed.iter().map(|found| found.score).sum(), listed[listed.len() - 1].score);
            let context = signals.context();
            for (found, features) in listed.iter_mut().zip(&features) {
                found.score *= network.correction(&inputs(features, found.score, context)).exp();
            }
            let (after, rest) = (listed.iter().map(|found| found.score).sum::<f32>(), listed.len());
            listed.iter_mut().for_each(|found| found.score *= before / after);
            // Pages past the short list stay behind it.
            let lowest = listed.iter().fold(floor, |lowest, found| lowest.min(found.score));
            found[rest..].iter_mut().for_each(|found| found.score *= 0.99 * lowest / floor);
        }
        found.retain(|found| !query.no_filler || found.score >= MIN_CHANCE);
        Scored::keep_best(&mut found, query.top);
        found
    }

    /// The best `top` by the mix, with their shares of it, and the features of the first few.
    pub fn short_list(
        &self,
        signals: &Signals,
        top: usize,
        corroborated: bool,
        wanted: impl Fn(u32) -> bool,
    ) -> (Vec<Scored>, Vec<Features>) {
        // Taken out, so that a panic cannot leave it dirty.
        let mut tallies = TALLIES.take();
        tallies.resize(tallies.len().max(self.tables.popularity.len()), Tally::default());
        // Here and below, each item is written and only some are counted, which needs no branch.
        let (mut ranks, mut count) = (vec![0; signals.most_calls()], 0);
        signals.each(|page, slot, scale, evidence, is_corroborated| {
            let tally = &mut tallies[page as usize];
            ranks[count] = u64::from(page);
            count += usize::from(!std::mem::replace(&mut tally.is_touched, true));
            tally.score += scale * dot(&self.weights[slot], evidence);
            tally.is_corroborated |= is_corroborated;
        });
        signals.visit.iter().for_each(|&page| tallies[page as usize] = Tally::default());

        let popularity = self.weights[signals::GENERAL][signals::POPULARITY];
        let (mut total, mut kept) = (popularity, 0);
        for at in 0..count {
            let page = ranks[at] as u32;
            let tally = std::mem::take(&mut tallies[page as usize]);
            total += tally.score;
            ranks[kept] =
                Scored { page, score: tally.score + popularity * self.tables.popularity[page as usize] }
                    .rank();
            kept += usize::from(tally.is_touched & (tally.is_corroborated | !corroborated));
        }
        let mut chosen = best_wanted(&mut ranks[..kept], top, wanted);
        chosen.iter_mut().for_each(|found| found.score /= total);

        let listed = &chosen[..chosen.len().min(SHORT_LIST)];
        listed.iter().zip(1..).for_each(|(found, place)| tallies[found.page as usize].place = place);
        // The first takes the evidence for every page that is not listed.
        let mut features: Vec<Features> = [Features::default()]
            .into_iter()
            .chain(listed.iter().map(|found| signals.blank(found.page)))
            .collect();
        signals.each(|page, slot, scale, evidence, _| {
            signals::add(&mut features[usize::from(tallies[page as usize].place)][slot], scale, evidence);
        });
        features.remove(0);
        listed.iter().for_each(|found| tallies[found.page as usize].place = 0);
        TALLIES.set(tallies);
        (chosen, features)
    }

    /// Each kind of evidence's share of a page's score in the mix, the largest first.
    pub fn explain(&self, rules: &Rules, trail: &Trail, page: u32) -> Vec<(String, f32)> {
        let features = Signals::new(&self.tables, rules, trail.pages).features(page);
        let parts = features.iter().zip(&self.weights).enumerate().flat_map(|(slot, (values, weights))| {
            values
                .iter()
                .zip(weights)
                .enumerate()
                .map(move |(kind, (value, weight))| (signals::describe(slot, kind), value * weight))
        });
        let mut parts: Vec<(String, f32)> = parts.filter(|(_, part)| *part > 0.0).collect();
        let total: f32 = parts.iter().map(|(_, part)| part).sum();
        parts.iter_mut().for_each(|(_, part)| *part /= total);
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        parts
    }
}

/// The filter costs more than the selection, so it sees only as many as it must.
fn best_wanted(mut ranks: &mut [u64], top: usize, wanted: impl Fn(u32) -> bool) -> Vec<Scored> {
    let (mut chosen, mut batch) = (Vec::with_capacity(top.min(ranks.len())), top.saturating_add(top / 2));
    while chosen.len() < top && !ranks.is_empty() {
        if batch < ranks.len() {
            ranks.select_nth_unstable(batch);
        }
        let best;
        (best, ranks) = ranks.split_at_mut(batch.min(ranks.len()));
        best.sort_unstable();
        let found = best.iter().map(|&rank| Scored::of_rank(rank)).filter(|found| wanted(found.page));
        chosen.extend(found.take(top - chosen.len()));
        batch = batch.saturating_mul(2);
    }
    chosen
}

/// In two halves, which the compiler turns into vector instructions.
pub fn dot(a: &Evidence, b: &Evidence) -> f32 {
    let sums: [f32; 4] = std::array::from_fn(|lane| a[lane] * b[lane] + a[lane + 4] * b[lane + 4]);
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}
