//! The catalog repeats no visitor's action, keeps to robots.txt, and is a light guest.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::catalog::recommended;
use crate::commands::line;
use crate::support::origin::links_to;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

/// Has two people open `/control`, and returns what was fetched by the time that it was.
fn fetched_by_now(origin: &Origin, proxy: &Proxy) -> Vec<String> {
    for person in [91, 92] {
        proxy.visit(person, "/control", &[]);
    }
    wait_until("/control is fetched", || origin.fetched().contains(&"/control".into()));
    proxy.wait_for_metric("catalog_complete", 1);
    origin.fetched()
}

#[test]
fn a_click_is_never_repeated_whoever_makes_it() {
    let actions = ["/logout", "/vote?poll=1&choice=2", "/hub?add-to-cart=42"];
    let unremarkable = "/newsletter/stop";
    let origin = Origin::with_pages(&[&actions[..], &[unremarkable, "/control"]].concat());
    let proxy = Proxy::before(&origin, "").ready();
    for person in 1..=4 {
        for page in actions {
            proxy.visit(person, page, &[]);
            proxy.visit(person + 10, page, &["Cookie: session=1"]);
        }
        proxy.visit(person + 10, unremarkable, &["Cookie: session=1"]);
    }
    proxy.act("mine");
    wait_until("the clicks are mined", || proxy.metric("model_visits") > 0);
    assert_eq!(fetched_by_now(&origin, &proxy), ["/", "/robots.txt", "/sitemap.xml", "/", "/control"]);
}

#[test]
fn one_address_with_several_browsers_is_one_click() {
    let origin = Origin::with_pages(&["/poll/3/up", "/control"]);
    let proxy = Folder::new().serve_in_public(&origin);
    proxy.visit(9, "/", &[]);
    for browser in 1..=3 {
        proxy.visit(browser, "/poll/3/up", &["X-Forwarded-For: 203.0.113.5"]);
    }
    proxy.act("mine");
    proxy.wait_for_metric("model_visits", 4);
    assert!(!fetched_by_now(&origin, &proxy).contains(&"/poll/3/up".into()));
}

#[test]
fn an_imported_log_vouches_for_no_action_and_for_no_lone_click() {
    let pages = ["/a", "/b", "/orders/export?all=1", "/orders/7/ship", "/control"];
    let origin = Origin::with_pages(&pages);
    let visit = |person: u32, pages: &[&str]| -> String {
        pages.iter().map(|page| line(&format!("198.51.{person}.1"), person, page, 200, "Firefox")).collect()
    };
    let folder = Folder::new();
    folder.write(
        "log",
        (1..=4).map(|person| visit(person, &pages[..3])).collect::<String>() + &visit(5, &pages[..4]),
    );
    folder.run("mine log");
    let proxy = folder.serve_ready(&origin);
    assert!(!fetched_by_now(&origin, &proxy).iter().any(|page| page.starts_with("/orders")));
    assert!(recommended(&proxy).contains(&"/b".into()));
}

#[test]
fn a_comments_link_puts_no_text_into_panels() {
    let planted = ["/search?q=ANY+TEXT", "/echo/ANY+TEXT", "/advert"];
    let origin = Origin::with_pages(&[&planted[..], &["/a", "/b", "/control"]].concat());
    let comment = "<a href=/search?q=ANY+TEXT>x</a><a rel='noopener ugc' href=/echo/ANY+TEXT>x</a><a rel=sponsored href=/advert>x</a>";
    origin.set("/", Reply::page("Home", &(links_to(&["/a", "/b", "/control"]) + comment)));
    let proxy = Folder::trained("", &[&format!("/a /b {}", planted.join(" "))]).serve_ready(&origin);
    assert!(!fetched_by_now(&origin, &proxy).iter().any(|page| planted.contains(&page.as_str())));
    assert_eq!(recommended(&proxy), ["/b"]);
}

#[test]
fn what_is_never_listed_is_not_fetched_unless_its_links_are_needed() {
    let origin = Origin::with_pages(&["/a", "/b", "/index/all", "/control"]);
    origin.set("/index/all", Reply::page("All", &links_to(&["/deep"])));
    origin.set("/deep", Reply::page("Deep", ""));
    let proxy =
        Folder::trained("panel.never_list = ['/index/*']", &["/a /b /index/all"]).serve_ready(&origin);
    assert!(!fetched_by_now(&origin, &proxy).contains(&"/index/all".into()));
    proxy.folder.learn(&["/a /deep"]);
    wait_until("the page that only the index links to is listed", || {
        recommended(&proxy).contains(&"/deep".into())
    });
}

