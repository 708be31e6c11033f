//! The time and memory of each step from a fetched page to a panel's links, on a generated site of
//! 100,000 pages. docs/performance.md gives the method.
//!
//! `cargo bench --bench links --features bench`

use std::fmt::Write;
use std::time::{Duration, Instant};

use awars::bench::Steps;
use fastrand::Rng;

const PAGES: usize = 100_000;
const PAGES_PER_SUBJECT: usize = 50;
const WORDS: usize = 2_000_000;
const WORDS_PER_SUBJECT: usize = 500;
const VISITS: usize = 500_000;
const EDITS: usize = 21;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A number below `count`. The first few are very common, and most are rare, as words and pages are.
fn skewed(count: usize, random: &mut Rng) -> usize {
    (count as f64).powf(random.f64()) as usize - 1
}

fn address(page: usize) -> String {
    format!("/section-{}/article-{page}", page / PAGES_PER_SUBJECT)
}

/// Mostly a page on the same subject, and sometimes a popular one.
fn another_page(page: usize, random: &mut Rng) -> usize {
    if random.f32() < 0.8 {
        (page + 1 + skewed(PAGES_PER_SUBJECT, random)) % PAGES
    } else {
        skewed(PAGES, random)
    }
}

/// A quarter of the words belong to the page's subject.
fn words(count: usize, page: usize, random: &mut Rng) -> String {
    let mut text = String::new();
    for _ in 0..count {
        let of_subject =
            (page / PAGES_PER_SUBJECT * 7919 + skewed(WORDS_PER_SUBJECT, random) * 104_729) % WORDS;
        let mut word = 700 + if random.u8(..4) == 0 { of_subject } else { skewed(WORDS, random) };
        while word > 0 {
            text.push(char::from(b'a' + (word % 26) as u8));
            word /= 26;
        }
        text.push(' ');
    }
    text
}

/// From 200 to 2,200 words, with a link in each paragraph, a menu and paging.
fn html(page: usize, random: &mut Rng) -> String {
    let title = words(5, page, random);
    let mut html = format!("<html lang=en><title>{title}| Site</title><nav>");
    for entry in 0..20 {
        write!(html, "<a href={}>Menu</a>", address(entry * 1000)).unwrap();
    }
    write!(html, "</nav><main><h1>{title}</h1>").unwrap();
    for _ in 0..random.usize(4..=44) {
        let link = address(another_page(page, random));
        write!(html, "<p>{}<a href={link}>more</a></p>", words(50, page, random)).unwrap();
    }
    html + &format!("</main><a rel=next href={}>Next</a>", address((page + 1) % PAGES))
}

fn visit(random: &mut Rng) -> Vec<String> {
    let first = random.usize(..PAGES);
    let length = random.usize(2..12);
    std::iter::successors(Some(first), |&page| Some(another_page(page, random)))
        .take(length)
        .map(address)
        .collect()
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim().into()
}

fn main() {
    let random = &mut Rng::with_seed(1);
    let mut steps = Steps::default();
    let mut reading = Duration::ZERO;
    for page in 0..PAGES {
        let html = html(page, random);
        reading += timed(|| steps.read_page(&address(page), &html));
    }
    println!("reading one page: {:.0?}, and all take {}", reading / PAGES as u32, peak_memory());
    println!("making the catalog: {:.2?}", timed(|| steps.make_catalog()));
    println!("relating all pages: {:.1?}, to a peak of {}", timed(|| steps.relate()), peak_memory());

    let model = awars::Model::from_visits((0..VISITS).map(|_| visit(random))).unwrap();
    steps.join_model(Some(model));
    let mut edits = [const { Vec::new() }; 3];
    for _ in 0..EDITS {
        let page = random.usize(..PAGES);
        steps.read_page(&address(page), &html(page, random));
        edits[0].push(timed(|| steps.make_catalog()));
        edits[1].push(timed(|| steps.relate()));
        edits[2].push(timed(|| steps.join_model(None)));
    }
    for (step, mut times) in ["making the catalog", "relating", "joining the model"].into_iter().zip(edits) {
        times.sort();
        println!("after one edit, {step}: median {:.1?}, longest {:.1?}", times[EDITS / 2], times[EDITS - 1]);
    }

    let mut times = Vec::new();
    let mut links = 0;
    for visit in (0..20_000).map(|_| visit(random)) {
        for end in 1..=visit.len() {
            times.push(timed(|| links += steps.choose_links(&visit[..end])));
        }
    }
    times.sort();
    let links = links as f32 / times.len() as f32;
    println!(
        "choosing {links:.1} links: median {:.1?}, p99 {:.1?}",
        times[times.len() / 2],
        times[times.len() * 99 / 100]
    );
}
