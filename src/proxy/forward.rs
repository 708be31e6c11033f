//! The service that passes a visitor's request to the origin and its response back.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, EXPECT, Entry, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Version};
use http_body::Body;
use http_body_util::{Either, Full};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::downstream::connection::Peer;
use super::headers::{add_forwarding, is_websocket, map_location, remove_hop_by_hop};
use super::upstream::download::OriginBody;
use super::upstream::failure::Failure;
use super::upstream::origin::Origin;
use super::upstream::signed_in::Sender;
use super::upstream::upload::{IntoUpload, Upload};
use crate::identity::hosts::{host_name, is_loopback};
use crate::message::client::{Client, TrustedProxies};
use crate::message::fields::{members, value};

pub type ForwardedBody = Either<OriginBody, Full<Bytes>>;

/// Serves requests that carry an `Arc<Peer>` and a [`Client`] in their extensions.
#[derive(Clone)]
pub struct Forward(Arc<Forwarder>);

struct Forwarder {
    origin: Arc<Origin>,
    trusted: TrustedProxies,
    own_host: HeaderValue,
    host_override: Option<HeaderValue>,
    has_public_name: bool,
}

impl Forward {
    pub fn new(origin: Arc<Origin>, trusted: TrustedProxies, host_override: Option<HeaderValue>) -> Self {
        let own_host =
            origin.primary().url.authority().parse().unwrap_or(HeaderValue::from_static("localhost"));
        Self(Arc::new(Forwarder {
            own_host,
            has_public_name: origin.primary().has_public_name(),
            origin,
            trusted,
            host_override,
        }))
    }
}

impl<B: IntoUpload> tower_service::Service<Request<B>> for Forward {
    type Response = Response<ForwardedBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let forwarder = self.0.clone();
        let version = request.version();
        let mut request = request.map(|body| body.into_upload(version));
        let peer: Arc<Peer> = request.extensions_mut().remove().expect("the listener adds the peer");
        let client: Client = request.extensions_mut().remove().expect("the listener adds the client");
        let visitor_side =
            request.extensions_mut().remove::<OnUpgrade>().filter(|_| is_websocket(request.headers()));
        forwarder.prepare(&mut request, &peer, &client, visitor_side.is_some());
        Box::pin(async move {
            let sender = Sender {
                signed_in: &peer.signed_in,
                address: client.address.ip,
                signs_in: authenticates_connection(request.headers()),
            };
            let response = forwarder.origin.send(request, Some(sender)).await;
            Ok(match response.and_then(|response| forwarder.relay(response, &client, visitor_side)) {
                Ok(response) => response.map(Either::Left),
                Err(failure) => failure.response().map(|page| Either::Right(Full::new(page))),
            })
        })
    }
}

impl Forwarder {
    fn prepare(&self, request: &mut Request<Upload>, peer: &Peer, client: &Client, upgrade: bool) {
        *request.version_mut() = Version::HTTP_11;
        if request.uri().authority().is_some() {
            *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
        }
        let has_unknown_length = request.body().size_hint().exact().is_none();
        let headers = request.headers_mut();
        remove_hop_by_hop(headers, upgrade);
        // hyper answers it when the body is first read.
        headers.remove(EXPECT);
        if has_unknown_length {
            // Left to itself, hyper sends no body with a GET.
            headers.remove(CONTENT_LENGTH);
            headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        // A public site tried from a laptop knows nothing of `localhost`.
        let is_trial = self.has_public_name && is_loopback(host_name(client.host()));
        let stand_in = (is_trial || client.host.is_empty()).then(|| Client {
            host: self.own_host.clone(),
            https: client.https || self.origin.primary().url.is_https(),
            ..client.clone()
        });
        let client = stand_in.as_ref().unwrap_or(client);
        add_forwarding(headers, peer, self.trusted.contains(peer.address.ip), client);
        let own = stand_in.is_some().then_some(&self.own_host);
        if let Some(host) =
            self.host_override.as_ref().or(own).or((!headers.contains_key(HOST)).then_some(&client.host))
        {
            headers.insert(HOST, host.clone());
        }
    }

    fn relay(
        &self,
        mut response: Response<OriginBody>,
        client: &Client,
        visitor_side: Option<OnUpgrade>,
    ) -> Result<Response<OriginBody>, Failure> {
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if switches {
            let visitor_side = visitor_side.ok_or(Failure::UnexpectedUpgrade)?;
            tokio::spawn(tunnel(visitor_side, hyper::upgrade::on(&mut response)));
        }
        *response.version_mut() = Version::HTTP_11;
        let has_no_body = response.status() == StatusCode::NO_CONTENT;
        let headers = response.headers_mut();
        // RFC 9112, section 6.3: the chunks decide, and a length beside them is a lie.
        if headers.contains_key(TRANSFER_ENCODING) || has_no_body {
            if members(headers, TRANSFER_ENCODING)
                .any(|coding| !["chunked", "identity"].iter().any(|known| coding.eq_ignore_ascii_case(known)))
            {
                return Err(Failure::TransferCoding);
            }
            headers.remove(CONTENT_LENGTH);
        } else if let Entry::Occupied(mut lengths) = headers.entry(CONTENT_LENGTH)
            && lengths.iter().nth(1).is_some()
        {
            // hyper has checked that they agree, but HTTP/2 allows only one.
            lengths.insert(lengths.get().clone());
        }
        remove_hop_by_hop(headers, switches);
        map_location(headers, self.origin.endpoints(), client);
        Ok(response)
    }
}

fn authenticates_connection(headers: &HeaderMap) -> bool {
    let scheme = value(headers, AUTHORIZATION).split(|&byte| byte == b' ').next().unwrap_or_default();
    [&b"NTLM"[..], b"Negotiate", b"Kerberos"].iter().any(|name| scheme.eq_ignore_ascii_case(name))
}

async fn tunnel(visitor_side: OnUpgrade, origin_side: OnUpgrade) {
    if let (Ok(visitor), Ok(origin)) = tokio::join!(visitor_side, origin_side) {
        // Either side ending a tunnel, in whatever way, is its normal end.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(visitor), &mut TokioIo::new(origin)).await;
    }
}
