//! Which pages use the same rare words.

use crate::base::lists::Lists;

/// A commoner word says little, and would make the work grow with the square of the site.
const MAX_PAGES_PER_WORD: usize = 40;

/// Each page's rarer words as a vector of length 1, and the pages that have each word.
pub struct Vocabulary {
    words: Lists<(u32, f32)>,
    pages: Lists<(u32, f32)>,
}

impl Vocabulary {
    pub fn new(texts: &Lists) -> Self {
        let mut uses = indexmap::IndexMap::<u32, usize, foldhash::fast::RandomState>::default();
        texts.items().iter().for_each(|&word| *uses.entry(word).or_default() += 1);
        let most = MAX_PAGES_PER_WORD.min(texts.len().div_ceil(2));
        let vector = |text: &[u32]| {
            let weigh = |(word, place): (&u32, u16)| {
                let (number, _, &uses) = uses.get_full(word).filter(|(.., uses)| **uses <= most)?;
                Some((number as u32, (texts.len() as f32 / uses as f32).ln() / f32::from(place + 8).sqrt()))
            };
            let weights: Vec<(u32, f32)> = text.iter().zip(0..).filter_map(weigh).collect();
            let length =
                weights.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            weights.into_iter().map(move |(word, weight)| (word, weight / length))
        };
        let words: Lists<(u32, f32)> = texts.iter().map(vector).collect();
        let pairs = words
            .iter()
            .zip(0..)
            .flat_map(|(words, page)| words.iter().map(move |&(word, weight)| (word, (page, weight))));
        Self { pages: Lists::grouped(uses.len(), pairs), words }
    }

    /// Parts that add up to the cosine between `page` and each other page.
    pub fn likeness(&self, page: usize) -> impl Iterator<Item = (u32, f32)> {
        self.words[page].iter().flat_map(|&(word, own)| {
            self.pages[word as usize].iter().map(move |&(other, weight)| (other, own * weight))
        })
    }
}
