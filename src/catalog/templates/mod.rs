//! Where the panel goes on each of a site's templates, and what the template's scripts would do to it.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::kinds::Subject;
use super::survey::{Boundary, Stretch};
use crate::identity::page::Page;
use crate::rewrite::{Place, Position};

/// A page that the catalog has not read is searched for this many places.
const MAX_BORROWED_PLACES: usize = 4;
/// A text is the template's once this many pages have it, if they are a third of those with its place.
const MIN_REPEATS: usize = 3;

#[derive(Debug, Default, Hash)]
pub struct Template {
    /// Where the content ends, the best first.
    pub places: Arc<[Place]>,
    /// The content lies directly in the body, and goes on to its end.
    pub ends_with_body: bool,
    /// The places are those of other pages.
    pub is_borrowed: bool,
    pub behaviour: Behaviour,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Behaviour {
    pub navigation: Navigation,
    /// The classes by which the site colours each paragraph, where a panel could not inherit that colour.
    pub text_classes: Box<str>,
    /// The site may give the links in any `<nav>` a colour that suits only its own menu.
    pub colours_nav_links: bool,
    /// A `<base>` element could send links elsewhere.
    pub has_base: bool,
}

/// How a reader gets from the page to the next. The later a kind is here, the more care it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Navigation {
    #[default]
    ByBrowser,
    /// Turbo fetches the next page, often before the click, and shows its whole body.
    SwapsBody,
    /// A script fetches the next page, and shows a part of it.
    SwapsContent,
    /// A framework takes the page over, and objects to any element that it did not render.
    Hydrated(Framework),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Framework {
    Other,
    Vue,
    React,
}

/// What pages that the catalog has not read are taken to be like.
#[derive(Default)]
pub struct Templates {
    by_shape: HashMap<u64, Arc<Template>>,
    commonest: Arc<Template>,
}

/// What decides a page's template. A page with no text has no boundary.
type Key<'a> = (Option<&'a Boundary>, &'a Behaviour);

impl Templates {
    /// Also returns each page's own template.
    pub(super) fn learn(pages: &[Subject]) -> (Self, Vec<Arc<Template>>) {
        let repeats = Repeats::count(pages);
        let keys: Vec<Key> = pages
            .iter()
            .map(|page| (repeats.content_end(&page.content.stretches), &page.content.behaviour))
            .collect();
        let mut counts: HashMap<u64, HashMap<Key, usize>> = HashMap::default();
        let mut site_counts: HashMap<Key, usize> = HashMap::default();
        for (page, &key) in pages.iter().zip(&keys).filter(|(_, (boundary, _))| boundary.is_some()) {
            *counts.entry(shape(page.page)).or_default().entry(key).or_default() += 1;
            *site_counts.entry(key).or_default() += 1;
        }
        let site_keys = commonest(site_counts);
        let lend = |counts| borrowed(&[commonest(counts), site_keys.clone()].concat());
        let templates = Self {
            by_shape: counts
                .into_iter()
                .filter(|(_, counts)| counts.values().sum::<usize>() > 1)
                .map(|(shape, counts)| (shape, lend(counts)))
                .collect(),
            commonest: borrowed(&site_keys),
        };
        let mut made: HashMap<Key, Arc<Template>> = HashMap::default();
        let mut own = Vec::with_capacity(pages.len());
        for (page, key) in pages.iter().zip(keys) {
            own.push(match key {
                (Some(boundary), behaviour) => {
                    made.entry(key).or_insert_with(|| ending_at(boundary, behaviour)).clone()
                }
                (None, behaviour) => templates.borrow_for(page.page, behaviour),
            });
        }
        (templates, own)
    }

    /// The template of the pages whose addresses are most like this one's.
    pub fn like(&self, page: &Page) -> &Arc<Template> {
        self.by_shape.get(&shape(page)).unwrap_or(&self.commonest)
    }

