//! The hosts under which visitors reach a site that has no `public_url`.
//!
//! The origin may serve another site under such a host, where the catalog's titles must not show.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::clock::{DAY, Seconds};
use crate::identity::hosts::normal_name;
use crate::identity::site_url::SiteUrl;

const MAX_HOSTS: usize = 32;
const RETRY_INTERVAL: Seconds = 600;

/// They are in the order in which they were first seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VisitorHosts(IndexMap<String, VisitorHost>);

#[derive(Clone, Serialize, Deserialize)]
struct VisitorHost {
    address: SiteUrl,
    is_same_site: Option<bool>,
    /// How many pages the catalog had at that verdict.
    known_pages: usize,
    /// `None` while it waits to be compared.
    checked: Option<Seconds>,
}

impl VisitorHost {
    fn is_stale(&self, now: Seconds) -> bool {
        let lifetime = if self.is_same_site == Some(true) { DAY } else { RETRY_INTERVAL };
        self.checked.is_some_and(|checked| checked.abs_diff(now) > lifetime)
    }
}

impl VisitorHosts {
    /// Whether the origin serves the catalog's site under this host. `None` if that is not yet known.
    pub fn is_same_site(&self, host: &str) -> Option<bool> {
        self.0.get(&normal_name(host))?.is_same_site
    }

    pub fn contains(&self, host: &str) -> bool {
        self.0.contains_key(&normal_name(host))
    }

    /// Whether a visitor's request for this host should prompt a comparison.
    pub fn wants_comparison(&self, host: &str, now: Seconds) -> bool {
        self.0.get(&normal_name(host)).is_none_or(|known| known.is_stale(now))
    }

    /// The addresses under which the origin serves another site.
    pub fn other_sites(&self) -> impl Iterator<Item = &SiteUrl> {
        self.0.values().filter(|host| host.is_same_site == Some(false)).map(|host| &host.address)
    }

    /// Anyone can make up hosts, so the newest makes room, and the long-known stay.
    pub(super) fn ask_for_comparison(&mut self, address: SiteUrl) {
        let name = normal_name(address.host());
        if self.0.len() >= MAX_HOSTS && !self.0.contains_key(&name) {
            self.0.pop();
        }
        self.0
            .entry(name)
            .or_insert(VisitorHost { address, is_same_site: None, known_pages: 0, checked: None })
            .checked = None;
    }

    pub(super) fn next_to_compare(&self) -> Option<&SiteUrl> {
        let waiting = self.0.values().filter(|host| host.checked.is_none());
        waiting.min_by_key(|host| host.is_same_site.is_some()).map(|host| &host.address)
    }

    /// A comparison that failed leaves the last verdict.
    pub(super) fn take_comparison(
        &mut self,
        address: &SiteUrl,
        is_same_site: Option<bool>,
        pages: usize,
        now: Seconds,
    ) {
        if let Some(host) = self.0.get_mut(&normal_name(address.host())) {
            host.is_same_site = is_same_site.or(host.is_same_site);
            host.known_pages = pages;
            host.checked = Some(now);
        }
    }

    /// A yes that rests on fewer than `enough` pages does not hold meanwhile.
    pub(super) fn ask_again_if_fewer_were_known(&mut self, pages: usize, enough: usize) {
        for host in
            self.0.values_mut().filter(|host| host.known_pages < pages && host.is_same_site == Some(true))
        {
            host.is_same_site.take_if(|_| host.known_pages < enough);
            host.checked = None;
        }
    }
}
