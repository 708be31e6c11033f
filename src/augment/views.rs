//! The script's endpoint, which counts a view that the origin never saw and answers with its panel.
//!
//! Anyone can claim any view here, and the origin is not asked. So a report counts only for an address that
//! is known to be a page or a link, is never evidence that outsiders may have the page, and learns of a page
//! only what the page's own panel would show.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode};

use super::decide::{foresee, stays_shared_without_origin};
use super::hints::Witness;
use super::reason::guarded;
use super::recent::LastSeen;
use super::record::{Outcome, Recorder};
use super::respond::render;
use super::{NoPanel, PageRequest, Site, Snapshot, trails};
use crate::base::clock::now;
use crate::catalog::{NotListed, Outside, PageStatus};
use crate::rewrite::Facts;

/// The page that a report is for. `name` follows the assets' path, as in `view/RANDOM/page.json`.
pub(super) fn reported_target(name: &str, query: Option<&str>) -> Option<String> {
    let (_random, path) = name.strip_prefix("view/")?.strip_suffix(".json")?.split_once('/')?;
    Some(match query {
        Some(query) => format!("/{path}?{query}"),
        None => format!("/{path}"),
    })
}

/// Reads a report as the request that the browser would have made for the page.
pub(super) fn as_page_request<B>(site: &Site, report: &mut Request<B>, target: &str) -> Option<PageRequest> {
    if is_from_another_site(report.headers()) {
        return None;
    }
    *report.uri_mut() = target.parse().ok()?;
    Some(PageRequest::read(report, &site.settings, &site.published, now()).into_report())
}

fn is_from_another_site(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin")
}

/// The answer has `html` for a page that the proxy may speak of, which is empty if it gets no panel.
pub(super) fn answer(site: Arc<Site>, request: PageRequest) -> Bytes {
    let mut snapshot = site.snapshot(&request);
    let may_speak = is_open(&request, &snapshot);
    // A router may respell the address of the page that is already open.
    let page = snapshot.page.as_ref().map(|page| snapshot.recommender.catalog.canonical_key(page.key));
    let is_view = is_page(&snapshot) && snapshot.source.page() != page;
    let status = if is_view { StatusCode::OK } else { StatusCode::NOT_FOUND };
    let joined = trails::enter(&site, &request, &mut snapshot, status, false);
    if is_view {
        let is_signed_out = request.is_anonymous() || joined.is_some_and(|joined| joined.is_signed_out);
        Witness { site: &site, request: &request, snapshot: &snapshot, is_signed_out }.tell_of_report();
    }
    let panel = may_speak.then(|| {
        guarded(|| panel(&request, &snapshot))
            .unwrap_or_else(|reason| (Outcome::NoPanel(reason), String::new()))
    });
    let recorder = Recorder::new(site, request, status, &snapshot, joined);
    let mut answer = serde_json::Map::new();
    if let Some((outcome, html)) = panel {
        recorder.settle(outcome);
        answer.insert("html".into(), html.into());
    }
    let answer = serde_json::Value::from(answer).to_string();
    recorder.finish(answer.len() as u64);
    answer.into()
}

fn panel(request: &PageRequest, snapshot: &Snapshot) -> Result<(Outcome, String), NoPanel> {
    let plan = foresee(request, snapshot, stays_shared_without_origin(&snapshot.settings))?;
    let facts = Facts { has_base: plan.delivery.template.behaviour.has_base, ..Facts::default() };
    let html = if plan.shows_links() { render(&plan, &facts, request, snapshot)? } else { String::new() };
    Ok((plan.into_outcome(facts.place, snapshot), html))
}

/// Whether the visitor could have had the page itself, and its panel with it.
fn is_open(request: &PageRequest, snapshot: &Snapshot) -> bool {
    match snapshot.listing() {
        _ if snapshot.last_seen == Some(LastSeen::UnfitPage) => false,
        Some(listing) if request.front.is_present => listing.outside == Outside::Open,
        Some(listing) => listing.outside != Outside::Closed,
        None => snapshot.last_seen == Some(LastSeen::OpenPage) && !request.front.is_present,
    }
}

/// Whether the address has been seen to give a page, or is a link on the page that the report comes from.
fn is_page(snapshot: &Snapshot) -> bool {
    let catalog = &snapshot.recommender.catalog;
    let is_linked = || {
        let source = snapshot.source.page().and_then(|source| catalog.listing_of(source));
        source.zip(snapshot.page.as_ref()).is_some_and(|(source, page)| {
            catalog.listing(source).body.links.iter().any(|link| { link.target } == page.key)
        })
    };
    match (snapshot.last_seen, snapshot.status()) {
        (Some(seen), _) => seen != LastSeen::NotHtml,
        (None, Some(PageStatus::Public(_) | PageStatus::MovedTo(_))) => true,
        (None, None | Some(PageStatus::Not(NotListed::Pending | NotListed::TooFewReaders))) => is_linked(),
        (None, Some(PageStatus::Not(_))) => false,
    }
}
