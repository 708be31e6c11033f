//! Puts a running proxy together, and takes it apart again.

mod learner;
mod site;
mod status;
mod ticker;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use http::Request;
use hyper::body::Incoming;
use tokio::signal::unix::{SignalKind, signal};
use tower_service::Service;

use crate::admin;
use crate::augment::{AugmentedBody, SiteState};
use crate::client::Client;
use crate::config::Config;
use crate::proxy::{Listener, Peer, Shutdown, Workers, refusal, settle_host};
use site::RunningSite;

/// Serves until SIGTERM or SIGINT. `started` is told where, once requests are accepted.
pub fn run(config: &Config, started: impl FnOnce(SocketAddr, Arc<SiteState>)) -> Result<()> {
    let control = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _runtime = control.enter();
    let [hangup, terminate, interrupt] =
        [SignalKind::hangup(), SignalKind::terminate(), SignalKind::interrupt()].map(signal);
    let (mut hangup, mut terminate, mut interrupt) = (hangup?, terminate?, interrupt?);
    raise_descriptor_limit();

    let threads = config.threads.or_else(|| std::thread::available_parallelism().ok());
    let (workers, shutdown) = (Workers::start(threads.map_or(1, Into::into))?, Shutdown::new());
    let listener = Listener::bind(config.listen.0, &workers)?;
    let address = listener.address()?;
    let site = RunningSite::start(config)?;
    admin::start(config, &workers, &shutdown, site.state.clone())?;
    let (service, trusted) = (site.service.clone(), config.trusted_proxies.clone());
    listener.serve(config.limits, &shutdown, move |mut request: Request<Incoming>, peer: &Arc<Peer>| {
        if let Err((status, why)) = settle_host(&mut request) {
            return Box::pin(std::future::ready(Ok(refusal(status, why).map(AugmentedBody::from)))) as _;
        }
        let client = Client::resolve(&peer.address, peer.tls, request.headers(), &trusted);
        request.extensions_mut().insert(client);
        request.extensions_mut().insert(peer.clone());
        service.clone().call(request)
    });
    tracing::info!("listening on http://{address}/, in front of {}", config.origin[0]);
    started(address, site.state.clone());

    control.block_on(async {
        loop {
            tokio::select! {
                _ = hangup.recv() => site.reopen_log(),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        tokio::select! {
            drained = shutdown.drain(config.limits.drain) => if !drained {
                tracing::warn!("closing the connections still open after {:?}", config.limits.drain);
            },
            _ = interrupt.recv() => {}
        }
    });
    Ok(())
}

/// The usual soft limit of 1,024 is a few hundred visitors.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
