//! What the configuration says about a site's pages, ready to use.

use std::str::FromStr;

use anyhow::Result;

use super::NoPanel;
use crate::catalog::{Catalog, PageStatus};
use crate::config::Config;
use crate::identity::hosts::{SiteHosts, is_nameless};
use crate::identity::page::Page;
use crate::panel::Panel;
use crate::recommend;
use crate::rewrite::Rewriter;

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

pub struct Settings {
    pub config: Config,
    /// The path under which the panel's assets are served.
    pub(super) assets: String,
    pub(super) hosts: SiteHosts,
    pub links: recommend::Settings,
    pub(super) panel: Panel,
    pub(super) rewriter: Rewriter,
}

impl Settings {
    pub fn new(config: &Config) -> Result<Self> {
        let site = config.public_url.as_ref().or(config.origin.first().map(|origin| &origin.url));
        let assets = format!("{}.awars/", site.map_or("/", |site| site.prefix()));
        Ok(Self {
            config: config.clone(),
            hosts: config.host_names(),
            links: config.link_settings(),
            panel: Panel::new(&config.panel, &assets)?,
            rewriter: Rewriter::new(config.panel.placement()),
            assets,
        })
    }

    /// Whether a page may have a panel, whoever asks for it.
    pub fn admits(&self, page: &Page, catalog: &Catalog, status: Option<PageStatus>) -> Result<(), NoPanel> {
        let panel = &self.config.panel;
        if catalog.site.as_ref().is_some_and(|site| !site.contains(page)) {
            Err(NoPanel::OutsideSite)
        } else if !panel.shows_on(page) {
            Err(NoPanel::Excluded)
        } else if status.is_some_and(PageStatus::is_refused) {
            Err(NoPanel::Refused)
        } else {
            Ok(())
        }
    }

    /// Whether `host` names another site than `public_url`. An origin may serve several.
    pub(super) fn is_other_host(&self, host: &str) -> bool {
        self.config.public_url.is_some() && !self.hosts.contains(host) && !is_nameless(host)
    }
}
