//! Puts a running proxy together, reloads it, and takes it apart again.

mod catalog_thread;
pub mod check;
mod custody;
mod front;
mod https;
mod learner;
mod member;
mod rehearsal;
mod site;
mod sites;
mod status;
mod ticker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::signal::unix::{SignalKind, signal};

use crate::admin::{self, Overseen};
use crate::config::Config;
use crate::proxy::{Listeners, Workers};
use front::Front;
use https::Https;
pub use rehearsal::rehearse;
pub use site::{RunningSite, SitePlan};
use sites::Sites;

struct Server {
    config: Arc<ArcSwap<Config>>,
    listeners: Listeners,
    sites: Sites,
    https: Option<Https>,
    _admin: Listeners,
}

/// Serves until SIGTERM or SIGINT. `load` gives the configuration, at the start and on each SIGHUP.
/// `started` is told where requests are accepted.
pub fn run(load: impl Fn() -> Result<Config>, started: impl FnOnce(SocketAddr, Arc<Overseen>)) -> Result<()> {
    let control = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listen_for = |kind| control.block_on(async { signal(kind) });
    let mut hangup = listen_for(SignalKind::hangup())?;
    let (mut terminate, mut interrupt) =
        (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
    // Unheard, this signal would end the process when a log outgrows `ulimit -f`.
    let _file_too_large = listen_for(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    raise_descriptor_limit();
    let (mut server, address) = Server::start(load()?)?;
    started(address, server.sites.overseen.clone());
    while control.block_on(async {
        tokio::select! {
            _ = hangup.recv() => true,
            _ = terminate.recv() => false,
            _ = interrupt.recv() => false,
        }
    }) {
        server.sites.reopen_logs();
        match load().and_then(|config| server.reload(config)) {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(fault) => tracing::error!("the old configuration stays in force: {fault:#}"),
        }
    }
    server.sites.overseen.is_ready.store(false, Relaxed);
    let deadline = server.config.load().limits.drain;
    control.block_on(async {
        tokio::select! {
            drained = server.listeners.drain(deadline) => if !drained {
                tracing::warn!("closing the connections still open after {deadline:?}");
            },
            _ = interrupt.recv() => {}
        }
    });
    Ok(())
}

/// Reads everything that `run` would, and starts nothing.
pub fn validate(config: &Config) -> Result<()> {
    admin::address(config)?;
    crate::tls::CertificateFiles::load(&config.tls.certificates, &Arc::default())?;
    config.sites()?.iter().try_for_each(|site| SitePlan::new(site).map(drop))
}

impl Server {
    fn start(config: Config) -> Result<(Self, SocketAddr)> {
        let threads = config.threads.or_else(|| std::thread::available_parallelism().ok());
        let (shared, front) = (Arc::new(ArcSwap::from_pointee(config.clone())), Front::default());
        let listeners = Listeners::new(Workers::start(threads.map_or(1, Into::into))?, config.admission());
        let plain = listeners.bind(config.listen_address())?;
        let secure = config.tls.is_on().then(|| listeners.bind(config.tls.listen.0)).transpose()?;
        let mut sites =
            Sites::new(front.routes.clone(), secure.as_ref().map(|listener| listener.address.port()));
        let plan = sites.plan(&config)?;
        sites.adopt(plan, &config);
        let admin = admin::start(&config, sites.overseen.clone())?;
        let mut https = None;
        if let Some(listener) = secure {
            tracing::info!("listening on https://{}/", listener.address);
            let acceptor =
                https.insert(Https::start(shared.clone(), front.challenges.clone())?).acceptor()?;
            listeners.serve(listener, Some(acceptor), front.clone());
        }
        let address = plain.address;
        listeners.serve(plain, None, front);
        sites.overseen.is_ready.store(true, Relaxed);
        tracing::info!("listening on http://{address}/");
        Ok((Self { config: shared, listeners, sites, https, _admin: admin }, address))
    }

    /// Changes nothing unless everything in `config` works.
    fn reload(&mut self, config: Config) -> Result<()> {
        let plan = self.sites.plan(&config)?;
        self.https.iter().try_for_each(|https| https.load_files(&config.tls))?;
        self.sites.adopt(plan, &config);
        let fixed = |config: &Config| {
            (
                config.listen_address(),
                config.tls.is_on(),
                config.tls.listen,
                config.admin,
                config.admin_token.clone(),
                config.messages,
                config.fleet(),
                config.threads,
                config.session.max_visits,
            )
        };
        if fixed(&config) != fixed(&self.config.load()) {
            tracing::warn!(
                "addresses to listen on, admin_token, messages, the fleet to join, threads and session.max_visits change only with a restart"
            );
        }
        self.listeners.admit(config.admission());
        self.config.store(Arc::new(config));
        Ok(())
    }
}

/// The usual soft limit of 1,024 is a few hundred visitors.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
