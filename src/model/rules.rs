//! Association rules, in groups that share an antecedent.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Scored;
use super::matcher::Matcher;
use crate::base::lists::Lists;

#[derive(Default, Serialize, Deserialize)]
pub struct Rules {
    /// For each group, its pages in ascending order.
    antecedents: Lists,
    /// For each group, the antecedent's count and where the group's rules end.
    groups: Vec<(u32, u32)>,
    consequents: Lists,
    counts: Vec<u32>,
    #[serde(skip)]
    matcher: OnceLock<Matcher>,
}

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub antecedent: &'a [u32],
    pub consequent: &'a [u32],
    /// Sessions with both sides.
    pub count: u32,
    pub antecedent_count: u32,
}

impl Rule<'_> {
    pub fn confidence(&self) -> f64 {
        f64::from(self.count) / f64::from(self.antecedent_count)
    }
}

impl Rules {
    /// Adds a group. `consequents` come with their counts, the highest first.
    pub fn push(&mut self, antecedent: &[u32], antecedent_count: u32, consequents: &[(&[u32], u32)]) {
        if consequents.is_empty() {
            return;
        }
        for &(pages, count) in consequents {
            self.consequents.push(pages.iter().copied());
            self.counts.push(count);
        }
        self.antecedents.push(antecedent.iter().copied());
        self.groups.push((antecedent_count, self.counts.len() as u32));
    }

    pub fn append(&mut self, other: Self) {
        let base = self.counts.len() as u32;
        self.antecedents.append(other.antecedents);
        self.groups.extend(other.groups.iter().map(|&(count, end)| (count, base + end)));
        self.consequents.append(other.consequents);
        self.counts.extend(other.counts);
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Rule<'_>> {
        (0..self.groups.len()).flat_map(|group| self.group(group))
    }

    /// The best `top` pages outside `visit` that pass `wanted`. A page scores the highest confidence
    /// among the rules whose antecedent lies within the visit.
    pub(super) fn recommend(&self, visit: &[u32], top: usize, wanted: impl Fn(u32) -> bool) -> Vec<Scored> {
        self.matcher.get_or_init(|| Matcher::new(self)).recommend(self, visit, top, wanted)
    }

    /// The rule at this place in [`Self::iter`].
    pub fn get(&self, number: u32) -> Rule<'_> {
        self.rule(self.groups.partition_point(|&(_, end)| end <= number), number as usize)
    }

    /// The rules whose antecedent lies within `visit`.
    pub(super) fn within(&self, visit: &[u32]) -> impl Iterator<Item = Rule<'_>> {
        let applies = |&group: &usize| self.antecedents[group].iter().all(|page| visit.contains(page));
        (0..self.groups.len())
            .filter(applies)
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|group| self.group(group))
    }

    #[inline]
    fn rule(&self, group: usize, rule: usize) -> Rule<'_> {
        Rule {
            antecedent: &self.antecedents[group],
            consequent: &self.consequents[rule],
            count: self.counts[rule],
            antecedent_count: self.groups[group].0,
        }
    }

    pub(super) fn antecedents(&self) -> &Lists {
        &self.antecedents
    }

    /// A group's rules, the most confident first.
    pub(super) fn group(&self, group: usize) -> impl Iterator<Item = Rule<'_>> {
        let start = group.checked_sub(1).map_or(0, |previous| self.groups[previous].1);
        (start as usize..self.groups[group].1 as usize).map(move |rule| self.rule(group, rule))
    }
}
