//! The owner's page patterns. `*` stands for any text, and the rest, `?` included, for itself.

use regex::RegexSet;
use serde::Deserialize;

use crate::identity::page::Page;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns(Option<RegexSet>);

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// A pattern without `?` need only match the path.
    pub fn matches(&self, page: &Page) -> bool {
        self.0.as_ref().is_some_and(|set| set.is_match(page.as_str()))
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(RegexSet::patterns) == other.0.as_ref().map(RegexSet::patterns)
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let expression = |pattern: &String| {
            // Normalised as pages are, so that `/thé/*` matches what a browser sends.
            let rooted = if pattern.starts_with('*') { format!("/{pattern}") } else { pattern.clone() };
            let spelled = Page::parse(rooted.replace('?', "?*?")).filter(|_| rooted.starts_with('/'));
            let spelled = spelled.ok_or_else(|| format!("the pattern `{pattern}` must start with / or *"))?;
            let spelled = spelled.as_str().replace("?*?", "?");
            let parts: Vec<String> =
                spelled[usize::from(pattern.starts_with('*'))..].split('*').map(regex::escape).collect();
            Ok(format!(r"^{}{}$", parts.join(".*"), if pattern.contains('?') { "" } else { r"(\?.*)?" }))
        };
        let expressions = patterns.iter().map(expression).collect::<Result<Vec<_>, String>>()?;
        let set = RegexSet::new(expressions).map_err(|cause| cause.to_string())?;
        Ok(Self((!set.is_empty()).then_some(set)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_paths_and_queries() {
        for (pattern, page, matches) in [
            ("/shop/*", "/shop/tea/green?size=2", true),
            ("/shop/*", "/old/shop/tea", false),
            ("/cart", "/cart?step=2", true),
            ("/cart", "/carts", false),
            ("*?*do=*", "/doku.php?id=a&do=edit", true),
            ("*?*", "/plain", false),
            ("/a.php?id=1", "/a.php?id=12", false),
            ("/th\u{e9}/*", "/th%c3%a9/vert", true),
            ("*.html", "/a/b.html", true),
        ] {
            let patterns = Patterns::try_from(vec![pattern.to_owned()]).unwrap();
            assert_eq!(patterns.matches(&Page::parse(page).unwrap()), matches, "{pattern} on {page}");
        }
        assert!(Patterns::try_from(vec!["shop/*".to_owned()]).is_err());
    }
}
