//! The middleware in which the parts meet: it logs pages, tracks visits and inserts the panel.
//!
//! Whatever fails here, the visitor gets the origin's page and a [`NoPanel`] says why.

mod assets;
mod caching;
mod cookies;
mod logged;
mod reason;
mod respond;
mod settings;
mod state;
mod switch;
mod view;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use tower_service::Service;

use crate::message::body::ByteBody;
pub use logged::AugmentedBody;
pub use reason::NoPanel;
pub use settings::{Personalize, Settings};
pub use state::SiteState;
pub use switch::Switch;
use view::Inquiry;

/// Wraps a service whose requests carry a [`crate::message::client::Client`] in their extensions.
#[derive(Clone)]
pub struct Augment<S> {
    inner: S,
    site: Arc<Site>,
}

struct Site {
    state: Arc<SiteState>,
    settings: Arc<Settings>,
}

impl<S> Augment<S> {
    pub fn new(inner: S, state: Arc<SiteState>, settings: Arc<Settings>) -> Self {
        Self { inner, site: Arc::new(Site { state, settings }) }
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

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        if let Some(asset) = assets::serve(&self.site, &request) {
            return Box::pin(std::future::ready(Ok(asset.map(AugmentedBody::from))));
        }
        let site = self.site.clone();
        let inquiry = Inquiry::read(&site, &mut request);
        let lookup = site.state.replica.as_ref().and_then(|replica| {
            Some(replica.visits.ask(inquiry.reader(&site)?, site.settings.config.limits.redis))
        });
        let response = self.inner.call(request);
        Box::pin(async move {
            let response = response.await?;
            Ok(if respond::concerns_a_page(&site, &inquiry, &response) {
                Box::pin(respond::to_page(site, inquiry, lookup, response)).await
            } else {
                response.map(AugmentedBody::untouched)
            })
        })
    }
}
