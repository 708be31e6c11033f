//! Sends a request to one of a site's servers, and again only where that is safe.

use std::future::poll_fn;
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, TRAILER, TRANSFER_ENCODING, UPGRADE};
use http::{Request, Response, Uri};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use thread_local::ThreadLocal;
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Pool};
use super::endpoint::{Endpoint, Tls};
use super::failure::Failure;
use super::upload::{Progress, Upload};
use crate::config::Limits;
use crate::sync::lock;
use crate::throttle::Throttle;
use crate::visitor::{Seconds, now};

/// How long a server that failed is passed over, if there is another.
const REST: Seconds = 3;

pub struct Origin {
    servers: Vec<Arc<Server>>,
    turn: AtomicUsize,
    tls: Option<Tls>,
}

struct Server {
    endpoint: Endpoint,
    limits: Limits,
    pools: ThreadLocal<Arc<Pool>>,
    resting_until: AtomicU32,
    complaints: Throttle,
}

/// A failed attempt, with the request if none of it was sent.
type Setback = Box<(Failure, Option<Request<Upload>>)>;

impl Origin {
    /// `authority` is a PEM file to verify HTTPS servers with, in place of the system's roots.
    pub fn new(endpoints: &[Endpoint], authority: Option<&Path>, limits: Limits) -> anyhow::Result<Self> {
        anyhow::ensure!(!endpoints.is_empty(), "no origin: give --origin URL, or set `origin` in proxy.toml");
        let server = |endpoint: &Endpoint| Server {
            endpoint: endpoint.clone(),
            limits,
            pools: ThreadLocal::new(),
            resting_until: AtomicU32::new(0),
            complaints: Throttle::new(),
        };
        let tls = endpoints.iter().any(|endpoint| endpoint.url.is_https()).then(|| Tls::new(authority));
        Ok(Self {
            servers: endpoints.iter().map(server).map(Arc::new).collect(),
            turn: AtomicUsize::new(0),
            tls: tls.transpose()?,
        })
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.servers.iter().map(|server| &server.endpoint)
    }

    pub fn primary(&self) -> &Endpoint {
        &self.servers[0].endpoint
    }

    pub fn close_idle(&self) {
        self.servers.iter().flat_map(|server| &server.pools).for_each(|pool| pool.close_idle());
    }

    /// Sends a request in origin form. With `private`, only that pool's connections are used.
    pub async fn send(
        &self,
        mut request: Request<Upload>,
        private: Option<&Arc<Pool>>,
    ) -> Result<Response<OriginBody>, Failure> {
        let first = self.first_choice();
        let mut may_repeat = request.method().is_idempotent() && request.body().is_end_stream();
        let (mut unreachable, mut attempts) = (0, 0);
        loop {
            let server = &self.servers[(first + attempts) % self.servers.len()];
            let copy = may_repeat.then(|| copy_of(&request));
            let pool = private.unwrap_or_else(|| server.pools.get_or_default());
            let allow_http2 = private.is_none() && !request.headers().contains_key(UPGRADE);
            // A pooled connection may have just been closed, and so may all the others.
            let pooled = if attempts == 0 { pool.take(allow_http2) } else { None };
            let connection = match pooled {
                Some(connection) => Ok(connection),
                None => Box::pin(self.connect(server, pool, allow_http2)).await,
            };
            let (failure, unsent) = match connection {
                Ok(connection) => match server.exchange(connection, pool, request).await {
                    Ok(response) => return Ok(response),
                    Err(setback) => *setback,
                },
                Err(failure) => (failure, Some(request)),
            };
            attempts += 1;
            let is_down = matches!(failure, Failure::Connect(_) | Failure::ConnectTimeout(_));
            unreachable += usize::from(is_down);
            let repeat = copy.filter(|_| matches!(&failure, Failure::Exchange(cause) if !cause.is_parse()));
            may_repeat &= unsent.is_some();
            let next = unsent
                .or(repeat)
                .filter(|_| unreachable < self.servers.len() && attempts <= self.servers.len() + 1);
            if is_down || next.is_none() {
                server.report(&failure);
            }
            request = next.ok_or(failure)?;
        }
    }

    /// Takes turns among the servers that are not resting.
    fn first_choice(&self) -> usize {
        let count = self.servers.len();
        if count == 1 {
            return 0;
        }
        let (turn, now) = (self.turn.fetch_add(1, Relaxed) % count, now());
        (turn..turn + count)
            .find(|at| self.servers[at % count].resting_until.load(Relaxed) <= now)
            .unwrap_or(turn)
    }

    async fn connect(
        &self,
        server: &Server,
        pool: &Pool,
        allow_http2: bool,
    ) -> Result<Box<Connection>, Failure> {
        let limit = server.limits.connect;
        let connected = timeout(limit, server.endpoint.connect(self.tls.as_ref(), allow_http2)).await;
        let (stream, is_http2) =
            connected.map_err(|_| Failure::ConnectTimeout(limit))?.map_err(Failure::Connect)?;
        let mut connection =
            Connection::handshake(stream, is_http2, &server.limits).await.map_err(Failure::Exchange)?;
        pool.share(&mut connection);
        Ok(connection)
    }
}

