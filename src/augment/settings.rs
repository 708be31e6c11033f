//! What the configuration says about a site's pages, ready to use.

use std::time::Duration;

use crate::base::values::When;
use crate::catalog::Catalog;
use crate::identity::hosts::{SiteHosts, host_name, is_nameless};
use crate::identity::site_url::SiteUrl;
use crate::message::client::TrustedProxies;
use crate::model::Share;
use crate::{access_log, panel, recommend};

pub struct Settings {
    pub public_url: Option<SiteUrl>,
    pub hosts: SiteHosts,
    /// The origin is sent one `Host`, whichever the visitor asks for.
    pub has_origin_host: bool,
    pub trusted_proxies: TrustedProxies,
    pub proxy_protocol: bool,
    pub personalize: When,
    pub holdout: Share,
    pub compress: bool,
    pub ignore_no_transform: bool,
    /// Visitors are told apart by a cookie.
    pub visit_cookie: bool,
    /// How long a page waits for its visit from the other replicas.
    pub redis_wait: Duration,
    pub panel: panel::Settings,
    pub renderer: panel::Renderer,
    pub links: recommend::Settings,
    pub log: access_log::Settings,
}

impl Settings {
    /// Whether `host` names another site than `public_url`. An origin may serve several.
    pub(super) fn is_other_host(&self, host: &str) -> bool {
        self.public_url.is_some() && !self.hosts.contains(host) && !is_nameless(host)
    }

    /// Whether the origin might serve another site under `host` than the one that the catalog has read.
    pub(super) fn must_compare_host(&self, host: &str, catalog: &Catalog) -> bool {
        self.public_url.is_none()
            && !self.has_origin_host
            && !is_nameless(host)
            && !self.hosts.has_name(host)
            && catalog.site.as_ref().is_none_or(|site| !site.host().eq_ignore_ascii_case(host_name(host)))
    }
}
