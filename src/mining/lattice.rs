//! The frequent part of the Web Usage Lattice (AWARS paper, definition 4.5).
//!
//! Concepts are enumerated as LCM does, by prefix-preserving closure extension, so each is reached
//! once and none is looked up. The same closures give the edges: adding a page leads to an
//! immediate sub-concept exactly when every page that comes along is in just the same sessions.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::context::Context;
use super::projection::Projection;
use crate::base::lists::Lists;

/// A chain of ever larger concepts is followed this far, which bounds the stack.
const MAX_DEPTH: usize = 1000;

/// Counts rather than bytes and seconds, so that every machine picks the same support.
#[derive(Clone, Copy)]
pub struct Budget {
    /// 32-bit words of lattice.
    pub size: usize,
    /// Elementary steps, about a nanosecond each.
    pub steps: usize,
}

#[derive(Default)]
pub struct Lattice {
    parts: Vec<Part>,
    /// Whether it is the whole lattice and ends in a concept that no session has.
    has_empty_bottom: bool,
}

/// The concepts that one thread found below one page.
#[derive(Default)]
pub struct Part {
    intents: Lists,
    /// Each concept's support, and where its edges end.
    concepts: Vec<(u32, u32)>,
    edge_pages: Lists,
    edge_supports: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Concept<'a> {
    /// Its pages, in no order.
    pub intent: &'a [u32],
    pub support: u32,
    part: &'a Part,
    edges: (u32, u32),
}

impl Lattice {
    /// `None` if the lattice does not fit the budget.
    pub fn build(context: &Context, min_count: u32, budget: Budget) -> Option<Self> {
        let mut parts = Vec::new();
        if context.sessions >= min_count {
            let root = context.projection(min_count);
            let spent = Spent::default();
            let search = || Search { min_count, budget, spent: &spent, state: State::default() };
            let mut top = search();
            // Pages in every session are no extension of the top concept, but its intent.
            let universal = context.frequent_pages(context.sessions);
            let branches = if universal > 0 {
                top.state.intent.extend(0..universal as u32);
                root.narrow(0, min_count..context.sessions, &mut top.state.tally).0
            } else {
                root
            };
            let extensions = top.record(&branches, context.sessions, u32::MAX)?;
            parts.push(top.finish()?);
            let below = extensions.par_iter().with_max_len(1).map_init(search, |search, &column| {
                search.state.intent = (0..universal as u32).collect();
                search.descend(&branches, column as usize, 0)?;
                search.finish()
            });
            parts.extend(below.collect::<Option<Vec<Part>>>()?);
        }
        let complete = |row: &[u32]| row.len() == context.supports.len();
        Some(Self { parts, has_empty_bottom: min_count == 1 && !context.rows.iter().any(complete) })
    }

    pub fn has_empty_bottom(&self) -> bool {
        self.has_empty_bottom
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn concept_count(&self) -> usize {
        self.parts.iter().map(|part| part.concepts.len()).sum::<usize>() + usize::from(self.has_empty_bottom)
    }

    pub fn edge_count(&self) -> usize {
        let concepts = self.parts.iter().flat_map(Part::concepts);
        concepts.map(|concept| concept.edges().len().max(self.has_empty_bottom.into())).sum()
    }
}

impl Part {
    pub fn concepts(&self) -> impl Iterator<Item = Concept<'_>> {
        self.intents.iter().zip(&self.concepts).scan(0, |start, (intent, &(support, end))| {
            Some(Concept { intent, support, part: self, edges: (std::mem::replace(start, end), end) })
        })
    }
}

impl<'a> Concept<'a> {
    /// For each immediate sub-concept, the pages that it adds and its support.
    pub fn edges(self) -> impl ExactSizeIterator<Item = (&'a [u32], u32)> {
        let part = self.part;
        (self.edges.0 as usize..self.edges.1 as usize)
            .map(|edge| (&part.edge_pages[edge], part.edge_supports[edge]))
    }
}

#[derive(Default)]
struct Spent {
    size: AtomicUsize,
    steps: AtomicUsize,
}

struct Search<'a> {
    min_count: u32,
    budget: Budget,
    spent: &'a Spent,
    state: State,
}

#[derive(Default)]
struct State {
    part: Part,
    intent: Vec<u32>,
    closure: Vec<u32>,
    tally: Vec<u32>,
    /// Not yet added to the shared totals.
    size: usize,
    steps: usize,
}

impl Search<'_> {
    /// Visits the concept that `column` leads to, and those below it.
    fn descend(&mut self, parent: &Projection, column: usize, depth: usize) -> Option<()> {
        let state = &mut self.state;
        let (inherited, core) = (state.intent.len(), parent.columns[column]);
        state.steps += parent.closure(column, &mut state.closure);
        state.intent.extend(state.closure.iter().map(|&added| parent.columns[added as usize].page));
        let (projection, steps) = parent.narrow(column, self.min_count..core.support, &mut state.tally);
        state.steps += steps;
        for extension in self.record(&projection, core.support, core.page)? {
            (depth < MAX_DEPTH).then_some(())?;
            self.descend(&projection, extension as usize, depth + 1)?;
        }
        self.state.intent.truncate(inherited);
        Some(())
    }

    /// Stores the current concept with its edges. Returns the columns by which to extend it: pages
    /// before `core` that bring along no later page.
    fn record(&mut self, projection: &Projection, support: u32, core: u32) -> Option<Vec<u32>> {
        let columns = &projection.columns;
        let mut extensions = Vec::new();
        for (column, number) in columns.iter().zip(0..) {
            let State { part, closure, size, steps, .. } = &mut self.state;
            *steps += projection.closure(number as usize, closure);
            if closure.last() == Some(&number) {
                if column.page < core {
                    extensions.push(number);
                }
                let added = closure.iter().map(|&other| &columns[other as usize]);
                if added.clone().all(|other| other.support == column.support) {
                    part.edge_pages.push(added.map(|other| other.page));
                    part.edge_supports.push(column.support);
                    *size += closure.len() + 2;
                }
            }
            if *steps > 100_000 {
                self.settle()?;
            }
        }
        let State { part, intent, size, steps, .. } = &mut self.state;
        part.intents.push(intent.iter().copied());
        part.concepts.push((support, part.edge_supports.len() as u32));
        *size += intent.len() + 3;
        *steps += intent.len() + 50;
        Some(extensions)
    }

    fn finish(&mut self) -> Option<Part> {
        self.settle()?;
        Some(std::mem::take(&mut self.state.part))
    }

    /// Adds this thread's spending to the totals. `None` once they pass the budget.
    fn settle(&mut self) -> Option<()> {
        let add = |total: &AtomicUsize, amount: &mut usize| {
            total.fetch_add(*amount, Relaxed) + std::mem::take(amount)
        };
        let size = add(&self.spent.size, &mut self.state.size);
        let steps = add(&self.spent.steps, &mut self.state.steps);
        (size <= self.budget.size && steps <= self.budget.steps).then_some(())
    }
}