#[test]
fn robots_txt_is_read_as_its_standard_says() {
    let pages = ["/a", "/b", "/wiki/User:Tea", "/list?filter%5Bsize%5D=9"];
    let long_rule = format!("Disallow: /{}$", "x*".repeat(3000));
    for (rules, expected) in [
        (format!("User-agent: *\nDisallow: /wiki/User%3A\nDisallow: /*?filter[\n{long_rule}"), vec!["/b"]),
        ("User-agent: *\nDisallow:\nDisallow: /".into(), vec![]),
        (
            "User-agent: awars/0.1\nDisallow: /wiki\nDisallow: /list\n\nUser-agent: *\nAllow: /".into(),
            vec!["/b"],
        ),
    ] {
        let origin = Origin::with_pages(&pages);
        let elsewhere = Origin::empty();
        origin.set("/robots.txt", Reply::redirect(301, &format!("{}/rules.txt", elsewhere.url())));
        elsewhere.set("/rules.txt", Reply::file("text/plain", rules));
        assert_eq!(recommended(&Folder::trained("", &[&pages.join(" ")]).serve_ready(&origin)), expected);
    }
}

#[test]
fn a_robots_txt_that_cannot_be_read_forbids_everything() {
    for unreadable in [
        Reply::redirect(302, "/robots.txt"),
        Reply::file("text/plain", "User-agent").with("Content-Encoding: gzip"),
    ] {
        let origin = Origin::with_pages(&["/a", "/b"]);
        origin.set("/robots.txt", unreadable);
        let proxy = Folder::trained("", &["/a /b"]).serve(&format!("--origin {}", origin.url()));
        proxy.process.wait_for("the origin gives no robots.txt");
        assert!(!origin.fetched().contains(&"/b".into()));
    }
}

/// Returns when each of the first few pages was asked for, and when it had been answered.
fn times_of_fetches(robots: &str, work: Duration) -> Vec<[Instant; 2]> {
    let origin = Origin::empty();
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    origin.answer("*", move |request| {
        let asked = Instant::now();
        std::thread::sleep(work);
        noted.lock().unwrap().push([asked, Instant::now()]);
        Reply::page(request.target(), "")
    });
    origin.set("/", Reply::page("Home", ""));
    origin.set("/robots.txt", Reply::file("text/plain", robots));
    origin.set(
        "/sitemap.xml",
        Reply::file(
            "text/plain",
            (0..9).map(|page| format!("{}/{page}\n", origin.url())).collect::<String>(),
        ),
    );
    let _proxy = Proxy::before(&origin, "");
    wait_until("four pages are fetched", || times.lock().unwrap().len() >= 4);
    times.lock().unwrap().clone()
}

#[test]
fn the_origin_rests_four_times_as_long_as_it_works_or_as_long_as_robots_txt_says() {
    for (robots, work, least_rest) in [("", 150, 600), ("User-agent: *\nCrawl-delay: 0.7", 0, 700)] {
        for pair in times_of_fetches(robots, Duration::from_millis(work)).windows(2) {
            assert!(pair[1][0] - pair[0][1] >= Duration::from_millis(least_rest), "{robots}");
        }
    }
}

#[test]
fn an_empty_calendar_is_not_followed_far_and_a_manual_is() {
    let origin = Origin::empty();
    origin.set("/robots.txt", Reply::status(404));
    origin
        .set("/sitemap.xml", Reply::file("text/plain", format!("{0}/month/0\n{0}/chapter/0", origin.url())));
    origin.answer("*", |request| {
        let (kind, number) = request.target().rsplit_once('/').unwrap();
        let number: u8 = number.parse().unwrap_or(0);
        let mut words = fastrand::Rng::with_seed(if kind == "/month" { 0 } else { number.into() });
        let text: String = (0..200).map(|at| if at % 8 == 0 { ' ' } else { words.lowercase() }).collect();
        let next = if number < 30 {
            format!("<a rel=next href={kind}/{}>next</a>", number + 1)
        } else {
            String::new()
        };
        Reply::page(request.target(), &format!("<p>{text}</p>{next}"))
    });
    let _proxy = Proxy::before(&origin, "").ready();
    let count = |kind| origin.fetched().iter().filter(|page| page.starts_with(kind)).count();
    assert_eq!([count("/month"), count("/chapter")], [11, 31]);
}

#[test]
fn a_large_survey_is_not_written_again_for_each_page() {
    let origin = Origin::empty();
    origin.answer("*", |request| Reply::page(request.target(), ""));
    origin.set("/robots.txt", Reply::status(404));
    let map: String =
        (0..50_000).map(|page| format!("{}/articles/of/some/length/{page}\n", origin.url())).collect();
    origin.set("/sitemap.xml", Reply::file("text/plain", map));
    let proxy = Proxy::before(&origin, "");
    let mut versions = std::collections::BTreeSet::new();
    wait_until("250 pages are fetched", || {
        let file =
            proxy.folder.path("awars-data/catalog.awars").metadata().ok().filter(|file| file.len() > 1 << 20);
        versions.extend(file.map(|file| file.modified().unwrap()));
        origin.fetched().len() > 250
    });
    assert!(versions.len() <= 2, "{versions:?}");
}
