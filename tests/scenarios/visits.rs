//! A panel uses only the reading that led to it, and one reader's path shows to nobody else.

use std::collections::BTreeSet;

use crate::commands::line;
use crate::panel::two_audiences;
use crate::support::front::FrontServer;
use crate::support::process::free_address;
use crate::support::{Folder, Message, Origin, Proxy, Reply, wait_until};

#[test]
fn someone_who_arrives_from_outside_gets_a_strangers_panel() {
    let (_origin, proxy) = two_audiences("");
    let strangers = proxy.visit(0, "/hub", &[]).links();
    proxy.visit(1, "/a", &[]);
    for arrival in [&["Referer: https://search.example/"][..], &[], &["Sec-Fetch-Site: cross-site"]] {
        assert_eq!(proxy.visit(1, "/hub", arrival).links(), strangers);
    }
    assert_eq!(proxy.click(1, "/a", "/hub", &[]).links(), ["/b"]);
    assert_ne!(strangers, ["/b"]);
}

#[test]
#[ignore = "needs nginx"]
fn behind_a_bare_proxy_pass_each_person_still_has_only_their_own_reading() {
    let address = free_address();
    let (_origin, proxy) = two_audiences(&format!("public_url = 'http://{address}'"));
    let nginx =
        FrontServer::nginx(address, &format!("location / {{ proxy_pass http://{}; }}", proxy.address));
    wait_until("links are shown", || {
        !nginx.visit(0, "/hub", &[]).links().is_empty() && proxy.metric("catalog_complete") == 1
    });
    nginx.visit(1, "/a", &[]);
    assert_eq!(
        nginx.visit(1, "/hub", &["Referer: https://search.example/"]).links(),
        nginx.visit(0, "/hub", &[]).links()
    );
    assert_eq!(nginx.visit(1, "/hub", &[&format!("Referer: http://{address}/a")]).links(), ["/b"]);
}

#[test]
fn a_trail_goes_on_past_an_error_page_a_form_and_a_trimmed_referrer() {
    let (origin, proxy) = two_audiences("");
    origin.set("/missing", Reply { status: 404, ..Reply::page("Missing", "") });
    origin.set("/form", Reply::page("Thanks", ""));
    for person in 1..=4 {
        proxy.visit(person, "/a", &[]);
    }
    proxy.click(1, "/a", "/missing", &[]);
    assert_eq!(proxy.click(1, "/missing", "/hub", &[]).links(), ["/b"]);

    let agent = crate::support::wire::agent(2);
    let referrer = format!("Referer: {}", proxy.url("/a"));
    proxy
        .open("POST", "/form", &[&agent, &referrer, "Accept: text/html", "Content-Length: 0"])
        .read_response();
    assert_eq!(proxy.click(2, "/form", "/hub", &[]).links(), ["/b"]);

    assert_eq!(proxy.click(3, "/", "/hub", &[]).links(), ["/b"]);
    assert_eq!(proxy.visit(4, "/hub", &["Sec-Fetch-Site: same-origin"]).links(), ["/b"]);
}

#[test]
fn mining_finds_the_visits_that_the_proxy_did() {
    let (_origin, proxy) = two_audiences("");
    proxy.visit(1, "/a", &[]);
    proxy.visit(1, "/c", &[]);
    proxy.click(1, "/a", "/hub", &["Sec-Purpose: prefetch"]);
    proxy.click(1, "/c", "/b", &["Sec-Purpose: prefetch"]);
    proxy.click(1, "/hub", "/d", &[]);
    // Two people may now have `/c`, so that a click from it starts a visit of its own.
    proxy.visit(1, "/c", &[]);
    proxy.click(1, "/c", "/a", &[]);
    let visits = proxy.stop().run("sessions awars-data/access.log");
    let mut visits: Vec<&str> = visits.lines().collect();
    visits.sort();
    assert_eq!(visits, ["/a /hub /d", "/c", "/c", "/c /a"]);
}

