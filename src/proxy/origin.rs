//! Sends a request to one of a site's servers, and again only where that is safe.

use std::future::poll_fn;
use std::net::IpAddr;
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
use rustix::io::Errno;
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
const MAX_SIGNED_IN: usize = 16;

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

/// A failed attempt, and whether the server is known not to have acted on the request.
type Setback = Box<(Failure, bool)>;

/// The origin connections of one visitor's connection that have signed in, and so are theirs alone.
#[derive(Default)]
pub struct SignedIn(Mutex<Vec<PrivatePool>>);

/// To one server, for one visitor.
type PrivatePool = (Arc<Server>, IpAddr, Arc<Pool>);

/// Who a request is from.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub signed_in: &'a SignedIn,
    /// A balancer sends many visitors' requests on one connection.
    pub address: IpAddr,
    pub signs_in: bool,
}

impl Sender<'_> {
    /// The place among `servers` of the one that this visitor is signed in to, and the pool.
    fn private_pool(self, servers: &[Arc<Server>], next: usize) -> Option<(usize, Arc<Pool>)> {
        let mut pools = lock(&self.signed_in.0);
        let mut own = pools.iter().filter(|(_, address, _)| *address == self.address);
        let known = own.find_map(|(server, _, pool)| {
            Some((servers.iter().position(|ours| Arc::ptr_eq(ours, server))?, pool.clone()))
        });
        known.or_else(|| {
            let (place, pool) = self.signs_in.then(|| (next % servers.len(), Arc::<Pool>::default()))?;
            pools.truncate(MAX_SIGNED_IN);
            pools.insert(0, (servers[place].clone(), self.address, pool.clone()));
            Some((place, pool))
        })
    }
}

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

    /// Sends a request in origin form.
    pub async fn send(
        &self,
        mut request: Request<Upload>,
        sender: Option<Sender<'_>>,
    ) -> Result<Response<OriginBody>, Failure> {
        let first = self.first_choice();
        let private = sender.and_then(|sender| sender.private_pool(&self.servers, first));
        let first = private.as_ref().map_or(first, |&(place, _)| place);
        let mut may_repeat = request.method().is_idempotent() && request.body().is_empty();
        let allow_http2 = private.is_none() && !request.headers().contains_key(UPGRADE);
        let (mut unreachable, mut attempts) = (0, 0);
        loop {
            let server = &self.servers[(first + attempts) % self.servers.len()];
            let pool = match &private {
                Some((_, pool)) if attempts % self.servers.len() == 0 => pool.clone(),
                Some(_) => Arc::default(),
                None => server.pools.get_or_default().clone(),
            };
            // A pooled connection may have just been closed, and so may all the others.
            let pooled = if attempts == 0 { pool.take(allow_http2) } else { None };
            let connection = match pooled {
                Some(connection) => Ok(connection),
                None => Box::pin(self.connect(server, &pool, allow_http2)).await,
            };
            let (failure, is_unheard) = match connection {
                Ok(connection) => {
                    let copy = copy_of(&request);
                    let sent = std::mem::replace(&mut request, copy);
                    match server.exchange(connection, pool, sent, request.body()).await {
                        Ok(response) => return Ok(response),
                        Err(setback) => *setback,
                    }
                }
                Err(failure) => (failure, true),
            };
            attempts += 1;
            let is_down = matches!(failure, Failure::Connect(_) | Failure::ConnectTimeout(_));
            unreachable += usize::from(is_down);
            let was_dropped = matches!(&failure, Failure::Exchange(cause) if !cause.is_parse());
            let is_safe = is_unheard || was_dropped && std::mem::take(&mut may_repeat);
            let body = request.body().rewound().filter(|_| {
                is_safe && unreachable < self.servers.len() && attempts <= self.servers.len() + 2
            });
            if is_down || body.is_none() {
                server.report(&failure);
            }
            *request.body_mut() = body.ok_or(failure)?;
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
        pool: Arc<Pool>,
        mut request: Request<Upload>,
        upload: &Upload,
    ) -> Result<Response<OriginBody>, Setback> {
        let is_http2 = connection.is_http2();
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
                let deadline = self.deadline(started, upload.progress())?;
                connection.timer.as_mut().reset(deadline);
            }
        });
        match outcome.await.map_err(|failure| (failure, false))? {
            Ok(mut response) => Ok({
                let has_trailers = is_http2 && response.headers().contains_key(TRAILER);
                if has_trailers {
                    response.headers_mut().remove(CONTENT_LENGTH);
                }
                response.map(|body| OriginBody {
                    body,
                    has_trailers,
                    connection: Some(connection),
                    home: (self.clone(), pool),
                    waiting: false,
                })
            }),
            Err(_) if upload.progress().is_some_and(|progress| progress.broken) => {
                Err((Failure::UploadBroken, false).into())
            }
            Err(mut error) => {
                let (is_unsent, error) = (error.take_message().is_some(), error.into_error());
                let is_unheard = is_unsent || is_refused(&error);
                Err((Failure::Exchange(error), is_unheard).into())
            }
        }
    }

    /// When to stop waiting for a response, or why that time has come.
    fn deadline(&self, started: Instant, upload: Option<Progress>) -> Result<Instant, Failure> {
        let (deadline, failure) = match upload {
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
        let is_ours = matches!(failure, Failure::Connect(cause) if matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE)));
        if failure.is_the_visitors() {
            return;
        } else if !is_ours {
            self.resting_until.store(now() + REST, Relaxed);
        }
        match (self.complaints.allows(now()), is_ours) {
            (true, true) => tracing::error!("awars is out of file descriptors: {failure}"),
            (true, false) => tracing::error!("the origin {} failed: {failure}", self.endpoint),
            (false, _) => {}
        }
    }
}

/// RFC 9113, section 8.7: a server has not processed a stream that it refused, or that came after
/// the last one named in its GOAWAY.
fn is_refused(error: &hyper::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.is_some_and(|cause| {
        cause.is_remote()
            && match cause.reason() {
                Some(h2::Reason::NO_ERROR) => cause.is_go_away(),
                reason => reason == Some(h2::Reason::REFUSED_STREAM),
            }
    })
}

fn copy_of(request: &Request<Upload>) -> Request<Upload> {
    let mut copy = Request::new(request.body().clone());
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
