//! What a site's own links, words and folders say about its pages, before anyone has visited.

use super::vocabulary::Vocabulary;
use crate::base::lists::Lists;
use crate::catalog::{Listing, ListingId, SiteGraph, words};
use crate::identity::folders::folders;

const RELATED_PAGES: usize = 10;
/// A page that scores under this share of the best one's score is left out.
const FILLER: f32 = 0.3;
/// Longer lists are indexes, which say little about any one page.
const MAX_LINKS: usize = 150;
const MAX_REFERRERS: usize = 30;

// What each kind of evidence adds to a score, where the strongest link from the page adds 1.
const LINK_TO_PAGE: f32 = 0.6;
const BESIDE_IN_LIST: f32 = 0.3;
const NEXT_PAGE: f32 = 0.05;
const PREVIOUS_PAGE: f32 = 0.025;
const SAME_TITLE_WORDS: f32 = 0.2;
const SAME_PROSE_WORDS: f32 = 0.35;
const NEARBY_IN_FOLDER: f32 = 0.005;
/// Manuals link each page to the one before and after it, whatever those are about.
const PAGING_FACTOR: f32 = 0.3;
const SAME_FOLDER_FACTOR: f32 = 1.5;

#[derive(Default)]
pub struct Structure {
    is_site_wide: Vec<bool>,
    related: Lists<ListingId>,
}

impl Structure {
    pub fn new(listings: &[Listing], graph: &SiteGraph) -> Self {
        let count = listings.len();
        let mut referrers = vec![0; count];
        for page in graph.links.items() {
            referrers[page.index()] += 1;
        }
        let in_menu: Vec<bool> =
            referrers.iter().map(|&referrers| count >= 5 && referrers * 5 >= (count - 1) * 4).collect();
        // A menu of much of the site, such as a manual's sidebar, is no reason to leave a page out.
        let is_sidebar = in_menu.iter().filter(|&&in_menu| in_menu).count() * 2 > count;
        let outside_menu = |links| numbers(links).filter(|&page| !in_menu[page as usize]);
        let mut lists: Lists = graph.links.iter().map(outside_menu).collect();
        // The menu's order is one more list of pages that belong together.
        let longest = graph.links.iter().max_by_key(|links| links.len()).unwrap_or_default();
        lists.push(numbers(longest).filter(|&page| is_sidebar && in_menu[page as usize]));
        let next = graph.next.iter().map(numbers).collect();
        Self {
            related: Relater::new(listings, &lists, &next, &graph.keywords).all(),
            is_site_wide: in_menu.iter().map(|&in_menu| in_menu && !is_sidebar).collect(),
        }
    }

    /// Whether nearly every page links to it, as to the front page, the menu and legal pages.
    pub fn is_site_wide(&self, page: ListingId) -> bool {
        self.is_site_wide[page.index()]
    }

    /// The pages that go with a page, the best first.
    pub fn related(&self, page: ListingId) -> &[ListingId] {
        &self.related[page.index()]
    }

    pub fn relates_any_pages(&self) -> bool {
        !self.related.items().is_empty()
    }
}

fn numbers(listings: &[ListingId]) -> impl Iterator<Item = u32> {
    listings.iter().map(|listing| listing.index() as u32)
}

/// Numbers pages by their place among the listings. A page's own links are the list with its number.
struct Relater<'a> {
    listings: &'a [Listing],
    links: &'a Lists,
    /// For each page, the lists that it is in and its place in each.
    places: Lists<(u32, u32)>,
    next: &'a Lists,
    previous: Lists,
    folders: Vec<Option<&'a str>>,
    titles: Vocabulary,
    prose: Vocabulary,
}

impl<'a> Relater<'a> {
    fn new(listings: &'a [Listing], links: &'a Lists, next: &'a Lists, keywords: &Lists) -> Self {
        let titles = Vocabulary::new(
            &listings.iter().map(|listing| words(&listing.text).collect::<indexmap::IndexSet<_>>()).collect(),
        );
        let prose = Vocabulary::new(keywords);
        let places = links
            .iter()
            .zip(0..)
            .flat_map(|(links, list)| links.iter().zip(0..).map(move |(&page, place)| (page, (list, place))));
        let places = Lists::grouped(listings.len(), places);
        let previous = next.transposed(listings.len());
        let pages: Vec<&str> = listings.iter().map(|listing| listing.page.as_str()).collect();
        let mut folders = folders(&pages);
        // A reader of a page has no use for the index above it.
        for (folder, listing) in folders.iter_mut().zip(listings) {
            folder.take_if(|folder| listing.page.path().strip_suffix('/') == Some(folder));
        }
        Self { listings, links, places, next, previous, folders, titles, prose }
    }

