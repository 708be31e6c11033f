//! The first thing that a request meets: who is asking, and which site is it for?

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use foldhash::HashMap;
use http::header::LOCATION;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use tower_service::Service;

use crate::augment::{Augment, AugmentedBody};
use crate::identity::hosts::{host_name, normal_name};
use crate::message::client::{Client, TrustedProxies};
use crate::proxy::{Forward, ForwardedBody, Handler, IntoUpload, Peer, refusal, settle_host};
use crate::tls::Challenges;

/// Replaced as a whole on reload. A request keeps the site that it started with.
#[derive(Default)]
pub struct Routes {
    pub trusted: TrustedProxies,
    pub by_host: HashMap<String, Augment<Forward>>,
    /// The site for every other host.
    pub fallback: Option<Augment<Forward>>,
    /// The port to redirect plain HTTP to.
    pub https_port: Option<u16>,
}

#[derive(Clone, Default)]
pub struct Front {
    pub routes: Arc<ArcSwap<Routes>>,
    pub challenges: Arc<Challenges>,
}

type Answer =
    Pin<Box<dyn Future<Output = Result<Response<AugmentedBody<ForwardedBody>>, Infallible>> + Send>>;

impl Handler for Front {
    type Body = AugmentedBody<ForwardedBody>;
    type Future = Answer;

    fn handle(&self, request: Request<Incoming>, peer: &Arc<Peer>) -> Answer {
        self.route(request, peer)
    }
}

impl Front {
    pub fn route(&self, mut request: Request<impl IntoUpload>, peer: &Arc<Peer>) -> Answer {
        let answer = |response: Response<Bytes>| -> Answer {
            Box::pin(std::future::ready(Ok(response.map(Into::into))))
        };
        if let Err((status, why)) = settle_host(&mut request) {
            return answer(refusal(status, why));
        } else if let Some(proof) = self.challenges.answer(request.uri().path()) {
            return answer(Response::new(proof.into()));
        }
        let routes = self.routes.load();
        let client = Client::resolve(&peer.address, peer.tls, request.headers(), &routes.trusted);
        let Some(site) = routes.site_for(request.headers(), &client) else {
            return answer(refusal(
                StatusCode::MISDIRECTED_REQUEST,
                "No site is served here under that name.",
            ));
        };
        if let Some(port) = routes.https_port.filter(|_| !client.https && !client.host.is_empty()) {
            return answer(to_https(&request, host_name(client.host()), port));
        }
        request.extensions_mut().insert(client);
        request.extensions_mut().insert(peer.clone());
        site.clone().call(request)
    }
}

impl Routes {
    /// Goes by `Host`, which is what caches key on. A forwarded host counts only if `Host` names no site.
    fn site_for(&self, headers: &http::HeaderMap, client: &Client) -> Option<&Augment<Forward>> {
        if self.by_host.is_empty() {
            return self.fallback.as_ref();
        }
        let named = |host: &str| self.by_host.get(&normal_name(host));
        let host = headers.get(http::header::HOST).and_then(|host| host.to_str().ok());
        host.and_then(named).or_else(|| named(client.host())).or(self.fallback.as_ref())
    }
}

fn to_https<B>(request: &Request<B>, host: &str, port: u16) -> Response<Bytes> {
    let keeps_method = !matches!(*request.method(), Method::GET | Method::HEAD);
    let status = if keeps_method { StatusCode::PERMANENT_REDIRECT } else { StatusCode::MOVED_PERMANENTLY };
    let port = if port == 443 { String::new() } else { format!(":{port}") };
    let target =
        request.uri().path_and_query().map(|target| target.as_str()).filter(|target| target.starts_with('/'));
    let mut response = refusal(status, "This site is served over HTTPS.");
    let location = format!("https://{host}{port}{}", target.unwrap_or("/"));
    response
        .headers_mut()
        .extend(http::HeaderValue::from_bytes(location.as_bytes()).map(|location| (LOCATION, location)));
    response
}
