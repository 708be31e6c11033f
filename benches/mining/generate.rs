//! Seeded inputs for the mining benchmark.

use std::io::{BufWriter, Write};

use fastrand::Rng;

pub const PAGES: usize = 100_000;
/// Visits under way at any moment.
const CONCURRENT: usize = 2000;

/// A few pages are very popular, and most are rare.
fn popular_page(random: &mut Rng) -> usize {
    (PAGES as f64).powf(random.f64()) as usize - 1
}

/// Mostly a page close by, and sometimes a popular one.
fn next_page(page: usize, random: &mut Rng) -> usize {
    if random.f32() < 0.8 {
        (page + 1 + random.usize(..8) * random.usize(..3)) % PAGES
    } else {
        popular_page(random)
    }
}

/// A Combined log over 30 days. Nine lines in ten are page views, in visits of five pages on average.
pub fn log(lines: usize, out: impl Write) {
    let (mut random, mut out) = (Rng::with_seed(1), BufWriter::with_capacity(1 << 20, out));
    let mut visits: Vec<(u32, usize)> = (0..CONCURRENT.min(lines / 20_000 + 1))
        .map(|_| (random.u32(..), popular_page(&mut random)))
        .collect();
    for line in 0..lines {
        let turn = random.usize(..visits.len());
        let (visitor, page) = &mut visits[turn];
        let ([a, b, c, d], second) = (visitor.to_be_bytes(), line * 30 * 86_400 / lines);
        let (day, hour, minute, second) =
            (1 + second / 86_400, second / 3600 % 24, second / 60 % 60, second % 60);
        let is_page = random.u8(..10) > 0;
        let ending = if is_page { "html" } else { "png" };
        write!(
            out,
            "{}.{b}.{c}.{d} - - [{day:02}/Mar/2026:{hour:02}:{minute:02}:{second:02} +0000] ",
            11 + a % 100
        )
        .unwrap();
        write!(
            out,
            "\"GET /section-{}/article-{page}.{ending} HTTP/1.1\" 200 {} \"https://example.com/\" ",
            *page / 50,
            4000 + *page % 9000
        )
        .unwrap();
        writeln!(out, "\"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36\"", 100 + d % 50).unwrap();
        match (is_page, random.u8(..5)) {
            (false, _) => {}
            (true, 0) => (*visitor, *page) = (random.u32(..), popular_page(&mut random)),
            (true, _) => *page = next_page(*page, &mut random),
        }
    }
}

/// Visits that start anywhere, so that every page has history.
pub fn even_sessions(count: usize) -> String {
    let mut random = Rng::with_seed(1);
    let mut visit = || {
        let (first, length) = (random.usize(..PAGES), random.usize(2..12));
        let pages =
            std::iter::successors(Some(first), |&page| Some(next_page(page, &mut random))).take(length);
        pages.map(|page| format!("/section-{}/{page} ", page / 50)).collect::<String>() + "\n"
    };
    (0..count).map(|_| visit()).collect()
}

/// 25,000 visits of 30 pages, in which each of 25 shared pages occurs nine times in ten.
pub fn dense_sessions() -> String {
    let mut random = Rng::with_seed(1);
    let mut page = |place: usize| {
        format!("/{} ", if place < 25 && random.u8(..10) > 0 { place } else { random.usize(25..5000) })
    };
    (0..25_000).map(|_| (0..30).map(&mut page).collect::<String>() + "\n").collect()
}
