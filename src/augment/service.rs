//! The `tower` service, which takes a request through the steps.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::response::Parts;
use http::{Method, Request, Response, StatusCode};
use tower_service::Service;

use super::conditions::{self, Revalidation};
use super::decide::{ResponseHead, decide, leaves_view_to_script, stays_shared};
use super::hints::{self, Witness};
use super::reason::guarded;
use super::recent::LastSeen;
use super::record::{self, Recorder};
use super::request::Counting;
use super::respond::{respond, respond_unchanged};
use super::samples::Sample;
use super::{
    Activity, AugmentedBody, PageRequest, Published, Settings, Snapshot, assets, caching, cookies, preview,
    trails, views,
};
use crate::access_log::Ident;
use crate::base::clock::now;
use crate::base::values::When;
use crate::catalog::Probe;
use crate::fleet::Lookup;
use crate::identity::page::Page;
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
        Self { rewriter: Rewriter::default(), settings, published, activity }
    }

    pub(super) fn snapshot(&self, request: &PageRequest) -> Snapshot {
        Snapshot::new(&self.settings, &self.published, request).with_recent(&self.activity, request)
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

/// A request that is on its way to the origin.
struct Exchange {
    site: Arc<Site>,
    request: PageRequest,
    lookup: Option<Lookup>,
    revalidation: Option<Box<Revalidation>>,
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
        if let Some(answer) = answer_without_origin(&self.site, &mut forwarded) {
            return Box::pin(async move { Ok(answer.await.map(AugmentedBody::from)) });
        }
        if let Some(probe) = Probe::take(forwarded.headers_mut()) {
            let response = self.inner.call(forwarded);
            return Box::pin(async move { Ok(answer_probe(probe, response.await?)) });
        }
        let site = self.site.clone();
        let request = PageRequest::read(&mut forwarded, &site.settings, &site.published, now());
        record::warn_of_untrusted_proxy(&site, &request.client);
        let mut revalidation = None;
        if request.may_get_panel() && conditions::is_conditional(forwarded.headers()) {
            revalidation = guarded(|| Ok(conditions::translate(&site, &request, forwarded.headers_mut())))
                .unwrap_or(None);
        }
        let exchange =
            Exchange { lookup: ask_for_shared_visit(&site, &request), site, request, revalidation };
        let response = self.inner.call(forwarded);
        Box::pin(async move {
            let (parts, body) = response.await?.into_parts();
            hints::note_write(&exchange.site, &exchange.request, parts.status, &parts.headers);
            // Boxed, so that an asset's request does not carry the large state of a page's.
            if exchange.is_page(&parts) {
                return Ok(Box::pin(exchange.answer_page(parts, body)).await);
            }
            if hints::may_contradict_catalog(&exchange.request, parts.status) {
                Box::pin(exchange.note_error(&parts)).await;
            } else {
                exchange.note_other_media(parts.status);
            }
            Ok(Response::from_parts(parts, AugmentedBody::untouched(body)))
        })
    }
}

impl Exchange {
    fn is_page(&self, response: &Parts) -> bool {
        if response.status != StatusCode::NOT_MODIFIED {
            return is_html(&response.headers);
        }
        let may_be_html = is_html(&response.headers) || !response.headers.contains_key(CONTENT_TYPE);
        self.revalidation.is_some()
            || may_be_html
                && self.request.is_navigation()
                && self.site.snapshot(&self.request).is_likely_page(&self.request)
    }

    async fn answer_page<B: ByteBody>(mut self, mut parts: Parts, body: B) -> Response<AugmentedBody<B>> {
        self.adopt_shared_visit().await;
        let Self { site, mut request, revalidation, .. } = self;
        let revalidation = revalidation.filter(|_| parts.status == StatusCode::NOT_MODIFIED);
        let is_shared = match &revalidation {
            Some(revalidation) => revalidation.stays_shared(),
            None => stays_shared(&request, &parts.headers, &site.settings),
        };
        if !is_shared {
            cookies::start_visit(&site.settings, &mut request, &mut parts);
        }
        let mut snapshot = site.snapshot(&request);
        if parts.status == StatusCode::OK
            && site.settings.must_compare_host(request.client.host(), &snapshot.recommender.catalog)
        {
            hints::compare_host(&site, &request).await;
            if snapshot.is_same_site.is_none() {
                snapshot = site.snapshot(&request);
            }
        }
        if leaves_view_to_script(&request, &parts.headers, &snapshot, is_shared) {
            request.counting = Counting::LeftToScript;
        }
        let joined = trails::enter(&site, &request, &mut snapshot, parts.status, is_shared);
        let is_signed_out = request.is_anonymous() || joined.is_some_and(|joined| joined.is_signed_out);
        let witness = Witness { site: &site, request: &request, snapshot: &snapshot, is_signed_out };
        witness.tell_catalog(parts.status);
        let sampled_page = witness.page_to_sample(parts.status);
        if request.counting == Counting::LeftToScript {
            snapshot.ident = Ident::Prefetch;
        }

        let head = ResponseHead::new(parts.status, &parts.headers);
        let directives = head.directives;
        let decision = guarded(|| decide(&request, &head, &snapshot).map_err(|reasons| reasons.first()));

        let recorder = Arc::new(Recorder::new(site, request, parts.status, &snapshot, joined));
        let content = match revalidation {
            Some(revalidation) => respond_unchanged(*revalidation, &recorder, &mut parts.headers, body),
            None => respond(decision, snapshot, &recorder, &mut parts.headers, body).await,
        };
        let sample = sampled_page.and_then(|page| Sample::start(page, directives, &parts.headers));
        Response::from_parts(parts, AugmentedBody::recorded(content, recorder, sample))
    }

