//! robots.txt (RFC 9309).

use std::time::Duration;

use url::Url;

use super::fetch::{Answer, FetchError, Fetcher, Wanted};
use super::scope::Scope;
use crate::identity::page::{Page, respell};
use crate::identity::site_url::SiteUrl;

/// Section 2.5.
const MAX_BYTES: usize = 500 << 10;
/// Section 2.3.1.2.
const MAX_REDIRECTS: usize = 5;
const MAX_CRAWL_DELAY: f32 = 3600.0;
const PRODUCT_TOKEN: &str = "awars";

/// What the site allows to the agent `awars`.
#[derive(Default)]
pub struct Robots {
    group: Group,
    sitemaps: Vec<String>,
}

#[derive(Default)]
struct Group {
    rules: Vec<Rule>,
    crawl_delay: Duration,
}

#[derive(Clone)]
struct Rule {
    allows: bool,
    /// The texts between the wildcards, spelled as a page's name is.
    parts: Vec<String>,
    must_end: bool,
    length: usize,
}

impl Robots {
    pub fn new(text: &[u8]) -> Self {
        // A file with no byte-order mark stays bytes, since its rules are compared with addresses byte by byte.
        let decoded = encoding_rs::Encoding::for_bom(text).map(|(encoding, _)| encoding.decode(text).0);
        let text = decoded.as_deref().map_or(text, str::as_bytes);
        let mut sitemaps = Vec::new();
        // The groups for awars and those for everyone are each merged (section 2.2.1).
        let mut groups: [Option<Group>; 2] = [None, None];
        let mut applies = [false; 2];
        let mut is_naming_agents = false;
        for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
            let line = &line[..memchr::memchr(b'#', line).unwrap_or(line.len())];
            let Some(colon) = memchr::memchr(b':', line) else { continue };
            let name = line[..colon].trim_ascii().to_ascii_lowercase();
            let value = line[colon + 1..].trim_ascii();
            match &name[..] {
                b"user-agent" => {
                    if !std::mem::replace(&mut is_naming_agents, true) {
                        applies = [false; 2];
                    }
                    if let Some(place) =
                        [names_awars(value), value == b"*"].iter().position(|&is_named| is_named)
                    {
                        applies[place] = true;
                        groups[place].get_or_insert_default();
                    }
                }
                b"sitemap" => sitemaps.push(String::from_utf8_lossy(value).into_owned()),
                b"allow" | b"disallow" | b"crawl-delay" => {
                    is_naming_agents = false;
                    for (group, _) in groups.iter_mut().zip(applies).filter(|(_, applies)| *applies) {
                        group.get_or_insert_default().add(&name, value);
                    }
                }
                _ => {}
            }
        }
        let [own, general] = groups;
        Self { group: own.or(general).unwrap_or_default(), sitemaps }
    }

    /// Allows nothing, until the file has been fetched.
    pub(super) fn unknown() -> Self {
        Self::new(b"User-agent: *\nDisallow: /")
    }

    /// The longest rule that matches decides, and of two as long the one that allows (section 2.2.2).
    pub fn allows(&self, page: &Page) -> bool {
        let matching = self.group.rules.iter().filter(|rule| rule.matches(page.as_str()));
        matching.max_by_key(|rule| (rule.length, rule.allows)).is_none_or(|rule| rule.allows)
    }

    pub(super) fn crawl_delay(&self) -> Duration {
        self.group.crawl_delay
    }

    pub(super) fn sitemaps(&self) -> &[String] {
        &self.sitemaps
    }
}

/// People write a version after the name, as the agent itself does.
fn names_awars(agent: &[u8]) -> bool {
    let token = agent.split(|byte| !byte.is_ascii_alphabetic() && !b"-_".contains(byte)).next();
    token.is_some_and(|token| token.eq_ignore_ascii_case(PRODUCT_TOKEN.as_bytes()))
}

impl Group {
    fn add(&mut self, name: &[u8], value: &[u8]) {
        if name == b"crawl-delay" {
            let seconds = String::from_utf8_lossy(value).parse::<f32>().unwrap_or(0.0);
            self.crawl_delay =
                Duration::try_from_secs_f32(seconds.clamp(0.0, MAX_CRAWL_DELAY)).unwrap_or_default();
        } else if !value.is_empty() {
            let pattern = value.strip_suffix(b"$").unwrap_or(value);
            let parts: Vec<String> = pattern.split(|&byte| byte == b'*').map(respell).collect();
            let must_end = pattern.len() < value.len();
            let length = parts.iter().map(|part| part.len() + 1).sum::<usize>() + usize::from(must_end);
            self.rules.push(Rule { allows: name == b"allow", parts, must_end, length });
        }
    }
}

