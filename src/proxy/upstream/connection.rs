//! Connections to an origin, and the pool in which they wait.
//!
//! An HTTP/1 connection has no task of its own. Whoever waits for its response polls it, which
//! saves several task switches for each request, and dropping that request closes it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::time::{Instant, Sleep, sleep};

use super::read_to_end::ReadToEnd;
use super::upload::Upload;
use crate::base::sync::lock;
use crate::proxy::Stream;
use crate::proxy::limits::Limits;

/// Node closes idle connections after five seconds.
const MAX_IDLE: Duration = Duration::from_secs(4);
const MAX_IDLE_CONNECTIONS: usize = 256;
/// Below any server's own limit, so that long-lived streams never make others queue.
const MAX_STREAMS: usize = 64;
/// Most pages arrive in one read of this size. It also bounds a response's head.
const READ_BUFFER_BYTES: usize = 64 << 10;

pub type Exchange = Result<Response<Incoming>, TrySendError<Request<Upload>>>;

pub struct Connection {
    protocol: Protocol,
    /// Kept with the connection, because moving a timer is cheaper than making one.
    pub timer: Pin<Box<Sleep>>,
    idle_since: Instant,
}

enum Protocol {
    Http1 { sender: http1::SendRequest<Upload>, driver: Option<Driver> },
    Http2 { sender: http2::SendRequest<Upload>, streams: Arc<()> },
}

type Driver = Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>;

impl Connection {
    pub async fn handshake(
        stream: Box<dyn Stream>,
        is_http2: bool,
        limits: &Limits,
    ) -> hyper::Result<Box<Self>> {
        let stream = TokioIo::new(ReadToEnd::new(stream));
        let protocol = if is_http2 {
            let (sender, driver) = http2::Builder::new(TokioExecutor::new())
                .max_header_list_size(limits.header_bytes as u32)
                .initial_stream_window_size(256 << 10)
                // Room for every stream to stall, so that one slow visitor holds up no other.
                .initial_connection_window_size((MAX_STREAMS as u32 + 1) * (256 << 10))
                .handshake(stream)
                .await?;
            tokio::spawn(driver);
            Protocol::Http2 { sender, streams: Arc::default() }
        } else {
            let (sender, driver) = http1::Builder::new()
                .preserve_header_case(true)
                .title_case_headers(true)
                .allow_obsolete_multiline_headers_in_responses(true)
                .allow_spaces_after_header_name_in_responses(true)
                .ignore_invalid_headers_in_responses(true)
                .max_headers(limits.header_fields)
                .read_buf_exact_size(Some(READ_BUFFER_BYTES.max(limits.header_bytes / 2)))
                .handshake(stream)
                .await?;
            Protocol::Http1 { sender, driver: Some(Box::pin(driver.with_upgrades())) }
        };
        Ok(Self::new(protocol))
    }

    fn new(protocol: Protocol) -> Box<Self> {
        Box::new(Self { protocol, timer: Box::pin(sleep(MAX_IDLE)), idle_since: Instant::now() })
    }

    pub fn is_http2(&self) -> bool {
        matches!(self.protocol, Protocol::Http2 { .. })
    }

    /// The future makes progress only while [`Self::drive`] is called too.
    pub fn send(&mut self, request: Request<Upload>) -> impl Future<Output = Exchange> + use<> {
        let (first, second) = match &mut self.protocol {
            Protocol::Http1 { sender, .. } => (Some(sender.try_send_request(request)), None),
            Protocol::Http2 { sender, .. } => (None, Some(sender.try_send_request(request))),
        };
        async move {
            match (first, second) {
                (Some(exchange), _) => exchange.await,
                (_, Some(exchange)) => exchange.await,
                (None, None) => unreachable!("a connection speaks one protocol"),
            }
        }
    }

    /// Does the connection's reading and writing. Its errors surface in the response or the body.
    pub fn drive(&mut self, cx: &mut Context<'_>) {
        if let Protocol::Http1 { driver, .. } = &mut self.protocol
            && driver.as_mut().is_some_and(|running| running.as_mut().poll(cx).is_ready())
        {
            *driver = None;
        }
    }

    /// Polls for something that only [`Self::drive`] can bring on HTTP/1. A waker would then wake
    /// the task that is already running, for nothing.
    pub fn poll<T>(&self, cx: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
        if self.is_http2() { poll(cx) } else { poll(&mut Context::from_waker(Waker::noop())) }
    }

    /// Also notices that the origin closed the connection while it waited in the pool.
    fn is_reusable(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        match &self.protocol {
            Protocol::Http1 { sender, driver } => driver.is_some() && sender.is_ready(),
            Protocol::Http2 { sender, .. } => !sender.is_closed(),
        }
    }

    /// Another stream on this connection, if it is HTTP/2 and has room.
    fn share(&mut self) -> Option<Box<Self>> {
        let Protocol::Http2 { sender, streams } = &self.protocol else { return None };
        if Arc::strong_count(streams) > MAX_STREAMS {
            return None;
        }
        self.idle_since = Instant::now();
        Some(Self::new(Protocol::Http2 { sender: sender.clone(), streams: streams.clone() }))
    }
}

/// Belongs to one thread, whose runtime the connections' sockets are registered with.
#[derive(Default)]
pub struct Pool {
    #[expect(clippy::vec_box, reason = "connections move in and out on every request")]
    http1: Mutex<Vec<Box<Connection>>>,
    http2: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn take(&self, allow_http2: bool) -> Option<Box<Connection>> {
        while let Some(mut connection) = lock(&self.http1).pop() {
            if connection.is_reusable() {
                return Some(connection);
            }
        }
        let mut shared = allow_http2.then(|| lock(&self.http2))?;
        // An origin may retire a connection at any time, as nginx does after 1,000 requests.
        shared.retain_mut(Connection::is_reusable);
        shared.iter_mut().find_map(Connection::share)
    }

    /// Offers a new HTTP/2 connection to other requests.
    pub fn share(&self, connection: &mut Connection) {
        lock(&self.http2).extend(connection.share().map(|shared| *shared));
    }

    /// Takes back a connection whose response has been read.
    pub fn give_back(&self, mut connection: Box<Connection>) {
        // A connection that is still sending its request is no use to the next one.
        let is_idle = matches!(&connection.protocol, Protocol::Http1 { sender, .. } if sender.is_ready());
        if !connection.is_http2() && (is_idle || connection.is_reusable()) {
            connection.idle_since = Instant::now();
            let mut idle = lock(&self.http1);
            if idle.len() < MAX_IDLE_CONNECTIONS {
                idle.push(connection);
            }
        }
    }

    /// To be called every second or more often.
    pub fn close_idle(&self) {
        let is_fresh =
            |connection: &Connection| connection.idle_since.elapsed() < MAX_IDLE - Duration::from_secs(1);
        lock(&self.http1).retain(|connection| is_fresh(connection));
        lock(&self.http2).retain(is_fresh);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn connections_that_an_http2_origin_has_retired_leave_the_pool() {
        let pool = Pool::default();
        for _ in 0..20 {
            let (own_end, origins_end) = tokio::io::duplex(1 << 16);
            let mut connection =
                Connection::handshake(Box::new(own_end), true, &Limits::default()).await.unwrap();
            pool.share(&mut connection);
            drop(origins_end);
            while connection.is_reusable() {
                tokio::task::yield_now().await;
            }
            assert!(pool.take(true).is_none());
        }
        assert!(lock(&pool.http2).is_empty());
    }
}