    /// A page with no text of its own is still known to hydrate, if it does.
    fn borrow_for(&self, page: &Page, behaviour: &Behaviour) -> Arc<Template> {
        let like = self.like(page);
        if behaviour.navigation <= like.behaviour.navigation {
            return like.clone();
        }
        Arc::new(Template { places: like.places.clone(), behaviour: behaviour.clone(), ..**like })
    }
}

/// A digest of an address's first folder, its depth and its parameters' names. Numbers are all alike.
fn shape(page: &Page) -> u64 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    let path = page.path().trim_end_matches("index.html").trim_matches('/');
    let folder = path.split_once('/').map_or("", |(folder, _)| folder);
    folder.trim_matches(|character: char| character.is_ascii_digit()).hash(&mut hasher);
    path.split_terminator('/').count().hash(&mut hasher);
    for parameter in page.parameters() {
        parameter.split('=').next().hash(&mut hasher);
    }
    hasher.finish()
}

fn commonest(counts: HashMap<Key, usize>) -> Vec<Key> {
    let mut counted: Vec<(Key, usize)> = counts.into_iter().collect();
    counted.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
    counted.into_iter().map(|(key, _)| key).take(MAX_BORROWED_PLACES).collect()
}

fn place(boundary: &Boundary) -> Option<Place> {
    let Boundary::Element { selector, position } = boundary else { return None };
    Some(Place { selector: selector.parse().ok()?, position: *position })
}

fn ending_at(boundary: &Boundary, behaviour: &Behaviour) -> Arc<Template> {
    Arc::new(Template {
        places: place(boundary).into_iter().collect(),
        ends_with_body: *boundary == Boundary::Body,
        is_borrowed: false,
        behaviour: behaviour.clone(),
    })
}

/// `keys` are in order of likelihood.
fn borrowed(keys: &[Key]) -> Arc<Template> {
    let mut places: Vec<Place> = Vec::new();
    // An unknown page is likely to have a marker if those like it have, and that must not be forestalled.
    let has_marker = keys.first().is_some_and(|(boundary, _)| *boundary == Some(&Boundary::Marker));
    for place in keys.iter().filter_map(|(boundary, _)| place((*boundary)?)) {
        if !has_marker && places.len() < MAX_BORROWED_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }
    // A page that has comments also has the end of the element around them.
    places.sort_by_key(|place| place.position != Position::Before);
    let behaviour = keys.first().map(|&(_, behaviour)| behaviour.clone()).unwrap_or_default();
    Arc::new(Template { places: places.into(), ends_with_body: false, is_borrowed: true, behaviour })
}

/// How many pages have each place, and each text there.
#[derive(Default)]
struct Repeats<'a> {
    places: HashMap<&'a Boundary, usize>,
    texts: HashMap<(&'a Boundary, u32), usize>,
}

impl<'a> Repeats<'a> {
    fn count(pages: &'a [Subject]) -> Self {
        let mut repeats = Self::default();
        for stretch in pages.iter().flat_map(|page| &page.content.stretches) {
            *repeats.places.entry(&stretch.end).or_default() += 1;
            *repeats.texts.entry((&stretch.end, stretch.digest)).or_default() += 1;
        }
        repeats
    }

    /// The end of the last stretch that is the page's own, and more than a byline or a few links.
    fn content_end(&self, stretches: &'a [Stretch]) -> Option<&'a Boundary> {
        let is_own = |stretch: &&'a Stretch| {
            let pages = self.texts[&(&stretch.end, stretch.digest)];
            stretch.holds_title || pages < MIN_REPEATS || pages * 3 < self.places[&stretch.end]
        };
        let own = || stretches.iter().filter(is_own);
        let heaviest = own().map(|stretch| stretch.weight).max().unwrap_or_default();
        let last = if own().any(|stretch| stretch.is_running || stretch.weight > 1 && !stretch.holds_title) {
            own().rfind(|stretch| stretch.is_running || stretch.weight * 2 >= heaviest)
        } else {
            // Pages that differ only in their titles still have content.
            stretches.iter().rev().max_by_key(|stretch| stretch.weight)
        };
        last.map(|stretch| &stretch.end)
    }
}
