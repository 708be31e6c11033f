//! Data cleaning and user identification: from a logged request to a person's page view.

use std::borrow::Cow;

use super::Traffic;
use super::tally::{Skipped, Tally};
use crate::access_log::Ident;
use crate::access_log::Record;
use crate::identity::hosts::{SiteHosts, host_name};
use crate::identity::network::Network;
use crate::identity::page::{looks_like_asset, normalise, split_absolute};
use crate::identity::visitor::{VisitorKey, is_robot};
use crate::message::client::TrustedProxies;
use crate::mining::View;

#[derive(Default)]
pub struct Cleaner {
    pub key: VisitorKey,
    pub trusted: TrustedProxies,
    /// Lines that name another host are left out. With none, all are kept.
    pub hosts: SiteHosts,
    /// For each of the proxy's visitors that is kept, this many are not. Visits stay whole.
    pub passed_over: u64,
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
        traffic.views.push(View {
            visitor: if let Some(Ident::Person(logged)) = record.ident { logged } else { visitor(&address) },
            time: record.time,
            page,
            bytes: if record.status == 200 { record.bytes } else { 0 },
            network: self.network_digest(&address, scratch),
            prompted: record.prompted,
            source: 0,
        });
        Ok(())
    }

    /// A client that is logged by its host name is a network of its own.
    fn network_digest(&self, client: &[u8], scratch: &mut String) -> u16 {
        let text = match Network::of_logged(client) {
            Some(network) => {
                scratch.clear();
                network.write_prefix(scratch);
                scratch.as_bytes()
            }
            None => client,
        };
        self.key.identify(text, b"").0 as u16
    }

    fn check(&self, record: &Record, host: &str) -> Result<(), Skipped> {
        let is_page = || match record.content_type {
            [] => !looks_like_asset(&record.target),
            media_type => crate::message::fields::contains(media_type, "html"),
        };
        let is_other_host = !host.is_empty() && !self.hosts.is_empty() && !self.hosts.contains(host);
        Err(match record.ident {
            _ if record.method != b"GET" => Skipped::Method,
            // The paper keeps 2xx alone, but a 304 is a returning reader.
            _ if !matches!(record.status, 200..=299 | 304) => Skipped::Status,
            _ if is_other_host => Skipped::OtherHost,
            Some(Ident::Person(visitor))
                if self.passed_over > 0 && visitor.0 % (self.passed_over + 1) > 0 =>
            {
                Skipped::NotSampled
            }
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
