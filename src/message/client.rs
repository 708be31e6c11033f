//! Who a request is from, given the peer that sent it and what that peer claims.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use http::header::{FORWARDED, HOST, VIA};
use http::{HeaderMap, HeaderName, HeaderValue};
use ipnet::IpNet;
use serde::Deserialize;

use super::fields::{members, parameter};
use super::host::is_valid_host;

pub const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
pub const X_REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");

/// An address with its text, which is needed several times for each request.
#[derive(Clone, Debug)]
pub struct ClientAddress {
    pub ip: IpAddr,
    pub text: HeaderValue,
}

impl From<IpAddr> for ClientAddress {
    fn from(ip: IpAddr) -> Self {
        let ip = ip.to_canonical();
        Self { ip, text: HeaderValue::try_from(ip.to_string()).expect("an address is visible ASCII") }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Direct,
    TrustedProxy,
    /// Many people may share the peer's address.
    UntrustedProxy,
}

#[derive(Clone, Debug)]
pub struct Client {
    pub address: ClientAddress,
    pub route: Route,
    pub https: bool,
    /// The host that the visitor asked for, port included.
    pub host: HeaderValue,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct TrustedProxies(Arc<[IpNet]>);

const LOOPBACK: &[&str] = &["127.0.0.0/8", "::1/128"];
const PRIVATE: &[&str] =
    &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "127.0.0.0/8", "::1/128"];

impl Default for TrustedProxies {
    fn default() -> Self {
        Self(LOOPBACK.iter().flat_map(|range| range.parse()).collect())
    }
}

impl TryFrom<Vec<String>> for TrustedProxies {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let ranges = entries.iter().flat_map(|entry| match entry.as_str() {
            "loopback" => LOOPBACK.to_vec(),
            "private" => PRIVATE.to_vec(),
            range => vec![range],
        });
        let parse = |range: &str| {
            range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                format!("`{range}` is not an address, a range like 10.0.0.0/8, \"loopback\" or \"private\"")
            })
        };
        ranges.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl TrustedProxies {
    pub fn private() -> Self {
        Self(PRIVATE.iter().flat_map(|range| range.parse()).collect())
    }

    pub fn and(&self, more: &Self) -> Self {
        Self([&self.0[..], &more.0].concat().into())
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|range| range.contains(&address))
    }

    /// The nearest hop that is not a trusted proxy. `None` if one on the way is unreadable.
    pub fn client_among<'a>(&self, hops: impl DoubleEndedIterator<Item = &'a str>) -> Option<IpAddr> {
        let mut nearest = None;
        for hop in hops.rev() {
            let bare = || hop.trim_matches(['[', ']']).parse::<IpAddr>();
            let address =
                bare().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()?.to_canonical();
            nearest = Some(address);
            if !self.contains(address) {
                break;
            }
        }
        nearest
    }
}

impl Client {
    pub fn resolve(peer: &ClientAddress, tls: bool, headers: &HeaderMap, trusted: &TrustedProxies) -> Self {
        let host = headers.get(HOST).cloned().unwrap_or(HeaderValue::from_static(""));
        let mut client = Self { address: peer.clone(), route: Route::Direct, https: tls, host };
        let is_forwarding = |name: &HeaderName| {
            name.as_str().starts_with("x-forwarded-") || [FORWARDED, VIA, X_REAL_IP].contains(name)
        };
        if !headers.keys().any(is_forwarding) {
            return client;
        }
        let forwarded =
            |name| members(headers, FORWARDED).filter_map(move |element| parameter(element, name));
        // Believed from anyone: a false claim harms only its maker, and ignoring a true one makes
        // the site redirect for ever.
        let scheme = members(headers, X_FORWARDED_PROTO).next().or_else(|| forwarded("proto").next());
        client.https |= scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("https"));
        client.route = Route::UntrustedProxy;
        if !trusted.contains(peer.ip) {
            return client;
        }
        let host = members(headers, X_FORWARDED_HOST).next_back().or_else(|| forwarded("host").next_back());
        if let Some(host) =
            host.filter(|host| is_valid_host(host.as_bytes())).and_then(|host| host.parse().ok())
        {
            client.host = host;
        }
        let address = if headers.contains_key(X_FORWARDED_FOR) {
            trusted.client_among(members(headers, X_FORWARDED_FOR))
        } else if headers.contains_key(FORWARDED) {
            trusted.client_among(forwarded("for"))
        } else {
            trusted.client_among(members(headers, X_REAL_IP))
        };
        // A proxy that does not say who its visitor is makes them all look like one.
        if let Some(address) = address {
            client.address = address.into();
            client.route = Route::TrustedProxy;
        }
        client
    }

    pub fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }

    pub fn host(&self) -> &str {
        self.host.to_str().unwrap_or_default()
    }

    /// The owner trying the site on the machine itself.
    pub fn is_local(&self) -> bool {
        self.route == Route::Direct && self.address.ip.is_loopback()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(peer: &str, fields: &[(&'static str, &'static str)]) -> (String, Route, bool) {
        let headers = fields
            .iter()
            .map(|&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
            .collect();
        let trusted = TrustedProxies::try_from(vec!["private".to_owned()]).unwrap();
        let client = Client::resolve(&peer.parse::<IpAddr>().unwrap().into(), false, &headers, &trusted);
        (client.address.ip.to_string(), client.route, client.https)
    }

    #[test]
    fn the_client_is_the_nearest_untrusted_hop() {
        let chain = [("x-forwarded-for", "192.0.2.1, 192.0.2.2"), ("x-forwarded-for", "10.0.0.9:4711")];
        assert_eq!(resolve("::ffff:10.0.0.1", &chain), ("192.0.2.2".into(), Route::TrustedProxy, false));
        let standard = [("forwarded", "for=192.0.2.1, for=\"[2001:db8::7]:80\";proto=https")];
        assert_eq!(resolve("10.0.0.1", &standard), ("2001:db8::7".into(), Route::TrustedProxy, true));
    }

    #[test]
    fn forged_and_malformed_claims_fail_closed() {
        let forged = [("x-forwarded-for", "127.0.0.1"), ("x-forwarded-proto", "https")];
        assert_eq!(resolve("192.0.2.9", &forged), ("192.0.2.9".into(), Route::UntrustedProxy, true));
        let malformed = [("x-forwarded-for", "192.0.2.1, nonsense")];
        assert_eq!(resolve("10.0.0.1", &malformed), ("10.0.0.1".into(), Route::UntrustedProxy, false));
    }
}
