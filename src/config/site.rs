//! One site's configuration, and the part of it that each module is given.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use http::HeaderValue;

use crate::augment;
use crate::base::data_dir::DataDir;
use crate::base::values::When;
use crate::fleet::{RedisServer, Space};
use crate::identity::hosts::SiteHosts;
use crate::identity::site_url::SiteUrl;
use crate::message::client::TrustedProxies;
use crate::message::host::Host;
use crate::model::Share;
use crate::proxy::{Endpoint, Limits};
use crate::{access_log, catalog, learn, panel, recommend, visits};

/// Has all that the site inherits from the top level filled in.
#[derive(Clone)]
pub struct SiteConfig {
    /// It comes from no `[[site]]` table, and so gets the requests for hosts that no table names.
    pub is_top_level: bool,
    pub origin: Vec<Endpoint>,
    pub origin_host: Option<Host>,
    pub origin_ca: Option<PathBuf>,
    pub public_url: Option<SiteUrl>,
    /// All its names, that of `public_url` included.
    pub hosts: SiteHosts,
    pub data_dir: DataDir,
    pub personalize: When,
    pub holdout: Share,
    pub compress: bool,
    pub ignore_no_transform: bool,
    pub panel: panel::Settings,
    pub catalog: catalog::Settings,
    pub mining: learn::Settings,
    pub session: visits::Settings,
    pub log: access_log::Settings,
    // The rest is the same for every site of a process.
    pub listen: SocketAddr,
    pub trusted_proxies: TrustedProxies,
    pub proxy_protocol: bool,
    pub limits: Limits,
    pub redis: Option<RedisServer>,
}

impl SiteConfig {
    pub fn name(&self) -> &str {
        self.public_url.as_ref().map_or("default", SiteUrl::host)
    }

    /// Where visitors reach the site, given the address that the catalog has learned from the origin.
    pub fn visitors_address(&self, learned: &SiteUrl) -> SiteUrl {
        if let Some(public_url) = &self.public_url {
            return public_url.clone();
        }
        let is_private_origin =
            |origin: &Endpoint| origin.url.authority() == learned.authority() && !origin.has_public_name();
        if !self.origin.iter().any(is_private_origin) {
            return learned.clone();
        }
        let mut proxy = self.listen;
        if proxy.ip().is_unspecified() {
            proxy.set_ip([127, 0, 0, 1].into());
        }
        format!("{}://{proxy}{}", learned.url().scheme(), learned.prefix())
            .parse()
            .unwrap_or_else(|_| learned.clone())
    }

    pub fn host_override(&self) -> Option<HeaderValue> {
        self.origin_host.clone().map(|host| host.0)
    }

    /// Replicas are of one site if they have the same public address or, without one, the same origin.
    pub fn fleet(&self) -> Option<Space> {
        let site = match &self.public_url {
            Some(public_url) => public_url.to_string(),
            None => self.origin.iter().map(ToString::to_string).min()?,
        };
        Some(Space::new(self.redis.as_ref()?, &site))
    }

    pub fn catalog_policy(&self) -> catalog::Policy {
        catalog::Policy {
            start_pages: [&self.catalog.start_pages[..], &self.panel.pinned].concat(),
            crawl: self.catalog.crawl,
            list_only: self.panel.list_only.clone(),
            never_list: self.panel.never_list.clone(),
        }
    }

    pub fn link_settings(&self) -> recommend::Settings {
        recommend::Settings {
            count: self.panel.links,
            pinned: self.panel.pinned.iter().map(|page| page.key()).collect(),
            site_wide_links: self.panel.site_wide_links,
            max_age: self.panel.max_age.map(|age| age.0),
            engine: self.mining.engine,
        }
    }

    /// Reads the owner's template and stylesheet, which is all that can fail.
    pub fn page_settings(&self) -> Result<augment::Settings> {
        let site = self.public_url.as_ref().or(self.origin.first().map(|origin| &origin.url));
        Ok(augment::Settings {
            public_url: self.public_url.clone(),
            hosts: self.hosts.clone(),
            has_origin_host: self.origin_host.is_some(),
            trusted_proxies: self.trusted_proxies.clone(),
            proxy_protocol: self.proxy_protocol,
            personalize: self.personalize,
            holdout: self.holdout,
            compress: self.compress,
            ignore_no_transform: self.ignore_no_transform,
            visit_cookie: self.session.cookie,
            redis_wait: self.limits.redis,
            panel: self.panel.clone(),
            renderer: panel::Renderer::new(&self.panel, site.map_or("/", SiteUrl::prefix))?,
            links: self.link_settings(),
            log: self.log.clone(),
        })
    }
}
