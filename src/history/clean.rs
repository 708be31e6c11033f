//! Data cleaning and user identification: from a logged request to a person's page view.

use std::borrow::Cow;

use super::Traffic;
use super::admissions::Admission;
use super::tally::{Skipped, Tally};
use crate::access_log::Ident;
use crate::access_log::Record;
use crate::identity::hosts::{SiteHosts, host_name};
use crate::identity::network::Network;
use crate::identity::page::{PageKey, looks_like_asset, normalise, split_absolute};
use crate::identity::visitor::{VisitorKey, is_robot};
use crate::message::client::TrustedProxies;
use crate::mining::View;

#[derive(Default)]
pub struct Cleaner {
    pub key: VisitorKey,
    pub trusted: TrustedProxies,
    /// Lines that name another host are left out. With none, all are kept.
    pub hosts: SiteHosts,
    /// Whether to note which pages the server lets outsiders have.
    pub notes_admissions: bool,
}

impl Cleaner {
    /// Adds the record to `traffic` if it is a page view.
    pub(super) fn add(
        &self,
        record: &Record,
        traffic: &mut Traffic,
        tally: &mut Tally,
        scratch: &mut String,
    ) -> Result<(), Skipped> {
        let visitor = |address: &[u8]| self.key.identify(address, &record.agent);
        if record.target.ends_with(b"/robots.txt") {
            traffic.robots.push(visitor(&self.client(record)));
        }
        let host = split_absolute(&record.target).map_or(record.host, |(authority, _)| authority);
        let host = host_name(str::from_utf8(host).unwrap_or_default());
        if self.notes_admissions
            && !self.is_other_host(host)
            && let Some(admission) = self.admission(record, scratch)
            && normalise(&record.target, scratch)
        {
            traffic.admissions.add(PageKey::of(scratch), admission);
        }
        self.check(record, host)?;
        if !normalise(&record.target, scratch) {
            return Err(Skipped::NotAPage);
        }
        let page = traffic.names.number(scratch);
        let address = self.client(record);
        tally.note_host(host);
        tally.unbelieved_proxies += u64::from(
            !record.forwarded_for.is_empty()
                && *address == *record.address
                && record.forwarded_for != record.address,
        );
        let view = View {
            visitor: if let Some(Ident::Person(logged)) = record.ident { logged } else { visitor(&address) },
            time: record.time,
            page,
            bytes: if record.status == 200 { record.bytes } else { 0 },
            network: self.network_digest(&address, scratch),
            prompted: record.approach.is_prompted,
            source: 0,
        };
        traffic.views.push(view);
        traffic.branches.extend(record.approach.branched_from.map(|source| (view, source)));
        Ok(())
    }

    fn admission(&self, record: &Record, scratch: &mut String) -> Option<Admission> {
        if record.ident.is_some() || record.method != b"GET" || looks_like_asset(&record.target) {
            return None;
        }
        match record.status {
            200 if record.has_no_user => {
                let network =
                    Network::of_logged(&self.client(record)).filter(|network| network.is_public())?;
                Some(Admission::OneNetwork(network.digest(&self.key, scratch)))
            }
            401 => Some(Admission::Guarded),
            // Robots are turned away from pages that any person may read.
            302 | 303 | 307 | 402 | 403 if record.agent.is_empty() || !is_robot(&record.agent) => {
                Some(Admission::Guarded)
            }
            _ => None,
        }
    }

    /// A client that is logged by its host name is a network of its own.
    fn network_digest(&self, client: &[u8], scratch: &mut String) -> u16 {
        match Network::of_logged(client) {
            Some(network) => network.digest(&self.key, scratch),
            None => self.key.identify(client, b"").0 as u16,
        }
    }

    fn is_other_host(&self, host: &str) -> bool {
        !host.is_empty() && !self.hosts.is_empty() && !self.hosts.contains(host)
    }

    fn check(&self, record: &Record, host: &str) -> Result<(), Skipped> {
        let is_page = || match record.content_type {
            [] => !looks_like_asset(&record.target),
            media_type => crate::message::fields::contains(media_type, "html"),
        };
        Err(match record.ident {
            _ if record.method != b"GET" => Skipped::Method,
            // The paper keeps 2xx alone, but a 304 is a returning reader.
            _ if !matches!(record.status, 200..=299 | 304) => Skipped::Status,
            _ if self.is_other_host(host) => Skipped::OtherHost,
            Some(Ident::Person(_)) => return Ok(()),
            Some(Ident::Robot) => Skipped::Robot,
            Some(Ident::OtherHost) => Skipped::OtherHost,
            Some(_) => Skipped::NotAView,
            None if !is_page() => Skipped::NotAPage,
            // Many logs have no agents at all, so a missing one says nothing.
            None if record.lacks_protocol || !record.agent.is_empty() && is_robot(&record.agent) => {
                Skipped::Robot
            }
            None => return Ok(()),
        })
    }

    /// The nearest hop that is not a trusted proxy. A host name stays as it is.
    fn client<'a>(&self, record: &Record<'a>) -> Cow<'a, [u8]> {
        let address = record.address;
        if record.forwarded_for.is_empty() && memchr::memchr2(b',', b'[', address).is_none() {
            return address.strip_prefix(b"::ffff:").unwrap_or(address).into();
        }
        let hops = [record.forwarded_for, address]
            .into_iter()
            .flat_map(|list| str::from_utf8(list).unwrap_or_default().split(','));
        let client = self.trusted.client_among(hops.map(str::trim).filter(|hop| !hop.is_empty()));
        client.map_or(address.into(), |client| client.to_string().into_bytes().into())
    }
}
