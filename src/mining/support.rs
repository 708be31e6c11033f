//! Chooses a minimum support whose lattice fits the budget.
//!
//! On dense logs a lattice grows by orders of magnitude within a few points of support, and no
//! estimate is reliable. So a support is tried, and given up as soon as it has spent the budget.

use super::context::Context;
use super::lattice::{Budget, Lattice};
use crate::model::Support;

/// 32 MB of lattice, since the proxy holds the model in memory and mines it again by itself.
const AUTOMATIC: Budget = Budget { size: 8_000_000, steps: 1_000_000_000 };
/// 320 MB of lattice, for a support that the owner asked for.
const EXPLICIT: Budget = Budget { size: 80_000_000, steps: 4_000_000_000 };
/// Extra steps for each page of each distinct session, so that time grows in step with the log.
const STEPS_PER_ITEM: usize = 200;
const REFINEMENTS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error(
    "a minimum support of {asked} sessions gives a lattice too large to mine. \
     Use --min-support {fits}, which fits, or leave the option out"
)]
pub struct OverBudget {
    asked: u32,
    fits: u32,
}

/// The lattice, and the minimum support count that it was built with.
pub fn build_lattice(context: &Context, support: Option<Support>) -> Result<(Lattice, u32), OverBudget> {
    let (wanted, budget) = match support {
        Some(support) => (support.count(context.sessions), EXPLICIT),
        None => (reliable_count(context.sessions), AUTOMATIC),
    };
    if let Some(lattice) = attempt(context, wanted, budget) {
        return Ok((lattice, wanted));
    }
    let (lattice, fits) = lowest_fit(context, wanted);
    if support.is_some() { Err(OverBudget { asked: wanted, fits }) } else { Ok((lattice, fits)) }
}

/// A page scores its highest confidence, so rules seen only a few times would drown out the sound
/// ones. The bar rises with the log, but slowly enough that rarer pages get rules too.
fn reliable_count(sessions: u32) -> u32 {
    (sessions.isqrt() / 8).max(2)
}

fn attempt(context: &Context, min_count: u32, budget: Budget) -> Option<Lattice> {
    let steps = budget.steps + STEPS_PER_ITEM * context.rows.items().len();
    Lattice::build(context, min_count, Budget { steps, ..budget })
}

/// Searches from above, because a support that fits is cheap to try and one that fails is not.
fn lowest_fit(context: &Context, mut failed: u32) -> (Lattice, u32) {
    let mut best = (Lattice::default(), context.sessions + 1);
    let mut failures = 0;
    while failures <= REFINEMENTS && best.1 > failed + 1 {
        let count = if failures == 0 { (best.1 / 2).max(failed + 1) } else { best.1.midpoint(failed) };
        match attempt(context, count, AUTOMATIC) {
            Some(lattice) => best = (lattice, count),
            None => (failed, failures) = (count, failures + 1),
        }
        if best.1 - failed <= best.1 / 32 {
            break;
        }
    }
    best
}
