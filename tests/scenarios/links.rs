//! Which links a panel gets, from what the pages say and from where their readers end up.

use crate::blend::visit;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

const ROBOT: &[&str] = &["User-Agent: Googlebot/2.1"];

/// Each page is its address, its title and its content. Pages about nothing make the others' words rare.
fn publish(origin: &Origin, pages: &[(&str, &str, &str)]) {
    let mut addresses: Vec<String> = pages.iter().map(|(address, ..)| address.to_string()).collect();
    for (address, title, content) in pages {
        origin.set(address, Reply::page(title, content));
    }
    for (number, letter) in ('a'..'m').enumerate() {
        addresses.push(format!("/other{number}"));
        origin.set(&format!("/other{number}"), Reply::page(&format!("Other{letter}"), ""));
    }
    let sitemap: String = addresses.iter().map(|address| format!("{}{address}\n", origin.url())).collect();
    origin.set("/sitemap.xml", Reply::file("text/plain", sitemap));
}

fn site(pages: &[(&str, &str, &str)]) -> Origin {
    let origin = Origin::empty();
    publish(&origin, pages);
    origin
}

/// Mines so many of each visit, every one from its own network.
fn mine(folder: &Folder, visits: &[(usize, &str)], options: &str) {
    let trails = visits.iter().flat_map(|&(count, pages)| std::iter::repeat_n(pages, count));
    folder.write(
        "log",
        trails.enumerate().map(|(network, pages)| visit(network, 0, pages, "Firefox")).collect::<String>(),
    );
    folder.run(&format!("mine log {options}"));
}

fn serve(origin: &Origin, config: &str, visits: &[(usize, &str)]) -> Proxy {
    let folder = Folder::new();
    folder.write("proxy.toml", format!("mining.automatic = false\n{config}"));
    if !visits.is_empty() {
        mine(&folder, visits, "");
    }
    folder.serve_ready(origin)
}

fn explain(proxy: &Proxy, origin: &Origin, page: &str) -> String {
    proxy.folder.run(&format!("explain {page} --origin {}", origin.url()))
}

fn dated(days_ago: i64, content: &str) -> String {
    let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days_ago);
    format!("<time datetime={time}>Then</time><p>{content}</p>")
}

#[test]
fn no_engine_links_to_the_pages_own_navigation_an_archive_or_what_is_sold_out_unless_it_is_pinned() {
    let offer = r#"<script type="application/ld+json">{"@type": "Product", "offers": {"availability": "OutOfStock"}}</script>"#;
    let origin = site(&[
        ("/tea", "Tea", &dated(900, "Leaves. <a rel=next href=/pots>Next</a>")),
        ("/pots", "Pots", &dated(900, "Clay.")),
        ("/cups", "Cups", &dated(900, "Glass.")),
        ("/all", "All", "<li><a href=/tea>Tea</a><li><a href=/pots>Pots</a>"),
        ("/kettle", "Kettle", offer),
    ]);
    let visits = [
        (10, "/tea /pots /all /kettle /cups"),
        (5, "/tea"),
        (5, "/pots"),
        (5, "/all"),
        (5, "/kettle"),
        (5, "/cups"),
    ];
    for engine in ["blend", "wul", "apriori", "arsim"] {
        let folder = Folder::new();
        folder.write("proxy.toml", "mining.automatic = false");
        mine(&folder, &visits, &format!("--engine {engine}"));
        assert_eq!(folder.serve_ready(&origin).get("/tea", ROBOT).links(), ["/cups"], "{engine}");
    }
    let proxy = serve(&origin, "panel.pinned = ['/all', '/kettle', '/pots']", &visits);
    assert_eq!(proxy.get("/tea", ROBOT).links(), ["/all", "/kettle", "/pots", "/cups"]);
    assert!(explain(&proxy, &origin, "/kettle").contains("no, because it is a product that is sold out"));
}

