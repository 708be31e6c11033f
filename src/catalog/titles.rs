//! Link text as a person would write it, learned from all of a site's titles together.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::survey::Content;

const SEPARATORS: [&str; 13] = [
    " - ",
    " \u{2013} ",
    " \u{2014} ",
    " | ",
    " \u{b7} ",
    " \u{2022} ",
    " :: ",
    " \u{bb} ",
    " \u{ab} ",
    " / ",
    " [",
    "\u{ff5c}",
    ": ",
];
const MAX_TEXT_CHARS: usize = 120;

/// The link text of each page, empty if it has none.
pub(super) fn link_texts(pages: &[&Content]) -> Vec<String> {
    let mut by_language: HashMap<Option<&str>, Vec<&str>> = HashMap::default();
    for page in pages {
        by_language.entry(page.language.as_deref()).or_default().push(&page.title);
    }
    let site_wide = Affix::learn(&pages.iter().map(|page| &*page.title).collect::<Vec<_>>());
    let affixes: HashMap<_, _> =
        by_language.iter().map(|(language, titles)| (*language, Affix::learn(titles))).collect();
    let bare = |page: &&Content| -> String {
        let own = affixes[&page.language.as_deref()];
        [own, site_wide]
            .iter()
            .flatten()
            .find_map(|affix| affix.strip(&page.title))
            .unwrap_or(&page.title)
            .to_owned()
    };
    let titles: Vec<String> = pages.iter().map(bare).collect();
    let title_counts = tally(titles.iter().zip(pages).map(|(title, page)| (title, &page.language)));
    let heading_counts = tally(pages.iter().flat_map(|page| &page.headings));
    let choose = |(title, page): (&String, &&Content)| {
        // A heading that other pages have too is the site's name or logo.
        let heading = page.headings.iter().find(|heading| {
            heading_counts[heading] == 1 && Some(heading.as_str()) != site_wide.map(Affix::name)
        });
        let is_poor = is_slug(title) || title_counts[&(title, &page.language)] > 1;
        shorten(heading.filter(|_| is_poor).unwrap_or(title), MAX_TEXT_CHARS)
    };
    titles.iter().zip(pages).map(choose).collect()
}

/// The site's name with its separator, as it stands at one end of most titles.
#[derive(Clone, Copy)]
enum Affix<'a> {
    Prefix(&'a str),
    Suffix(&'a str),
}

impl<'a> Affix<'a> {
    /// Only one end is cut, since a series of articles also shares its first words.
    fn learn(titles: &[&'a str]) -> Option<Self> {
        let cuts =
            |title: &'a str| SEPARATORS.iter().flat_map(move |separator| title.match_indices(separator));
        let suffixes = titles.iter().flat_map(|title| cuts(title).map(move |(at, _)| &title[at..]));
        let prefixes = titles
            .iter()
            .flat_map(|title| cuts(title).map(move |(at, separator)| &title[..at + separator.len()]));
        let suffix = commonest(suffixes);
        let prefix = commonest(prefixes);
        let is_site_wide = |&(_, count): &(&str, usize)| count >= 2 && count * 2 >= titles.len();
        match (suffix.filter(is_site_wide), prefix.filter(is_site_wide)) {
            (Some((suffix, count)), prefix) if prefix.is_none_or(|(_, rival)| count >= rival) => {
                Some(Self::Suffix(suffix))
            }
            (_, prefix) => prefix.map(|(prefix, _)| Self::Prefix(prefix)),
        }
    }

    fn strip(self, title: &str) -> Option<&str> {
        match self {
            Self::Prefix(prefix) => title.strip_prefix(prefix),
            Self::Suffix(suffix) => title.strip_suffix(suffix),
        }
    }

    fn name(self) -> &'a str {
        let (Self::Prefix(affix) | Self::Suffix(affix)) = self;
        affix.trim_matches(|character: char| !character.is_alphanumeric())
    }
}

/// The longest of the commonest texts, with its count.
fn commonest<'a>(texts: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    tally(texts).into_iter().max_by_key(|&(text, count)| (count, text.len(), Reverse(text)))
}

fn tally<T: std::hash::Hash + Eq>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::default();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Such as `wiki:syntax`, `getting-started` or nothing at all.
fn is_slug(title: &str) -> bool {
    title.bytes().all(|byte| byte.is_ascii_graphic())
        && (title.contains(['_', ':']) || !title.contains(char::is_uppercase))
}

/// One line with no control characters, cut with an ellipsis if it is too long.
pub(super) fn shorten(text: &str, max_chars: usize) -> String {
    // The bidirectional overrides can make a title read as something else.
    let is_hidden =
        |character: char| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").replace(is_hidden, "");
    if let Some((cut, _)) =
        line.char_indices().nth(max_chars - 1).filter(|_| line.chars().count() > max_chars)
    {
        line.truncate(cut);
        line.push('\u{2026}');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each page is its title, then its headings, separated by `#`.
    fn texts(pages: &[&str]) -> Vec<String> {
        let content = |page: &&str| {
            let mut parts = page.split('#').map(String::from);
            Content { title: parts.next().unwrap(), headings: parts.collect(), ..Content::default() }
        };
        link_texts(&pages.iter().map(content).collect::<Vec<_>>().iter().collect::<Vec<_>>())
    }

    #[test]
    fn the_site_name_goes_and_a_series_name_stays() {
        let blog = ["Brew - part 1 - Acme Blog", "Brew - part 2 - Acme Blog", "Acme Blog"];
        assert_eq!(texts(&blog), ["Brew - part 1", "Brew - part 2", "Acme Blog"]);
        assert_eq!(texts(&["Acme | Tea", "Acme | Pots - Large"]), ["Tea", "Pots - Large"]);
        assert_eq!(texts(&["Tea | Docs | Acme", "Pots | Docs | Acme"]), ["Tea", "Pots"]);
        assert_eq!(texts(&["2.6. Joins", "Tea - Green", "Pots"]), ["2.6. Joins", "Tea - Green", "Pots"]);
    }

    #[test]
    fn a_heading_replaces_a_slug_or_a_shared_title() {
        let wiki =
            ["wiki:syntax [Acme Wiki]#Acme Wiki#Formatting Syntax", "start [Acme Wiki]#Acme Wiki#Home"];
        assert_eq!(texts(&wiki), ["Formatting Syntax", "Home"]);
        assert_eq!(texts(&["Acme#Logo#Tea", "Acme#Logo#Pots", "Acme#Logo"]), ["Tea", "Pots", "Acme"]);
    }

    #[test]
    fn text_is_one_short_visible_line() {
        assert_eq!(shorten(" a\r\n\u{1b}b\u{202e}c ", 10), "a bc");
        assert_eq!(shorten("\u{e9}\u{e9}\u{e9}\u{e9}", 3), "\u{e9}\u{e9}\u{2026}");
    }
}
