//! The words of a page, kept as digests.

use foldhash::HashMap;

const KEYWORDS: usize = 48;

/// The digest of each word of three bytes or more, in any case.
pub fn words(text: &str) -> impl Iterator<Item = u32> {
    text.split(|character: char| !character.is_alphabetic())
        .filter(|word| word.len() > 2)
        .map(|word| crc32fast::hash(word.to_lowercase().as_bytes()))
}

/// The words that a text uses most, the commonest first. Words that every page uses are among them,
/// and are told apart once all pages are known.
pub fn keywords(prose: &str) -> Vec<u32> {
    let mut counts: HashMap<u32, u32> = HashMap::default();
    for word in words(prose) {
        *counts.entry(word).or_default() += 1;
    }
    let mut counts: Vec<(u32, u32)> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
    counts.iter().take(KEYWORDS).map(|&(word, _)| word).collect()
}
