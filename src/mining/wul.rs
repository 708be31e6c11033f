//! WUL-mine: association rules from the edges of the lattice (AWARS paper, section IV.D).

use std::cmp::Reverse;

use rayon::prelude::*;

use super::lattice::{Lattice, Part};
use crate::model::{Rules, Share};

pub fn mine_rules(lattice: &Lattice, page_supports: &[u32], min_confidence: Share) -> Rules {
    let parts = lattice.parts().par_iter().map(|part| mine_part(part, page_supports, min_confidence));
    let mut rules = Rules::default();
    parts.collect::<Vec<_>>().into_iter().for_each(|part| rules.append(part));
    rules
}

fn mine_part(part: &Part, page_supports: &[u32], min_confidence: Share) -> Rules {
    let mut rules = Rules::default();
    let (mut intent, mut confident) = (Vec::new(), Vec::new());
    for concept in part.concepts().filter(|concept| !concept.intent.is_empty()) {
        concept.intent.clone_into(&mut intent);
        intent.sort_unstable();
        let min_count = min_confidence.of(concept.support);
        confident.clear();
        confident.extend(concept.edges().filter(|&(_, support)| support >= min_count));
        confident.sort_unstable_by_key(|&(added, support)| (Reverse(support), added));
        rules.push(&intent, concept.support, &confident);
        for (added, support) in concept.edges() {
            // A concept has one parent exactly when none of the pages that it adds occurs outside it.
            if added.iter().all(|&page| page_supports[page as usize] == support) {
                rules.push(added, support, &[(&intent, support)]);
            }
        }
    }
    rules
}
