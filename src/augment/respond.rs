//! Carries out a plan: puts the panel into the body, and changes the headers to match.

use std::sync::Arc;

use http::{HeaderMap, Method};

use super::body::Content;
use super::conditions::{PanelTag, Revalidation};
use super::decide::{Plan, stays_shared};
use super::reason::guarded;
use super::record::{Outcome, Recorder};
use super::request::Counting;
use super::{NoPanel, PageRequest, Snapshot, caching, preview};
use crate::catalog::{Listing, Validator};
use crate::message::body::ByteBody;
use crate::message::coding::Coding;
use crate::panel::Surroundings;
use crate::rewrite::{Facts, Replay, Rewritten, Unsuitable};

/// Returns the body to send. `recorder` is told the outcome, which for a slow page is later.
pub(super) async fn respond<B: ByteBody>(
    decision: Result<Plan, NoPanel>,
    snapshot: Snapshot,
    recorder: &Arc<Recorder>,
    headers: &mut HeaderMap,
    body: B,
) -> Content<B> {
    let plan = match decision {
        Ok(plan) => plan,
        Err(reason) => {
            if matches!(reason, NoPanel::Fragment | NoPanel::Frame)
                && may_displace_panel(&recorder.request, headers, &snapshot)
            {
                caching::keep_apart_from_panel(headers, &recorder.request);
            }
            recorder.settle(Outcome::NoPanel(reason));
            return Content::Replay(Replay::unread(body));
        }
    };
    let Plan { format, stays_shared, is_held_out, .. } = plan;
    let is_coding_chosen = !caching::must_keep_coding(headers, recorder.request.front, stays_shared)
        && (format.coding != Coding::Identity || snapshot.settings.compress);
    let placement = plan.delivery.placement(&snapshot.settings);
    let insertion = Insertion { plan, snapshot, recorder: recorder.clone() };
    // The coding is known only if the bytes are no longer the origin's.
    let (coding, content) = if recorder.request.method == Method::HEAD {
        let has_panel = insertion.fragment(Ok(&Facts::default())).is_some();
        (has_panel.then_some(format.coding), Content::Replay(Replay::unread(body)))
    } else {
        let supplier = Box::new(move |found: Result<&Facts, Unsuitable>| insertion.fragment(found));
        match recorder.site.rewriter.rewrite(body, format, &placement, supplier).await {
            Rewritten::Untouched(body) => (None, Content::Replay(body)),
            Rewritten::Whole(coding, body) => (Some(coding), Content::Replay(body)),
            Rewritten::Streaming(coding, body) => (Some(coding), Content::Spliced(body)),
        }
    };
    if let Some(coding) = coding {
        let validator = Validator::of(headers);
        caching::describe_rewritten(headers, coding, is_coding_chosen);
        caching::describe_sharing(headers, stays_shared, &recorder.request);
        if let Some(origin) = validator
            && let Some(&Outcome::Panel { digest, .. }) = recorder.outcome()
        {
            PanelTag { digest, stays_shared, origin }.set(headers);
        }
    } else if is_held_out && recorder.outcome().is_some_and(|outcome| outcome.links().is_some()) {
        // As with a panel, or the browser's cache would hide more of this group's views.
        caching::make_private(headers);
    }
    content
}

/// Passes on the origin's 304 for a page whose panel has not changed either.
pub(super) fn respond_unchanged<B: ByteBody>(
    revalidation: Revalidation,
    recorder: &Recorder,
    headers: &mut HeaderMap,
    body: B,
) -> Content<B> {
    recorder.settle(revalidation.finish(&recorder.request, headers));
    Content::Replay(Replay::unread(body))
}

/// Whether a cache might keep this response in the place of one with a panel.
fn may_displace_panel(request: &PageRequest, headers: &HeaderMap, snapshot: &Snapshot) -> bool {
    snapshot.is_known_to_take_panel()
        && snapshot.page.as_ref().is_some_and(|page| snapshot.settings.panel.shows_on(&page.name))
        && request.is_get_or_head()
        && stays_shared(request, headers, &snapshot.settings)
        && caching::may_be_shared(headers, request.front, request.time)
}

/// A plan that waits for the rewriter to find its place.
struct Insertion {
    plan: Plan,
    snapshot: Snapshot,
    recorder: Arc<Recorder>,
}

impl Insertion {
    /// Settles the outcome, and returns the HTML to insert, if any.
    fn fragment(self, found: Result<&Facts, Unsuitable>) -> Option<Vec<u8>> {
        let Self { plan, snapshot, recorder } = self;
        let finished = guarded(|| {
            let facts = found?;
            let plan = plan.confirm(facts, &recorder.request, &snapshot)?;
            let html =
                plan.inserts().then(|| render(&plan, facts, &recorder.request, &snapshot)).transpose()?;
            Ok((plan.into_outcome(facts.place, &snapshot), html.map(String::into_bytes)))
        });
        let (outcome, html) = finished.unwrap_or_else(|reason| (Outcome::NoPanel(reason), None));
        recorder.settle(outcome);
        html
    }
}

pub(super) fn render(
    plan: &Plan,
    facts: &Facts,
    request: &PageRequest,
    snapshot: &Snapshot,
) -> Result<String, NoPanel> {
    let settings = &snapshot.settings;
    let links: Vec<&Listing> = plan.listings(snapshot).filter(|_| plan.shows_links()).collect();
    let base = facts.has_base.then(|| match &settings.public_url {
        Some(site) => site.base().to_owned(),
        None => format!("{}://{}", request.client.scheme(), request.host.to_str().unwrap_or_default()),
    });
    // The script is already running, and the rewriter has not seen the page.
    let is_for_script = request.counting == Counting::Reported;
    let no_panel = plan.lacks_links().or(plan.is_held_out.then_some(NoPanel::Holdout));
    let note = settings.panel.log_only.then(|| preview::note(no_panel));
    let delivery = &plan.delivery;
    let surroundings = Surroundings {
        address: snapshot.page.as_ref().map_or("/", |page| page.name.as_str()),
        listing: snapshot.listing(),
        language: facts.language.as_deref().or_else(|| snapshot.listing()?.edition.language.as_deref()),
        base: base.as_deref(),
        is_placed: delivery.is_placed(facts.place, settings),
        has_plain_links: delivery.template.behaviour.colours_nav_links,
        text_classes: &delivery.template.behaviour.text_classes,
        script_places: &delivery.script_places((!is_for_script).then_some(facts.place), settings),
        script: delivery.script.filter(|_| !is_for_script),
        preview: note.as_deref(),
    };
    settings.renderer.render(&links, &surroundings).map_err(|_| NoPanel::Failed)
}
