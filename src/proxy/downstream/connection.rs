//! One visitor's connection: the PROXY protocol, TLS, and then HTTP/1 or HTTP/2.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use ppp::{HeaderResult, PartialResult, v1, v2};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::pace::{Backlog, Paced};
use super::socket::{ConnectionPermit, Socket};
use crate::base::clock::now;
use crate::base::throttle::Throttle;
use crate::message::body::ByteBody;
use crate::message::client::ClientAddress;
use crate::proxy::Stream;
use crate::proxy::limits::{Admission, Limits};
use crate::proxy::upstream::signed_in::SignedIn;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0";
const MAX_STREAMS: u32 = 256;
const MAX_PROXY_HEADER_BYTES: usize = 16 + u16::MAX as usize;

pub trait Handler: Send + Sync + 'static {
    type Body: ByteBody;
    type Future: Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static;

    fn handle(&self, request: Request<Incoming>, peer: &Arc<Peer>) -> Self::Future;
}

impl<H, F, B> Handler for H
where
    H: Fn(Request<Incoming>, &Arc<Peer>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
    B: ByteBody,
{
    type Body = B;
    type Future = F;

    fn handle(&self, request: Request<Incoming>, peer: &Arc<Peer>) -> F {
        self(request, peer)
    }
}

/// The other end of one connection.
pub struct Peer {
    pub address: ClientAddress,
    pub tls: bool,
    pub signed_in: SignedIn,
}

impl Peer {
    pub fn new(address: IpAddr, tls: bool) -> Self {
        Self { address: address.into(), tls, signed_in: SignedIn::default() }
    }
}

/// Serves one connection until it ends.
pub async fn serve(
    stream: std::net::TcpStream,
    address: SocketAddr,
    permit: ConnectionPermit,
    admission: Arc<Admission>,
    tls: Option<TlsAcceptor>,
    handler: Arc<impl Handler>,
) -> io::Result<()> {
    let limits = admission.limits;
    let mut draining = permit.draining.clone();
    let backlog = Arc::new(Backlog::default());
    stream.set_nodelay(true)?;
    let socket = Socket::new(
        TcpStream::from_std(stream)?,
        limits.idle.max(limits.first_byte),
        backlog.clone(),
        permit,
    );
    let (stream, peer, is_http2) = tokio::select! {
        biased;
        opened = Box::pin(handshake(socket, address.ip().to_canonical(), admission, tls)) => opened?,
        Ok(()) = draining.changed() => return Ok(()),
    };
    let stream = TokioIo::new(stream);
    let peer = Arc::new(peer);
    if is_http2 {
        let service = service_fn(move |request| handler.handle(request, &peer));
        let connection = Box::pin(http2_builder(&limits).serve_connection(stream, service));
        return until_drained(pin!(connection), draining, |connection| {
            connection.get_mut().as_mut().graceful_shutdown()
        })
        .await;
    }
    let service = service_fn(move |request: Request<Incoming>| {
        backlog.ends_by_closing.store(request.version() == http::Version::HTTP_10, Relaxed);
        let response = handler.handle(request, &peer);
        let backlog = backlog.clone();
        async move { response.await.map(|response| response.map(|body| Paced::new(body, backlog))) }
    });
    let connection = pin!(http1_builder(&limits).serve_connection(stream, service).with_upgrades());
    until_drained(connection, draining, |connection| connection.graceful_shutdown()).await
}

async fn until_drained<C: Future<Output = hyper::Result<()>>>(
    mut connection: Pin<&mut C>,
    mut draining: watch::Receiver<bool>,
    wind_down: impl FnOnce(Pin<&mut C>),
) -> io::Result<()> {
    static COMPLAINTS: Throttle = Throttle::new();
    let ended = tokio::select! {
        biased;
        ended = connection.as_mut() => ended,
        Ok(()) = draining.changed() => {
            wind_down(connection.as_mut());
            connection.await
        }
    };
    if ended.as_ref().is_err_and(hyper::Error::is_parse_too_large) && COMPLAINTS.allows(now()) {
        tracing::warn!(
            "refused a request whose head is over limits.header_bytes or limits.header_fields, or whose target is over 64 KB"
        );
    }
    ended.map_err(io::Error::other)
}

/// Everything before HTTP. Returns the stream, who is on it, and whether they speak HTTP/2.
async fn handshake(
    mut socket: Socket,
    mut address: IpAddr,
    admission: Arc<Admission>,
    tls: Option<TlsAcceptor>,
) -> io::Result<(Box<dyn Stream>, Peer, bool)> {
    static COMPLAINTS: Throttle = Throttle::new();
    let limits = &admission.limits;
    if admission.proxy_protocol {
        let claimed = match admission.trusted_proxies.contains(address) {
            true => timeout(limits.handshake, read_proxy_header(&mut socket)).await?,
            false => Err(io::ErrorKind::PermissionDenied.into()),
        };
        if claimed.as_ref().is_err_and(|cause| cause.kind() != io::ErrorKind::UnexpectedEof)
            && COMPLAINTS.allows(now())
        {
            tracing::warn!(
                "refused {address}: with proxy_protocol on, a peer must be in trusted_proxies and send a PROXY header"
            );
        }
        address = claimed?.unwrap_or(address);
    }
    let peer = Peer::new(address, tls.is_some());
    if let Some(tls) = tls {
        let stream = timeout(limits.handshake, tls.accept(socket)).await??;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        return Ok((Box::new(stream), peer, is_http2));
    }
    let first_bytes = async {
        while socket.unread().len() < HTTP2_PREFACE.len() && HTTP2_PREFACE.starts_with(socket.unread()) {
            socket.read_ahead().await?;
        }
        io::Result::Ok(socket.unread().starts_with(HTTP2_PREFACE))
    };
    let is_http2 = timeout(limits.request_headers, first_bytes).await??;
    Ok((Box::new(socket), peer, is_http2))
}

/// The visitor's address. `None` if the balancer speaks for itself, as in a health check.
async fn read_proxy_header(socket: &mut Socket) -> io::Result<Option<IpAddr>> {
    loop {
        socket.read_ahead().await?;
        let (length, source) = match HeaderResult::parse(socket.unread()) {
            HeaderResult::V1(Ok(header)) => (
                header.header.len(),
                match header.addresses {
                    v1::Addresses::Tcp4(ends) => Some(ends.source_address.into()),
                    v1::Addresses::Tcp6(ends) => Some(ends.source_address.into()),
                    v1::Addresses::Unknown => None,
                },
            ),
            HeaderResult::V2(Ok(header)) => (
                header.len(),
                match (header.command, header.addresses) {
                    (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => Some(ends.source_address.into()),
                    (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => Some(ends.source_address.into()),
                    _ => None,
                },
            ),
            partial if partial.is_incomplete() && socket.unread().len() < MAX_PROXY_HEADER_BYTES => continue,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        socket.skip(length);
        return Ok(source);
    }
}

fn http1_builder(limits: &Limits) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(limits.request_headers)
        .preserve_header_case(true)
        .title_case_headers(true)
        .max_headers(limits.header_fields)
        .max_header_size(limits.header_bytes)
        .max_buf_size(limits.header_bytes.max(128 << 10));
    builder
}

fn http2_builder(limits: &Limits) -> http2::Builder<TokioExecutor> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .max_header_list_size(limits.header_bytes as u32)
        .max_concurrent_streams(MAX_STREAMS)
        .max_send_buf_size(64 << 10);
    builder
}
