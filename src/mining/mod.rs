//! From page views to a model: sessions, the Web Usage Context, its lattice, and each engine's
//! training. Nothing here does I/O or reads the clock.

mod apriori;
mod arsim;
mod blend;
mod context;
pub mod diagram;
mod lattice;
mod projection;
mod support;
mod visits;
mod wul;

use crate::model::{Engine, Model, Provenance, Recipe};
pub use blend::readers_only;
use context::Context;
pub use lattice::Lattice;
pub use visits::{PageNames, Step, View, Visits};

#[derive(Debug, thiserror::Error)]
pub enum MiningError {
    #[error(
        "a minimum support of {asked} sessions gives too many page sets to mine. Use --min-support {fits}, which fits, or leave the option out"
    )]
    OverBudget { asked: u32, fits: u32 },
    #[error(
        "ARsim weighs pages by the time spent on them, and these visits have no times. Mine access logs, or choose another engine"
    )]
    Untimed,
}

/// `reached` is told of each stage as it is finished.
pub fn mine(
    visits: &Visits,
    recipe: Recipe,
    reached: &(dyn Fn(&'static str) + Sync),
) -> Result<Model, MiningError> {
    let engine = recipe.engine.unwrap_or_default();
    let readers = (engine == Engine::Blend).then(|| readers_only(visits)).flatten();
    let visits = readers.as_ref().unwrap_or(visits);
    let prepared = match engine {
        Engine::Arsim => Some(arsim::usable_visits(visits, recipe.prune == Some(true))?),
        Engine::Blend => blend::without_repeats(visits),
        Engine::Wul | Engine::Apriori => None,
    };
    let visits = prepared.as_ref().unwrap_or(visits);
    let (context, confidence) = (Context::new(visits), recipe.confidence());
    reached("context");
    let (mut model, mut made) =
        (Model::default(), Provenance { recipe, sessions: context.sessions, ..Provenance::default() });
    match engine {
        Engine::Apriori => {
            let (rules, min_count) = support::fit(&context, recipe.min_support, |count, budget| {
                apriori::mine_rules(&context, count, confidence, budget)
            })?;
            (model.apriori, made.min_count) = (Some(rules), min_count);
        }
        Engine::Arsim => {
            made.min_count = support::wanted(recipe.min_support, context.sessions);
            model.arsim = Some(arsim::train(visits, &context, made.min_count, &recipe));
        }
        Engine::Wul | Engine::Blend => {
            let (lattice, min_count) = support::fit(&context, recipe.min_support, |count, budget| {
                Lattice::build(&context, count, budget)
            })?;
            reached("lattice");
            (made.min_count, made.concepts, made.edges) =
                (min_count, lattice.concept_count() as u64, lattice.edge_count() as u64);
            model.wul = Some(wul::mine_rules(&lattice, &context.supports, confidence));
        }
    }
    reached("rules");
    if engine == Engine::Blend {
        model.blend = Some(blend::train(visits, &context, &made));
        reached("blend");
    }
    (model.provenance, model.pages, model.context) =
        (made, context.pages(made.min_count), context.to_stored(made.min_count));
    model.has_several_readers = context.has_several_readers(visits, model.pages.len());
    Ok(model)
}

/// The lattice of the sessions that a model was mined from, at its support.
pub fn lattice_of(model: &Model) -> Result<Lattice, MiningError> {
    let (context, support) =
        (Context::from_model(model), crate::model::Support::Count(model.provenance.min_count));
    Ok(support::fit(&context, Some(support), |count, budget| Lattice::build(&context, count, budget))?.0)
}

/// About `count` of the largest concepts that hold `page`, and the names of their pages.
pub fn lattice_around(model: &Model, page: u32, count: usize) -> Result<(Lattice, Vec<&str>), MiningError> {
    let context = Context::around(model, page);
    let min_count = context.supports.get(count).copied().unwrap_or(0).max(model.provenance.min_count).max(2);
    let build = |count: u32, budget| Lattice::build(&context, count.max(min_count), budget);
    Ok((support::fit(&context, None, build)?.0, context.remembered_names().to_vec()))
}

#[cfg(test)]
mod tests;
