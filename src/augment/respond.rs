//! Carries out a plan: puts the panel into the body, and changes the headers to match.

use std::sync::Arc;

use http::{HeaderMap, Method};

use super::body::Content;
use super::decide::Plan;
use super::reason::guarded;
use super::record::{Outcome, Recorder};
use super::{NoPanel, PageRequest, Snapshot, caching};
use crate::catalog::{Listing, ListingId};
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
            recorder.settle(Outcome::NoPanel(reason));
            return Content::Replay(Replay::unread(body));
        }
    };
    let Plan { format, stays_shared, is_held_out, .. } = plan;
    let is_coding_chosen = format.coding != Coding::Identity || snapshot.settings.compress;
    let insertion = Insertion { plan, snapshot, recorder: recorder.clone() };
    // The coding is known only if the bytes are no longer the origin's.
    let (coding, content) = if recorder.request.method == Method::HEAD {
        let has_panel = insertion.fragment(Ok(&Facts::default())).is_some();
        (has_panel.then_some(format.coding), Content::Replay(Replay::unread(body)))
    } else {
        let supplier = Box::new(move |found: Result<&Facts, Unsuitable>| insertion.fragment(found));
        match recorder.site.rewriter.rewrite(body, format, supplier).await {
            Rewritten::Untouched(body) => (None, Content::Replay(body)),
            Rewritten::Whole(coding, body) => (Some(coding), Content::Replay(body)),
            Rewritten::Streaming(coding, body) => (Some(coding), Content::Spliced(body)),
        }
    };
    if let Some(coding) = coding {
        caching::describe_rewritten(headers, coding, is_coding_chosen);
        if stays_shared {
            caching::vary_on(headers, "Sec-Fetch-Mode");
        } else {
            caching::make_private(headers);
        }
    } else if is_held_out && recorder.outcome().is_some_and(|outcome| outcome.links().is_some()) {
        // As with a panel, or the browser's cache would hide more of this group's views.
        caching::make_private(headers);
    }
    content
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
        let Plan { stays_shared, is_held_out, .. } = plan;
        let finished = guarded(|| {
            let facts = found?;
            let links = plan.confirm(facts, &snapshot)?;
            let keys = links.iter().map(|&link| snapshot.recommender.catalog.listing(link).key).collect();
            if is_held_out {
                return Ok((Outcome::HeldOut { links: keys }, None));
            }
            let html = render(&links, facts, &recorder.request, &snapshot)?;
            Ok((Outcome::Panel { links: keys, stays_shared }, Some(html)))
        });
        let (outcome, html) = finished.unwrap_or_else(|reason| (Outcome::NoPanel(reason), None));
        recorder.settle(outcome);
        html
    }
}

fn render(
    links: &[ListingId],
    facts: &Facts,
    request: &PageRequest,
    snapshot: &Snapshot,
) -> Result<Vec<u8>, NoPanel> {
    let settings = &snapshot.settings;
    let links: Vec<&Listing> = links.iter().map(|&link| snapshot.recommender.catalog.listing(link)).collect();
    let base = facts.has_base.then(|| match &settings.public_url {
        Some(site) => site.base().to_owned(),
        None => format!("{}://{}", request.client.scheme(), request.host.to_str().unwrap_or_default()),
    });
    let surroundings =
        Surroundings { language: facts.language.as_deref(), base: base.as_deref(), placed: facts.placed };
    settings.renderer.render(&links, &surroundings).map_err(|_| NoPanel::Failed)
}