#[test]
fn where_readers_end_up_comes_before_the_link_that_they_click_next() {
    let origin = site(&[
        ("/start", "Start", "<p>Go through <a href=/hall>the hall</a> to find the other rooms."),
        ("/hall", "Hall", ""),
        ("/stairs", "Stairs", ""),
        ("/attic", "Attic", ""),
        ("/goal", "Goal", ""),
    ]);
    let proxy = serve(&origin, "", &[(20, "/start /hall /stairs /goal"), (20, "/start /hall /attic /goal")]);
    assert_eq!(proxy.get("/start", ROBOT).links()[0], "/goal");
    let explained = explain(&proxy, &origin, "/start");
    assert!(explained.contains("readers who come this way often end up there"), "{explained}");
    assert!(explained.contains("Hall (/hall): read next after this page"), "{explained}");
}

#[test]
fn readers_take_over_from_the_text_only_once_three_have_gone_on() {
    let origin = site(&[
        ("/tea", "Tea", "<p>oolong sencha"),
        ("/leaves", "Leaves", "<p>oolong sencha"),
        ("/jobs", "Jobs", ""),
    ]);
    for (readers, expected) in [(0, &["/leaves"][..]), (2, &["/leaves"]), (40, &["/jobs", "/leaves"])] {
        let proxy = serve(&origin, "", &[(100, "/tea"), (9, "/leaves"), (readers, "/tea /jobs")]);
        assert_eq!(proxy.get("/tea", ROBOT).links(), expected, "{readers}");
        assert!(
            explain(&proxy, &origin, "/tea").contains("Leaves (/leaves): the two texts share rare words")
        );
    }
}

#[test]
fn a_new_page_has_a_place_on_a_busy_site_and_its_authors_visits_do_not_end_that() {
    let mut pages = vec![("/tea", "Tea", "<p>oolong sencha"), ("/leaves", "Leaves", "<p>oolong sencha")];
    let origin = site(&pages);
    let mut visits = vec![(30, "/tea /other1"), (20, "/tea /other2"), (10, "/tea /other3"), (9, "/leaves")];
    let proxy = serve(&origin, "panel.links = 3", &visits);
    assert_eq!(proxy.get("/tea", ROBOT).links(), ["/other1", "/other2", "/other3"]);

    pages.push(("/new", "New", "<p>oolong sencha matcha"));
    publish(&origin, &pages);
    proxy.act("recheck?page=/new");
    visits.push((5, "/new /other4"));
    mine(&proxy.folder, &visits, "");
    wait_until("it is on trial", || {
        proxy.get("/tea", ROBOT).links() == ["/other1", "/other2", "/new"]
            && proxy.get("/new", ROBOT).links().contains(&"/other4".into())
    });
}

#[test]
fn a_new_post_that_is_like_no_other_is_tried_beside_the_posts_of_its_time() {
    let old = dated(30, "oolong sencha");
    let mut pages = vec![("/tea", "Tea", &*old), ("/leaves", "Leaves", &*old)];
    let origin = site(&pages);
    let proxy = serve(&origin, "", &[]);
    assert_eq!(proxy.get("/tea", ROBOT).links(), ["/leaves"]);

    let new = dated(0, "bicycle");
    pages.push(("/cycling", "Cycling", &new));
    publish(&origin, &pages);
    proxy.act("recheck?page=/cycling");
    wait_until("it is on trial", || proxy.get("/tea", ROBOT).links() == ["/leaves", "/cycling"]);
    assert_eq!(serve(&origin, "", &[]).get("/tea", ROBOT).links(), ["/leaves", "/cycling"]);
    assert!(explain(&proxy, &origin, "/tea").contains("(/cycling): it is new, and on trial"));
}

#[test]
fn pages_that_are_popular_everywhere_take_only_the_last_two_places() {
    let related = ["/tea", "/leaves", "/pots", "/cups"];
    let pages = related.map(|page| (page, &page[1..], "<p>oolong sencha"));
    let trails: Vec<String> = ["/tea", "/other9", "/other10", "/other11"]
        .iter()
        .flat_map(|start| (1..=5).map(move |popular| format!("{start} /other{popular}")))
        .collect();
    let visits: Vec<_> =
        trails.iter().map(|trail| (10, &**trail)).chain(related.map(|page| (5, page))).collect();
    let mut links = serve(&site(&pages), "", &visits).get("/tea", ROBOT).links();
    assert!(links.split_off(3).iter().filter(|link| link.starts_with("/other")).count() == 2, "{links:?}");
    links.sort();
    assert_eq!(links, ["/cups", "/leaves", "/pots"]);
}

