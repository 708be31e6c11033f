//! The proxy's middleware, around an application in the same process.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Once};
use std::task::{Context, Poll};

use anyhow::{Context as _, ensure};
use bytes::Bytes;
use http::{Extensions, HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;

use super::{Config, Error};
use crate::admin::{self, ProxyHandle};
use crate::augment::{Augment, AugmentedBody, Site};
use crate::message::body::BoxError;
use crate::message::client::{Client, Route, TrustedProxies};
use crate::proxy::{Endpoint, Listeners};
use crate::serve::{RunningSite, SitePlan};

/// Finds the address of the other end of a request's connection, wherever the server has put it.
pub type PeerAddress = fn(&Extensions) -> Option<IpAddr>;

/// A `tower` layer that logs pages, follows visits, mines them and inserts the panel.
///
/// Put it around the whole application, and inside any layer that compresses. When it and its
/// services are dropped, the log is flushed and the live visits are saved.
#[derive(Clone)]
pub struct Layer(Arc<Running>);

struct Running {
    _background: RunningSite,
    site: Arc<Site>,
    trusted_proxies: TrustedProxies,
    peer_address: PeerAddress,
    no_peer_warning: Once,
    _admin: Option<Listeners>,
}

impl Layer {
    /// Opens the data directory and starts the background work. Call it within a Tokio runtime.
    ///
    /// `application` is a copy of the application, without this layer. The catalog calls it to learn
    /// which pages are public, with no cookies, no extensions and no peer.
    ///
    /// The keys of `config` about listeners and origins are not used, and the dashboard is served only
    /// if `admin` is set. Messages go to `tracing`.
    pub fn start<S, B>(config: Config, application: S, peer_address: PeerAddress) -> Result<Self, Error>
    where
        S: tower_service::Service<
                Request<Incoming>,
                Response = Response<B>,
                Future: Send,
                Error: Into<BoxError>,
            > + Clone
            + Send
            + 'static,
        B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let start = |Config(mut config)| {
            ensure!(config.site.is_empty(), "a layer is for one site: make one for each, without [[site]]");
            ensure!(
                config.redis.is_none() || config.public_url.is_some(),
                "with `redis`, a layer needs public_url to tell its site from others"
            );
            let runtime = tokio::runtime::Handle::try_current().context("the layer needs a Tokio runtime")?;
            let (endpoint, mut connections) = Endpoint::in_process();
            runtime.spawn(async move {
                while let Some(stream) = connections.recv().await {
                    let service = TowerToHyperService::new(application.clone());
                    tokio::spawn(
                        hyper::server::conn::http1::Builder::new()
                            .serve_connection(TokioIo::new(stream), service),
                    );
                }
            });
            config.origin = vec![endpoint];
            let plan = SitePlan::new(config.top_site())?;
            let background = RunningSite::start(&plan)?;
            let site = background.adopt(&plan);
            let handle =
                ProxyHandle { sites: Arc::new(vec![background.handle()]).into(), is_ready: true.into() };
            let admin = config.admin.map(|_| admin::start(&config, Arc::new(handle))).transpose()?;
            Ok(Running {
                _background: background,
                site,
                trusted_proxies: config.trusted_proxies,
                peer_address,
                no_peer_warning: Once::new(),
                _admin: admin,
            })
        };
        start(config).map(|running| Self(Arc::new(running))).map_err(Error)
    }
}

impl<S> tower_layer::Layer<S> for Layer {
    type Service = Service<S>;

    fn layer(&self, inner: S) -> Service<S> {
        Service { augment: Augment::new(inner, self.0.site.clone()), running: self.0.clone() }
    }
}

/// The service that a [`Layer`] makes.
#[derive(Clone)]
pub struct Service<S> {
    augment: Augment<S>,
    running: Arc<Running>,
}

impl<S, In, Out> tower_service::Service<Request<In>> for Service<S>
where
    S: tower_service::Service<
            Request<In>,
            Response = Response<Out>,
            Future: Send + 'static,
            Error: Send + 'static,
        >,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<AugmentedBody<Out>>;
    type Error = S::Error;
    type Future = std::pin::Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.augment.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let client = self.running.client(&request);
        request.extensions_mut().insert(client);
        self.augment.call(request)
    }
}

impl Running {
    fn client<B>(&self, request: &Request<B>) -> Client {
        let peer = (self.peer_address)(request.extensions());
        let address = peer.unwrap_or(Ipv4Addr::UNSPECIFIED.into()).into();
        let uri = request.uri();
        let is_https = uri.scheme_str() == Some("https");
        let mut client = Client::resolve(&address, is_https, request.headers(), &self.trusted_proxies);
        if let Some(host) = uri.authority().filter(|_| client.host.is_empty()) {
            client.host = HeaderValue::from_str(host.as_str()).unwrap_or(client.host);
        }
        if peer.is_none() {
            client.route = Route::UntrustedProxy;
            self.no_peer_warning.call_once(|| {
                tracing::warn!("requests have no peer address, so visitors cannot be told apart")
            });
        }
        client
    }
}
