//! `proxy.toml`. docs/configuration.md explains each key.

mod load;
mod sites;

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use serde::Deserialize;

use crate::base::data_dir::{DataDir, PEERS_DAYS};
use crate::base::values::{ListenAddress, TimeSpan, at_least, list, optional, parsed};
use crate::fleet::{Server, Space};
use crate::identity::page::Page;
use crate::identity::patterns::Patterns;
use crate::identity::site_url::SiteUrl;
use crate::message::client::TrustedProxies;
use crate::message::host::Host;
use crate::model::{Engine, Recipe, Share, Support, Weight};
use crate::panel::selector::CssSelector;
use crate::proxy::{Admission, Endpoint, Limits};
use crate::rewrite::Position;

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
    pub panel: Panel,
    pub catalog: Catalog,
    pub mining: Mining,
    pub session: Session,
    pub log: Log,
    pub limits: Limits,
    pub tls: Tls,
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
            tls: Tls::default(),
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
            panel: Panel::default(),
            catalog: Catalog::default(),
            mining: Mining::default(),
            session: Session::default(),
            log: Log::default(),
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Personalize {
    Auto,
    Always,
    Never,
}

impl FromStr for Personalize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "true" => Ok(Self::Always),
            "false" => Ok(Self::Never),
            _ => Err(format!("`{text}` is not \"auto\", true or false")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Panel {
    pub log_only: bool,
    #[serde(deserialize_with = "at_least::<1, _>")]
    pub links: usize,
    pub style: Style,
    pub heading: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub selector: Option<CssSelector>,
    pub position: Position,
    pub template: Option<PathBuf>,
    pub stylesheet: Option<PathBuf>,
    pub show_on: Patterns,
    pub hide_on: Patterns,
    pub list_only: Patterns,
    pub never_list: Patterns,
    #[serde(deserialize_with = "list")]
    pub pinned: Vec<Page>,
    pub site_wide_links: bool,
}

impl Default for Panel {
    fn default() -> Self {
        Self {
            log_only: false,
            links: 5,
            style: Style::Block,
            heading: None,
            selector: None,
            position: Position::End,
            template: None,
            stylesheet: None,
            show_on: Patterns::default(),
            hide_on: Patterns::default(),
            list_only: Patterns::default(),
            never_list: Patterns::default(),
            pinned: Vec::new(),
            site_wide_links: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    Block,
    Bar,
    Cards,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    pub crawl: bool,
    #[serde(deserialize_with = "list")]
    pub start_pages: Vec<Page>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mining {
    pub automatic: bool,
    pub engine: Option<Engine>,
    #[serde(deserialize_with = "optional")]
    pub min_support: Option<Support>,
    #[serde(deserialize_with = "optional")]
    pub min_confidence: Option<Share>,
    #[serde(deserialize_with = "optional")]
    pub min_duration: Option<TimeSpan>,
    pub weight: Option<Weight>,
    #[serde(deserialize_with = "optional")]
    pub threshold: Option<Share>,
    pub prune: Option<bool>,
}

impl Default for Mining {
    fn default() -> Self {
        Self {
            automatic: true,
            min_support: None,
            min_confidence: None,
            min_duration: None,
            engine: None,
            weight: None,
            threshold: None,
            prune: None,
        }
    }
}

impl Mining {
    pub fn recipe(&self) -> Recipe {
        let Self { engine, min_support, min_confidence, weight, threshold, prune, .. } = *self;
        Recipe {
            engine,
            min_support,
            min_confidence,
            min_duration: self.min_duration.map(TimeSpan::whole_seconds),
            weight,
            threshold,
            prune,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Session {
    pub cookie: bool,
    #[serde(deserialize_with = "at_least::<1, _>")]
    pub max_visits: usize,
}

impl Default for Session {
    fn default() -> Self {
        Self { cookie: false, max_visits: 1_000_000 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    pub mask_addresses: bool,
    pub keep_days: Option<NonZeroU32>,
}

impl Log {
    /// For page views in Redis and from other replicas.
    pub fn peers_keep_days(&self) -> u32 {
        self.keep_days.map_or(PEERS_DAYS, |days| days.get().min(PEERS_DAYS))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    #[default]
    Common,
    Combined,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    #[serde(deserialize_with = "parsed")]
    pub listen: ListenAddress,
    pub certificates: Vec<CertificatePaths>,
    #[serde(deserialize_with = "list")]
    pub domains: Vec<Host>,
    pub contact: Option<String>,
    pub acme_directory: String,
    pub acme_ca: Option<PathBuf>,
    pub redirect: bool,
}

impl Default for Tls {
    fn default() -> Self {
        Self {
            listen: ListenAddress(([0, 0, 0, 0], 443).into()),
            certificates: Vec::new(),
            domains: Vec::new(),
            contact: None,
            acme_directory: instant_acme::LetsEncrypt::Production.url().into(),
            acme_ca: None,
            redirect: true,
        }
    }
}

impl Tls {
    pub fn is_on(&self) -> bool {
        !self.certificates.is_empty() || !self.domains.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificatePaths {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Messages {
    Text,
    Json,
}
