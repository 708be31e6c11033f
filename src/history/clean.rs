//! Data cleaning and user identification: from a logged request to a person's page view.

use super::tally::Skipped;
use crate::access_log::Record;
use crate::mining::{PageNames, View};
use crate::page::{looks_like_asset, normalise};
use crate::visitor::{Ident, VisitorKey, is_robot};

/// `name` is scratch space.
pub fn page_view(
    record: &Record,
    key: &VisitorKey,
    names: &mut PageNames,
    name: &mut String,
) -> Result<View, Skipped> {
    if record.method != b"GET" {
        return Err(Skipped::Method);
    }
    // The paper keeps 2xx alone, but a 304 is a returning reader.
    if !matches!(record.status, 200..=299 | 304) {
        return Err(Skipped::Status);
    }
    let visitor = match record.ident {
        Some(Ident::Person(visitor)) => visitor,
        Some(Ident::Robot) => return Err(Skipped::Robot),
        Some(_) => return Err(Skipped::NotAView),
        None if looks_like_asset(&record.target) => return Err(Skipped::NotAPage),
        None if !record.agent.is_empty() && is_robot(&record.agent) => return Err(Skipped::Robot),
        None => key.identify(record.address, &record.agent),
    };
    if !normalise(&record.target, name) {
        return Err(Skipped::NotAPage);
    }
    Ok(View {
        visitor,
        time: record.time,
        page: names.number(name),
        bytes: if record.status == 200 { record.bytes } else { 0 },
        network: key.identify(network_of(record.address), b"").0 as u16,
        source: 0,
    })
}

/// The /24 of an IPv4 address, the /48 of an IPv6 address, or a whole host name.
fn network_of(address: &[u8]) -> &[u8] {
    let end = match memchr::memchr_iter(b':', address).take(3).last() {
        None if address.last().is_some_and(u8::is_ascii_digit) => memchr::memrchr(b'.', address),
        colon => colon,
    };
    &address[..end.unwrap_or(address.len())]
}