impl Server {
    async fn exchange(
        self: &Arc<Self>,
        mut connection: Box<Connection>,
        pool: &Arc<Pool>,
        mut request: Request<Upload>,
    ) -> Result<Response<OriginBody>, Setback> {
        let (progress, is_http2) = (request.body().progress(), connection.is_http2());
        if is_http2 {
            self.address_for_http2(&mut request);
        }
        connection.timer.as_mut().reset(Instant::now() + self.limits.first_byte.min(self.limits.idle));
        let (started, mut exchange) = (Instant::now(), pin!(connection.send(request)));
        let outcome = poll_fn(|cx| {
            connection.drive(cx);
            if let Poll::Ready(outcome) = connection.poll(cx, |cx| exchange.as_mut().poll(cx)) {
                return Poll::Ready(Ok(outcome));
            }
            loop {
                ready!(connection.timer.as_mut().poll(cx));
                let deadline = self.deadline(started, progress.as_deref())?;
                connection.timer.as_mut().reset(deadline);
            }
        });
        match outcome.await.map_err(|failure| (failure, None))? {
            Ok(mut response) => Ok({
                let has_trailers = is_http2 && response.headers().contains_key(TRAILER);
                if has_trailers {
                    response.headers_mut().remove(CONTENT_LENGTH);
                }
                response.map(|body| OriginBody {
                    body,
                    has_trailers,
                    connection: Some(connection),
                    home: (self.clone(), pool.clone()),
                    waiting: false,
                })
            }),
            Err(_) if progress.is_some_and(|progress| lock(&progress).broken) => {
                Err((Failure::UploadBroken, None).into())
            }
            Err(mut error) => {
                let unsent = error.take_message().filter(|_| !is_http2);
                Err((Failure::Exchange(error.into_error()), unsent).into())
            }
        }
    }

    /// When to stop waiting for a response, or why that time has come.
    fn deadline(&self, started: Instant, upload: Option<&Mutex<Progress>>) -> Result<Instant, Failure> {
        let (deadline, failure) = match upload.map(|progress| *lock(progress)) {
            Some(upload) if upload.awaits_visitor => {
                (upload.last_moved + self.limits.idle, Failure::UploadTimeout)
            }
            upload => {
                let since = upload.map_or(started, |upload| upload.last_moved.max(started));
                (since + self.limits.first_byte, Failure::ResponseTimeout(self.limits.first_byte))
            }
        };
        let now = Instant::now();
        if deadline > now { Ok(deadline.min(now + self.limits.first_byte)) } else { Err(failure) }
    }

    /// RFC 9113, section 8.3.1: the host goes in `:authority`.
    fn address_for_http2(&self, request: &mut Request<Upload>) {
        let mut parts = request.uri().clone().into_parts();
        parts.scheme = self.endpoint.url.url().scheme().parse().ok();
        parts.authority = request.headers_mut().remove(HOST).and_then(|host| host.as_bytes().try_into().ok());
        request.headers_mut().remove(TRANSFER_ENCODING);
        if let Ok(uri) = Uri::from_parts(parts) {
            *request.uri_mut() = uri;
        }
    }

    fn report(&self, failure: &Failure) {
        if failure.is_the_visitors() {
            return;
        }
        self.resting_until.store(now() + REST, Relaxed);
        if self.complaints.allows(now()) {
            tracing::error!("the origin {} failed: {failure}", self.endpoint);
        }
    }
}

fn copy_of(request: &Request<Upload>) -> Request<Upload> {
    let mut copy = Request::new(Upload::default());
    copy.method_mut().clone_from(request.method());
    copy.uri_mut().clone_from(request.uri());
    copy.headers_mut().clone_from(request.headers());
    copy
}

/// A response body that holds its connection, and gives it back to the pool at its end.
pub struct OriginBody {
    body: Incoming,
    /// HTTP/2 allows trailers beside a length. HTTP/1 can pass them on only without one.
    has_trailers: bool,
    connection: Option<Box<Connection>>,
    home: (Arc<Server>, Arc<Pool>),
    /// Whether the idle timer is running.
    waiting: bool,
}

impl OriginBody {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let Some(connection) = &mut self.connection else { return Poll::Ready(None) };
        let mut poll =
            |cx: &mut Context<'_>| Pin::new(&mut self.body).poll_frame(cx).map_err(Failure::Exchange);
        let mut frame = connection.poll(cx, &mut poll);
        if frame.is_pending() {
            connection.drive(cx);
            frame = connection.poll(cx, poll);
        }
        if frame.is_ready() {
            self.waiting = false;
            return frame;
        }
        let limit = self.home.0.limits.idle;
        if !std::mem::replace(&mut self.waiting, true) {
            connection.timer.as_mut().reset(Instant::now() + limit);
        }
        connection.timer.as_mut().poll(cx).map(|()| Some(Err(Failure::BodyTimeout(limit))))
    }

    fn release(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.home.1.give_back(connection);
        }
    }
}

impl Body for OriginBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let frame = ready!(self.poll_next(cx));
        if let Some(Err(failure)) = &frame {
            self.home.0.report(failure);
            self.connection = None;
        }
        if frame.is_none()
            || self.body.is_end_stream() && self.connection.as_ref().is_some_and(|own| !own.is_http2())
        {
            self.release();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.has_trailers { SizeHint::new() } else { self.body.size_hint() }
    }
}

impl Drop for OriginBody {
    fn drop(&mut self) {
        // An empty body is never polled.
        if self.body.is_end_stream() {
            self.release();
        }
    }
}
