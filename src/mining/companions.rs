//! The pages most often read together with each page.
//!
//! WUL-mine gives no rule for pages that are only ever read together, nor for a page without the
//! pages that always accompany it. Both are the norm on a new or small site.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::context::Context;
use crate::lists::Lists;
use crate::model::Share;

const PER_PAGE: usize = 24;
/// Longer sessions say little about any pair, and their pairs are too many to count.
const MAX_SESSION_PAGES: usize = 500;

/// For each frequent page, its companions and the sessions that they share, the best first.
pub fn find(context: &Context, min_count: u32, min_confidence: Share) -> Lists<(u32, u32)> {
    let (rows, pages) = (context.frequent_rows(min_count), context.frequent_pages(min_count));
    let rows_of_page = rows.transposed(pages);
    let companions_of = |shared: &mut Vec<u32>, page: usize| {
        let mut others = Vec::new();
        for &row in rows_of_page[page].iter().filter(|&&row| rows[row as usize].len() <= MAX_SESSION_PAGES) {
            for &other in rows[row as usize].iter().filter(|&&other| other as usize != page) {
                if shared[other as usize] == 0 {
                    others.push(other);
                }
                shared[other as usize] += context.weights[row as usize];
            }
        }
        let needed = min_count.max(min_confidence.of(context.supports[page]));
        let counted = others.into_iter().map(|other| (other, std::mem::take(&mut shared[other as usize])));
        let mut best: Vec<_> = counted.filter(|&(_, count)| count >= needed).collect();
        best.sort_unstable_by_key(|&(other, count)| (Reverse(count), other));
        best.truncate(PER_PAGE);
        best
    };
    let lists: Vec<_> = (0..pages).into_par_iter().map_init(|| vec![0; pages], companions_of).collect();
    lists.into_iter().collect()
}
