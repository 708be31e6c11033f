//! What a page says about being listed, in robots directives and in awars' own opt-out.

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderName};
use serde::{Deserialize, Serialize};

use crate::message::fields::{has_member, members};

/// As a response header and as the name of a meta tag.
pub const OPT_OUT: HeaderName = HeaderName::from_static("x-awars");
const X_ROBOTS_TAG: HeaderName = HeaderName::from_static("x-robots-tag");

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Directives {
    pub noindex: bool,
    pub nofollow: bool,
    pub no_panel: bool,
    pub no_list: bool,
    /// `Cache-Control` forbids a proxy to change the page.
    pub no_transform: bool,
}

impl Directives {
    pub fn from_headers(headers: &HeaderMap) -> Self {
        let mut directives =
            Self { no_transform: has_member(headers, CACHE_CONTROL, "no-transform"), ..Self::default() };
        members(headers, X_ROBOTS_TAG).for_each(|member| directives.add_robots(member));
        members(headers, OPT_OUT).for_each(|member| directives.add_opt_out(member));
        directives
    }

    /// Whether these forbid anything that `other` does not.
    pub fn forbid_more_than(self, other: Self) -> bool {
        let flags = |all: Self| [all.noindex, all.nofollow, all.no_panel, all.no_list, all.no_transform];
        flags(self).into_iter().zip(flags(other)).any(|(own, other)| own && !other)
    }

    pub fn add_meta(&mut self, name: &str, content: impl FnOnce() -> Option<String>) {
        let is = |wanted: &str| name.trim().eq_ignore_ascii_case(wanted);
        if is("robots") || is("googlebot") {
            content().unwrap_or_default().split(',').for_each(|member| self.add_robots(member));
        } else if is("awars") {
            content().unwrap_or_default().split(',').for_each(|member| self.add_opt_out(member));
        }
    }

    /// A page hidden from any one search engine is taken as hidden.
    fn add_robots(&mut self, member: &str) {
        let member = member.to_ascii_lowercase();
        // `max-image-preview: none` is not `none`.
        let words = member.split([' ', '\t', ':', ';']).take_while(|word| !word.starts_with("max-"));
        for word in words {
            self.noindex |= matches!(word, "noindex" | "none");
            self.nofollow |= matches!(word, "nofollow" | "none");
        }
    }

    fn add_opt_out(&mut self, member: &str) {
        let member = member.trim().to_ascii_lowercase();
        self.no_panel |= matches!(&*member, "off" | "no-panel");
        self.no_list |= matches!(&*member, "off" | "no-list");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noindex_is_read_in_its_usual_spellings() {
        let noindex = |content: &str| {
            let mut directives = Directives::default();
            directives.add_meta("ROBOTS", || Some(content.into()));
            directives.noindex
        };
        assert!(
            ["NONE,NOARCHIVE", "follow, noindex", "noindex nofollow", "bingbot: noindex"]
                .into_iter()
                .all(noindex)
        );
        assert!(!["index,follow", "max-image-preview:none", "noimageindex"].into_iter().any(noindex));
    }
}
