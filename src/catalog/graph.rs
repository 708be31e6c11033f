//! The links and words of the public pages, from which the pages are related.

use super::survey::Survey;
use super::{Catalog, ListingId};
use crate::base::lists::Lists;

/// Each of these has one list for each listing. It is large, so a catalog does not keep it.
#[derive(Default)]
pub struct SiteGraph {
    /// The other public pages that a page links to, each once and in order.
    pub links: Lists<ListingId>,
    /// The pages that it names with `rel=next`.
    pub next: Lists<ListingId>,
    /// The words that its paragraphs use most, the commonest first.
    pub keywords: Lists,
}

impl SiteGraph {
    pub fn new(catalog: &Catalog, survey: &Survey) -> Self {
        let mut graph = Self::default();
        let mut last_linked_from = vec![None; catalog.listings().len()];
        for (own, listing) in catalog.numbered_listings() {
            let content = survey.pages[&listing.key].content().expect("a listing is made from content");
            let next = || content.next.iter().map(|page| page.key());
            let is_new = |other: &ListingId| {
                *other != own && last_linked_from[other.index()].replace(own) != Some(own)
            };
            let linked = content.links.iter().copied().chain(next());
            graph.links.push(linked.filter_map(|page| catalog.listing_of(page)).filter(is_new));
            graph.next.push(next().filter_map(|page| catalog.listing_of(page)));
            graph.keywords.push(content.keywords.iter().copied());
        }
        graph
    }
}
