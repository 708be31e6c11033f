//! The set of running sites, which a reload changes all at once or not at all.

use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;

use super::front::Routes;
use super::{RunningSite, SitePlan};
use crate::admin::ProxyHandle;
use crate::augment::Augment;
use crate::config::{ConfigFile, SiteConfig};

pub struct Sites {
    pub handle: Arc<ProxyHandle>,
    running: Vec<RunningSite>,
    routes: Arc<ArcSwap<Routes>>,
    https_port: Option<u16>,
}

/// A site's plan, with the site itself if it had to be started.
pub struct PreparedSite {
    plan: SitePlan,
    started: Option<RunningSite>,
}

impl Sites {
    pub fn new(routes: Arc<ArcSwap<Routes>>, https_port: Option<u16>) -> Self {
        Self { handle: Arc::default(), running: Vec::new(), routes, https_port }
    }

    /// Does everything that can fail. No visitor sees any of it yet.
    pub fn prepare(&self, file: &ConfigFile) -> Result<Vec<PreparedSite>> {
        let prepare_named = |config: SiteConfig| {
            let name = config.name().to_owned();
            let prepared = self.prepare_one(config);
            if file.site.is_empty() { prepared } else { prepared.context(name) }
        };
        file.sites()?.into_iter().map(prepare_named).collect()
    }

    fn prepare_one(&self, config: SiteConfig) -> Result<PreparedSite> {
        let plan = SitePlan::new(config)?;
        let started = if self.position(&plan).is_none() { Some(RunningSite::start(&plan)?) } else { None };
        Ok(PreparedSite { plan, started })
    }

    pub fn adopt(&mut self, prepared: Vec<PreparedSite>, file: &ConfigFile) {
        let https_port = self.https_port.filter(|_| file.tls.redirect);
        let mut routes = Routes { trusted: file.trusted_proxies.clone(), https_port, ..Routes::default() };
        let mut kept = Vec::new();
        for PreparedSite { plan, started } in prepared {
            let Some(site) = started.or_else(|| Some(self.running.swap_remove(self.position(&plan)?))) else {
                continue;
            };
            let service = Augment::new(plan.forward(), site.adopt(&plan));
            if !file.site.is_empty() {
                routes
                    .by_host
                    .extend(plan.config.hosts.names().map(|host| (host.to_owned(), service.clone())));
            }
            if plan.config.is_top_level {
                routes.fallback = Some(service);
            }
            kept.push(site);
        }
        self.routes.store(Arc::new(routes));
        self.handle.sites.store(Arc::new(kept.iter().map(RunningSite::handle).collect()));
        self.running = kept;
    }

    pub fn reopen_logs(&self) {
        self.running.iter().for_each(RunningSite::reopen_log);
    }

    /// A site is known by its data directory.
    fn position(&self, plan: &SitePlan) -> Option<usize> {
        self.running.iter().position(|site| site.uses(&plan.config.data_dir))
    }
}
