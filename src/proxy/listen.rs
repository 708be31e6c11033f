//! Accepts visitors' connections and speaks HTTP on them.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};

use super::connection::Pool;
use super::socket::{Seat, Socket, linger};
use super::workers::Workers;
use crate::body::ByteBody;
use crate::client::Address;
use crate::config::Limits;
use crate::throttle::Throttle;
use crate::visitor::now;

const BACKLOG: u32 = 4096;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 22\r\n\
    Connection: close\r\n\r\nToo many connections.\n";

/// The other end of one connection.
pub struct Peer {
    pub address: Address,
    pub tls: bool,
    private_pool: OnceLock<Arc<Pool>>,
}

impl Peer {
    /// Once `wanted`, this peer keeps its origin connections to itself.
    pub(super) fn private_pool(&self, wanted: bool) -> Option<&Arc<Pool>> {
        if wanted { Some(self.private_pool.get_or_init(Arc::default)) } else { self.private_pool.get() }
    }
}

/// Stops listeners and waits for their connections.
pub struct Shutdown(watch::Sender<bool>);

impl Shutdown {
    pub fn new() -> Self {
        Self(watch::channel(false).0)
    }

    /// False if connections were still open at the deadline.
    pub async fn drain(&self, deadline: Duration) -> bool {
        self.0.send_replace(true);
        tokio::time::timeout(deadline, self.0.closed()).await.is_ok()
    }
}

pub struct Listener {
    socket: TcpListener,
    workers: Workers,
}

impl Listener {
    pub fn bind(address: SocketAddr, workers: &Workers) -> anyhow::Result<Self> {
        let _runtime = workers.nth(0).enter();
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let socket = bind().with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { socket, workers: workers.clone() })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves in the background until `shutdown`.
    pub fn serve<H, F, B>(self, limits: Limits, shutdown: &Shutdown, handler: H)
    where
        H: Fn(Request<Incoming>, &Arc<Peer>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: ByteBody,
    {
        let (handler, mut draining) = (Arc::new(handler), shutdown.0.subscribe());
        let (seats, complaints) = (Arc::new(Semaphore::new(limits.connections)), Throttle::default());
        let complain = move |what: &dyn std::fmt::Display| {
            if complaints.allows(now()) {
                tracing::error!("cannot accept a connection: {what}");
            }
        };
        self.workers.clone().nth(0).spawn(async move {
            for turn in 0.. {
                let accepted = tokio::select! {
                    accepted = self.socket.accept() => accepted,
                    Ok(_) = draining.changed() => break,
                };
                let (mut stream, address) = match accepted {
                    Ok(accepted) => accepted,
                    Err(cause) => {
                        // Most likely out of file descriptors, which closing connections will free.
                        complain(&cause);
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                };
                let Ok(permit) = seats.clone().try_acquire_owned() else {
                    complain(&format_args!("limits.connections is {}", limits.connections));
                    tokio::spawn(async move {
                        let _ = stream.write_all(BUSY).await;
                        linger(stream).await;
                    });
                    continue;
                };
                let Ok(stream) = stream.into_std() else { continue };
                let seat = Seat { _permit: permit, _draining: draining.clone() };
                self.workers.nth(turn).spawn(converse(stream, address, seat, limits, handler.clone()));
            }
        });
    }
}

async fn converse<H, F, B>(
    stream: std::net::TcpStream,
    address: SocketAddr,
    seat: Seat,
    limits: Limits,
    handler: Arc<H>,
) -> io::Result<()>
where
    H: Fn(Request<Incoming>, &Arc<Peer>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
    B: ByteBody,
{
    let mut draining = seat._draining.clone();
    stream.set_nodelay(true)?;
    let socket = Socket::new(TcpStream::from_std(stream)?, limits.idle.max(limits.first_byte), seat);
    let peer = Arc::new(Peer { address: address.ip().into(), tls: false, private_pool: OnceLock::new() });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(limits.request_headers)
        .preserve_header_case(true)
        .title_case_headers(true)
        .max_headers(limits.header_fields)
        .max_header_size(limits.header_bytes)
        .max_buf_size(limits.header_bytes.max(64 << 10));
    let service = service_fn(move |request| handler(request, &peer));
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service).with_upgrades());
    tokio::select! {
        biased;
        _ = connection.as_mut() => return Ok(()),
        Ok(_) = draining.changed() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.map_err(io::Error::other)
}
