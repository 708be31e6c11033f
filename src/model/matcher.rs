//! Finds the rules whose antecedent lies within a visit, through a trie of antecedents.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Scored;
use super::rules::Rules;
use crate::base::lists::Lists;

const ROOT: u32 = 0;

pub struct Matcher {
    /// From a node and a page to the next node.
    children: HashMap<(u32, u32), u32>,
    groups_at_node: Lists,
}

/// Lower is better: confidence first, then the rule seen more often, then the more visited page.
type Rank = (Reverse<u64>, Reverse<u32>, u32);

impl Matcher {
    pub fn new(rules: &Rules) -> Self {
        let mut children = HashMap::default();
        let mut descend = |node, &page: &u32| {
            let fresh = children.len() as u32 + 1;
            *children.entry((node, page)).or_insert(fresh)
        };
        let nodes: Vec<u32> =
            rules.antecedents().iter().map(|pages| pages.iter().fold(ROOT, &mut descend)).collect();
        let groups_at_node = Lists::grouped(children.len() + 1, nodes.iter().copied().zip(0..));
        Self { children, groups_at_node }
    }

    pub fn recommend(
        &self,
        rules: &Rules,
        visit: &[u32],
        top: usize,
        wanted: impl Fn(u32) -> bool,
    ) -> Vec<Scored> {
        let mut visit = visit.to_vec();
        visit.sort_unstable();
        visit.dedup();
        let mut best: Vec<Rank> = Vec::with_capacity(top.min(64) + 1);
        let mut pending = Vec::with_capacity(16);
        pending.push((ROOT, 0));
        while let Some((node, from)) = pending.pop() {
            for (at, &page) in visit.iter().enumerate().skip(from) {
                pending.extend(self.children.get(&(node, page)).map(|&child| (child, at + 1)));
            }
            for &group in &self.groups_at_node[node as usize] {
                for rule in rules.group(group as usize) {
                    // The bits of positive floats sort as the floats do.
                    let rank = |page| (Reverse(rule.confidence().to_bits()), Reverse(rule.count), page);
                    if best.len() == top && best.last().is_none_or(|worst| *worst < rank(0)) {
                        break;
                    }
                    for &page in rule.consequent {
                        admit(&mut best, rank(page), top, || {
                            visit.binary_search(&page).is_err() && wanted(page)
                        });
                    }
                }
            }
        }
        best.into_iter()
            .map(|(Reverse(confidence), _, page)| Scored { page, score: f64::from_bits(confidence) as f32 })
            .collect()
    }
}

fn admit(best: &mut Vec<Rank>, rank: Rank, top: usize, is_wanted: impl Fn() -> bool) {
    match best.iter().position(|held| held.2 == rank.2) {
        Some(held) if best[held] <= rank => return,
        Some(held) => drop(best.remove(held)),
        None if is_wanted() => {}
        None => return,
    }
    best.insert(best.partition_point(|held| *held < rank), rank);
    best.truncate(top);
}
