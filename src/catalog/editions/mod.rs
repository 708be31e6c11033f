//! Finds the versions and translations of a site, also where only its addresses tell them apart.
//!
//! A part of an address, such as the folder `3.11`, marks an edition if the pages under it have twins:
//! pages whose addresses differ in that part alone.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::survey::Content;
use crate::identity::language::{language_named, written_language};
use crate::identity::page::{Page, PageKey};

/// Only the first few folders of an address are looked at.
const MAX_DEPTH: usize = 4;
/// A folder with no telling name needs this many twins of the same title.
const MIN_COPIES: usize = 5;
/// The place of the `de` in `tea.de.html`.
const IN_FILE_NAME: &str = ".";
const PARAMETERS: [&str; 7] = ["lang", "language", "locale", "hl", "version", "ver", "release"];
/// Unlike `it` or `hr`, these are hardly ever the name of anything but a language.
const PLAIN_LANGUAGES: [&str; 8] = ["en", "de", "fr", "es", "pt", "ja", "ko", "zh"];
/// The first few are the ones to prefer, in order.
const VERSION_NAMES: [&str; 10] =
    ["stable", "current", "latest", "dev", "devel", "next", "main", "master", "nightly", "beta"];
const RELEASED_VERSION_NAMES: usize = 3;

/// The language and version that a page belongs to.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Edition {
    pub language: Option<String>,
    choices: Vec<Choice>,
}

/// One of several alternatives that stand in the same place in the site's addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Choice {
    /// The folder that holds the alternatives, or their parameter's name.
    place: String,
    /// It is empty for the alternative that has no mark in its addresses.
    name: String,
    /// A reader who has not chosen may be sent to it.
    is_default: bool,
}

impl Edition {
    /// Whether a reader of this edition may be sent to a page of the other.
    pub fn admits(&self, other: &Self) -> bool {
        let suits = |theirs: &Choice| {
            self.choice_at(&theirs.place).map_or(theirs.is_default, |own| own.name == theirs.name)
        };
        std::ptr::eq(self, other)
            || self.language.as_ref().zip(other.language.as_ref()).is_none_or(|(own, theirs)| own == theirs)
                && other.choices.iter().all(suits)
    }

    /// Whether a page of this edition stays a page of its own, although it calls one of the other its
    /// canonical page. Old manuals do that for search engines, whereas a print view really is the same page.
    pub(super) fn is_apart_from(&self, canonical: &Self) -> bool {
        self.choices.iter().any(|own| {
            canonical.choice_at(&own.place).is_some_and(|theirs| {
                theirs.name != own.name && (!theirs.name.is_empty() || Form::of(&own.name) != Form::Other)
            })
        })
    }

    /// Such as `de` and `3.11`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let marks = self.choices.iter().map(|choice| &*choice.name).filter(|name| !name.is_empty());
        let is_told = marks.clone().any(|name| language_named(name).is_some());
        self.language.as_deref().filter(|_| !is_told).into_iter().chain(marks)
    }

    fn choice_at(&self, place: &str) -> Option<&Choice> {
        self.choices.iter().find(|choice| choice.place == place)
    }
}

/// The edition of each page. Pages of one edition share it.
pub(super) fn editions(pages: &[(&Page, &Content)]) -> Vec<Arc<Edition>> {
    let places = find_places(pages);
    let named_by_others: HashMap<PageKey, &str> = pages
        .iter()
        .flat_map(|(_, content)| &content.translations)
        .map(|translation| (translation.page, &*translation.tag))
        .collect();
    let mut known: HashSet<Arc<Edition>> = HashSet::default();
    let edition = |&(page, content): &(&Page, &Content)| {
        let mut choices: Vec<Choice> =
            possible_places(page).filter_map(|place| places.get(place)?.choose(place, page)).collect();
        let own_tag = content.translations.iter().find(|translation| translation.page == page.key());
        let language = named_by_others
            .get(&page.key())
            .filter(|_| own_tag.is_none())
            .and_then(|tag| written_language(tag));
        let language = language.or(content.language.clone());
        let language = language.or_else(|| choices.iter().find_map(|choice| language_named(&choice.name)));
        // Beside translations, a page that tells no language at all is in the original one.
        if language.is_none() {
            let has_languages = |place: &&str| places.get(place).is_some_and(Alternatives::are_languages);
            let place = possible_places(page).find(has_languages);
            let place = place.filter(|&place| choices.iter().all(|choice| choice.place != place));
            choices.extend(place.map(|place| Choice {
                place: place.into(),
                name: String::new(),
                is_default: true,
            }));
        }
        if let Some(regional) = own_tag.filter(|own| Some(&own.tag) != language.as_ref()) {
            choices.push(Choice { place: "hreflang".into(), name: regional.tag.clone(), is_default: true });
        }
        let edition = Edition { language, choices };
        known.get(&edition).cloned().unwrap_or_else(|| {
            let edition = Arc::new(edition);
            known.insert(edition.clone());
            edition
        })
    };
    pages.iter().map(edition).collect()
}

