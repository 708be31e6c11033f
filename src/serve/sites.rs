//! The set of running sites, which a reload changes all at once or not at all.

use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;

use super::front::Routes;
use super::site::{RunningSite, SitePlan};
use crate::admin::Overseen;
use crate::base::clock::now;
use crate::config::Config;

pub struct Sites {
    pub overseen: Arc<Overseen>,
    running: Vec<RunningSite>,
    routes: Arc<ArcSwap<Routes>>,
    https_port: Option<u16>,
}

/// Each site's plan, with the site itself if it had to be started.
pub struct Plan(Vec<(SitePlan, Option<RunningSite>)>);

impl Sites {
    pub fn new(routes: Arc<ArcSwap<Routes>>, https_port: Option<u16>) -> Self {
        Self { overseen: Arc::default(), running: Vec::new(), routes, https_port }
    }

    /// Does everything that can fail. No visitor sees any of it yet.
    pub fn plan(&self, config: &Config) -> Result<Plan> {
        let plan = |site: &Config| {
            let plan = SitePlan::new(site)?;
            let started = self.position(site).is_none().then(|| RunningSite::start(&plan)).transpose()?;
            Ok((plan, started))
        };
        let named = |site: &Config| {
            if config.site.is_empty() {
                plan(site)
            } else {
                plan(site).with_context(|| site.name().to_owned())
            }
        };
        config.sites()?.iter().map(named).collect::<Result<_>>().map(Plan)
    }

    pub fn adopt(&mut self, Plan(plans): Plan, config: &Config) {
        let https_port = self.https_port.filter(|_| config.tls.redirect);
        let mut routes = Routes { trusted: config.trusted_proxies.clone(), https_port, ..Routes::default() };
        let (mut kept, mut list) = (Vec::new(), Vec::new());
        for (plan, started) in plans {
            let site_config = plan.config();
            let Some(site) = started.or_else(|| Some(self.running.swap_remove(self.position(site_config)?)))
            else {
                continue;
            };
            site.adopt(&plan);
            let service = plan.service(&site.state);
            if !config.site.is_empty() {
                routes
                    .by_host
                    .extend(site_config.host_names().names().map(|host| (host.to_owned(), service.clone())));
            }
            if site_config.data_dir == config.data_dir {
                routes.fallback = Some(service);
            }
            list.push(plan.handle(&site.state));
            kept.push(site);
        }
        self.routes.store(Arc::new(routes));
        self.overseen.sites.store(Arc::new(list));
        self.running = kept;
    }

    pub fn reopen_logs(&self) {
        self.running.iter().for_each(|site| site.state.log.reopen(now()));
    }

    /// A site is known by its data directory.
    fn position(&self, config: &Config) -> Option<usize> {
        self.running.iter().position(|site| site.data_dir == config.data_dir())
    }
}
