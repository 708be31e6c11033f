//! The one mining run, from a site's history to its stored model. Its steps are [`Run::gather`],
//! [`Gathered::mine`] and [`Mined::store`]. `serve`, `mine` and `demo` take all three, and `evaluate` the first.

mod background;
mod settings;

use anyhow::{Result, ensure};

use crate::base::clock::Seconds;
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::catalog::Catalog;
use crate::evaluate::next_page_hit_rate;
use crate::history::{History, Staged, Tally, Traffic};
use crate::identity::visitor::VisitorKey;
use crate::mining::{self, MiningError, Visits};
use crate::model::{Model, Recipe};
pub use background::in_background;
pub use settings::Settings;

/// A new model is tried on this many of the latest visits, if they give enough cases to tell.
const RECENT_VISITS: usize = 1000;
const MIN_CASES: usize = 100;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub data_dir: &'a DataDir,
    pub key: VisitorKey,
    /// It gives the aliases of pages, and the pages that no panel will link to.
    pub catalog: &'a Catalog,
    pub recipe: Recipe,
    /// Older days of the proxy's own log are left out past this, and a busier day is sampled.
    pub max_views: usize,
    pub now: Seconds,
}

/// The visits of a run, before they are mined.
pub struct Gathered<'a> {
    pub visits: Visits,
    run: Run<'a>,
    imports: Staged,
}

/// A model that has yet to be stored. Dropping it leaves the data directory as it was.
pub struct Mined<'a> {
    model: Model,
    gathered: Gathered<'a>,
}

impl<'a> Run<'a> {
    /// Makes visits from the history in the data directory, and from `imports`, which will join it.
    pub fn gather(self, imports: Vec<Traffic>, tally: &mut Tally) -> Result<Gathered<'a>> {
        let canonical = |name: &str| self.catalog.canonical(name);
        let mut history = History::new(self.data_dir, &canonical);
        for file in imports {
            history.import(file)?;
        }
        let (traffic, imports) = history.complete(self.key, self.now, self.max_views, tally)?;
        Ok(Gathered { visits: traffic.into_visits(self.recipe.min_duration, tally), run: self, imports })
    }
}

impl<'a> Gathered<'a> {
    /// `reached` is told of each stage as it is finished.
    pub fn mine(mut self, reached: &(dyn Fn(&'static str) + Sync)) -> Result<Mined<'a>, MiningError> {
        self.visits.mark_unlinkable(|name| self.run.catalog.rules_out(name));
        Ok(Mined { model: mining::mine(&self.visits, self.run.recipe, reached)?, gathered: self })
    }
}

impl Mined<'_> {
    /// Fails if the model is clearly worse than `current` at finding the next page of recent visits.
    pub fn ensure_no_worse_than(&self, current: &Model) -> Result<()> {
        let visits = &self.gathered.visits;
        let recent = visits.select(|&visit| visit + RECENT_VISITS >= visits.len());
        let (new, cases) = next_page_hit_rate(&self.model, &recent);
        let (current, _) = next_page_hit_rate(current, &recent);
        let is_clearly_worse = cases >= MIN_CASES && new < current * 0.8 && new < current - 0.05;
        ensure!(
            !is_clearly_worse,
            "the new model finds the next page of recent visits {:.0}% of the time, against {:.0}%",
            new * 100.0,
            current * 100.0
        );
        Ok(())
    }

    /// Keeps the imports, and replaces the stored model.
    pub fn store(self) -> Result<Model> {
        self.gathered.imports.keep()?;
        store::save(&self.gathered.run.data_dir.model(), &self.model)?;
        Ok(self.model)
    }
}
