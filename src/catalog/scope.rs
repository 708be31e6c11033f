//! Which addresses are pages of the site.

use url::{Position, Url};

use crate::identity::hosts::SiteHosts;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;

#[derive(Clone)]
pub struct Scope {
    pub site: SiteUrl,
    /// The host names in the configuration, which need not include that of `site`.
    pub hosts: SiteHosts,
    pub origin: SiteUrl,
}

impl Scope {
    pub fn page_of(&self, url: &Url) -> Option<Page> {
        self.page_on_host(url).filter(|page| self.site.contains(page))
    }

    /// Like [`Self::page_of`], but also gives the pages outside the site's sub-path.
    pub fn page_on_host(&self, url: &Url) -> Option<Page> {
        let host = url.host_str()?;
        let has_site_name = host == self.site.host() || self.hosts.has_name(host);
        let has_site_port = url.port_or_known_default() == Some(self.site.port())
            || url.port().is_none() && self.site.url().port().is_none();
        let is_here = has_site_name && has_site_port || self.origin.is_server_of(url, Some(self.site.host()));
        // A link that starts with two slashes would lead to another host.
        let is_safe = matches!(url.scheme(), "http" | "https") && !url.path().starts_with("//");
        if is_here && is_safe { Page::parse(&url[Position::BeforePath..Position::AfterQuery]) } else { None }
    }

    /// How a panel refers to a page's picture. Many sites keep theirs on a CDN, and browsers refuse one
    /// that is less secure than the page.
    pub fn image_at(&self, url: &Url) -> Option<String> {
        if let Some(own) = self.page_on_host(url) {
            return Some(own.to_string());
        }
        let is_secure_enough = url.scheme() == "https" || url.scheme() == "http" && !self.site.is_https();
        (is_secure_enough && !url.authority().contains('@')).then(|| url.to_string())
    }

    /// The page to ask for next after a redirect. `None` if the origin wants another host name,
    /// even one of the site's own, since the next request would be made under this one again.
    pub fn redirect_target(&self, url: &Url) -> Option<Page> {
        let keeps_name =
            url.host_str() == Some(self.site.host()) || self.origin.is_server_of(url, Some(self.site.host()));
        self.page_on_host(url).filter(|_| keeps_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope() -> Scope {
        Scope {
            site: "https://www.example.com/docs/".parse().unwrap(),
            hosts: SiteHosts::new(["example.org"]),
            origin: "http://127.0.0.1:3000".parse().unwrap(),
        }
    }

    #[test]
    fn a_link_is_on_the_site_under_any_of_its_names() {
        let is_on_site = |link: &str| scope().page_of(&link.parse().unwrap()).is_some();
        for base in ["http://www.example.com", "https://example.org", "http://localhost:3000"] {
            assert!(is_on_site(&format!("{base}/docs/a")), "{base}");
        }
        for base in
            ["https://example.com", "https://example.org:8443", "ftp://example.org", "http://localhost"]
        {
            assert!(!is_on_site(&format!("{base}/docs/a")), "{base}");
        }
        assert!(!is_on_site("https://example.org/blog/a"));
    }

    #[test]
    fn a_redirect_to_another_of_its_names_is_not_followed() {
        let target = |url: &str| scope().redirect_target(&url.parse().unwrap());
        assert_eq!(target("https://www.example.com/en/"), Page::parse("/en/"));
        assert_eq!(target("https://example.org/en/"), None);
    }
}
