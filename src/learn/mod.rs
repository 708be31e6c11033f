//! The one mining run, from a site's history to its stored model. Its steps are [`Run::gather`],
//! [`Gathered::mine`] and [`Mined::store`]. `serve`, `mine` and `demo` take all three, and `evaluate` the first.

mod background;
mod job;
mod settings;

use std::path::Path;

use anyhow::{Result, ensure};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::base::clock::Seconds;
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::catalog::Catalog;
use crate::evaluate::next_page_hit_rate;
use crate::history::{Aliases, Budget, Completed, History, Staged, Tally};
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorKey;
use crate::mining::{self, MiningError, Visits, readers_only};
use crate::model::{Model, OpenPages, Recipe};
pub use job::{Job, JobReport, work_as_child_or_allow_children};
pub use settings::Settings;

/// A new model is tried on this many of the latest visits, if they give enough cases to tell.
const RECENT_VISITS: usize = 1000;
const MIN_CASES: usize = 100;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub data_dir: &'a DataDir,
    pub key: VisitorKey,
    pub site: &'a SiteFacts,
    pub recipe: Recipe,
    pub budget: Budget,
    pub now: Seconds,
}

/// What mining needs of the catalog.
#[derive(Default, Serialize, Deserialize)]
pub struct SiteFacts {
    aliases: Aliases,
    /// The pages that no panel will link to.
    unlinkable: HashSet<PageKey>,
}

impl SiteFacts {
    pub fn of(catalog: &Catalog) -> Self {
        Self {
            aliases: catalog
                .pages()
                .filter_map(|page| Some((page, catalog.alias_target(page)?.clone())))
                .collect(),
            unlinkable: catalog.pages().filter(|&page| catalog.rules_out(page)).collect(),
        }
    }
}

/// The visits of a run, before they are mined.
pub struct Gathered<'a> {
    pub visits: Visits,
    run: Run<'a>,
    open_pages: OpenPages,
    imports: Staged,
}

/// A model that has yet to be stored. Dropping it leaves the data directory as it was.
pub struct Mined<'a> {
    model: Model,
    gathered: Gathered<'a>,
}

impl<'a> Run<'a> {
    /// The history in the data directory, which imports may join before it is gathered.
    pub fn history(self) -> History<'a> {
        History::new(self.data_dir, &self.site.aliases, self.budget)
    }

    pub fn gather(self, history: History, tally: &mut Tally) -> Result<Gathered<'a>> {
        let Completed { traffic, open_pages, staged } = history.complete(self.key, self.now, tally)?;
        Ok(Gathered {
            visits: traffic.into_visits(self.recipe.min_duration, tally),
            run: self,
            open_pages,
            imports: staged,
        })
    }
}

impl<'a> Gathered<'a> {
    /// `reached` is told of each stage as it is finished.
    pub fn mine(mut self, reached: &(dyn Fn(&'static str) + Sync)) -> Result<Mined<'a>, MiningError> {
        self.visits.mark_unlinkable(|name| self.run.site.unlinkable.contains(&PageKey::of(name)));
        let mut model = mining::mine(&self.visits, self.run.recipe, reached)?;
        model.open_pages = std::mem::take(&mut self.open_pages);
        Ok(Mined { model, gathered: self })
    }
}

impl Mined<'_> {
    /// Fails if the model is clearly worse than `current` at finding the next page of recent visits.
    pub fn ensure_no_worse_than(&self, current: &Model) -> Result<()> {
        let readers = readers_only(&self.gathered.visits);
        let visits = readers.as_ref().unwrap_or(&self.gathered.visits);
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

    /// Keeps the imports, and writes the model.
    pub fn store(self, path: &Path) -> Result<Model> {
        self.gathered.imports.keep()?;
        store::save(path, &self.model)?;
        Ok(self.model)
    }
}
