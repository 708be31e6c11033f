//! The proxy as a process: its listeners, its signals and its reloads.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::signal::unix::{SignalKind, signal};

use super::SitePlan;
use super::front::Front;
use super::https::Https;
use super::sites::Sites;
use crate::admin::{self, ProxyHandle};
use crate::config::ConfigFile;
use crate::proxy::{Listeners, Workers};
use crate::tls::CertificateFiles;

struct RunningProxy {
    config: Arc<ArcSwap<ConfigFile>>,
    listeners: Listeners,
    sites: Sites,
    https: Option<Https>,
    _admin: Listeners,
}

/// Serves until SIGTERM or SIGINT. `load` gives the configuration, at the start and on each SIGHUP.
/// `started` is told where requests are accepted.
pub fn run(
    load: impl Fn() -> Result<ConfigFile>,
    started: impl FnOnce(SocketAddr, Arc<ProxyHandle>),
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listen_for = |kind| runtime.block_on(async { signal(kind) });
    let mut hangup = listen_for(SignalKind::hangup())?;
    let mut terminate = listen_for(SignalKind::terminate())?;
    let mut interrupt = listen_for(SignalKind::interrupt())?;
    // Unheard, this signal would end the process when a log outgrows `ulimit -f`.
    let _file_too_large = listen_for(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    raise_descriptor_limit();
    let (mut proxy, address) = RunningProxy::start(load()?)?;
    started(address, proxy.sites.handle.clone());
    loop {
        let is_reload = runtime.block_on(async {
            tokio::select! {
                _ = hangup.recv() => true,
                _ = terminate.recv() => false,
                _ = interrupt.recv() => false,
            }
        });
        if !is_reload {
            break;
        }
        proxy.sites.reopen_logs();
        match load().and_then(|config| proxy.reload(config)) {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(fault) => tracing::error!("the old configuration stays in force: {fault:#}"),
        }
    }
    proxy.sites.handle.is_ready.store(false, Relaxed);
    let deadline = proxy.config.load().limits.drain;
    runtime.block_on(async {
        tokio::select! {
            drained = proxy.listeners.drain(deadline) => if !drained {
                tracing::warn!("closing the connections still open after {deadline:?}");
            },
            _ = interrupt.recv() => {}
        }
    });
    Ok(())
}

/// Reads everything that [`run`] would, and starts nothing. Returns each site's plan.
pub fn validate(config: &ConfigFile) -> Result<Vec<SitePlan>> {
    admin::address(config)?;
    CertificateFiles::load(&config.tls.certificates, &Arc::default())?;
    config.sites()?.into_iter().map(SitePlan::new).collect()
}

impl RunningProxy {
    fn start(config: ConfigFile) -> Result<(Self, SocketAddr)> {
        let threads = config.threads.or_else(|| std::thread::available_parallelism().ok());
        let listeners =
            Listeners::new(Workers::start(threads.map_or(1, NonZeroUsize::get))?, config.admission());
        let plain = listeners.bind(config.listen_address())?;
        let secure = if config.tls.is_on() { Some(listeners.bind(config.tls.listen.0)?) } else { None };
        let front = Front::default();
        let mut sites =
            Sites::new(front.routes.clone(), secure.as_ref().map(|listener| listener.address.port()));
        let prepared = sites.prepare(&config)?;
        sites.adopt(prepared, &config);
        let admin = admin::start(&config, sites.handle.clone())?;
        let config = Arc::new(ArcSwap::from_pointee(config));
        let mut https = None;
        if let Some(listener) = secure {
            tracing::info!("listening on https://{}/", listener.address);
            let acceptor =
                https.insert(Https::start(config.clone(), front.challenges.clone())?).acceptor()?;
            listeners.serve(listener, Some(acceptor), front.clone());
        }
        let address = plain.address;
        listeners.serve(plain, None, front);
        sites.handle.is_ready.store(true, Relaxed);
        tracing::info!("listening on http://{address}/");
        Ok((Self { config, listeners, sites, https, _admin: admin }, address))
    }

    /// Changes nothing unless everything in `config` works.
    fn reload(&mut self, config: ConfigFile) -> Result<()> {
        let prepared = self.sites.prepare(&config)?;
        if let Some(https) = &self.https {
            https.load_files(&config.tls)?;
        }
        self.sites.adopt(prepared, &config);
        if needs_restart(&self.config.load(), &config) {
            tracing::warn!(
                "addresses to listen on, admin_token, messages, the fleet to join, threads and session.max_visits change only with a restart"
            );
        }
        self.listeners.admit(config.admission());
        self.config.store(Arc::new(config));
        Ok(())
    }
}

fn needs_restart(old: &ConfigFile, new: &ConfigFile) -> bool {
    old.listen_address() != new.listen_address()
        || old.tls.is_on() != new.tls.is_on()
        || old.tls.listen != new.tls.listen
        || old.admin != new.admin
        || old.admin_token != new.admin_token
        || old.messages != new.messages
        || old.top_site().fleet() != new.top_site().fleet()
        || old.threads != new.threads
        || old.session.max_visits != new.session.max_visits
}

/// The usual soft limit of 1,024 is a few hundred visitors.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
