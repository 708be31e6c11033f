//! Makes up an access log: each visitor follows part of one reading trail, with detours.

use super::site::SampleSite;
use crate::access_log::Ident;
use crate::access_log::Line;
use crate::base::clock::Seconds;
use crate::identity::visitor::VisitorId;

/// 2026-03-01, so that every run makes the same log.
const START: Seconds = 1_772_323_200;

pub fn generate(site: &SampleSite, visits: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut log = Vec::new();
    let articles: Vec<String> = site.articles().map(|(section, article)| section.path_of(article)).collect();
    for visit in 0..visits {
        let trail = &site.trails[random.usize(..site.trails.len())];
        let first = random.usize(..trail.len() - 2);
        let mut pages: Vec<&str> = Vec::new();
        if random.f32() < 0.15 {
            pages.extend(["/", &trail[first][..=trail[first].rfind('/').unwrap_or(0)]]);
        }
        for page in trail[first..].iter().take(random.usize(2..=6)) {
            match random.f32() {
                ..0.12 => pages.push(&articles[random.usize(..articles.len())]),
                ..0.25 => {}
                _ => pages.push(page),
            }
        }
        let address = format!("2001:db8:{visit:x}::1");
        let mut time = START + visit as Seconds * 300;
        for page in pages {
            let ident = Ident::Person(VisitorId(visit as u64));
            let target = page.as_bytes();
            Line {
                address: &address,
                ident,
                approach: Default::default(),
                time,
                method: "GET",
                target,
                protocol: "HTTP/1.1",
                status: 200,
                bytes: 2000,
                combined: None,
            }
            .write(&mut log);
            time += random.u32(15..120);
        }
    }
    log
}