/// What a name looks like.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Language,
    Version,
    Other,
}

impl Form {
    fn of(name: &str) -> Self {
        let is_number = name.contains(['v', '.']) && version_number(name).is_some();
        if is_number || VERSION_NAMES.contains(&name) {
            Self::Version
        } else if language_named(name).is_some() {
            Self::Language
        } else {
            Self::Other
        }
    }
}

/// The numbers of `15`, `v2`, `3.11` or `4.x`.
fn version_number(name: &str) -> Option<Vec<u32>> {
    name.strip_prefix('v')
        .unwrap_or(name)
        .trim_end_matches(".x")
        .split('.')
        .map(|part| part.parse().ok())
        .collect()
}

/// A part of an address that may name an edition.
struct Mark<'a> {
    place: &'a str,
    name: &'a str,
    /// What stands before and after it, which together are the address without it.
    around: [&'a str; 2],
}

/// Every place in which the page could have a mark, or lack one.
fn possible_places(page: &Page) -> impl Iterator<Item = &str> {
    let folders = page.path().match_indices('/').take(MAX_DEPTH).map(|(at, _)| &page.path()[..=at]);
    folders.chain([IN_FILE_NAME]).chain(PARAMETERS)
}

fn marks(page: &Page) -> Vec<Mark<'_>> {
    let address = page.as_str();
    let path = page.path();
    let mut marks = Vec::new();
    let mut add = |place, name, cut: std::ops::Range<usize>| {
        marks.push(Mark { place, name, around: [&address[..cut.start], &address[cut.end..]] });
    };
    let mut start = 1;
    for folder in path[1..].split_inclusive('/').take(MAX_DEPTH) {
        if let Some(name) = folder.strip_suffix('/') {
            add(&path[..start], name, start..start + folder.len());
        }
        start += folder.len();
    }
    if let Some((stem, _)) = path.rsplit_once('.')
        && let Some((before, name)) = stem.rsplit_once('.')
        && Form::of(name) == Form::Language
    {
        add(IN_FILE_NAME, name, before.len()..stem.len());
    }
    let mut start = path.len();
    for parameter in page.parameters() {
        let end = start + 1 + parameter.len();
        if let Some((place, name)) = parameter.split_once('=').filter(|(place, _)| PARAMETERS.contains(place))
        {
            add(place, name, if end == address.len() { start..end } else { start + 1..end + 1 });
        }
        start = end;
    }
    marks
}

/// The pages with one mark.
#[derive(Default)]
struct Twins {
    pages: usize,
    twins: usize,
    /// Twins with the same title, apart from any version in it.
    copies: usize,
    /// Twins whose address lacks the mark.
    unmarked: usize,
}

/// The names of the editions in one place, each with whether it is a default.
struct Alternatives<'a> {
    names: BTreeMap<&'a str, bool>,
}

impl Alternatives<'_> {
    fn are_languages(&self) -> bool {
        self.names.keys().any(|name| Form::of(name) == Form::Language)
    }

    fn choose(&self, place: &str, page: &Page) -> Option<Choice> {
        let marked = marks(page).into_iter().find(|mark| mark.place == place).map(|mark| mark.name);
        let (name, &is_default) =
            marked.and_then(|name| self.names.get_key_value(name)).or(self.names.get_key_value(""))?;
        Some(Choice { place: place.into(), name: (*name).into(), is_default })
    }
}

fn find_places<'a>(pages: &[(&'a Page, &'a Content)]) -> BTreeMap<&'a str, Alternatives<'a>> {
    let mut by_place: BTreeMap<&str, Vec<(&str, Twins)>> = BTreeMap::new();
    for ((place, name), twins) in count_twins(pages) {
        by_place.entry(place).or_default().push((name, twins));
    }
    by_place.into_iter().filter_map(|(place, candidates)| Some((place, alternatives(&candidates)?))).collect()
}

