//! A site's pages, and what is recommended on them.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::query::{Query, ROWS, window};
use super::{Refused, SiteHandle};
use crate::augment::NoPanel;
use crate::identity::page::{Page, PageKey};
use crate::model::blend::Kind;
use crate::recommend::{LinkQuery, Recommender};
use crate::visits::live::VisitSoFar;

const NEIGHBOURS_SHOWN: usize = 8;

fn title(recommender: &Recommender, key: PageKey) -> Option<&str> {
    recommender.catalog.listing_of(key).map(|listing| &*recommender.catalog.listing(listing).text)
}

fn describe(recommender: &Recommender, address: &str) -> Value {
    let key = PageKey::of(address);
    let why_not = recommender.catalog.why_not_listed(key);
    json!({
        "page": address, "title": title(recommender, key), "visits": recommender.visits(key), "alias_of": recommender.catalog.canonical(address),
        "listed": why_not.is_none(), "why_not": why_not.map(|reason| reason.to_string()), "remedy": why_not.map(|reason| reason.remedy()),
    })
}

/// The public pages, and those that were visited or fetched and are not.
pub fn list(site: &SiteHandle, query: &Query) -> Result<Value, Refused> {
    let (recommender, search) = (site.state.recommender(), query.get("q").unwrap_or_default());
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
    let rows: Vec<Value> =
        window(found, query, |&row| row).iter().map(|(_, address)| describe(&recommender, address)).collect();
    Ok(json!({"q": search, "total": total, "offset": query.offset(), "limit": ROWS, "pages": rows}))
}

pub fn one(site: &SiteHandle, query: &Query) -> Result<Value, Refused> {
    let (recommender, page) = (site.state.recommender(), query.page()?);
    let neighbours = |kind: Kind| -> Option<Vec<Value>> {
        let (blend, &own) = (recommender.model.blend.as_ref()?, recommender.in_model(page.key()).first()?);
        let describe = |(other, share): (u32, f32)| {
            let name = recommender.model.name(other);
            json!({"page": name, "title": title(&recommender, PageKey::of(name)), "share": share})
        };
        Some(blend.tables.strongest(own, kind).into_iter().take(NEIGHBOURS_SHOWN).map(describe).collect())
    };
    let mut data = describe(&recommender, page.as_str());
    (data["come_from"], data["go_to"]) = (neighbours(Kind::Before).into(), neighbours(Kind::Next).into());
    data["no_panel"] = no_panel(site, &recommender, &page);
    data["links"] = links(site, &recommender, page.key(), VisitSoFar::default());
    Ok(data)
}

/// The panel at the end of a visit to these pages.
pub fn recommend(site: &SiteHandle, query: &Query) -> Result<Value, Refused> {
    let (recommender, pages) = (site.state.recommender(), query.pages()?);
    let mut keys: Vec<PageKey> =
        pages.iter().map(|page| recommender.catalog.canonical_key(page.key())).collect();
    let links = keys
        .pop()
        .map_or(json!([]), |last| links(site, &recommender, last, VisitSoFar { pages: keys, dwell: None }));
    let visit: Vec<Value> =
        pages.iter().map(|page| json!({"page": page, "title": title(&recommender, page.key())})).collect();
    let popular = recommender
        .model
        .names()
        .filter(|name| recommender.catalog.why_not_listed(PageKey::of(name)).is_none())
        .take(12);
    let popular: Vec<Value> =
        popular.map(|name| json!({"page": name, "title": title(&recommender, PageKey::of(name))})).collect();
    Ok(
        json!({"no_panel": pages.last().map(|page| no_panel(site, &recommender, page)), "visit": visit, "links": links, "popular": popular}),
    )
}

/// Why the page gets no panel from the proxy, as far as that is known without asking the origin.
fn no_panel(site: &SiteHandle, recommender: &Recommender, page: &Page) -> Value {
    let off = [
        (site.state.switch.is_off(), NoPanel::SwitchedOff),
        (site.settings.config.panel.log_only, NoPanel::LogOnly),
    ];
    let reason = off.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
    reason
        .or(site.settings.admits(page, &recommender.catalog, recommender.catalog.status(page.key())).err())
        .map(|reason| reason.to_string())
        .into()
}

fn links(site: &SiteHandle, recommender: &Recommender, page: PageKey, visit: VisitSoFar) -> Value {
    let link_query = LinkQuery { page, visit: &visit, language: None, settings: &site.settings.links };
    let describe = |link: crate::catalog::ListingId| {
        let listing = &recommender.catalog.listing(link);
        json!({"page": listing.page, "title": listing.text, "description": listing.description, "image": listing.image, "evidence": recommender.evidence(link_query, link)})
    };
    recommender.links(link_query).into_iter().filter(|_| !site.state.switch.is_off()).map(describe).collect()
}
