//! The crawler's timing, against a site in memory and a clock that the test moves.

use std::collections::{BTreeSet, HashMap};

use http::{HeaderMap, StatusCode};

use super::*;
use crate::base::clock::DAY;
use crate::catalog::NotListed;
use crate::catalog::fetch::{Answer, FetchError};
use crate::identity::page::PageKey;

const START: Seconds = 1000 * DAY;

struct Crawl {
    crawler: Crawler,
    now: Seconds,
    /// Each address with its body, or with `None` if the origin fails on it. All others are 404.
    site: HashMap<&'static str, Option<&'static str>>,
}

impl Crawl {
    /// A site of `/`, `/a` and `/b`, of which nothing has been fetched.
    fn new() -> Self {
        let site = [
            ("/sitemap.xml", "http://site.test/a\nhttp://site.test/b"),
            ("/", "<title>Home</title>"),
            ("/a", "<title>A</title>"),
            ("/b", "<title>B</title>"),
        ];
        Self {
            crawler: Crawler::new(Survey::default(), Policy::default()),
            now: START,
            site: site.into_iter().map(|(target, body)| (target, Some(body))).collect(),
        }
    }

    fn complete() -> Self {
        let mut crawl = Self::new();
        crawl.after(0);
        crawl
    }

    fn answer(&self, target: &str) -> Result<Answer, FetchError> {
        match self.site.get(target) {
            Some(Some(body)) => {
                Ok(Answer::Found { headers: HeaderMap::new(), body: Some(body.as_bytes().into()) })
            }
            Some(None) => Err(FetchError::Timeout),
            None => Ok(Answer::Refused(StatusCode::NOT_FOUND)),
        }
    }

    /// Does one task, and returns what it asked for.
    fn step(&mut self) -> Option<String> {
        let now = self.now;
        if self.crawler.next_review(now) <= Review::Soon {
            self.crawler.review(now);
        }
        Some(match self.crawler.next_task(now)? {
            Task::LearnAddress => {
                let site: SiteUrl = "http://site.test".parse().unwrap();
                let scope = Scope { site: site.clone(), hosts: Default::default(), origin: site };
                self.crawler.take_address(Ok(scope), false);
                "address".into()
            }
            Task::Robots(scope) => {
                self.crawler.take_robots(&scope, self.answer("/robots.txt").map(|_| Vec::new()), now);
                "/robots.txt".into()
            }
            Task::Sitemap(scope, location, _) => {
                self.crawler.take_sitemap(&scope, location.clone(), self.answer(location.as_str()), now);
                location.to_string()
            }
            Task::Page(scope, page, _) => {
                self.crawler.take_page(&scope, &page, self.answer(page.as_str()), now);
                page.to_string()
            }
            Task::ErrorPage { page, made_up, .. } => {
                let title = self.answer(made_up.as_str()).ok().and_then(|answer| answer.title());
                self.crawler.take_error_page(&page, title.as_deref());
                "made-up".into()
            }
            Task::Door(_) | Task::PageAtDoor(..) | Task::CompareHost(..) => {
                panic!("this site has one address")
            }
        })
    }

    /// Moves the clock on, and returns all that is then fetched.
    fn after(&mut self, seconds: Seconds) -> String {
        self.now += seconds;
        std::iter::from_fn(|| self.step()).take(8).collect::<Vec<_>>().join(" ")
    }

    fn hint(&mut self, hint: Hint) {
        self.crawler.take_hint(hint, self.now);
    }

    fn why_not_listed(&mut self, page: &str) -> Option<NotListed> {
        self.crawler.review(self.now).why_not_listed(PageKey::of(page))
    }
}

fn page(target: &str) -> Page {
    target.parse().unwrap()
}

#[test]
fn the_site_files_come_first_and_then_the_most_visited_pages() {
    let mut crawl = Crawl::new();
    crawl
        .crawler
        .take_mined_pages(&MinedPages { read: vec![page("/b"), page("/a")], ..Default::default() }, START);
    assert!(matches!(crawl.crawler.review(START).progress, Progress::Starting));
    assert_eq!(crawl.after(0), "address /robots.txt /sitemap.xml /b /a /");
    assert!(crawl.crawler.review(START).progress.is_complete());
}

