//! A site's pages, and what is recommended on them.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::parameters::{Parameters, ROWS, window};
use super::{Refused, SiteHandle};
use crate::augment::{PageRequest, ResponseHead, Snapshot, decide};
use crate::identity::page::{Page, PageKey};
use crate::model::blend::Kind;
use crate::recommend::{LinkQuery, Recommender};
use crate::visits::VisitSoFar;

const NEIGHBOURS_SHOWN: usize = 8;
const POPULAR_SHOWN: usize = 12;

fn title(recommender: &Recommender, key: PageKey) -> Option<&str> {
    recommender.catalog.listing_of(key).map(|listing| &*recommender.catalog.listing(listing).text)
}

fn describe(recommender: &Recommender, address: &str) -> Value {
    let key = PageKey::of(address);
    let why_not = recommender.catalog.why_not_listed(key);
    json!({
        "page": address, "title": title(recommender, key), "visits": recommender.visits(key), "alias_of": recommender.catalog.alias_target(key),
        "listed": why_not.is_none(), "why_not": why_not.map(|reason| reason.to_string()), "remedy": why_not.map(|reason| reason.remedy()),
    })
}

/// The public pages, and those that were visited or fetched and are not.
pub fn list(site: &SiteHandle, parameters: &Parameters) -> Result<Value, Refused> {
    let recommender = site.published.recommender();
    let search = parameters.get("q").unwrap_or_default();
    let pattern = super::rules::search_for(search)?;
    let public = recommender
        .catalog
        .listings()
        .iter()
        .map(|listing| (listing.page.as_str(), &*listing.text, listing.key));
    let others = recommender
        .model
        .names()
        .map(|name| (name, "", PageKey::of(name)))
        .filter(|&(.., key)| recommender.catalog.listing_of(key).is_none());
    let unvisited = recommender
        .catalog
        .turned_away
        .iter()
        .map(|page| (page.as_str(), "", page.key()))
        .filter(|&(.., key)| recommender.in_model(key).is_empty());
    let found = public
        .chain(others)
        .chain(unvisited)
        .filter(|(address, title, _)| pattern.is_match(address) || pattern.is_match(title));
    let found: Vec<_> = found.map(|(address, _, key)| (Reverse(recommender.visits(key)), address)).collect();
    let total = found.len();
    let rows: Vec<Value> = window(found, parameters, |&row| row)
        .iter()
        .map(|(_, address)| describe(&recommender, address))
        .collect();
    Ok(json!({"q": search, "total": total, "offset": parameters.offset(), "limit": ROWS, "pages": rows}))
}

pub fn one(site: &SiteHandle, parameters: &Parameters) -> Result<Value, Refused> {
    let recommender = site.published.recommender();
    let page = parameters.page()?;
    let neighbours = |kind: Kind| -> Option<Vec<Value>> {
        let blend = recommender.model.blend.as_ref()?;
        let &own = recommender.in_model(page.key()).first()?;
        let describe = |(other, share): (u32, f32)| {
            let name = recommender.model.name(other);
            json!({"page": name, "title": title(&recommender, PageKey::of(name)), "share": share})
        };
        Some(blend.tables.strongest(own, kind).into_iter().take(NEIGHBOURS_SHOWN).map(describe).collect())
    };
    let mut data = describe(&recommender, page.as_str());
    data["come_from"] = neighbours(Kind::Before).into();
    data["go_to"] = neighbours(Kind::Next).into();
    data["no_panel"] = no_panel(site, &page, VisitSoFar::default()).into();
    data["links"] = links(site, &recommender, page.key(), &VisitSoFar::default()).into();
    Ok(data)
}

/// The panel at the end of a visit to these pages.
pub fn recommend(site: &SiteHandle, parameters: &Parameters) -> Result<Value, Refused> {
    let recommender = site.published.recommender();
    let catalog = &recommender.catalog;
    let pages = parameters.pages()?;
    let (links, no_panel) = match pages.split_last() {
        Some((last, earlier)) => {
            let earlier = earlier.iter().map(|page| catalog.canonical_key(page.key())).collect();
            let visit = VisitSoFar { pages: earlier, dwell: None };
            (
                links(site, &recommender, catalog.canonical_key(last.key()), &visit),
                no_panel(site, last, visit),
            )
        }
        None => (Vec::new(), None),
    };
    let titled = |name: &str| json!({"page": name, "title": title(&recommender, PageKey::of(name))});
    let visit: Vec<Value> = pages.iter().map(Page::as_str).map(titled).collect();
    let listed = recommender.model.names().filter(|name| catalog.why_not_listed(PageKey::of(name)).is_none());
    let popular: Vec<Value> = listed.take(POPULAR_SHOWN).map(titled).collect();
    Ok(json!({"no_panel": no_panel, "visit": visit, "links": links, "popular": popular}))
}

/// Why the proxy would give the page no panel, if the origin answered with an ordinary page.
fn no_panel(site: &SiteHandle, page: &Page, visit: VisitSoFar) -> Option<String> {
    let request = PageRequest::ordinary(page, &site.settings);
    let mut snapshot = Snapshot::new(&site.settings, &site.published, &request);
    snapshot.visit = visit;
    let reason = match decide(&request, &ResponseHead::ordinary(), &snapshot) {
        Ok(plan) => plan.lacks_links(),
        Err(reasons) => Some(reasons.first()),
    };
    reason.map(|reason| reason.to_string())
}

/// The links are given even where the proxy would show none, for a site that draws the panel itself.
fn links(site: &SiteHandle, recommender: &Recommender, page: PageKey, visit: &VisitSoFar) -> Vec<Value> {
    if site.published.switch.is_off() {
        return Vec::new();
    }
    let query =
        LinkQuery { page, visit, language: None, is_forwarded: false, settings: &site.settings.links };
    let describe = |link| {
        let listing = recommender.catalog.listing(link);
        json!({
            "page": listing.page,
            "title": listing.text,
            "description": listing.description,
            "image": listing.image,
            "evidence": recommender.evidence(query, link),
        })
    };
    recommender.links(query).into_iter().map(describe).collect()
}
