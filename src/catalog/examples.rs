//! Catalogs of sites that tests and benchmarks write out in full.

use http::HeaderMap;

use super::survey::{Finding, Sitemap, Survey};
use super::{Catalog, Policy, Scope, reading};
use crate::base::clock::{DAY, Seconds};
use crate::identity::page::Page;

/// The first day of 2026.
pub const NOW: Seconds = 20_454 * DAY;
const SITE: &str = "http://site.test/";

fn finding(address: &str, html: &str) -> Finding {
    let page: Page = address.parse().unwrap();
    let scope =
        Scope { site: SITE.parse().unwrap(), hosts: Default::default(), origin: SITE.parse().unwrap() };
    let url = scope.site.url_of(&page).unwrap();
    reading::inspect(html.as_bytes(), &HeaderMap::new(), &page, &url, &scope).0
}

#[cfg(test)]
pub(super) fn read(address: &str, html: &str) -> super::survey::Content {
    match finding(address, html) {
        Finding::Html(content) => *content,
        other => panic!("{address} is {other:?}"),
    }
}

/// A site whose pages are all in its sitemap.
pub struct ExampleSite(Survey);

impl Default for ExampleSite {
    fn default() -> Self {
        Self(Survey { site: SITE.parse().ok(), robots: Some(Vec::new()), ..Survey::default() })
    }
}

impl ExampleSite {
    pub fn set(&mut self, address: &str, html: &str) {
        let entry = self.0.enter(&address.parse().unwrap(), usize::MAX, NOW).unwrap();
        entry.finding = Some(finding(address, html));
    }

    pub fn catalog(&mut self) -> Catalog {
        let sitemap = Sitemap { pages: self.0.pages.keys().copied().collect(), ..Sitemap::default() };
        self.0.sitemaps.insert("/sitemap.xml".parse().unwrap(), sitemap);
        Catalog::from_survey(&mut self.0, &Policy::default(), NOW)
    }
}

/// Each page is its address and its HTML.
#[cfg(test)]
pub fn catalog<A: AsRef<str>, H: AsRef<str>>(pages: impl IntoIterator<Item = (A, H)>) -> Catalog {
    let mut site = ExampleSite::default();
    for (address, html) in pages {
        site.set(address.as_ref(), html.as_ref());
    }
    site.catalog()
}

#[cfg(test)]
impl Catalog {
    pub fn id_at(&self, address: &str) -> super::ListingId {
        self.listing_of(address.parse::<Page>().unwrap().key())
            .unwrap_or_else(|| panic!("{address} is not public"))
    }

    pub fn at(&self, address: &str) -> &super::Listing {
        self.listing(self.id_at(address))
    }
}