#[test]
fn everything_is_fetched_again_after_a_day() {
    let mut crawl = Crawl::complete();
    assert_eq!(crawl.after(DAY - 1), "");
    assert_eq!(crawl.after(1), "/robots.txt /sitemap.xml / /a /b");
}

#[test]
fn a_doubted_page_is_fetched_at_once_but_only_once_a_minute() {
    let mut crawl = Crawl::complete();
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    assert_eq!(crawl.after(0), "/a");
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    assert_eq!(crawl.after(59), "");
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    assert_eq!(crawl.after(1), "/a");
    assert_eq!(crawl.after(3600), "");
}

#[test]
fn the_owners_recheck_waits_for_nothing_and_goes_first() {
    let mut crawl = Crawl::complete();
    crawl.hint(Hint::Doubt(PageKey::of("/b")));
    crawl.after(0);
    crawl.hint(Hint::Recheck(page("/b")));
    assert_eq!(crawl.after(0), "/b");
    crawl.now += DAY;
    crawl.hint(Hint::Recheck(page("/b")));
    assert_eq!(crawl.after(0), "/robots.txt /b /sitemap.xml / /a");
}

#[test]
fn a_failing_page_keeps_its_verdict_and_is_tried_less_and_less() {
    let mut crawl = Crawl::complete();
    crawl.site.insert("/a", None);
    crawl.hint(Hint::Recheck(page("/a")));
    assert_eq!(crawl.after(0), "/a");
    for pause in [10, 20, 40, 80] {
        assert_eq!(crawl.after(pause - 1), "");
        assert_eq!(crawl.after(1), "/a");
    }
    assert_eq!(crawl.why_not_listed("/a"), None);
}

#[test]
fn a_page_that_has_gone_is_withdrawn_without_a_rest() {
    let mut crawl = Crawl::complete();
    crawl.site.remove("/a");
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    crawl.step();
    crawl.hint(Hint::Visited { page: page("/new"), referrer: None });
    assert_eq!(crawl.crawler.next_review(crawl.now), Review::AtOnce);
    assert_eq!(crawl.why_not_listed("/a"), Some(NotListed::Status(404)));
}

#[test]
fn a_new_page_is_fetched_once_it_is_linked_and_two_signed_out_people_have_opened_it() {
    let mut crawl = Crawl::complete();
    crawl.site.extend([("/a", Some("<title>A</title><a href=/new>")), ("/new", Some("<title>New</title>"))]);
    crawl.hint(Hint::Visited { page: page("/new"), referrer: Some(PageKey::of("/a")) });
    let opened = |person, is_signed_out| Hint::Opened {
        page: page("/new"),
        opener: Opener { person, is_signed_out, is_owner: false },
    };
    for hint in [opened(1, true), opened(1, true), opened(2, false), opened(3, false)] {
        crawl.hint(hint);
    }
    assert_eq!(crawl.after(59), "/sitemap.xml");
    assert_eq!(crawl.after(1), "/a");
    assert_eq!(crawl.why_not_listed("/new"), Some(NotListed::TooFewReaders));
    crawl.hint(opened(4, true));
    assert_eq!(crawl.after(0), "/new");
    assert_eq!(crawl.why_not_listed("/new"), None);
}

#[test]
fn a_page_that_has_failed_for_a_day_is_not_listed_until_it_answers() {
    let mut crawl = Crawl::complete();
    let body = crawl.site.insert("/a", None).flatten();
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    for _ in 0..DAY / 600 {
        crawl.after(600);
    }
    assert_eq!(crawl.why_not_listed("/a"), Some(NotListed::Unreachable));
    crawl.site.insert("/a", body);
    crawl.hint(Hint::Doubt(PageKey::of("/a")));
    assert_eq!(crawl.after(0), "/a");
    assert_eq!(crawl.why_not_listed("/a"), None);
}