impl Rule {
    fn matches(&self, name: &str) -> bool {
        let Some(mut rest) = name.strip_prefix(&*self.parts[0]) else { return false };
        let Some((last, middle)) = self.parts[1..].split_last() else {
            return !self.must_end || rest.is_empty();
        };
        for part in middle {
            let Some((_, after)) = rest.split_once(&**part) else { return false };
            rest = after;
        }
        if self.must_end { rest.ends_with(&**last) } else { rest.contains(&**last) }
    }
}

/// Returns the text of the site's robots.txt, wherever its redirects lead.
pub async fn fetch(fetcher: &mut Fetcher, scope: &Scope) -> Result<Vec<u8>, FetchError> {
    let mut location = scope.site.url().join("/robots.txt").expect("a valid path");
    for _ in 0..=MAX_REDIRECTS {
        match fetch_from(fetcher, scope, &location).await? {
            Answer::Found { body, .. } => return body.ok_or(FetchError::Undecodable),
            Answer::Redirect(Some(target)) => location = target,
            Answer::Redirect(None) | Answer::Unchanged(_) => break,
            // Section 2.3.1.3: no robots.txt allows everything.
            Answer::Refused(_) => return Ok(Vec::new()),
        }
    }
    Err(FetchError::EndlessRedirects)
}

async fn fetch_from(fetcher: &mut Fetcher, scope: &Scope, location: &Url) -> Result<Answer, FetchError> {
    let host = SiteUrl::of_host(location).ok_or(FetchError::EndlessRedirects)?;
    let page = Page::parse(location.as_str()).ok_or(FetchError::EndlessRedirects)?;
    if scope.page_on_host(location).is_some() {
        fetcher.get(&host, &page, Wanted::File(MAX_BYTES), None).await
    } else {
        fetcher.get_from_elsewhere(&host, &page, Wanted::File(MAX_BYTES)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(text: &str, page: &str) -> bool {
        Robots::new(text.as_bytes()).allows(&page.parse().unwrap())
    }

    #[test]
    fn a_rule_matches_a_page_in_any_spelling() {
        for (rule, page, matches) in [
            ("/wiki/Talk%3a", "/wiki/Talk:Tea", true),
            ("/wiki/Talk:", "/wiki/Talk%3ATea", true),
            ("/*?sort[", "/shop?sort%5Bprice%5D=1", true),
            ("/th\u{e9}", "/th%c3%a9/vert", true),
            ("/a%2Fb", "/a/b", false),
            ("/*.pdf$", "/a.pdf.pdf", true),
            ("/*.pdf$", "/a.pdf?page=2", false),
            ("/a$", "/a/b", false),
            ("/a*b*c", "/a/c/b", false),
            ("*/print", "/a/print", true),
        ] {
            assert_eq!(
                allows(&format!("User-agent: *\nDisallow: {rule}"), page),
                !matches,
                "{rule} on {page}"
            );
        }
    }

    #[test]
    fn the_longest_rule_wins_and_an_empty_one_says_nothing() {
        let text = "\u{feff}user-agent: *\r\nDisallow:\r\nDisallow: / # all\r\nAllow: /docs\r\nDisallow: /docs/old\r\nAllow: /";
        assert_eq!(["/", "/docs/a", "/docs/old/a"].map(|page| allows(text, page)), [true, true, false]);
        assert!(!allows("User-agent: *\nDisallow:\nDisallow: /", "/a"));
        assert!(allows(&format!("User-agent: *\nDisallow: /{}$", "long/*".repeat(5000)), "/a"));
    }

    #[test]
    fn the_groups_for_awars_are_merged_and_replace_the_general_one() {
        let text = "User-agent: *\nDisallow: /\n\nUser-agent: AWARS/2.0\nUser-agent: other\nDisallow: /a\nCrawl-delay: 1.5\n\
            User-agent: awars-like\nDisallow: /b\nUser-agent: awars\nDisallow: /c";
        assert_eq!(["/a", "/b", "/c"].map(|page| allows(text, page)), [false, true, false]);
        assert_eq!(Robots::new(text.as_bytes()).crawl_delay(), Duration::from_millis(1500));
    }

    #[test]
    fn a_file_saved_as_utf_16_has_the_same_rules() {
        let file: Vec<u8> =
            "\u{feff}User-agent: *\r\nDisallow: /a".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(!Robots::new(&file).allows(&"/a".parse().unwrap()));
    }
}
