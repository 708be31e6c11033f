//! Accepts visitors' connections, and deals them to the workers.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwap;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::connection::{self, Handler};
use super::socket::{ConnectionPermit, linger};
use super::workers::Workers;
use crate::base::clock::now;
use crate::base::throttle::Throttle;
use crate::proxy::limits::Admission;

const BACKLOG: u32 = 4096;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 22\r\n\
    Connection: close\r\n\r\nToo many connections.\n";

/// A group of listeners that share their threads and settings, and stop together.
pub struct Listeners {
    workers: Workers,
    /// Read for each new connection.
    admission: Arc<ArcSwap<Admission>>,
    /// Each listener and each open connection holds a receiver.
    draining: watch::Sender<bool>,
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listeners {
    pub fn new(workers: Workers, admission: Admission) -> Self {
        Self {
            workers,
            admission: Arc::new(ArcSwap::from_pointee(admission)),
            draining: watch::channel(false).0,
        }
    }

    /// For awars' own use: with default settings, on one thread of their own.
    pub fn internal() -> io::Result<Self> {
        Ok(Self::new(Workers::start(1)?, Admission::default()))
    }

    pub fn admit(&self, admission: Admission) {
        self.admission.store(Arc::new(admission));
    }

    pub fn bind(&self, address: SocketAddr) -> anyhow::Result<Listener> {
        let _runtime = self.workers.nth(0).enter();
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            io::Result::Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)? })
        };
        bind().with_context(|| format!("cannot listen on {address}"))
    }

    /// Serves in the background until [`Self::drain`].
    pub fn serve(&self, listener: Listener, tls: Option<TlsAcceptor>, handler: impl Handler) {
        let workers = self.workers.clone();
        let admission = self.admission.clone();
        let handler = Arc::new(handler);
        let mut draining = self.draining.subscribe();
        let complaints = Throttle::new();
        let complain = move |why: &dyn std::fmt::Display| {
            if complaints.allows(now()) {
                tracing::error!("cannot take a connection: {why}");
            }
        };
        self.workers.nth(0).spawn(async move {
            let open_connections = Arc::new(());
            for turn in 0.. {
                let accepted = tokio::select! {
                    accepted = listener.socket.accept() => accepted,
                    _ = draining.changed() => break,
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
                let admission = admission.load_full();
                if Arc::strong_count(&open_connections) > admission.limits.connections {
                    complain(&format_args!("limits.connections is {}", admission.limits.connections));
                    if tls.is_none() {
                        tokio::spawn(async move {
                            let _ = stream.write_all(BUSY).await;
                            linger(stream).await;
                        });
                    }
                } else if let Ok(stream) = stream.into_std() {
                    let permit =
                        ConnectionPermit { _counted: open_connections.clone(), draining: draining.clone() };
                    workers.nth(turn).spawn(connection::serve(
                        stream,
                        address,
                        permit,
                        admission,
                        tls.clone(),
                        handler.clone(),
                    ));
                }
            }
        });
    }

    /// Stops accepting, and waits for open requests. False if some were still open at the deadline.
    pub async fn drain(&self, deadline: Duration) -> bool {
        self.draining.send_replace(true);
        tokio::time::timeout(deadline, self.draining.closed()).await.is_ok()
    }
}
