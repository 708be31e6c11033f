//! Puts a request into its visitor's trails.

use http::{Method, StatusCode};

use super::record::is_logged;
use super::request::Counting;
use super::{PageRequest, Site, Snapshot};
use crate::message::purpose::Purpose;
use crate::visits::{Joined, Move, StepKind, VisitSoFar};

/// The reading that has led to a request for a page, which is not yet noted.
pub(super) fn so_far(site: &Site, request: &PageRequest, snapshot: &Snapshot, is_shared: bool) -> VisitSoFar {
    let step = snapshot.person().zip(as_move(site, request, snapshot, StatusCode::OK, is_shared));
    step.map(|(visitor, step)| site.activity.visits.so_far(visitor, &step)).unwrap_or_default()
}

/// Notes an answered request, and gives the snapshot the reading that led to it. `None` if it joins no trail.
pub(super) fn enter(
    site: &Site,
    request: &PageRequest,
    snapshot: &mut Snapshot,
    status: StatusCode,
    is_shared: bool,
) -> Option<Joined> {
    if is_shared && status.is_success() {
        site.activity.note_shared_page(request.time);
    }
    let step = as_move(site, request, snapshot, status, is_shared)?;
    let (joined, so_far) = site.activity.visits.enter(snapshot.person()?, &step)?;
    snapshot.visit = so_far;
    Some(joined)
}

fn as_move(
    site: &Site,
    request: &PageRequest,
    snapshot: &Snapshot,
    status: StatusCode,
    is_shared: bool,
) -> Option<Move> {
    // A redirect is no page, and the request that follows it has the same referrer.
    let is_redirect = status.is_redirection() && status != StatusCode::NOT_MODIFIED;
    let kind = match request.purpose {
        _ if is_redirect || !request.may_join_trail() => return None,
        _ if request.is_unconfirmed() && is_logged(status) => StepKind::Prefetched,
        Purpose::Page | Purpose::Swap if request.method == Method::GET && is_logged(status) => StepKind::Read,
        _ => StepKind::Passed,
    };
    Some(Move {
        page: snapshot.recommender.catalog.canonical_key(snapshot.page.as_ref()?.key),
        kind,
        source: snapshot.source,
        shows_source_is_read: request.purpose != Purpose::Frame,
        is_shared,
        is_reported: request.counting == Counting::Reported,
        site_has_shared_pages: site.activity.has_shared_pages(request.time),
        is_one_person: request.visit_cookie.is_some(),
        has_cookies: !request.is_anonymous(),
        has_login: request.has_login(),
        time: request.time,
    })
}
