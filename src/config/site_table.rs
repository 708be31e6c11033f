//! The sites in a file: the top-level one, and one for each `[[site]]` table.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{ConfigFile, SiteConfig};
use crate::base::data_dir::DataDir;
use crate::base::values::When;
use crate::base::values::{list, optional};
use crate::identity::hosts::SiteHosts;
use crate::identity::site_url::SiteUrl;
use crate::message::host::Host;
use crate::model::Share;
use crate::proxy::Endpoint;
use crate::{access_log, catalog, learn, panel, visits};

/// A `[[site]]` table. What it leaves out is as at the top level.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteTable {
    public_url: SiteUrl,
    #[serde(default, deserialize_with = "list")]
    hosts: Vec<Host>,
    #[serde(deserialize_with = "list")]
    origin: Vec<Endpoint>,
    #[serde(default, deserialize_with = "optional")]
    origin_host: Option<Host>,
    pub(super) origin_ca: Option<PathBuf>,
    #[serde(default, deserialize_with = "optional")]
    personalize: Option<When>,
    #[serde(default, deserialize_with = "optional")]
    holdout: Option<Share>,
    compress: Option<bool>,
    ignore_no_transform: Option<bool>,
    pub(super) panel: Option<panel::Settings>,
    catalog: Option<catalog::Settings>,
    mining: Option<learn::Settings>,
    session: Option<visits::Settings>,
    log: Option<access_log::Settings>,
}

impl ConfigFile {
    /// The top-level site, if it has an origin or is the only one, and then each `[[site]]`.
    pub fn sites(&self) -> Result<Vec<SiteConfig>> {
        let mut top = self.top_site();
        let mut sites: Vec<SiteConfig> =
            self.site.iter().map(|table| table.clone().over(top.clone())).collect();
        if sites.is_empty()
            && top.public_url.is_none()
            && let Some(domain) = self.tls.domains.first()
        {
            top.public_url = format!("https://{}", domain.as_str()).parse().ok();
            top.hosts = host_names(None, self.hosts.iter().chain(&self.tls.domains));
        }
        if sites.is_empty() || !top.origin.is_empty() {
            sites.insert(0, top);
        }
        let mut taken = BTreeSet::new();
        for host in sites.iter().flat_map(|site| site.hosts.names()) {
            ensure!(taken.insert(host), "two sites have the host name {host}");
        }
        Ok(sites)
    }

    /// The site that `--site` names. Without a name, the top-level site or the only one.
    pub fn select(&self, name: Option<&str>) -> Result<SiteConfig> {
        let sites = self.sites()?;
        let is_meant = |site: &&SiteConfig| match name {
            Some(name) => site.hosts.has_name(name),
            None => sites.len() == 1 || site.is_top_level,
        };
        let names = || sites.iter().map(SiteConfig::name).collect::<Vec<_>>().join(", ");
        sites
            .iter()
            .find(is_meant)
            .cloned()
            .with_context(|| format!("name one of these sites with --site: {}", names()))
    }

    /// The site that the top-level keys describe, whether or not it has an origin.
    pub fn top_site(&self) -> SiteConfig {
        SiteConfig {
            is_top_level: true,
            origin: self.origin.clone(),
            origin_host: self.origin_host.clone(),
            origin_ca: self.origin_ca.clone(),
            public_url: self.public_url.clone(),
            hosts: host_names(self.public_url.as_ref(), &self.hosts),
            data_dir: DataDir::new(&self.data_dir),
            personalize: self.personalize,
            holdout: self.holdout,
            compress: self.compress,
            ignore_no_transform: self.ignore_no_transform,
            panel: self.panel.clone(),
            catalog: self.catalog.clone(),
            mining: self.mining.clone(),
            session: self.session.clone(),
            log: self.log.clone(),
            listen: self.listen_address(),
            trusted_proxies: self.trusted_proxies.clone(),
            proxy_protocol: self.proxy_protocol,
            limits: self.limits,
            redis: self.redis.clone(),
        }
    }
}

impl SiteTable {
    fn over(self, top: SiteConfig) -> SiteConfig {
        SiteConfig {
            is_top_level: false,
            origin: self.origin,
            origin_host: self.origin_host,
            origin_ca: self.origin_ca.or(top.origin_ca),
            hosts: host_names(Some(&self.public_url), &self.hosts),
            data_dir: DataDir::new(top.data_dir.path().join("sites").join(self.public_url.host())),
            public_url: Some(self.public_url),
            personalize: self.personalize.unwrap_or(top.personalize),
            holdout: self.holdout.unwrap_or(top.holdout),
            compress: self.compress.unwrap_or(top.compress),
            ignore_no_transform: self.ignore_no_transform.unwrap_or(top.ignore_no_transform),
            // Pages named for one site are no start pages of another, where they may be private.
            panel: self.panel.unwrap_or(panel::Settings { pinned: Vec::new(), ..top.panel }),
            catalog: self.catalog.unwrap_or(catalog::Settings { start_pages: Vec::new(), ..top.catalog }),
            mining: self.mining.unwrap_or(top.mining),
            session: self.session.unwrap_or(top.session),
            log: self.log.unwrap_or(top.log),
            ..top
        }
    }
}

fn host_names<'a>(public_url: Option<&'a SiteUrl>, others: impl IntoIterator<Item = &'a Host>) -> SiteHosts {
    SiteHosts::new(public_url.map(SiteUrl::host).into_iter().chain(others.into_iter().map(Host::as_str)))
}
