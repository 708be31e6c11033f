//! Sends a request to one of a site's servers, and again only where that is safe.

use std::future::poll_fn;
use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use http::header::{HOST, TRANSFER_ENCODING, UPGRADE};
use http::{Request, Response, Uri};
use rustix::io::Errno;
use thread_local::ThreadLocal;
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Pool};
use super::download::OriginBody;
use super::endpoint::{Endpoint, OriginTls};
use super::failure::Failure;
use super::signed_in::Sender;
use super::upload::{Upload, UploadProgress};
use crate::base::clock::{Seconds, now};
use crate::base::sync::lock;
use crate::base::throttle::Throttle;
use crate::proxy::limits::Limits;

/// How long a server that failed is passed over, if there is another.
const REST: Seconds = 3;

pub struct Origin {
    servers: Vec<Arc<OriginServer>>,
    turn: AtomicUsize,
    tls: Option<OriginTls>,
}

pub struct OriginServer {
    endpoint: Endpoint,
    pub limits: Limits,
    pools: ThreadLocal<Arc<Pool>>,
    resting_until: AtomicU32,
    /// How often it has failed, and when and how it last did.
    failures: Mutex<(u64, Option<(Seconds, String)>)>,
    /// `None` if its failures are not for the owner's log.
    complaints: Option<Throttle>,
}

#[derive(serde::Serialize)]
pub struct Health {
    address: String,
    pub failures: u64,
    /// How many seconds ago, and what it was.
    last_failure: Option<(Seconds, String)>,
}

/// A failed attempt, and whether the server is known not to have acted on the request.
type FailedAttempt = Box<(Failure, bool)>;

impl Origin {
    /// `authority` is a PEM file to verify HTTPS servers with, in place of the system's roots.
    pub fn new(endpoints: &[Endpoint], authority: Option<&Path>, limits: Limits) -> anyhow::Result<Self> {
        anyhow::ensure!(!endpoints.is_empty(), "no origin: give --origin URL, or set `origin` in proxy.toml");
        let server = |endpoint: &Endpoint| OriginServer {
            endpoint: endpoint.clone(),
            limits,
            pools: ThreadLocal::new(),
            resting_until: AtomicU32::new(0),
            failures: Mutex::default(),
            complaints: Some(Throttle::new()),
        };
        let tls = endpoints.iter().any(|endpoint| endpoint.url.is_https()).then(|| OriginTls::new(authority));
        Ok(Self {
            servers: endpoints.iter().map(server).map(Arc::new).collect(),
            turn: AtomicUsize::new(0),
            tls: tls.transpose()?,
        })
    }

    /// For a server that is not the site's origin, and whose failures the caller reports in its own words.
    pub fn unreported(mut self) -> Self {
        for server in self.servers.iter_mut().filter_map(Arc::get_mut) {
            server.complaints = None;
        }
        self
    }

    /// Makes an origin of each server, so that a working one cannot hide another's fault.
    pub fn each_alone(&self) -> impl Iterator<Item = Self> {
        let alone = |server: &Arc<OriginServer>| Self {
            servers: vec![server.clone()],
            turn: AtomicUsize::new(0),
            tls: self.tls.clone(),
        };
        self.servers.iter().map(alone)
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.servers.iter().map(|server| &server.endpoint)
    }

    pub fn primary(&self) -> &Endpoint {
        &self.servers[0].endpoint
    }

    pub fn health(&self) -> impl Iterator<Item = Health> {
        self.servers.iter().map(|server| {
            let (failures, last) = lock(&server.failures).clone();
            Health {
                address: server.endpoint.to_string(),
                failures,
                last_failure: last.map(|(time, cause)| (now().saturating_sub(time), cause)),
            }
        })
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
        let mut unreachable = 0;
        let mut attempts = 0;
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
                        Err(attempt) => *attempt,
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
        let turn = self.turn.fetch_add(1, Relaxed) % count;
        let now = now();
        (turn..turn + count)
            .find(|at| self.servers[at % count].resting_until.load(Relaxed).wrapping_sub(now + 1) >= REST)
            .unwrap_or(turn)
    }

    async fn connect(
        &self,
        server: &OriginServer,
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

impl OriginServer {
    async fn exchange(
        self: &Arc<Self>,
        mut connection: Box<Connection>,
        pool: Arc<Pool>,
        mut request: Request<Upload>,
        upload: &Upload,
    ) -> Result<Response<OriginBody>, FailedAttempt> {
        let is_http2 = connection.is_http2();
        if is_http2 {
            self.address_for_http2(&mut request);
        }
        connection.timer.as_mut().reset(Instant::now() + self.limits.first_byte.min(self.limits.idle));
        let started = Instant::now();
        let mut exchange = pin!(connection.send(request));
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
            Ok(response) => {
                if response.status().is_server_error() {
                    self.count_failure(&format_args!("it answered {}", response.status()));
                }
                Ok(OriginBody::hold(response, connection, self.clone(), pool))
            }
            Err(_) if upload.progress().is_some_and(|progress| progress.broken) => {
                Err((Failure::UploadBroken, false).into())
            }
            Err(mut error) => {
                let is_unsent = error.take_message().is_some();
                let error = error.into_error();
                let is_unheard = is_unsent || is_refused(&error);
                Err((Failure::Exchange(error), is_unheard).into())
            }
        }
    }

    /// When to stop waiting for a response, or why that time has come.
    fn deadline(&self, started: Instant, upload: Option<UploadProgress>) -> Result<Instant, Failure> {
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

    fn count_failure(&self, failure: &dyn std::fmt::Display) {
        let mut failures = lock(&self.failures);
        *failures = (failures.0 + 1, Some((now(), failure.to_string())));
    }

    pub fn report(&self, failure: &Failure) {
        let is_ours = matches!(failure, Failure::Connect(cause) if matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE)));
        if failure.is_the_visitors() {
            return;
        } else if !is_ours {
            self.resting_until.store(now() + REST, Relaxed);
            self.count_failure(failure);
        }
        match (self.complaints.as_ref().is_some_and(|complaints| complaints.allows(now())), is_ours) {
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