    /// Notes a redirect or an error that has no HTML.
    async fn note_error(mut self, response: &Parts) {
        self.adopt_shared_visit().await;
        let Self { site, request, .. } = &self;
        let mut snapshot = site.snapshot(request);
        let mut is_signed_out = request.is_anonymous();
        if request.is_navigation() {
            let is_shared = stays_shared(request, &response.headers, &site.settings);
            let joined = trails::enter(site, request, &mut snapshot, response.status, is_shared);
            is_signed_out |= joined.is_some_and(|joined| joined.is_signed_out);
            if let Some(visitor) = snapshot.person().filter(|_| joined.is_some()) {
                site.activity.share_visitor(visitor, request.time);
            }
        }
        Witness { site, request, snapshot: &snapshot, is_signed_out }.tell_catalog(response.status);
    }

    /// A browser asks for a download just as it does for a page, and a later 304 does not say which it is.
    fn note_other_media(&self, status: StatusCode) {
        if status == StatusCode::OK
            && self.request.asks_for_html
            && self.request.is_navigation()
            && let Some(page) = Page::parse(self.request.target())
        {
            self.site.activity.recent_pages.set(&self.request.host, page.key(), LastSeen::NotHtml);
        }
    }

    async fn adopt_shared_visit(&mut self) {
        if let Some(lookup) = self.lookup.take() {
            self.site.activity.adopt_shared_visit(lookup).await;
        }
    }
}

type OwnAnswer = Pin<Box<dyn Future<Output = Response<Bytes>> + Send>>;

/// `None` if the request is for the origin.
fn answer_without_origin<B>(site: &Arc<Site>, request: &mut Request<B>) -> Option<OwnAnswer> {
    let Settings { renderer, panel, .. } = &*site.settings;
    let ready = |response| Some(Box::pin(std::future::ready(response)) as OwnAnswer);
    let target = match request.uri().path().strip_prefix(&renderer.assets_path)? {
        "panel.css" => return ready(assets::serve(&renderer.stylesheet, request)),
        "panel.js" => return ready(assets::serve(&renderer.script, request)),
        "preview" => return ready(preview::switch(site, request)),
        name => views::reported_target(name, request.uri().query())?,
    };
    let is_welcome = request.method() == Method::GET && panel.script != When::Never;
    let Some(report) = views::as_page_request(site, request, &target).filter(|_| is_welcome) else {
        return ready(assets::refusal(StatusCode::FORBIDDEN));
    };
    let site = site.clone();
    Some(Box::pin(async move {
        if let Some(lookup) = ask_for_shared_visit(&site, &report) {
            site.activity.adopt_shared_visit(lookup).await;
        }
        assets::own_response(StatusCode::OK, "application/json", views::answer(site, report))
    }))
}

/// The catalog's own request is no view, and no cache may keep its answer, which has no panel.
fn answer_probe<B: ByteBody>(probe: Probe, mut response: Response<B>) -> Response<AugmentedBody<B>> {
    caching::make_private(response.headers_mut());
    // For a cache that is told to keep even private pages.
    caching::vary_on(response.headers_mut(), Probe::FIELD);
    probe.echo(response.headers_mut());
    response.map(AugmentedBody::untouched)
}

/// Redis is asked while the origin works.
fn ask_for_shared_visit(site: &Site, request: &PageRequest) -> Option<Lookup> {
    let replica = site.activity.replica.as_ref().filter(|_| request.may_join_trail())?;
    Some(replica.visits.ask(request.visitor(&site.published.key())?, site.settings.redis_wait))
}
