//! `proxy.toml`. docs/configuration.md explains each key.

mod load;
mod sites;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use crate::augment::Personalize;
use crate::base::data_dir::DataDir;
use crate::base::values::{ListenAddress, list, optional, parsed};
use crate::fleet::{Server, Space};
use crate::identity::site_url::SiteUrl;
use crate::message::client::TrustedProxies;
use crate::message::host::Host;
use crate::model::Share;
use crate::proxy::{Admission, Endpoint, Limits};
use crate::{access_log, catalog, learn, panel, recommend, tls, visits};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "list")]
    pub origin: Vec<Endpoint>,
    #[serde(deserialize_with = "optional")]
    pub origin_host: Option<Host>,
    pub origin_ca: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub listen: Option<ListenAddress>,
    pub public_url: Option<SiteUrl>,
    #[serde(deserialize_with = "list")]
    pub hosts: Vec<Host>,
    pub trusted_proxies: TrustedProxies,
    pub proxy_protocol: bool,
    #[serde(deserialize_with = "optional")]
    pub admin: Option<ListenAddress>,
    pub admin_token: Option<String>,
    pub messages: Messages,
    #[serde(deserialize_with = "optional")]
    pub redis: Option<Server>,
    pub threads: Option<NonZeroUsize>,
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "parsed")]
    pub personalize: Personalize,
    #[serde(deserialize_with = "parsed")]
    pub holdout: Share,
    pub compress: bool,
    pub ignore_no_transform: bool,
    pub panel: panel::Settings,
    pub catalog: catalog::Settings,
    pub mining: learn::Settings,
    pub session: visits::Settings,
    pub log: access_log::Settings,
    pub limits: Limits,
    pub tls: tls::Settings,
    pub site: Vec<sites::Site>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            origin: Vec::new(),
            origin_host: None,
            origin_ca: None,
            listen: None,
            hosts: Vec::new(),
            proxy_protocol: false,
            tls: tls::Settings::default(),
            site: Vec::new(),
            public_url: None,
            trusted_proxies: TrustedProxies::default(),
            admin: None,
            admin_token: None,
            messages: Messages::Text,
            redis: None,
            threads: None,
            data_dir: "awars-data".into(),
            personalize: Personalize::Auto,
            holdout: Share::percent(0),
            compress: false,
            ignore_no_transform: false,
            panel: panel::Settings::default(),
            catalog: catalog::Settings::default(),
            mining: learn::Settings::default(),
            session: visits::Settings::default(),
            log: access_log::Settings::default(),
            limits: Limits::default(),
        }
    }
}

impl Config {
    /// Facing the network on port 443 calls for port 80 too, for redirects and ACME.
    pub fn listen_address(&self) -> SocketAddr {
        match (self.listen, self.tls.listen.0) {
            (Some(ListenAddress(address)), _) => address,
            (None, secure) if self.tls.is_on() && secure.port() == 443 => (secure.ip(), 80).into(),
            (None, _) => ([127, 0, 0, 1], 8080).into(),
        }
    }

    /// Where visitors reach the site, given the address that the catalog has learned from the origin.
    pub fn visitors_address(&self, learned: &SiteUrl) -> SiteUrl {
        let is_private =
            |origin: &Endpoint| origin.url.authority() == learned.authority() && !origin.has_public_name();
        let mut own = self.listen_address();
        if own.ip().is_unspecified() {
            own.set_ip([127, 0, 0, 1].into());
        }
        let direct = format!("{}://{own}{}", learned.url().scheme(), learned.prefix()).parse().ok();
        self.public_url
            .clone()
            .or(direct.filter(|_| self.origin.iter().any(is_private)))
            .unwrap_or_else(|| learned.clone())
    }

    pub fn admission(&self) -> Admission {
        Admission {
            limits: self.limits,
            proxy_protocol: self.proxy_protocol,
            trusted_proxies: self.trusted_proxies.clone(),
        }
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
            engine: self.mining.engine,
        }
    }

    pub fn host_override(&self) -> Option<http::HeaderValue> {
        self.origin_host.clone().map(|host| host.0)
    }

    /// Replicas are of one site if they have the same public address or, without one, the same origin.
    pub fn fleet(&self) -> Option<Space> {
        let site = self.public_url.as_ref().map(ToString::to_string).or(self
            .origin
            .iter()
            .map(ToString::to_string)
            .min());
        Some(Space::new(self.redis.as_ref()?, &site?))
    }

    pub fn data_dir(&self) -> DataDir {
        DataDir::new(&self.data_dir)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Messages {
    Text,
    Json,
}
