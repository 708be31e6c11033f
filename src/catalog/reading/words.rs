//! Turns text in any script into the terms by which pages are compared.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use frostem::Stemmer;
use unicode_segmentation::UnicodeSegmentation;

use crate::catalog::body::{Term, TermCount, Terms};
use crate::catalog::titles::SEPARATORS;
use crate::identity::page::{Page, hex_byte};

/// Keeping more of a long page's terms does not relate it better.
const MAX_TERMS: usize = 400;
const MAX_WORD_BYTES: usize = 64;
const MAX_NAMES: usize = 12;

pub(in crate::catalog) struct Analyser {
    stemmer: Option<Stemmer>,
    stop_words: HashSet<&'static str>,
}

impl Analyser {
    /// English is assumed for a page that names no language. Its rules leave other scripts as they are.
    pub fn new(language: Option<&str>) -> Self {
        let primary = language.and_then(|language| language.split('-').next()).unwrap_or("en");
        let primary = if matches!(primary, "nb" | "nn") { "no" } else { primary };
        Self {
            stemmer: Stemmer::try_from_name(primary).ok(),
            stop_words: stop_words::lookup(primary).unwrap_or_default().iter().copied().collect(),
        }
    }

    /// `text` is the page's own content.
    pub fn terms(&self, page: &Page, title: &str, text: &str) -> Terms {
        let name = name_in_address(page);
        let distinct = |text: &str| self.count(text).into_iter().map(TermCount::term).collect();
        let subject =
            SEPARATORS.iter().fold(title, |rest, separator| rest.split(separator).next().unwrap_or(rest));
        let mut names: Vec<Term> =
            subject.split(',').chain([&*name]).filter_map(|name| self.only_term(name)).collect();
        names.sort_unstable();
        names.dedup();
        names.truncate(MAX_NAMES);
        Terms {
            text: self.count(&format!("{title} {text}")),
            title: distinct(title),
            address: distinct(&name),
            names,
        }
    }

    /// The commonest terms, and of equally common ones the earliest.
    fn count(&self, text: &str) -> Vec<TermCount> {
        let mut words: indexmap::IndexMap<&str, u32, foldhash::fast::RandomState> = Default::default();
        split(text, |word| *words.entry(word).or_default() += 1);
        let mut places: HashMap<Term, usize> = HashMap::default();
        let mut counts: Vec<(Term, u32)> = Vec::new();
        for (word, count) in words {
            if let Some(term) = self.term(word) {
                let place = *places.entry(term).or_insert(counts.len());
                if place == counts.len() {
                    counts.push((term, 0));
                }
                counts[place].1 += count;
            }
        }
        counts.sort_by_key(|&(_, count)| Reverse(count));
        counts.iter().take(MAX_TERMS).map(|&(term, count)| TermCount::new(term, count)).collect()
    }

    fn term(&self, word: &str) -> Option<Term> {
        let is_short_number = word.len() < 3 && word.bytes().all(|byte| byte.is_ascii_digit());
        let word = word.to_lowercase();
        if is_short_number || !(2..=MAX_WORD_BYTES).contains(&word.len()) || self.stop_words.contains(&*word)
        {
            return None;
        }
        Some(Term::of(&self.stemmer.map_or((&word).into(), |stemmer| stemmer.stem(&word))))
    }

    /// The term of a text that is one word, such as `Kettles` or `pthread_create`.
    fn only_term(&self, text: &str) -> Option<Term> {
        let mut words = text.unicode_words();
        self.term(words.next().filter(|_| words.next().is_none())?.trim_matches('_'))
    }
}

/// Gives each word, and each part of one like `os.path`. In a script that has no spaces, it gives
/// each pair of characters, and each ideograph.
fn split<'a>(text: &'a str, mut take: impl FnMut(&'a str)) {
    let mut last_unspaced = 0..0;
    for (start, word) in text.unicode_word_indices() {
        if !word.starts_with(is_unspaced) {
            take(word.trim_matches('_'));
            if word.trim_matches('_').contains(JOINERS) {
                word.split(JOINERS).for_each(&mut take);
                // Version 1.75.2 has to do with version 1.75.
                if let Some((end, _)) = word.match_indices('.').nth(1) {
                    take(&word[..end]);
                }
            }
            continue;
        }
        for (offset, character) in word.grapheme_indices(true) {
            let own = start + offset..start + offset + character.len();
            if character.starts_with(is_ideograph) {
                take(character);
            }
            if !last_unspaced.is_empty() && last_unspaced.end == own.start {
                take(&text[last_unspaced.start..own.end]);
            }
            last_unspaced = own;
        }
    }
}

const JOINERS: [char; 5] = ['_', '.', ':', '\'', '’'];

fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces, and Korean joins endings to its words.
fn is_unspaced(character: char) -> bool {
    is_ideograph(character)
        || matches!(character,
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
}

/// `green-tea` for `/shop/green-tea/`, `/green-tea.html` or `/wiki.php?id=green-tea`.
fn name_in_address(page: &Page) -> String {
    let value = page.parameters().next().map(|parameter| parameter.rsplit('=').next().unwrap_or(parameter));
    let file = || page.path().rsplit('/').find(|part| !part.is_empty() && !part.starts_with("index."));
    let mut name = value.or_else(file).unwrap_or_default();
    // An ending is a file type, or the section of a manual page.
    while let Some((stem, ending)) = name.rsplit_once('.')
        && (matches!(ending, "html" | "htm" | "php" | "aspx")
            || ending.starts_with(|first: char| first.is_ascii_digit()))
    {
        name = stem;
    }
    let mut pieces = name.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        bytes.extend(hex_byte(piece.as_bytes()));
        bytes.extend(piece.bytes().skip(2));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
