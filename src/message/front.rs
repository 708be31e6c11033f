//! What a request shows of the servers that it has passed through.

use http::header::CONNECTION;
use http::{HeaderMap, Version};

use super::fields::{contains, value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrontSigns {
    /// Some server stands before awars. It may demand a login or an address for some pages.
    pub is_present: bool,
    pub cache: Option<Cache>,
    /// A gateway has signed the visitor in, and names them.
    pub names_user: bool,
}

/// The later a kind is here, the more care it needs.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Cache {
    ObeysVary,
    /// It keeps one form of a page whatever `Vary` says or, as Akamai does, none with an unusual `Vary`.
    IgnoresVary,
    /// CloudFront's default policy keeps even a private page, for a second.
    KeepsPrivatePages,
}

impl FrontSigns {
    pub fn of(headers: &HeaderMap, version: Version) -> Self {
        // No browser asks in this way, and nginx does unless it is told otherwise.
        let is_bare_nginx = version == Version::HTTP_10 && value(headers, CONNECTION) == b"close";
        let mut front = Self { is_present: is_bare_nginx, ..Self::default() };
        for (name, value) in headers {
            let name = name.as_str();
            let cache = cache_named_by(name, value.as_bytes());
            if cache > front.cache {
                front.cache = cache;
            }
            front.names_user |= names_user(name);
            front.is_present |=
                name.starts_with("x-forwarded-") || matches!(name, "forwarded" | "via" | "x-real-ip");
        }
        front.is_present |= front.cache.is_some() || front.names_user;
        front
    }
}

fn cache_named_by(name: &str, value: &[u8]) -> Option<Cache> {
    let says = |words: &[&str]| words.iter().any(|word| contains(value, word));
    match name {
        "x-amz-cf-id" => Some(Cache::KeepsPrivatePages),
        "cf-ray" | "akamai-origin-hop" | "x-azure-fdid" => Some(Cache::IgnoresVary),
        "x-varnish" | "fastly-ff" | "surrogate-capability" => Some(Cache::ObeysVary),
        "via" | "cdn-loop" if says(&["cloudfront"]) => Some(Cache::KeepsPrivatePages),
        "via" | "cdn-loop" if says(&["akamai"]) => Some(Cache::IgnoresVary),
        "via" | "cdn-loop" if says(&["varnish", "fastly", "squid", "trafficserver"]) => {
            Some(Cache::ObeysVary)
        }
        // RFC 8586: only CDNs send this.
        "cdn-loop" => Some(Cache::IgnoresVary),
        _ => None,
    }
}

fn names_user(name: &str) -> bool {
    const PREFIXES: [&str; 7] = [
        "x-auth-request-",
        "x-authentik-",
        "x-amzn-oidc-",
        "x-goog-authenticated-user-",
        "x-ms-client-principal",
        "cf-access-",
        "tailscale-user-",
    ];
    matches!(name, "remote-user" | "x-remote-user" | "x-forwarded-user" | "x-forwarded-email" | "client-cert")
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn front(fields: &[(&'static str, &'static str)]) -> FrontSigns {
        let headers =
            fields.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        FrontSigns::of(&headers, Version::HTTP_11)
    }

    #[test]
    fn the_most_demanding_cache_on_the_way_counts() {
        assert_eq!(front(&[("x-varnish", "5")]).cache, Some(Cache::ObeysVary));
        assert_eq!(front(&[("cdn-loop", "cloudflare"), ("x-varnish", "5")]).cache, Some(Cache::IgnoresVary));
        assert_eq!(
            front(&[("via", "2.0 a.cloudfront.net (CloudFront)")]).cache,
            Some(Cache::KeepsPrivatePages)
        );
        assert_eq!(front(&[("via", "1.1 Caddy")]), FrontSigns { is_present: true, ..FrontSigns::default() });
    }

    #[test]
    fn a_bare_nginx_and_a_gateway_are_noticed_and_a_browser_is_not() {
        let closing = HeaderMap::from_iter([(CONNECTION, "close".parse().unwrap())]);
        assert!(FrontSigns::of(&closing, Version::HTTP_10).is_present);
        assert!(front(&[("remote-user", "7")]).names_user);
        assert_eq!(front(&[("accept", "text/html"), ("cookie", "a=1")]), FrontSigns::default());
    }
}
