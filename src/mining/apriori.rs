//! The paper's baseline: every strong rule from every frequent page set, as Apriori would give.
//! The sets are found depth first, which gives the same ones much sooner.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::context::Context;
use super::lattice::Budget;
use super::projection::Projection;
use crate::base::lists::Lists;
use crate::model::{Rules, Share};

/// Words of the budget that trying one split of a set costs.
const SPLIT_COST: usize = 4;

struct Search {
    min_count: u32,
    left: Budget,
    /// Each in descending order.
    sets: Lists,
    supports: Vec<u32>,
    current: Vec<u32>,
    tally: Vec<u32>,
}

impl Search {
    fn extend(&mut self, projection: &Projection, below: u32) -> Option<()> {
        for (place, column) in
            projection.columns.iter().enumerate().take_while(|(_, column)| column.page < below)
        {
            self.current.push(column.page);
            self.sets.push(self.current.iter().copied());
            self.supports.push(column.support);
            let (narrowed, steps) =
                projection.narrow(place, self.min_count..column.support + 1, &mut self.tally);
            self.left.size = self.left.size.checked_sub(SPLIT_COST << self.current.len())?;
            self.left.steps = self.left.steps.checked_sub(steps)?;
            self.extend(&narrowed, column.page)?;
            self.current.pop();
        }
        Some(())
    }
}

/// `None` if they do not fit the budget.
pub fn mine_rules(context: &Context, min_count: u32, min_confidence: Share, budget: Budget) -> Option<Rules> {
    let mut search = Search {
        min_count,
        left: budget,
        sets: Lists::default(),
        supports: Vec::new(),
        current: Vec::new(),
        tally: Vec::new(),
    };
    search.extend(&context.projection(min_count), u32::MAX)?;
    let sets: Lists = search.sets.iter().map(|set| set.iter().rev().copied()).collect();
    let number: HashMap<&[u32], u32> = sets.iter().zip(0..).collect();
    let (mut strong, mut side) = (Vec::new(), Vec::new());
    for (set, &count) in sets.iter().zip(&search.supports) {
        let mut part = |mask: u32| {
            side.clear();
            side.extend(set.iter().enumerate().filter(|(at, _)| mask >> at & 1 == 1).map(|(_, &page)| page));
            number[&side[..]]
        };
        for mask in 1..(1 << set.len()) - 1 {
            let antecedent = part(mask);
            if count >= min_confidence.of(search.supports[antecedent as usize]) {
                strong.push((antecedent, Reverse(count), part(!mask)));
            }
        }
    }
    strong.sort_unstable();
    let mut rules = Rules::default();
    for group in strong.chunk_by(|a, b| a.0 == b.0) {
        let consequents: Vec<_> = group
            .iter()
            .map(|&(_, Reverse(count), consequent)| (&sets[consequent as usize], count))
            .collect();
        let antecedent = group[0].0 as usize;
        rules.push(&sets[antecedent], search.supports[antecedent], &consequents);
    }
    Some(rules)
}
