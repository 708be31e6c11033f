//! Chooses a minimum support whose lattice fits the budget.
//!
//! On dense logs a lattice grows by orders of magnitude within a few points of support, and no
//! estimate is reliable. So a support is tried, and given up as soon as it has spent the budget.

use super::MiningError;
use super::context::Context;
use super::lattice::Budget;
use crate::model::Support;

/// 32 MB of lattice, since the proxy holds the model in memory and mines it again by itself.
pub const AUTOMATIC: Budget = Budget { size: 8_000_000, steps: 1_000_000_000 };
/// 320 MB of lattice, for a support that the owner asked for.
const EXPLICIT: Budget = Budget { size: 80_000_000, steps: 4_000_000_000 };
/// Extra steps for each page of each distinct session, so that time grows in step with the log.
const STEPS_PER_ITEM: usize = 200;
const REFINEMENTS: usize = 3;

pub fn wanted(support: Option<Support>, sessions: u32) -> u32 {
    support.map_or(reliable_count(sessions), |support| support.count(sessions))
}

/// What `build` makes within the budget, and the minimum support count that it took.
pub fn fit<T: Default>(
    context: &Context,
    support: Option<Support>,
    build: impl Fn(u32, Budget) -> Option<T>,
) -> Result<(T, u32), MiningError> {
    let attempt = |count, budget: Budget| {
        build(count, Budget { steps: budget.steps + STEPS_PER_ITEM * context.rows.items().len(), ..budget })
    };
    let asked = wanted(support, context.sessions);
    if let Some(built) = attempt(asked, if support.is_some() { EXPLICIT } else { AUTOMATIC }) {
        return Ok((built, asked));
    }
    let (built, fits) = lowest_fit(asked, context.sessions, |count| attempt(count, AUTOMATIC));
    if support.is_some() { Err(MiningError::OverBudget { asked, fits }) } else { Ok((built, fits)) }
}

/// A page scores its highest confidence, so rules seen only a few times would drown out the sound
/// ones. The bar rises with the log, but slowly enough that rarer pages get rules too.
fn reliable_count(sessions: u32) -> u32 {
    (sessions.isqrt() / 8).max(2)
}

/// Searches from above, because a support that fits is cheap to try and one that fails is not.
fn lowest_fit<T: Default>(mut failed: u32, sessions: u32, attempt: impl Fn(u32) -> Option<T>) -> (T, u32) {
    let mut best = (T::default(), sessions + 1);
    let mut failures = 0;
    while failures <= REFINEMENTS && best.1 > failed + 1 {
        let count = if failures == 0 { (best.1 / 2).max(failed + 1) } else { best.1.midpoint(failed) };
        match attempt(count) {
            Some(built) => best = (built, count),
            None => (failed, failures) = (count, failures + 1),
        }
        if best.1 - failed <= best.1 / 32 {
            break;
        }
    }
    best
}