fn count_twins<'a>(pages: &[(&'a Page, &'a Content)]) -> HashMap<(&'a str, &'a str), Twins> {
    let by_key: HashMap<PageKey, &Content> =
        pages.iter().map(|&(page, content)| (page.key(), content)).collect();
    let marked =
        pages.iter().flat_map(|&(page, content)| marks(page).into_iter().map(move |mark| (mark, content)));
    // Any two folders have an index, so that is no twin.
    let marked: Vec<(Mark, &Content)> = marked
        .filter(|(mark, _)| !mark.place.starts_with('/') || !matches!(mark.around[1], "" | "index.html"))
        .collect();
    let mut by_address: HashMap<[&str; 2], usize> = HashMap::default();
    for (mark, _) in &marked {
        *by_address.entry(mark.around).or_default() += 1;
    }
    let mut by_title: HashMap<([&str; 2], u64), usize> = HashMap::default();
    for (mark, content) in marked.iter().filter(|(mark, _)| by_address[&mark.around] > 1) {
        *by_title.entry((mark.around, title_digest(content, mark.name))).or_default() += 1;
    }
    let mut counts: HashMap<(&str, &str), Twins> = HashMap::default();
    for (mark, content) in &marked {
        let unmarked = by_key.get(&PageKey::of(&mark.around.concat()));
        let twins = counts.entry((mark.place, mark.name)).or_default();
        twins.pages += 1;
        if by_address[&mark.around] > 1 || unmarked.is_some() {
            let title = title_digest(content, mark.name);
            let is_copy = by_title.get(&(mark.around, title)).is_some_and(|&count| count > 1)
                || unmarked.is_some_and(|twin| title_digest(twin, mark.name) == title);
            twins.twins += 1;
            twins.copies += usize::from(is_copy);
            twins.unmarked += usize::from(unmarked.is_some());
        }
    }
    counts
}

/// A digest of the title's words, less the edition's name and any version.
fn title_digest(content: &Content, name: &str) -> u64 {
    let is_version =
        |word: &str| word.contains('.') && word.contains(|character: char| character.is_ascii_digit());
    let mut hasher = FixedState::default().build_hasher();
    let is_separator = |character: char| !character.is_alphanumeric() && character != '.';
    for word in content.title.split(is_separator) {
        let mut edition_words = name.split(is_separator).chain(VERSION_NAMES);
        if !word.is_empty()
            && !edition_words.any(|known| word.eq_ignore_ascii_case(known))
            && !is_version(word)
        {
            word.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Those of the marks in one place that name editions, if any do.
fn alternatives<'a>(candidates: &[(&'a str, Twins)]) -> Option<Alternatives<'a>> {
    let of_form =
        |form: Form| candidates.iter().map(|(name, _)| *name).filter(move |name| Form::of(name) == form);
    // While few pages are known, few have twins, and the names must speak for themselves.
    let has_languages = of_form(Form::Language).count() > 1
        && of_form(Form::Language).any(|name| PLAIN_LANGUAGES.contains(&name) || name.len() > 2);
    let has_versions = of_form(Form::Version).count() > 1
        && of_form(Form::Version).any(|name| version_number(name).is_some());
    let is_edition = |(name, twins): &&(&str, Twins)| match Form::of(name) {
        Form::Language => has_languages || twins.twins * 2 > twins.pages,
        Form::Version => has_versions || twins.copies > 0 || twins.twins * 2 > twins.pages.max(2),
        Form::Other => twins.copies >= MIN_COPIES && twins.copies * 2 >= twins.pages,
    };
    let editions: Vec<&(&str, Twins)> = candidates.iter().filter(is_edition).collect();
    let has_unmarked = editions.iter().any(|(_, twins)| twins.unmarked * 3 > twins.pages);
    let preference = |&&(name, twins): &&&(&'a str, Twins)| {
        let released = VERSION_NAMES[..RELEASED_VERSION_NAMES].iter().rev().position(|known| known == name);
        (released, version_number(name), twins.pages, *name)
    };
    let best = if has_unmarked { "" } else { editions.iter().max_by_key(preference)?.0 };
    let names = editions.iter().map(|(name, _)| *name).chain(has_unmarked.then_some(""));
    // A reader's language decides among translations.
    Some(Alternatives {
        names: names.map(|name| (name, name == best || Form::of(name) == Form::Language)).collect(),
    })
}

#[cfg(test)]
mod tests;
