//! The links between the listed pages, and which of them are a page's own navigation.

use foldhash::HashSet;

use super::body::{Kind, Role};
use super::kinds::{Classed, MIN_PAGES};
use super::{Listing, ListingId};
use crate::base::lists::Lists;
use crate::identity::page::PageKey;

/// Past this many, a page's links say nothing about it, and only its navigation is kept.
const MAX_CONTENT_LINKS: usize = 500;
/// More links than this in a page's template are a sidebar, which says nothing about any one page.
const MAX_TEMPLATE_LINKS: usize = 30;

#[derive(Default)]
pub struct SiteLinks {
    outgoing: Lists<Outgoing>,
    incoming: Lists<Incoming>,
    citations: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub target: ListingId,
    pub role: Role,
}

#[derive(Clone, Copy, Default)]
pub struct Incoming {
    pub source: ListingId,
    /// Its place among the source's links.
    pub place: u16,
    pub role: Role,
}

impl SiteLinks {
    /// Leaves out the links that the template puts on every page.
    pub(super) fn new(
        listings: &[Listing],
        classes: &[Classed],
        find: impl Fn(PageKey) -> Option<ListingId>,
    ) -> Self {
        let mut outgoing = Lists::default();
        let mut places = vec![None; listings.len()];
        for (own, listing) in listings.iter().enumerate() {
            let mut links: Vec<Outgoing> = Vec::new();
            for link in &listing.body.links {
                let Some(target) = find(link.target).filter(|target| target.index() != own) else { continue };
                // Two addresses of one page are one link.
                let place = *places[target.index()].get_or_insert(links.len());
                match links.get_mut(place) {
                    Some(earlier) => earlier.role = earlier.role.max(link.role),
                    None => links.push(Outgoing { target, role: link.role }),
                }
            }
            for link in &links {
                places[link.target.index()] = None;
            }
            outgoing.push(worth_keeping(links, classes));
        }
        let mut citations = vec![0; listings.len()];
        for link in outgoing.items().iter().filter(|link| link.role == Role::Prose) {
            citations[link.target.index()] += 1;
        }
        let mut links = Self { incoming: incoming(&outgoing), outgoing, citations };
        if links.find_unmarked_navigation(listings) {
            links.incoming = incoming(&links.outgoing);
        }
        links
    }

    /// In the page's order.
    pub fn from(&self, page: ListingId) -> &[Outgoing] {
        &self.outgoing[page.index()]
    }

    pub fn to(&self, page: ListingId) -> &[Incoming] {
        &self.incoming[page.index()]
    }

    /// How many pages link to a page in a sentence.
    pub fn citations(&self, page: ListingId) -> u32 {
        self.citations[page.index()]
    }

    /// A link beside the content that is returned leads to a parent if it is returned from a list, and to the
    /// previous or next page if only one other page links there in that way. Returns whether there was any.
    fn find_unmarked_navigation(&mut self, listings: &[Listing]) -> bool {
        let is_beside = |role: Role| matches!(role, Role::Template | Role::Edge);
        let mut found: HashSet<(ListingId, ListingId)> = HashSet::default();
        for (index, listing) in listings.iter().enumerate() {
            let page = ListingId::at(index);
            let sources: Vec<ListingId> =
                self.to(page).iter().filter(|link| is_beside(link.role)).map(|link| link.source).collect();
            let is_in_chain = sources.len() <= 2 && listings.len() >= MIN_PAGES;
            let is_returned = |link: &&Outgoing| {
                let is_navigation = if is_beside(link.role) {
                    is_in_chain
                } else {
                    link.role == Role::Listed && listing.kind == Kind::Index
                };
                is_navigation && sources.binary_search(&link.target).is_ok()
            };
            found.extend(self.from(page).iter().filter(is_returned).map(|link| (link.target, page)));
        }
        let sources = self
            .outgoing
            .iter()
            .enumerate()
            .flat_map(|(index, links)| links.iter().map(move |_| ListingId::at(index)));
        for (source, link) in sources.collect::<Vec<_>>().into_iter().zip(self.outgoing.items_mut()) {
            if is_beside(link.role) && found.contains(&(source, link.target)) {
                link.role = Role::Paging;
            }
        }
        !found.is_empty()
    }
}

fn worth_keeping(mut links: Vec<Outgoing>, classes: &[Classed]) -> Vec<Outgoing> {
    links.retain(|link| link.role >= Role::Prose || !classes[link.target.index()].is_repeated);
    let has_sidebar = links.iter().filter(|link| link.role == Role::Template).count() > MAX_TEMPLATE_LINKS;
    let mut kept = 0;
    links.retain(|link| {
        let is_kept = match link.role {
            Role::Template => !has_sidebar,
            Role::Listed | Role::Edge | Role::Prose => kept < MAX_CONTENT_LINKS,
            Role::Filing | Role::Paging => true,
        };
        kept += usize::from(is_kept);
        is_kept
    });
    links
}

/// The sources of each page's links are in order.
fn incoming(outgoing: &Lists<Outgoing>) -> Lists<Incoming> {
    let pairs = outgoing.iter().enumerate().flat_map(|(source, links)| {
        let source = ListingId::at(source);
        links.iter().zip(0..).map(move |(link, place)| {
            (link.target.index() as u32, Incoming { source, place, role: link.role })
        })
    });
    Lists::grouped(outgoing.len(), pairs)
}
