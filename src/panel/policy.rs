//! Whether a Content-Security-Policy lets the panel's stylesheet and script do their work.

use std::sync::LazyLock;

use regex::Regex;

/// The scheme and the host under which a page is seen.
#[derive(Clone, Copy)]
pub struct PageOrigin<'a> {
    pub authority: &'a str,
    pub is_https: bool,
}

/// One policy, in lower case.
pub struct ContentPolicy(String);

impl ContentPolicy {
    pub fn new(policy: &str) -> Self {
        Self(policy.to_ascii_lowercase())
    }

    pub fn allows_stylesheet(&self, origin: PageOrigin) -> bool {
        self.allows(&["style-src-elem", "style-src", "default-src"], origin)
    }

    /// The script must load, ask the proxy for panels, and parse their markup.
    pub fn allows_script(&self, origin: PageOrigin) -> bool {
        const FOR_SCRIPTS: [&str; 3] = ["script-src-elem", "script-src", "default-src"];
        // This keyword switches off every source but nonces and hashes (CSP 3, section 8.2).
        let needs_nonce = self.sources(&FOR_SCRIPTS).is_some_and(|all| all.contains(&"'strict-dynamic'"));
        self.allows(&FOR_SCRIPTS, origin)
            && !needs_nonce
            && self.allows(&["connect-src", "default-src"], origin)
            && self.sources(&["require-trusted-types-for"]).is_none()
            && self.sources(&["sandbox"]).is_none()
    }

    /// The first of the directives that a policy has is the one that counts (CSP 3, section 6.8.3).
    fn sources(&self, directives: &[&str]) -> Option<Vec<&str>> {
        directives.iter().find_map(|&name| {
            let mut all = self.0.split(';').map(str::split_whitespace);
            all.find_map(|mut words| (words.next() == Some(name)).then(|| words.collect()))
        })
    }

    fn allows(&self, directives: &[&str], PageOrigin { authority, is_https }: PageOrigin) -> bool {
        static HOST: LazyLock<Regex> =
            LazyLock::new(|| r"^(?:https?://)?([^/]+)/?$".parse().expect("a valid pattern"));
        let is_site = |host: &str| {
            host == authority || host.strip_prefix('*').is_some_and(|domain| authority.ends_with(domain))
        };
        let allows = |source: &str| {
            matches!(source, "'self'" | "http:")
                || source == "https:" && is_https
                || HOST.captures(source).is_some_and(|found| is_site(&found[1]))
        };
        self.sources(directives).is_none_or(|sources| sources.into_iter().any(allows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_needs_its_own_origin_for_loading_and_for_fetching() {
        let origin = PageOrigin { authority: "www.site.test", is_https: true };
        for (policy, is_allowed) in [
            ("img-src 'none'; frame-ancestors 'none'", true),
            ("default-src 'self'", true),
            ("default-src 'none'; script-src *.site.test; connect-src https:", true),
            ("Script-Src 'nonce-abc' 'SELF'", true),
            ("script-src 'nonce-abc'", false),
            ("script-src 'self' 'nonce-abc' 'strict-dynamic'", false),
            ("script-src 'self'; script-src-elem cdn.test", false),
            ("script-src 'self'; connect-src api.test", false),
            ("require-trusted-types-for 'script'", false),
            ("sandbox", false),
        ] {
            assert_eq!(ContentPolicy::new(policy).allows_script(origin), is_allowed, "{policy}");
        }
    }
}