#[test]
fn paging_through_posts_does_not_put_them_before_a_related_one() {
    let texts = [(1, "oolong sencha"), (2, "bicycles"), (3, "taxes"), (900, "oolong sencha")];
    let [tea, cycling, taxes, leaves] = texts.map(|(days_ago, text)| dated(days_ago, text));
    let origin = site(&[
        ("/tea", "Tea", &format!("{tea}<a rel=next href=/cycling>Older</a>")),
        ("/cycling", "Cycling", &cycling),
        ("/taxes", "Taxes", &taxes),
        ("/leaves", "Leaves", &leaves),
    ]);
    let proxy = serve(&origin, "", &[(40, "/tea /cycling /taxes"), (99, "/leaves")]);
    assert_eq!(proxy.get("/tea", ROBOT).links(), ["/leaves", "/taxes"]);
}

#[test]
fn a_post_that_nothing_goes_with_gets_the_three_newest_posts() {
    let names = ["/bicycles", "/taxes", "/oolong", "/hills", "/rivers"];
    let texts: Vec<String> = names.iter().zip(20..).map(|(name, days_ago)| dated(days_ago, name)).collect();
    let pages: Vec<_> = names.iter().zip(&texts).map(|(name, text)| (*name, &name[1..], &**text)).collect();
    let origin = site(&pages);
    let proxy = serve(&origin, "", &[]);
    assert_eq!(proxy.get("/taxes", ROBOT).links(), ["/bicycles", "/oolong", "/hills"]);
    assert!(explain(&proxy, &origin, "/taxes").contains("(/hills): it is one of the newest posts"));
    assert_eq!(proxy.get("/other1", ROBOT).panel(), None);
}

#[test]
fn a_series_fills_only_the_panels_of_its_own_pages() {
    let notes: Vec<_> =
        (1..=6).map(|number| (format!("/v{number}"), format!("Kettle {number}.0 is out"))).collect();
    let mut pages: Vec<_> =
        notes.iter().map(|(address, title)| (&**address, &**title, "<p>boils faster whistles")).collect();
    pages.extend([
        ("/boiling", "Boiling", "<p>boils faster whistles altitude"),
        ("/hills", "Hills", "<p>altitude walks views"),
    ]);
    let proxy = serve(&site(&pages), "", &[]);
    let notes_on = |page| proxy.get(page, ROBOT).links().iter().filter(|link| link.starts_with("/v")).count();
    assert_eq!(notes_on("/boiling"), 2);
    assert!(notes_on("/v1") >= 4);
    assert!(proxy.get("/boiling", ROBOT).links().contains(&"/hills".into()));
}

#[test]
fn newer_posts_come_first_and_max_age_leaves_out_old_ones() {
    let origin = site(&[
        ("/tea", "Tea", "<p>oolong sencha"),
        ("/old", "Old", &dated(800, "oolong sencha")),
        ("/young", "Young", &dated(60, "oolong sencha")),
    ]);
    assert_eq!(serve(&origin, "", &[]).get("/tea", ROBOT).links(), ["/young", "/old"]);
    for max_age in ["730d", "2y"] {
        let proxy = serve(&origin, &format!("panel.max_age = '{max_age}'"), &[(9, "/tea /old")]);
        assert_eq!(proxy.get("/tea", ROBOT).links(), ["/young"]);
        assert_eq!(proxy.get("/old", ROBOT).sorted_links(), ["/tea", "/young"]);
    }
}

#[test]
fn readers_who_switch_version_do_not_lead_others_out_of_theirs() {
    let pages = [
        ("/v1/tea", "Tea", ""),
        ("/v1/pots", "Pots", ""),
        ("/v2/tea", "Tea", ""),
        ("/v2/pots", "Pots", ""),
        ("/v2/cups", "Cups", ""),
    ];
    let proxy = serve(&site(&pages), "", &[(20, "/v1/tea /v2/tea /v2/cups"), (5, "/v1/tea /v1/pots")]);
    assert_eq!(proxy.get("/v1/tea", ROBOT).links(), ["/v1/pots"]);
}
