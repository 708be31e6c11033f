//! The dashboard, start-up and the commands, with 100,000 pages and a million rules.

use std::time::Instant;

use siphasher::sip::SipHasher13;

use crate::support::{Folder, Origin, Reply, wire};
use crate::{generate, medians};

/// The numbers of the pages that one links to.
fn links(page: usize, pages: usize) -> impl Iterator<Item = usize> {
    (1..20).map(move |step| (page + step * step) % pages)
}

/// The catalog fetches at most 50 pages a second, so its file is written here, in version 1 of its format.
fn catalog(site: &str, pages: &[String]) -> Vec<u8> {
    let (none, now) = (None::<()>, jiff::Timestamp::now().as_second() as u32);
    let keys: Vec<u64> = pages.iter().map(|page| SipHasher13::new().hash(page.as_bytes())).collect();
    let entry = |(number, page): (usize, &String)| {
        let links: Vec<u64> = links(number, keys.len()).map(|other| keys[other]).collect();
        let keywords: Vec<usize> = (1..48).map(|word| (number / word + word * 7919) % 500_000).collect();
        let texts = (format!("Article number {number}"), Vec::<()>::new(), "", none, none, none);
        let content = (texts, [false; 4], none, links, Vec::<()>::new(), keywords);
        (keys[number], page.clone(), true, Some((0u8, content)), [now, now, now + 80_000], 0u8)
    };
    let entries: Vec<_> = pages.iter().enumerate().map(entry).collect();
    let survey = (Some(site), false, Some(""), now + 80_000, Vec::<()>::new(), entries);
    let payload = postcard::to_stdvec(&survey).unwrap();
    [b"awars catalog 1\n", &crc32fast::hash(&payload).to_le_bytes()[..], &payload].concat()
}

fn seconds(mut work: impl FnMut()) -> f64 {
    medians(|| {
        let started = Instant::now();
        work();
        [started.elapsed().as_secs_f64()]
    })[0]
}

pub fn run(_: &Folder) {
    let (folder, origin) = (Folder::new(), Origin::empty());
    folder.write("even", generate::even_sessions(500_000));
    print!("{}", folder.run("mine even --input-format sessions --min-support 4"));
    let pages = (0..generate::PAGES).map(|page| format!("/section-{}/{page}", page / 50));
    let pages: Vec<String> = ["/".into()].into_iter().chain(pages).collect();
    folder.write("awars-data/catalog.awars", catalog("http://site.test/", &pages));
    let config = format!("origin = '{}'\npublic_url = 'http://site.test'\n", origin.url());
    folder.write("proxy.toml", config + "mining.automatic = false");
    // The pages of a version 1 catalog are read again, so the origin must really have them.
    origin.answer("*", move |request| {
        let Some(number) = pages.iter().position(|page| page == request.target()) else {
            return Reply::status(404);
        };
        let links = links(number, pages.len()).map(|other| format!("<li><a href={}>More</a>", pages[other]));
        Reply::page(&format!("Article number {number}"), &links.collect::<String>())
    });
    for command in [
        "recommend /section-1/77",
        "rules",
        "rules --format json",
        "lattice",
        "report",
        "explain /section-1/77",
        "check",
    ] {
        println!("awars {command}: {:.2} s", seconds(|| drop(folder.output(command, b""))));
    }

    let started = Instant::now();
    let proxy = folder.serve("");
    println!("start-up: {:.2} s", started.elapsed().as_secs_f64());
    assert!(proxy.metric("catalog_listed_pages") >= 100_000 && proxy.metric("model_rules") >= 1_000_000);
    println!("peak memory: {} MB", crate::support::process::peak_megabytes(proxy.process.id()).unwrap());
    for target in [
        "/",
        "/pages",
        "/pages?q=number+9&offset=5000",
        "/page?page=/section-1/77",
        "/lattice.svg?page=/section-1/77",
        "/recommend?page=/section-1/70&page=/section-1/77",
        "/rules",
        "/rules?sort=count&q=section&offset=500000",
        "/metrics",
    ] {
        let get = || assert_eq!(wire::get(proxy.admin(), target, &[]).status(), 200, "{target}");
        println!("dashboard {target}: {:.1} ms", seconds(get) * 1e3);
    }
}
