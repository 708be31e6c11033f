//! The `tower` service, which takes a request through the steps.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::header::{IF_MODIFIED_SINCE, IF_NONE_MATCH};
use http::{HeaderMap, Request, Response, StatusCode};
use tower_service::Service;

use super::decide::{ResponseHead, decide};
use super::reason::guarded;
use super::record::{self, Recorder};
use super::respond::respond;
use super::{Activity, AugmentedBody, PageRequest, Published, Settings, Snapshot, assets, cookies};
use crate::base::clock::now;
use crate::fleet::Lookup;
use crate::message::body::ByteBody;
use crate::message::fields::is_html;
use crate::rewrite::Rewriter;

/// One site under one configuration, as its requests know it.
pub struct Site {
    pub(super) settings: Arc<Settings>,
    pub(super) published: Arc<Published>,
    pub(super) activity: Arc<Activity>,
    pub(super) rewriter: Rewriter,
}

impl Site {
    pub fn new(settings: Arc<Settings>, published: Arc<Published>, activity: Arc<Activity>) -> Self {
        Self { rewriter: Rewriter::new(settings.panel.placement()), settings, published, activity }
    }
}

/// Wraps a service whose requests carry a [`Client`](crate::message::client::Client) in their extensions.
#[derive(Clone)]
pub struct Augment<S> {
    inner: S,
    site: Arc<Site>,
}

impl<S> Augment<S> {
    pub fn new(inner: S, site: Arc<Site>) -> Self {
        Self { inner, site }
    }
}

impl<S, In, Out> Service<Request<In>> for Augment<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static, Error: Send + 'static>,
    Out: ByteBody,
{
    type Response = Response<AugmentedBody<Out>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut forwarded: Request<In>) -> Self::Future {
        if let Some(asset) = assets::serve(&self.site, &forwarded) {
            return Box::pin(std::future::ready(Ok(asset.map(AugmentedBody::from))));
        }
        let site = self.site.clone();
        let request = PageRequest::read(&mut forwarded, &site.settings, &site.published, now());
        record::warn_of_untrusted_proxy(&site, &request.client);
        drop_conditions_if_panel_is_expected(&site, &request, forwarded.headers_mut());
        let lookup = ask_for_shared_visit(&site, &request);
        let response = self.inner.call(forwarded);
        Box::pin(async move {
            let response = response.await?;
            if is_page(&request, &response) {
                // Boxed, so that an asset's request does not carry the large state of a page's.
                return Ok(Box::pin(answer_page(site, request, lookup, response)).await);
            }
            if record::may_contradict_catalog(&request, response.status()) {
                let snapshot = Snapshot::new(&site.settings, &site.published, &request);
                let head = ResponseHead::new(response.status(), response.headers());
                record::tell_catalog(&site.activity, &request, &head, &snapshot);
            }
            Ok(response.map(AugmentedBody::untouched))
        })
    }
}

fn is_page<B>(request: &PageRequest, response: &Response<B>) -> bool {
    if response.status() == StatusCode::NOT_MODIFIED {
        request.is_navigation()
    } else {
        is_html(response.headers())
    }
}

async fn answer_page<B: ByteBody>(
    site: Arc<Site>,
    mut request: PageRequest,
    lookup: Option<Lookup>,
    response: Response<B>,
) -> Response<AugmentedBody<B>> {
    let (mut parts, body) = response.into_parts();
    if let Some(lookup) = lookup.filter(|_| record::is_logged(parts.status)) {
        site.activity.adopt_shared_visit(lookup).await;
    }
    cookies::start_visit(&site.settings, &mut request, &mut parts);
    let snapshot =
        Snapshot::new(&site.settings, &site.published, &request).with_activity(&site.activity, &request);
    let head = ResponseHead::new(parts.status, &parts.headers);

    let decision = guarded(|| decide(&request, &head, &snapshot).map_err(|reasons| reasons.first()));

    record::tell_catalog(&site.activity, &request, &head, &snapshot);
    let recorder = Arc::new(Recorder::new(site, request, parts.status, &snapshot));
    let content = respond(decision, snapshot, &recorder, &mut parts.headers, body).await;
    Response::from_parts(parts, AugmentedBody::recorded(content, recorder))
}

/// A 304 would keep a copy from before there was a panel.
fn drop_conditions_if_panel_is_expected(site: &Site, request: &PageRequest, headers: &mut HeaderMap) {
    let is_conditional = headers.contains_key(IF_NONE_MATCH) || headers.contains_key(IF_MODIFIED_SINCE);
    if is_conditional && request.may_get_panel() && guarded(|| Ok(expects_panel(site, request))) == Ok(true) {
        headers.remove(IF_NONE_MATCH);
        headers.remove(IF_MODIFIED_SINCE);
    }
}

fn expects_panel(site: &Site, request: &PageRequest) -> bool {
    let mut snapshot =
        Snapshot::new(&site.settings, &site.published, request).with_activity(&site.activity, request);
    if !snapshot.is_public() && !request.is_navigation() {
        return false;
    }
    // Only the response will tell whether the panel follows the visit or the page alone.
    let visit = std::mem::take(&mut snapshot.visit);
    let has_panel = |snapshot: &Snapshot| decide(request, &ResponseHead::ordinary(), snapshot).is_ok();
    has_panel(&snapshot) || has_panel(&Snapshot { visit, ..snapshot })
}

/// Redis is asked while the origin works.
fn ask_for_shared_visit(site: &Site, request: &PageRequest) -> Option<Lookup> {
    let replica = site.activity.replica.as_ref()?;
    if request.method != http::Method::GET || !request.purpose.is_whole_page() {
        return None;
    }
    Some(replica.visits.ask(request.visitor(&site.published.key())?, site.settings.redis_wait))
}
