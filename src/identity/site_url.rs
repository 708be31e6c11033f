//! The address at which visitors know a site, which defines "same site".

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::hosts::{host_name, is_loopback};
use super::page::Page;

/// A scheme, a host and a path that ends in `/`.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SiteUrl(Url);

impl SiteUrl {
    /// The whole of the host that `url` is on.
    pub fn of_host(url: &Url) -> Option<Self> {
        url[..Position::AfterPort].parse().ok()
    }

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

    pub fn front_page(&self) -> Page {
        Page::parse(self.prefix()).expect("the path was checked when the address was read")
    }

    pub fn contains(&self, page: &Page) -> bool {
        let prefix = self.prefix();
        page.path().starts_with(prefix) || page.path() == &prefix[..prefix.len() - 1]
    }

    pub fn url_of(&self, page: &Page) -> Option<Url> {
        Url::parse(&format!("{}{page}", self.base())).ok()
    }

    /// Whether `url` names the server that listens at this address. A server that is asked under
    /// `asked_host` often joins that name with its own port.
    pub fn is_server_of(&self, url: &Url, asked_host: Option<&str>) -> bool {
        let Some(named) = url.host_str() else { return false };
        let is_same_machine = named == self.host()
            || is_loopback(named) && is_loopback(self.host())
            || asked_host.is_some_and(|asked| named.eq_ignore_ascii_case(host_name(asked)));
        is_same_machine && url.port_or_known_default() == Some(self.port())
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
        let path = Page::parse(format!("{}/", url.path().trim_end_matches('/')));
        url.set_path(path.ok_or_else(|| fault("its path is too long"))?.as_str());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_known_by_its_port_and_any_name_of_its_machine() {
        let is_named = |server: &str, url: &str| {
            server.parse::<SiteUrl>().unwrap().is_server_of(&url.parse().unwrap(), Some("example.com:8080"))
        };
        assert!(is_named("http://127.0.0.1:3000", "http://localhost:3000/a"));
        assert!(is_named("http://app:3000", "https://APP:3000/"));
        assert!(is_named("http://app:3000", "http://example.com:3000/"));
        assert!(!is_named("http://app:3000", "http://app/"));
        assert!(!is_named("http://app:3000", "http://localhost:3000/"));
        assert!(!is_named("http://app", "http://www.example.com/"));
    }
}
