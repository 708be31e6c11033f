//! The address at which visitors know a site, which defines "same site".

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::identity::page::Page;

/// A scheme, a host and a path that ends in `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SiteUrl(Url);

impl SiteUrl {
    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// The host, with the port unless it is the scheme's default.
    pub fn authority(&self) -> &str {
        &self.0[Position::BeforeHost..Position::AfterPort]
    }

    pub fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or(80)
    }

    /// The scheme and authority, with no slash at the end.
    pub fn base(&self) -> &str {
        &self.0[..Position::AfterPort]
    }

    /// The sub-path under which the site lives.
    pub fn prefix(&self) -> &str {
        self.0.path()
    }

    pub fn contains(&self, page: &Page) -> bool {
        let prefix = self.prefix();
        page.path().starts_with(prefix) || page.path() == &prefix[..prefix.len() - 1]
    }

    pub fn url_of(&self, page: &Page) -> Option<Url> {
        Url::parse(&format!("{}{page}", self.base())).ok()
    }

    /// This site under the scheme and host of `url`.
    pub fn moved_to(&self, url: &Url) -> Option<Self> {
        format!("{}{}", &url[..Position::AfterPort], self.prefix()).parse().ok()
    }
}

impl FromStr for SiteUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fault = |why: &str| format!("`{text}` is not a site's address: {why}");
        let has_scheme =
            ["http://", "https://"].iter().any(|scheme| text.trim().to_lowercase().starts_with(scheme));
        if !has_scheme {
            return Err(fault("it must start with http:// or https://"));
        }
        let mut url = Url::parse(text).map_err(|cause| fault(&cause.to_string()))?;
        if url.query().is_some()
            || url.fragment().is_some()
            || !url.username().is_empty()
            || url.password().is_some()
        {
            return Err(fault("it cannot have a user, a query or a fragment"));
        }
        let path = Page::parse(url.path()).ok_or_else(|| fault("its path is too long"))?;
        url.set_path(&format!("{}/", path.as_str().trim_end_matches('/')));
        Ok(Self(url))
    }
}

impl TryFrom<String> for SiteUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<SiteUrl> for String {
    fn from(site: SiteUrl) -> Self {
        site.0.into()
    }
}

impl fmt::Display for SiteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A `Host` value without its port.
pub fn host_name(authority: &str) -> &str {
    authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host)
}

pub fn host_address(host: &str) -> Option<std::net::IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.ends_with(".localhost")
        || host_address(host).is_some_and(|address| address.is_loopback())
}

/// With or without `www.`, and in any case.
pub fn is_same_host(one: &str, other: &str) -> bool {
    let [one, other] =
        [one, other].map(|host| host.strip_prefix("www.").unwrap_or(host).trim_end_matches('.'));
    one.eq_ignore_ascii_case(other)
}
