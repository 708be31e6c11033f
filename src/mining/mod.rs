//! From page views to a model: sessions, the Web Usage Context, its lattice, and rules.
//! Nothing here does I/O or reads the clock.

mod companions;
mod context;
mod lattice;
mod projection;
mod support;
mod visits;
mod wul;

use crate::model::{Model, Provenance, Thresholds};
use context::Context;
pub use support::OverBudget;
pub use visits::{PageNames, View, Visits, split_into_visits};

/// Mines `visits` with the WUL-mine algorithm.
pub fn mine(visits: &Visits, thresholds: Thresholds) -> Result<Model, OverBudget> {
    let context = Context::new(visits);
    let (lattice, min_count) = support::build_lattice(&context, thresholds.min_support)?;
    let confidence = thresholds.confidence();
    let (rules, companions) = rayon::join(
        || wul::mine_rules(&lattice, &context.supports, confidence),
        || companions::find(&context, min_count, confidence),
    );
    let provenance = Provenance {
        thresholds,
        sessions: context.sessions,
        min_count,
        concepts: lattice.concept_count() as u64,
        edges: lattice.edge_count() as u64,
    };
    Ok(Model::new(provenance, context.into_pages(min_count), rules, companions))
}

#[cfg(test)]
mod tests;
