//! The steps from fetched pages to a panel's links, for the benchmark to time one by one.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::catalog::examples::{ExampleSite, NOW};
use crate::identity::page::PageKey;
use crate::recommend::{LinkQuery, Recommender, RelatedCatalog, Relater, Settings};
use crate::visits::VisitSoFar;

/// A site, and what the last run of each step has made of it.
#[derive(Default)]
pub struct Steps {
    site: ExampleSite,
    catalog: Option<Catalog>,
    relater: Relater,
    related: Option<RelatedCatalog>,
    recommender: Recommender,
}

impl Steps {
    /// Adds a page, or replaces it.
    pub fn read_page(&mut self, address: &str, html: &str) {
        self.site.set(address, html);
    }

    /// Judges all the pages.
    pub fn make_catalog(&mut self) {
        self.catalog = Some(self.site.catalog());
    }

    /// Relates those that have changed.
    pub fn relate(&mut self) {
        self.related = self.catalog.take().map(|catalog| self.relater.relate(catalog));
    }

    /// Without a model, the last one stays.
    pub fn join_model(&mut self, model: Option<super::Model>) {
        let model = model.map_or(self.recommender.model.clone(), |model| Arc::new(model.model));
        model.warm_up();
        self.recommender = Recommender::new(model, self.related.take().expect("the pages are related"), NOW);
    }

    /// Returns how many links the last page of the visit gets.
    pub fn choose_links(&self, visit: &[String]) -> usize {
        let mut pages: Vec<PageKey> = visit.iter().map(|page| PageKey::of(page)).collect();
        let page = pages.pop().expect("a visit has a page");
        let settings =
            &Settings { count: 5, pinned: Vec::new(), site_wide_links: false, max_age: None, engine: None };
        let visit = &VisitSoFar { pages, dwell: None };
        self.recommender.links(LinkQuery { page, visit, language: None, is_forwarded: false, settings }).len()
    }
}
