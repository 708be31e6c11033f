//! The survey as version 1 stored it. These types never change.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::due::Due;
use super::{NotListed, survey};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::message::directives;

#[derive(Deserialize)]
pub struct Survey {
    site: Option<SiteUrl>,
    crawled: bool,
    robots: Option<Vec<u8>>,
    robots_due: Seconds,
    sitemaps: BTreeMap<Page, Sitemap>,
    pages: Vec<(PageKey, SurveyedPage)>,
}

#[derive(Deserialize)]
struct Sitemap {
    due: Seconds,
    pages: Vec<PageKey>,
    children: Vec<Page>,
}

#[derive(Deserialize)]
struct SurveyedPage {
    page: Page,
    visited: bool,
    finding: Option<Finding>,
    first_seen: Seconds,
    checked: Seconds,
    due: Seconds,
    failures: u8,
}

#[derive(Deserialize)]
enum Finding {
    Html(Box<Content>),
    Redirect(Option<Page>),
    Refused(Refusal),
}

/// Only `Status` and `NotHtml` were ever written. The others keep those two in their places.
#[derive(Deserialize)]
enum Refusal {
    Unlinked,
    Disallowed,
    Pending,
    Unreachable,
    Status(u16),
    Redirects,
    NotHtml,
}

#[derive(Deserialize)]
struct Content {
    title: String,
    headings: Vec<String>,
    description: String,
    image: Option<Page>,
    language: Option<String>,
    canonical: Option<Page>,
    directives: Directives,
    password_forms: Option<u64>,
    links: Vec<PageKey>,
    next: Vec<Page>,
    keywords: Vec<u32>,
}

#[derive(Deserialize)]
struct Directives {
    noindex: bool,
    nofollow: bool,
    no_panel: bool,
    no_list: bool,
}

fn due(time: Seconds) -> Due {
    if time == 0 { Due::Untried } else { Due::At(time) }
}

impl From<Survey> for survey::Survey {
    fn from(old: Survey) -> Self {
        Self {
            site: old.site,
            crawled: old.crawled,
            robots: old.robots,
            robots_due: due(old.robots_due),
            sitemaps: old
                .sitemaps
                .into_iter()
                .map(|(location, sitemap)| (location, sitemap.into()))
                .collect(),
            pages: old.pages.into_iter().map(|(key, page)| (key, page.into())).collect(),
            ..Self::default()
        }
    }
}

impl From<Sitemap> for survey::Sitemap {
    fn from(old: Sitemap) -> Self {
        Self { due: due(old.due), validator: None, pages: old.pages, children: old.children }
    }
}

impl From<SurveyedPage> for survey::SurveyedPage {
    fn from(old: SurveyedPage) -> Self {
        // Version 1 did not tell a page's own lock from a login box.
        let has_password =
            matches!(&old.finding, Some(Finding::Html(content)) if content.password_forms.is_some());
        Self {
            // One click was enough then, which need not count for a page that was never fetched.
            is_vouched_for: old.visited && old.finding.is_some(),
            finding: old.finding.map(Into::into),
            checked: old.checked,
            due: if has_password { Due::Soon } else { due(old.due) },
            failures: old.failures,
            ..Self::new(old.page, old.first_seen)
        }
    }
}

impl From<Finding> for survey::Finding {
    fn from(old: Finding) -> Self {
        match old {
            Finding::Html(content) => Self::Html(Box::new((*content).into())),
            Finding::Redirect(target) => Self::Redirect(target),
            Finding::Refused(Refusal::Status(status)) => Self::Refused(NotListed::Status(status)),
            Finding::Refused(_) => Self::Refused(NotListed::NotHtml),
        }
    }
}

impl From<Content> for survey::Content {
    fn from(old: Content) -> Self {
        let Directives { noindex, nofollow, no_panel, no_list } = old.directives;
        Self {
            title: old.title,
            headings: old.headings,
            description: old.description,
            image: old.image,
            language: old.language,
            canonical: old.canonical,
            directives: directives::Directives { noindex, nofollow, no_panel, no_list, no_transform: false },
            password_forms: old.password_forms,
            is_locked: false,
            is_error_page: false,
            links: old.links,
            next: old.next,
            keywords: old.keywords,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::store::fixtures;
    use crate::catalog::{Catalog, Policy};

    fn catalog(fixture: &str) -> Catalog {
        Catalog::from_survey(&mut fixtures::upgrade(fixture), &Policy::default(), 0)
    }

    #[test]
    fn a_released_catalog_lists_the_same_pages() {
        let catalog = catalog("version-1/catalog.awars");
        let texts: Vec<&str> = catalog.listings().iter().map(|listing| &*listing.text).collect();
        assert_eq!(texts, ["Cups", "Pots", "Tea", "Home"]);
    }

    #[test]
    fn every_kind_of_released_finding_keeps_its_verdict() {
        let catalog = catalog("version-1-catalogs/every-finding.awars");
        for (page, reason) in [
            ("/away", NotListed::Redirects),
            ("/private", NotListed::Status(403)),
            ("/data", NotListed::NotHtml),
            ("/hidden", NotListed::Noindex),
            ("/login", NotListed::PasswordForm),
            ("/quiet", NotListed::OptedOut),
            ("/broken", NotListed::Unreachable),
            ("/banned", NotListed::Disallowed),
        ] {
            assert_eq!(catalog.why_not_listed(PageKey::of(page)), Some(reason), "{page}");
        }
        for alias in ["/old", "/print"] {
            assert_eq!(catalog.alias_target(PageKey::of(alias)).unwrap().as_str(), "/tea");
        }
        let tea = catalog.listing(catalog.listing_of(PageKey::of("/tea")).unwrap());
        assert_eq!((&*tea.text, &*tea.description), ("Tea", "Green and black"));
        assert_eq!((&tea.image, tea.language.as_deref()), (&Page::parse("/tea.png"), Some("de")));
    }
}