#[test]
fn a_refused_page_is_fetched_again_only_on_new_evidence_and_less_and_less() {
    let mut crawl = Crawl::new();
    crawl.site.remove("/a");
    crawl.after(0);
    assert_eq!(crawl.after(3 * DAY), "/robots.txt /sitemap.xml / /b");
    let mut fetches = 0;
    for _ in 0..120 {
        crawl.hint(Hint::Doubt(PageKey::of("/a")));
        fetches += crawl.after(30).matches("/a").count();
    }
    assert_eq!(fetches, 6);
}

#[test]
fn a_signed_in_write_has_the_site_read_again_but_a_stream_of_them_is_no_load() {
    let mut crawl = Crawl::complete();
    crawl.hint(Hint::Shown(PageKey::of("/b")));
    crawl.hint(Hint::Edited);
    assert_eq!(crawl.after(2).split(' ').collect::<BTreeSet<_>>(), ["/sitemap.xml", "/", "/a", "/b"].into());
    let mut sweeps = 0;
    for _ in 0..3600 {
        crawl.hint(Hint::Edited);
        sweeps += crawl.after(1).matches("/a").count();
    }
    assert!((10..=16).contains(&sweeps), "{sweeps}");
}

#[test]
fn a_link_that_is_shown_is_checked_each_minute() {
    let mut crawl = Crawl::complete();
    for (seconds, expected) in [(59, ""), (1, "/sitemap.xml /b"), (30, "/robots.txt")] {
        crawl.now += seconds;
        crawl.hint(Hint::Shown(PageKey::of("/b")));
        assert_eq!(crawl.after(0), expected);
    }
}

#[test]
fn a_page_that_turns_into_the_sites_error_page_is_withdrawn_in_any_language() {
    let mut crawl = Crawl::complete();
    let missing = Some("<title>Sivua ei löytynyt</title>");
    crawl.site.extend([
        ("/a", missing),
        ("/b", Some("<title>New B</title>")),
        ("/awars-asks-for-a-missing-page", missing),
    ]);
    for target in ["/a", "/b"] {
        crawl.hint(Hint::Doubt(PageKey::of(target)));
        assert_eq!(crawl.after(0), format!("{target} made-up"));
    }
    assert_eq!(["/a", "/b"].map(|target| crawl.why_not_listed(target)), [Some(NotListed::ErrorPage), None]);
}

#[test]
fn no_page_is_fetched_until_robots_txt_is_known_and_an_old_copy_will_do() {
    let mut crawl = Crawl::new();
    crawl.site.insert("/robots.txt", None);
    assert_eq!(crawl.after(0), "address /robots.txt /robots.txt");
    assert_eq!(crawl.after(1), "/robots.txt");
    assert!(matches!(crawl.crawler.review(START).progress, Progress::Blocked(_)));

    let mut crawl = Crawl::complete();
    crawl.site.insert("/robots.txt", None);
    assert_eq!(crawl.after(DAY), "/robots.txt /sitemap.xml / /a /b");
    assert_eq!(crawl.after(599), "");
    assert_eq!(crawl.after(1), "/robots.txt");
}

#[test]
fn a_clock_that_ran_ahead_puts_off_no_check() {
    let mut crawl = Crawl::complete();
    crawl.after(400 * DAY);
    crawl.now = START + 60;
    assert_eq!(crawl.after(0), "/robots.txt /sitemap.xml / /a /b");
}

#[test]
fn a_paused_crawler_fetches_nothing_whatever_its_settings_do() {
    let mut crawl = Crawl::complete();
    crawl.crawler.pause();
    crawl.crawler.restart(Policy { crawl: true, ..Policy::default() });
    assert_eq!(crawl.after(2 * DAY), "");
    assert_eq!(crawl.crawler.unsaved, Unsaved::Nothing);
    crawl.crawler.resume();
    assert_eq!(crawl.after(0), "address /robots.txt /sitemap.xml / /a /b");
}