#[test]
fn one_readers_path_leads_nobodys_panel_and_three_readers_do() {
    let pages = [("/a", "Asters"), ("/m", "Migraine"), ("/q", "Quinces"), ("/z", "Zinnias")];
    let origin = Origin::empty();
    origin.set(
        "/sitemap.xml",
        Reply::file("text/plain", pages.map(|(page, _)| format!("{}{page}\n", origin.url())).concat()),
    );
    for (page, title) in pages.into_iter().chain([("/", "Home")]) {
        origin.set(page, Reply::page(title, ""));
    }
    let proxy = Proxy::before(&origin, "").ready();
    let mut visits = 0;
    let mut links_after_a_visit_by = |person| {
        proxy.read(person, &pages.map(|(page, _)| page), &[]);
        visits += 1;
        proxy.act("mine");
        wait_until("the visit is mined", || proxy.metric("model_visits") >= visits);
        crate::catalog::recommended(&proxy)
    };
    assert!(links_after_a_visit_by(1).is_empty() && links_after_a_visit_by(2).is_empty());
    assert_eq!(links_after_a_visit_by(3), ["/m", "/q", "/z"]);
}

#[test]
fn a_learned_link_needs_two_networks_where_the_site_has_several() {
    let origin = crate::blend::far_apart();
    let visit =
        |address: &str, agent: &str| ["/a", "/z"].map(|page| line(address, 1, page, 200, agent)).concat();
    let office: String = (1..=5).map(|desk| visit(&format!("192.0.2.{desk}"), "Firefox")).collect();
    let stranger = line("198.51.100.1", 2, "/", 200, "Firefox");
    let links_from = |log: String| {
        let folder = Folder::new();
        folder.write("log", log);
        folder.run("mine log");
        crate::catalog::recommended(&folder.serve_ready(&origin))
    };
    assert_eq!(links_from(office.clone()), ["/z"]);
    assert!(links_from(office.clone() + &stranger).is_empty());
    assert_eq!(links_from(office + &visit("198.51.100.1", "Firefox")), ["/z"]);
}

/// One of several people behind one address and browser.
#[derive(Default)]
struct Person {
    /// The page on their screen, and the fields that it was asked for with.
    screen: Option<(usize, Vec<String>)>,
    opened: BTreeSet<usize>,
}

/// Each page leads to a telltale of its own, so that a panel shows which pages it was made from.
#[test]
fn no_panel_depends_on_a_page_that_its_reader_did_not_open() {
    const PAGES: usize = 14;
    let names: Vec<String> =
        (0..PAGES).flat_map(|page| [format!("/page/{page}"), format!("/telltale/{page}")]).collect();
    let origin = Origin::with_pages(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let visits: Vec<String> = names.chunks(2).map(|pair| pair.join(" ")).collect();
    let proxy = Folder::trained("panel.links = 20", &visits.iter().map(String::as_str).collect::<Vec<_>>())
        .serve_ready(&origin);
    let telltales = |response: Message| -> BTreeSet<usize> {
        response
            .links()
            .iter()
            .map(|link| link.strip_prefix("/telltale/").unwrap().parse().unwrap())
            .collect()
    };
    let mut personal_panels = 0;
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut people: Vec<Person> = (0..=seed % 8).map(|_| Person::default()).collect();
        for step in 0..40 {
            let person = random.usize(..people.len());
            let person = &mut people[person];
            let next = random.usize(..PAGES);
            let (page, fields) = match (person.screen.take(), random.u8(..10)) {
                (Some(reloaded), 0) => reloaded,
                (Some((from, _)), 1..=7) => {
                    (next, vec![format!("Referer: {}", proxy.url(&format!("/page/{from}")))])
                }
                (_, 8) => (next, Vec::new()),
                _ => (next, vec!["Referer: https://search.example/".into()]),
            };
            person.opened.insert(page);
            let response = proxy.visit(
                seed,
                &format!("/page/{page}"),
                &fields.iter().map(String::as_str).collect::<Vec<_>>(),
            );
            let made_from = telltales(response);
            assert!(
                made_from.contains(&page) && made_from.is_subset(&person.opened),
                "seed {seed}, step {step}: {made_from:?}"
            );
            personal_panels += usize::from(made_from.len() > 2);
            person.screen = Some((page, fields));
        }
    }
    assert!(personal_panels > 300, "only {personal_panels} panels followed a visit");
}
