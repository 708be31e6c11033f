//! Mining and recommending, without a proxy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Error;
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::history::{Cleaner, Reader};
use crate::message::client::TrustedProxies;
use crate::mining::{self, PageNames, Visits};
use crate::model::{self, PageFinder, Query, Recipe, Trail};

/// Which pages are read together.
///
/// It knows every page that was visited, private ones too. Only the [`Layer`](crate::Layer), the proxy
/// and their JSON API limit links to public pages.
pub struct Model {
    pub(super) model: model::Model,
    finder: PageFinder,
}

/// One answer of [`Model::recommend`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recommendation<'a> {
    /// The page, as the logs or visits name it.
    pub page: &'a str,
    /// From 0 to 1. With the default engine, the chance that it is the next page.
    pub score: f32,
}

impl Model {
    /// Mines access logs or folders of them, in any format that `awars mine` recognises. Stores nothing.
    pub fn from_logs(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self, Error> {
        let cleaner = Cleaner { trusted: TrustedProxies::private(), ..Cleaner::default() };
        let paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        Self::new(Reader { cleaner, ..Reader::default() }.visits(&paths, None).and_then(mine))
    }

    /// Mines visits, each of them pages in the order read.
    pub fn from_visits(
        visits: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Result<Self, Error> {
        let mut names = PageNames::default();
        let mut lists = crate::base::lists::Lists::default();
        visits
            .into_iter()
            .for_each(|visit| lists.push(visit.into_iter().map(|page| names.number(page.as_ref()))));
        Self::new(mine(Visits::untimed(names, &lists)))
    }

    /// Reads the model that `awars mine`, the proxy or a layer has left in a data directory.
    pub fn load(data_dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = DataDir::new(data_dir.as_ref()).model();
        Self::new(
            store::load(&path)
                .map_err(Into::into)
                .and_then(|model| model.with_context(|| format!("there is no model at {}", path.display()))),
        )
    }

    /// The best `top` pages that are not in `visit`, whose last page is the current one.
    pub fn recommend(
        &self,
        visit: impl IntoIterator<Item = impl AsRef<str>>,
        top: usize,
    ) -> Vec<Recommendation<'_>> {
        let pages: Vec<u32> = visit.into_iter().filter_map(|page| self.finder.find(page.as_ref())).collect();
        let query = Query { engine: self.model.engine(), top, no_filler: false };
        let found = self.model.recommend(query, &Trail { pages: &pages, dwell: None }, |_| true);
        found
            .iter()
            .map(|found| Recommendation { page: self.model.name(found.page), score: found.score })
            .collect()
    }

    fn new(model: Result<model::Model>) -> Result<Self, Error> {
        let model = model.map_err(Error)?;
        model.warm_up();
        Ok(Self { finder: PageFinder::new(&model), model })
    }
}

fn mine(visits: Visits) -> Result<model::Model> {
    anyhow::ensure!(!visits.steps.items().is_empty(), "there are no visits to mine");
    Ok(mining::mine(&visits, Recipe::default(), &|_| {})?)
}
