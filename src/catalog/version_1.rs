//! The survey as version 1 stored it. These types never change.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::body::{Body, Link, Role, Term, TermCount};
use super::due::Due;
use super::reading::Analyser;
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
        // Nor did it keep a page's kind or most of its text, so each is read again.
        let due =
            if matches!(old.finding, Some(Finding::Html(_))) { Due::At(old.checked) } else { due(old.due) };
        Self {
            // One click was enough then, which need not count for a page that was never fetched.
            is_vouched_for: old.visited && old.finding.is_some(),
            finding: old.finding.map(|finding| finding.upgraded(&old.page)),
            checked: old.checked,
            due: if has_password { Due::Soon } else { due },
            failures: old.failures,
            ..Self::new(old.page, old.first_seen)
        }
    }
}

impl Finding {
    fn upgraded(self, page: &Page) -> survey::Finding {
        match self {
            Self::Html(content) => survey::Finding::Html(Box::new(content.upgraded(page))),
            Self::Redirect(target) => survey::Finding::Redirect(target),
            Self::Refused(Refusal::Status(status)) => survey::Finding::Refused(NotListed::Status(status)),
            Self::Refused(_) => survey::Finding::Refused(NotListed::NotHtml),
        }
    }
}

impl Content {
    fn upgraded(self, page: &Page) -> survey::Content {
        let Directives { noindex, nofollow, no_panel, no_list } = self.directives;
        let mut terms = Analyser::new(self.language.as_deref()).terms(page, &self.title, "");
        // A keyword was the digest of a whole word, which is a term wherever the word is its own stem.
        let keywords =
            self.keywords.into_iter().map(Term::from_digest).filter(|term| !terms.title.contains(term));
        terms.text.extend(keywords.map(|term| TermCount::new(term, 1)));
        let next: Vec<PageKey> = self.next.iter().map(Page::key).collect();
        let listed =
            self.links.iter().filter(|link| !next.contains(link)).map(|&target| (target, Role::Listed));
        let links = listed.chain(next.iter().map(|&target| (target, Role::Paging)));
        let links = links.map(|(target, role)| Link { target, role, listed_bytes: 0 });
        survey::Content {
            title: self.title,
            headings: self.headings,
            description: self.description,
            image: self.image.map(|image| image.to_string()),
            language: self.language,
            canonical: self.canonical,
            directives: directives::Directives { noindex, nofollow, no_panel, no_list, no_transform: false },
            password_forms: self.password_forms,
            next: self.next,
            body: Arc::new(Body::new(terms, links.collect())),
            ..survey::Content::default()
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
        assert_eq!((tea.image.as_deref(), tea.edition.language.as_deref()), (Some("/tea.png"), Some("de")));
    }
}