    fn all(&self) -> Lists<ListingId> {
        let mut by_path: Vec<u32> = (0..self.listings.len() as u32).collect();
        by_path
            .sort_unstable_by_key(|&page| (self.folders[page as usize], &self.listings[page as usize].page));
        let mut in_folder = vec![&by_path[..0]; by_path.len()];
        for (place, &page) in by_path.iter().enumerate() {
            in_folder[page as usize] = &by_path[place.saturating_sub(3)..by_path.len().min(place + 4)];
        }
        let mut scores = vec![0.0; self.listings.len()];
        (0..self.listings.len()).map(|page| self.related_to(page, in_folder[page], &mut scores)).collect()
    }

    /// `scores` is scratch space, all zero before and after.
    fn related_to(&self, page: usize, nearby: &[u32], scores: &mut [f32]) -> Vec<ListingId> {
        let mut others = Vec::new();
        self.gather_evidence(page, nearby, |other, score| {
            if scores[other as usize] == 0.0 {
                others.push(other as usize);
            }
            scores[other as usize] += score;
        });
        let mut ranked = Vec::with_capacity(others.len());
        for other in others {
            let score = std::mem::take(&mut scores[other]);
            if other != page && self.listings[other].withheld.is_none() {
                let factor = if self.share_folder(page, other) { SAME_FOLDER_FACTOR } else { 1.0 };
                ranked.push((score * factor, ListingId::at(other)));
            }
        }
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let least = ranked.first().map_or(0.0, |&(best, _)| best * FILLER);
        let good = ranked.iter().take_while(|&&(score, _)| score >= least);
        good.take(RELATED_PAGES).map(|&(_, other)| other).collect()
    }

    /// Calls `add` with another page and a score, for each piece of evidence.
    fn gather_evidence(&self, page: usize, nearby: &[u32], mut add: impl FnMut(u32, f32)) {
        for &target in self.links[page].iter().take(MAX_LINKS) {
            add(target, self.link_strength(page, target as usize));
        }
        for &(list, place) in self.places[page].iter().take(MAX_REFERRERS) {
            let links = &self.links[list as usize];
            let place = place as usize;
            let strength = self.link_strength(list as usize, page);
            // The last list is the menu, which is no page.
            if (list as usize) < self.listings.len() {
                add(list, LINK_TO_PAGE * strength);
            }
            for beside in
                (place.saturating_sub(2)..links.len().min(place + 3)).filter(|&other| other != place)
            {
                add(links[beside], BESIDE_IN_LIST * strength / beside.abs_diff(place) as f32);
            }
        }
        for &next in &self.next[page] {
            add(next, NEXT_PAGE);
        }
        for &previous in self.previous[page].iter().take(2) {
            add(previous, PREVIOUS_PAGE);
        }
        for (other, likeness) in self.titles.likeness(page) {
            add(other, SAME_TITLE_WORDS * likeness);
        }
        for (other, likeness) in self.prose.likeness(page) {
            add(other, SAME_PROSE_WORDS * likeness);
        }
        for &other in nearby.iter().filter(|&&other| self.share_folder(page, other as usize)) {
            add(other, NEARBY_IN_FOLDER);
        }
    }

    /// A link says more the fewer links its page has, and the fewer pages link to its target.
    fn link_strength(&self, from: usize, to: usize) -> f32 {
        let leads_there = |lists: &Lists| lists.get(from).is_some_and(|pages| pages.contains(&(to as u32)));
        let factor = if leads_there(self.next) || leads_there(&self.previous) { PAGING_FACTOR } else { 1.0 };
        ((self.links[from].len() * self.places[to].len()) as f32).sqrt().recip() * factor
    }

    fn share_folder(&self, page: usize, other: usize) -> bool {
        self.folders[page].is_some() && self.folders[page] == self.folders[other]
    }
}
