//! Which host names are a site's own.
//!
//! Requests, referrers, links and log lines all spell hosts in their own ways. Case, a port and a
//! final dot never matter.

use std::net::IpAddr;

/// The host names of one site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteHosts(Vec<String>);

impl SiteHosts {
    pub fn new<'a>(hosts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names: Vec<String> = hosts.into_iter().map(normal_name).collect();
        names.sort();
        names.dedup();
        Self(names)
    }

    /// Each name, spelled as [`normal_name`] does.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the owner has given the site this very name. Ask this where a wrong yes could expose a
    /// page, since a name with `www.` may be another site's.
    pub fn has_name(&self, host: &str) -> bool {
        self.names().any(|name| name.eq_ignore_ascii_case(bare_name(host)))
    }

    /// Whether a request for `host`, or one that comes from it, is taken to be this site's.
    pub fn contains(&self, host: &str) -> bool {
        self.names().any(|name| is_same_site(name, host))
    }
}

/// Whether two hosts show the same site, which they do with and without `www.`.
pub fn is_same_site(one: &str, other: &str) -> bool {
    without_www(one).eq_ignore_ascii_case(without_www(other))
}

/// The one spelling of a host by which a site is chosen among several. It keeps any `www.`, since
/// an owner may give that name to a site of its own.
pub fn normal_name(host: &str) -> String {
    bare_name(host).to_ascii_lowercase()
}

/// Whether a host says only which machine is meant, and not which site.
pub fn is_nameless(host: &str) -> bool {
    let name = host_name(host);
    name.is_empty() || is_loopback(name) || host_address(name).is_some()
}

/// A `Host` value without its port.
pub fn host_name(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => host,
        _ => authority,
    }
}

pub fn host_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Whether a name is set aside for examples (RFC 2606), so that no owner's site can be there.
pub fn is_example(host: &str) -> bool {
    let is_under =
        |domain: &str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    ["example", "invalid", "example.com", "example.net", "example.org"].into_iter().any(is_under)
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.ends_with(".localhost")
        || host_address(host).is_some_and(|address| address.is_loopback())
}

/// A host's name without any `www.`, in the case that it was written in.
pub fn without_www(host: &str) -> &str {
    let name = bare_name(host);
    match name.split_at_checked("www.".len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case("www.") => rest,
        _ => name,
    }
}

fn bare_name(host: &str) -> &str {
    host_name(host).trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_has_its_hosts_in_any_spelling() {
        let hosts = SiteHosts::new(["www.example.com", "Example.ORG:8443", "[::1]:80"]);
        for host in ["example.com", "WWW.Example.com.", "example.com:8080", "www.example.org", "[::1]"] {
            assert!(hosts.contains(host), "{host}");
        }
        for host in ["", "docs.example.com", "wwwexample.com", "example.com.evil.test", "[::2]"] {
            assert!(!hosts.contains(host), "{host}");
        }
    }

    #[test]
    fn choosing_among_sites_keeps_www_apart() {
        assert_eq!(normal_name("WWW.Example.com.:443"), "www.example.com");
        let hosts = SiteHosts::new(["example.com"]);
        assert!(hosts.has_name("Example.com.:443") && !hosts.has_name("www.example.com"));
    }

    #[test]
    fn addresses_and_loopback_name_no_site() {
        assert!(["", "localhost:8080", "192.0.2.1:80", "[2001:db8::1]"].into_iter().all(is_nameless));
        assert!(!is_nameless("example.com"));
    }
}
