//! A site's configuration, made ready to run.

use std::sync::Arc;

use anyhow::Result;

use crate::augment;
use crate::catalog;
use crate::config::SiteConfig;
use crate::proxy::{Forward, Origin};

/// Every file that the configuration names has been read and found good.
#[derive(Clone)]
pub struct SitePlan {
    pub config: Arc<SiteConfig>,
    pub settings: Arc<augment::Settings>,
    pub origin: Arc<Origin>,
}

impl SitePlan {
    pub fn new(config: SiteConfig) -> Result<Self> {
        let origin = Origin::new(&config.origin, config.origin_ca.as_deref(), config.limits)?;
        Ok(Self {
            origin: Arc::new(origin),
            settings: Arc::new(config.page_settings()?),
            config: Arc::new(config),
        })
    }

    pub fn catalog_setup(&self) -> catalog::Setup {
        catalog::Setup {
            origin: self.origin.clone(),
            host_override: self.config.host_override(),
            public_url: self.config.public_url.clone(),
            hosts: self.config.hosts.clone(),
            policy: self.config.catalog_policy(),
        }
    }

    pub fn forward(&self) -> Forward {
        Forward::new(self.origin.clone(), self.config.trusted_proxies.clone(), self.config.host_override())
    }
}
