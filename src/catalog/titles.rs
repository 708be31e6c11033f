//! Link text as a person would write it, learned from all of a site's titles together.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Edition;
use super::kinds::Subject;
use crate::identity::folders::folders;

pub(super) const SEPARATORS: [&str; 13] = [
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
/// Fewer titles with one ending are no section.
const MIN_SECTION_PAGES: usize = 3;

/// The link text of each page, empty if it has none.
pub(super) fn link_texts(pages: &[Subject]) -> Vec<String> {
    let mut by_edition: HashMap<&Edition, Vec<&str>> = HashMap::default();
    for page in pages {
        by_edition.entry(page.edition).or_default().push(&page.content.title);
    }
    let site_wide = Affix::learn(&pages.iter().map(|page| &*page.content.title).collect::<Vec<_>>());
    let affixes: HashMap<_, _> =
        by_edition.iter().map(|(edition, titles)| (*edition, Affix::learn(titles))).collect();
    let mut titles: Vec<&str> = Vec::with_capacity(pages.len());
    for page in pages {
        let title = &page.content.title;
        let known = [affixes[&**page.edition], site_wide];
        titles.push(known.iter().flatten().find_map(|affix| affix.strip(title)).unwrap_or(title));
    }
    let titles = without_section_names(pages, &titles);
    let title_counts = tally(titles.iter().zip(pages).map(|(title, page)| (title, page.edition)));
    let heading_counts = tally(
        pages.iter().flat_map(|page| page.content.headings.iter().map(|heading| (heading, page.edition))),
    );
    let choose = |(title, page): (&&str, &Subject)| {
        // A heading that other pages have too is the site's name or logo.
        let heading = page.content.headings.iter().find(|heading| {
            heading_counts[&(*heading, page.edition)] == 1
                && Some(heading.as_str()) != site_wide.map(Affix::name)
        });
        let is_poor = is_slug(title) || title_counts[&(title, page.edition)] > 1;
        shorten(heading.filter(|_| is_poor).map_or(title, |heading| heading), MAX_TEXT_CHARS)
    };
    titles.iter().zip(pages).map(choose).collect()
}

/// Cuts an ending that most titles in a folder share, or that several share and their headings lack.
fn without_section_names<'a>(pages: &[Subject], titles: &[&'a str]) -> Vec<&'a str> {
    let folders = folders(&pages.iter().map(|page| page.page.as_str()).collect::<Vec<_>>());
    let folder_sizes = tally(folders.iter());
    let endings = || {
        titles
            .iter()
            .zip(&folders)
            .flat_map(|(title, folder)| suffixes(title).map(move |ending| (folder, ending)))
    };
    let in_folder = tally(endings());
    let in_site = tally(endings().map(|(_, ending)| ending));
    let cut = |index: usize| -> &'a str {
        let title = titles[index];
        let folder = &folders[index];
        let is_section_name = |ending: &&str| {
            let shared = in_folder[&(folder, *ending)];
            let is_heading = |heading: &String| title.strip_suffix(ending) == Some(heading);
            shared >= MIN_SECTION_PAGES && shared * 2 > folder_sizes[folder]
                || in_site[ending] >= MIN_SECTION_PAGES
                    && pages[index].content.headings.iter().any(is_heading)
        };
        let longest = suffixes(title)
            .filter(is_section_name)
            .map(str::len)
            .filter(|&length| length < title.len())
            .max();
        &title[..title.len() - longest.unwrap_or(0)]
    };
    let short: Vec<&str> = (0..titles.len()).map(cut).collect();
    // Where two sections have a page of one name, the ending is what tells them apart.
    let counts = tally(short.iter().zip(pages).map(|(title, page)| (title, page.edition)));
    let is_distinct = |index: usize| counts[&(&short[index], pages[index].edition)] == 1;
    (0..titles.len()).map(|index| if is_distinct(index) { short[index] } else { titles[index] }).collect()
}

/// Each separator of a title, with all that follows it.
fn suffixes(title: &str) -> impl Iterator<Item = &str> {
    cuts(title).map(|(at, _)| &title[at..])
}

/// Each separator of a title, with its offset. One pass over the title is much faster than one for each separator.
fn cuts(title: &str) -> impl Iterator<Item = (usize, &str)> {
    let starts = title.match_indices([' ', ':', '\u{ff5c}']).map(|(at, _)| at);
    starts.filter_map(|at| {
        Some((at, *SEPARATORS.iter().find(|&separator| title[at..].starts_with(separator))?))
    })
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
        let suffixes = titles.iter().flat_map(|title| suffixes(title));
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

/// One line with no control characters, cut after a word with an ellipsis if it is too long.
pub(super) fn shorten(text: &str, max_chars: usize) -> String {
    // The bidirectional overrides can make a title read as something else.
    let is_hidden =
        |character: char| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").replace(is_hidden, "");
    if let Some((cut, _)) =
        line.char_indices().nth(max_chars - 1).filter(|_| line.chars().count() > max_chars)
    {
        // Some languages have no spaces, and an address may be as long as a line.
        let word_end = line[..line.ceil_char_boundary(cut + 1)].rfind(' ').filter(|end| cut - end < 40);
        line.truncate(word_end.map_or(cut, |end| line[..end].trim_end_matches([',', ';', ':', '.']).len()));
        line.push('\u{2026}');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::survey::Content;
    use crate::identity::page::Page;

    /// Each page is its title, then its headings, separated by `#`. It may start with its folder and `@`.
    fn texts(pages: &[&str]) -> Vec<String> {
        let read = |(text, number): (&&str, u32)| {
            let (folder, text) = text.split_once('@').unwrap_or(("", text));
            let mut parts = text.split('#').map(String::from);
            let content =
                Content { title: parts.next().unwrap(), headings: parts.collect(), ..Content::default() };
            (format!("{folder}/{number}").parse().unwrap(), content)
        };
        let pages: Vec<(Page, Content)> = pages.iter().zip(0..).map(read).collect();
        let edition = &Default::default();
        link_texts(
            &pages.iter().map(|(page, content)| Subject { page, content, edition }).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn a_section_name_goes_unless_it_tells_two_pages_apart() {
        let guides = ["/g@Tea | Guides | Acme", "/g@Pots | Guides | Acme", "/g@Start | Guides | Acme"];
        let news = ["Open - News | Acme#Open", "Shut - News | Acme#Shut", "Start - News | Acme#Start"];
        let others = ["Tea - Green | Acme", "Map | Acme", "Jobs | Acme", "Help | Acme"];
        let expected = ["Tea", "Pots", "Start | Guides", "Open", "Shut", "Start - News", "Tea - Green"];
        assert_eq!(texts(&[&guides[..], &news, &others].concat())[..7], expected);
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
