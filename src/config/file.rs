//! The file as it is written: what concerns the whole process, and the top-level site.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use super::site_table::SiteTable;
use crate::base::values::When;
use crate::base::values::{ListenAddress, list, optional, parsed};
use crate::fleet::RedisServer;
use crate::identity::site_url::SiteUrl;
use crate::message::client::TrustedProxies;
use crate::message::host::Host;
use crate::model::Share;
use crate::proxy::{Admission, Endpoint, Limits};
use crate::{access_log, catalog, learn, panel, tls, visits};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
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
    pub redis: Option<RedisServer>,
    pub threads: Option<NonZeroUsize>,
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "parsed")]
    pub personalize: When,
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
    pub site: Vec<SiteTable>,
}

impl Default for ConfigFile {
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
            personalize: When::Auto,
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

impl ConfigFile {
    /// Facing the network on port 443 calls for port 80 too, for redirects and ACME.
    pub fn listen_address(&self) -> SocketAddr {
        match (self.listen, self.tls.listen.0) {
            (Some(ListenAddress(address)), _) => address,
            (None, secure) if self.tls.is_on() && secure.port() == 443 => (secure.ip(), 80).into(),
            (None, _) => ([127, 0, 0, 1], 8080).into(),
        }
    }

    pub fn admission(&self) -> Admission {
        Admission {
            limits: self.limits,
            proxy_protocol: self.proxy_protocol,
            trusted_proxies: self.trusted_proxies.clone(),
        }
    }
}

/// The form of awars' own messages.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Messages {
    Text,
    Json,
}
