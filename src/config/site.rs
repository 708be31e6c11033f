//! Several sites in one file. Each becomes a configuration of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Config;
use crate::augment::Personalize;
use crate::base::values::{list, optional};
use crate::identity::hosts::{SiteHosts, normal_name};
use crate::identity::site_url::SiteUrl;
use crate::message::host::Host;
use crate::model::Share;
use crate::proxy::Endpoint;
use crate::{access_log, catalog, learn, panel, visits};

/// A `[[site]]` table. What it leaves out is as at the top level.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    public_url: SiteUrl,
    #[serde(default, deserialize_with = "list")]
    hosts: Vec<Host>,
    #[serde(deserialize_with = "list")]
    origin: Vec<Endpoint>,
    #[serde(default, deserialize_with = "optional")]
    origin_host: Option<Host>,
    pub(super) origin_ca: Option<PathBuf>,
    #[serde(default, deserialize_with = "optional")]
    personalize: Option<Personalize>,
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

impl Config {
    /// The top-level site, if it has an origin or is the only one, and then each `[[site]]`.
    pub fn sites(&self) -> Result<Vec<Self>> {
        let mut top = Self { site: Vec::new(), ..self.clone() };
        let mut sites: Vec<Self> = self.site.iter().cloned().map(|site| top.with(site)).collect();
        if let (true, None, Some(domain)) = (sites.is_empty(), &top.public_url, top.tls.domains.first()) {
            top.public_url = format!("https://{}", domain.as_str()).parse().ok();
            top.hosts.extend(self.tls.domains.iter().cloned());
        }
        if sites.is_empty() || !top.origin.is_empty() {
            sites.insert(0, top);
        }
        let mut taken = BTreeSet::new();
        for site in &sites {
            for host in site.host_names().names() {
                ensure!(taken.insert(host.to_owned()), "two sites have the host name {host}");
            }
        }
        Ok(sites)
    }

    /// The site that `--site` names. Without a name, the top-level site or the only one.
    pub fn select(&self, name: Option<&str>) -> Result<Self> {
        let sites = self.sites()?;
        let is_meant = |site: &&Self| match name {
            Some(name) => site.host_names().names().any(|host| host == normal_name(name)),
            None => sites.len() == 1 || site.data_dir == self.data_dir,
        };
        let names = || sites.iter().map(Self::name).collect::<Vec<_>>().join(", ");
        sites
            .iter()
            .find(is_meant)
            .cloned()
            .with_context(|| format!("name one of these sites with --site: {}", names()))
    }

    pub fn name(&self) -> &str {
        self.public_url.as_ref().map_or("default", SiteUrl::host)
    }

    pub fn host_names(&self) -> SiteHosts {
        SiteHosts::new(self.public_url.iter().map(SiteUrl::host).chain(self.hosts.iter().map(Host::as_str)))
    }

    fn with(&self, site: Site) -> Self {
        let top = self.clone();
        Self {
            data_dir: top.data_dir.join("sites").join(site.public_url.host()),
            public_url: Some(site.public_url),
            hosts: site.hosts,
            origin: site.origin,
            origin_host: site.origin_host,
            origin_ca: site.origin_ca.or(top.origin_ca),
            personalize: site.personalize.unwrap_or(top.personalize),
            holdout: site.holdout.unwrap_or(top.holdout),
            compress: site.compress.unwrap_or(top.compress),
            ignore_no_transform: site.ignore_no_transform.unwrap_or(top.ignore_no_transform),
            // Pages named for one site are no start pages of another, where they may be private.
            panel: site.panel.unwrap_or(panel::Settings { pinned: Vec::new(), ..top.panel }),
            catalog: site.catalog.unwrap_or(catalog::Settings { start_pages: Vec::new(), ..top.catalog }),
            mining: site.mining.unwrap_or(top.mining),
            session: site.session.unwrap_or(top.session),
            log: site.log.unwrap_or(top.log),
            ..top
        }
    }
}
