//! The Web Usage Context: which sessions hold which pages (AWARS paper, definition 4.1).

use std::cmp::Reverse;

use rayon::slice::ParallelSliceMut;

use super::projection::Projection;
use super::visits::Visits;
use crate::base::lists::Lists;
use crate::model::Model;

/// Beyond its frequent pages, a model names this many at most, for the catalog to look at.
const MAX_REMEMBERED_PAGES: usize = 200_000;

/// Pages are numbered from the most visited down, so the frequent ones are always a prefix.
pub struct Context<'a> {
    names: Vec<&'a str>,
    /// From the visits' own page numbers to these.
    numbers: Vec<u32>,
    /// How many sessions hold each page.
    pub supports: Vec<u32>,
    /// The distinct page sets, each in ascending order.
    pub rows: Lists,
    /// How many sessions each row stands for.
    pub weights: Vec<u32>,
    pub sessions: u32,
}

impl<'a> Context<'a> {
    pub fn new(visits: &'a Visits) -> Self {
        let mut tally = vec![(0u32, u32::MAX); visits.names.iter().len()];
        for (visit, session) in visits.steps.iter().zip(0..) {
            for step in visit {
                let (support, last_session) = &mut tally[step.page as usize];
                *support += u32::from(*last_session != session);
                *last_session = session;
            }
        }
        let support = |page: u32| tally[page as usize].0;
        let mut order: Vec<u32> = (0..tally.len() as u32).filter(|&page| support(page) > 0).collect();
        order.par_sort_unstable_by_key(|&page| (Reverse(support(page)), visits.names.name(page)));
        let mut rank = vec![u32::MAX; tally.len()];
        order.iter().zip(0..).for_each(|(&page, place)| rank[page as usize] = place);

        let (mut sets, mut set) = (Lists::default(), Vec::new());
        for visit in visits.steps.iter() {
            set.extend(visit.iter().map(|step| rank[step.page as usize]));
            set.sort_unstable();
            set.dedup();
            sets.push(set.drain(..));
        }
        let mut distinct = indexmap::IndexMap::<&[u32], u32, foldhash::fast::RandomState>::default();
        sets.iter().for_each(|set| *distinct.entry(set).or_default() += 1);
        Self {
            names: order.iter().map(|&page| visits.names.name(page)).collect(),
            supports: order.iter().map(|&page| support(page)).collect(),
            rows: distinct.keys().map(|set| set.iter().copied()).collect(),
            weights: distinct.values().copied().collect(),
            sessions: sets.len() as u32,
            numbers: rank,
        }
    }

    pub fn from_model(model: &'a Model) -> Self {
        let ((rows, weights), supports) =
            (model.context.clone(), model.pages.iter().map(|&(_, support)| support).collect());
        Self {
            names: Vec::new(),
            numbers: Vec::new(),
            supports,
            rows,
            weights,
            sessions: model.provenance.sessions,
        }
    }

    /// Of a model's sessions, those that hold `page`.
    pub fn around(model: &'a Model, page: u32) -> Self {
        let chosen: Vec<_> = model
            .context
            .0
            .iter()
            .zip(model.context.1.iter().copied())
            .filter(|(row, _)| row.binary_search(&page).is_ok())
            .collect();
        let mut supports = vec![0; model.pages.len()];
        chosen
            .iter()
            .for_each(|(row, weight)| row.iter().for_each(|&other| supports[other as usize] += weight));
        let mut order: Vec<u32> =
            (0..supports.len() as u32).filter(|&other| supports[other as usize] > 0).collect();
        order.sort_by_key(|&other| Reverse(supports[other as usize]));
        let mut numbers = vec![u32::MAX; supports.len()];
        order.iter().zip(0..).for_each(|(&other, place)| numbers[other as usize] = place);
        let renumber = |(row, _): &(&[u32], u32)| {
            let mut row: Vec<u32> = row.iter().map(|&other| numbers[other as usize]).collect();
            row.sort_unstable();
            row
        };
        Self {
            names: order.iter().map(|&other| model.name(other)).collect(),
            sessions: supports[page as usize],
            supports: order.iter().map(|&other| supports[other as usize]).collect(),
            rows: chosen.iter().map(renumber).collect(),
            weights: chosen.iter().map(|&(_, weight)| weight).collect(),
            numbers,
        }
    }

    /// The number here of one of the visits' pages.
    pub fn number(&self, page: u32) -> Option<u32> {
        Some(self.numbers[page as usize]).filter(|&number| number != u32::MAX)
    }

    pub fn remembered_names(&self) -> &[&'a str] {
        &self.names[..self.names.len().min(MAX_REMEMBERED_PAGES)]
    }

    pub fn projection(&self, min_count: u32) -> Projection {
        Projection::new(
            self.frequent_rows(min_count),
            self.weights.clone(),
            &self.supports[..self.frequent_pages(min_count)],
        )
    }

    pub fn to_stored(&self, min_count: u32) -> (Lists, Vec<u32>) {
        (self.frequent_rows(min_count), self.weights.clone())
    }

    /// How many pages are in at least `min_count` sessions.
    pub fn frequent_pages(&self, min_count: u32) -> usize {
        self.supports.partition_point(|&support| support >= min_count)
    }

    /// Each row without its infrequent pages.
    fn frequent_rows(&self, min_count: u32) -> Lists {
        let frequent = self.frequent_pages(min_count) as u32;
        self.rows.iter().map(|row| row.iter().copied().take_while(|&page| page < frequent)).collect()
    }

    /// For each of the first `count` pages, whether more than one network has had it or, on a site that
    /// has only one, more than one visitor.
    pub fn has_several_readers(&self, visits: &Visits, count: usize) -> Vec<bool> {
        let has_several_networks = visits.has_several_networks();
        let mut first_readers = vec![None; count];
        let mut has_several = vec![false; count];
        for visit in 0..visits.len() {
            let network =
                visits.circumstances[visit].filter(|_| has_several_networks).map(|known| known.network);
            let reader = network.map_or(visits.person(visit), u32::from);
            let pages = visits.steps[visit].iter().map(|step| self.numbers[step.page as usize] as usize);
            for page in pages.filter(|&page| page < count) {
                has_several[page] |= *first_readers[page].get_or_insert(reader) != reader;
            }
        }
        has_several
    }

    pub fn pages(&self, min_count: u32) -> Vec<(Box<str>, u32)> {
        let count = self.frequent_pages(min_count).max(MAX_REMEMBERED_PAGES);
        self.names.iter().map(|&name| name.into()).zip(self.supports.iter().copied()).take(count).collect()
    }
}
