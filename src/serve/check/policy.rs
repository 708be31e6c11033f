//! Whether a Content-Security-Policy lets the panel's stylesheet load.

use std::sync::LazyLock;

use regex::Regex;

use crate::identity::site_url::SiteUrl;

/// The first of these directives that a policy has is the one that counts (CSP 3, section 6.8.3).
pub fn allows_own_styles(policy: &str, site: &SiteUrl) -> bool {
    static HOST: LazyLock<Regex> =
        LazyLock::new(|| r"^(?:https?://)?([^/]+)/?$".parse().expect("a valid pattern"));
    let policy = policy.to_ascii_lowercase();
    let sources = |name| {
        policy
            .split(';')
            .map(str::split_whitespace)
            .find_map(|mut words| (words.next() == Some(name)).then_some(words))
    };
    let is_site = |host: &str| {
        host == site.authority()
            || host.strip_prefix('*').is_some_and(|domain| site.authority().ends_with(domain))
    };
    let allows = |source: &str| {
        matches!(source, "'self'" | "http:")
            || source == "https:" && site.is_https()
            || HOST.captures(source).is_some_and(|found| is_site(&found[1]))
    };
    ["style-src-elem", "style-src", "default-src"]
        .into_iter()
        .find_map(sources)
        .is_none_or(|mut sources| sources.any(allows))
}
