//! Tries the panel's place on a page of each of the site's commonest templates.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::Problem;
use crate::augment::NoPanel;
use crate::catalog::Catalog;
use crate::identity::page::Page;
use crate::rewrite::PlaceFound;
use crate::serve::SitePlan;
use crate::serve::dry_run::{SiteCopy, browsers_request};

const MAX_PAGES: usize = 5;

#[derive(Default)]
pub struct Places {
    /// One for each page that was tried.
    pub sentences: Vec<String>,
    pub problems: Vec<Problem>,
}

pub async fn places(plan: &SitePlan) -> Result<Places> {
    let front_page = plan.config.public_url.as_ref().unwrap_or(&plan.origin.primary().url).front_page();
    let site = SiteCopy::load(plan, Some(&front_page)).await?;
    let mut places = Places::default();
    let mut tried = Vec::new();
    let mut has_chosen_place = false;
    for page in examples(&site.recommender().catalog) {
        match site.send(browsers_request(page.as_str())?).await?.place {
            Some(Ok(place)) => {
                has_chosen_place |= matches!(place.found, PlaceFound::Chosen | PlaceFound::Marker);
                places.sentences.push(format!("On {page}, the panel goes {}", place.words));
                tried.push(page);
            }
            Some(Err(NoPanel::ScriptForbidden)) if places.problems.is_empty() => {
                places.problems.push(Problem::ScriptBlocked(page));
            }
            _ => {}
        }
    }
    if let Some(place) = plan.settings.panel.chosen_place().filter(|_| !has_chosen_place && !tried.is_empty())
    {
        places.problems.push(Problem::SelectorUnmatched { selector: place.selector, pages: tried });
    }
    Ok(places)
}

fn examples(catalog: &Catalog) -> Vec<Page> {
    let mut by_template: IndexMap<_, Vec<&Page>> = IndexMap::new();
    for listing in catalog.listings() {
        by_template.entry(Arc::as_ptr(&listing.template)).or_default().push(&listing.page);
    }
    by_template.sort_by_key(|_, pages| Reverse(pages.len()));
    // The first page that the catalog knows is the front page, which is often unlike the others.
    by_template.values().filter_map(|pages| pages.last()).take(MAX_PAGES).map(|&page| page.clone()).collect()
}
