//! A page is listed only if outsiders get it too: through the server before awars, and under their own host.

use crate::catalog::recommended;
use crate::commands::line;
use crate::support::front::FrontServer;
use crate::support::origin::links_to;
use crate::support::process::free_address;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

const PAGES: [&str; 3] = ["/a", "/b", "/staff/rota"];
/// `staff:tea`, which the file below has as plain text.
const LOGIN: &str = "Authorization: Basic c3RhZmY6dGVh";

fn site_with_staff_page(config: &str) -> (Origin, Proxy) {
    let origin = Origin::with_pages(&PAGES);
    let proxy = Folder::trained(config, &[&PAGES.join(" ")]).serve_ready(&origin);
    (origin, proxy)
}

fn from_network(network: usize) -> String {
    format!("X-Forwarded-For: 198.51.{network}.7")
}

#[test]
#[ignore = "needs nginx"]
fn whatever_guards_a_folder_in_nginx_keeps_its_titles_from_outsiders() {
    for guard in [
        "auth_basic staff; auth_basic_user_file USERS;",
        "allow 10.9.0.0/16; deny all;",
        "return 302 /sign-in;",
    ] {
        let address = free_address();
        let (_origin, proxy) = site_with_staff_page(&format!("public_url = 'http://{address}'"));
        proxy.folder.write("users", "staff:{PLAIN}tea\n");
        let guard = guard.replace("USERS", &proxy.folder.path("users").display().to_string());
        let pass = format!("proxy_pass http://{};", proxy.address);
        let nginx = FrontServer::nginx(
            address,
            &format!("location / {{ {pass} }} location /staff/ {{ {guard} {pass} }}"),
        );
        for employee in 1..=6 {
            for page in PAGES {
                nginx.visit(employee, page, &[LOGIN]);
            }
        }
        wait_until("the open page is listed", || {
            let links = nginx.visit(9, "/a", &[]).links();
            assert!(!links.contains(&PAGES[2].into()), "{guard}");
            links == ["/b"]
        });
    }
}

#[test]
fn without_public_url_a_page_behind_a_server_needs_two_public_networks() {
    let (origin, proxy) = site_with_staff_page("");
    let outsiders_links = || proxy.visit(9, "/a", &[&from_network(9)]).links();
    assert!(outsiders_links().is_empty());
    assert!(proxy.process.wait_for("A server stands before awars").contains("Set public_url"));
    assert!(proxy.ask_admin("GET", "/", &[]).text().contains("Set public_url"));
    wait_until("check says so too", || {
        String::from_utf8_lossy(&proxy.folder.output(&format!("check --origin {}", origin.url()), b"").stdout)
            .contains("Set public_url")
    });

    for network in 1..=6 {
        for credential in [LOGIN, "Cookie: gate=1", "Remote-User: staff"] {
            proxy.visit(network, PAGES[2], &[&from_network(network), credential]);
        }
        proxy.visit(network, PAGES[2], &[&format!("X-Forwarded-For: 10.0.{network}.1")]);
        proxy.visit(network, PAGES[2], &[&from_network(77)]);
    }
    proxy.visit(1, "/b", &[&from_network(1)]);
    proxy.get("/b", &[&from_network(2), "User-Agent: Googlebot/2.1"]);
    wait_until("the open page is listed", || !outsiders_links().is_empty());
    assert_eq!(outsiders_links(), ["/b"]);
    assert_eq!(recommended(&proxy), ["/b"]);
}

#[test]
fn an_imported_log_shows_which_pages_are_open() {
    let origin = Origin::with_pages(&["/a", "/b", "/basic", "/cookie", "/office"]);
    let mut log = String::new();
    for network in 1..=4 {
        let address = format!("198.51.{network}.7");
        log += &["/a", "/b", "/cookie"].map(|page| line(&address, network, page, 200, "Firefox")).concat();
        log += &line(&address, network, "/basic", 200, "Firefox").replace("- - [", "- staff [");
        log += &["/a", "/office"]
            .map(|page| line(&format!("10.0.{network}.1"), network, page, 200, "Firefox"))
            .concat();
    }
    log += &line("203.0.113.5", 9, "/cookie", 302, "Firefox");
    let folder = Folder::new();
    folder.write("log", log);
    folder.run("mine log");
    let proxy = folder.serve_ready(&origin);
    wait_until("the model is in use", || recommended(&proxy).contains(&"/office".into()));
    assert_eq!(proxy.visit(9, "/a", &[&from_network(9)]).links(), ["/b"]);
}

#[test]
fn an_outsider_who_claims_to_be_forwarded_holds_back_nobody_elses_links() {
    let (_origin, proxy) = site_with_staff_page("proxy_protocol = true");
    let links_for = |fields: &[&str]| {
        let mut connection = crate::support::Connection::to(proxy.address);
        connection.send("PROXY TCP4 203.0.113.5 192.0.2.1 4000 80\r\n");
        connection
            .send(crate::support::wire::head("GET", "/a", proxy.address, fields))
            .read_response()
            .links()
    };
    assert!(links_for(&["Via: 1.1 nonsense"]).is_empty());
    proxy.process.wait_for("A server stands before awars");
    assert_eq!(links_for(&[]).len(), 2);
}

#[test]
fn an_origin_that_trusts_loopback_does_not_take_the_catalog_for_it() {
    let origin = Origin::with_pages(&PAGES);
    origin.answer(PAGES[2], |request| match request.header("cf-connecting-ip") {
        Some("127.0.0.1") | None => Reply::page("Rota", ""),
        Some(_) => Reply::status(403),
    });
    assert_eq!(recommended(&Folder::trained("", &[&PAGES.join(" ")]).serve_ready(&origin)), ["/b"]);
}

#[test]
fn an_anonymous_visitors_refusal_outranks_what_the_catalog_gets() {
    for status in [401, 402, 403] {
        let (origin, proxy) = site_with_staff_page("");
        origin.answer(PAGES[2], move |request| match request.header("x-edge-client") {
            None => Reply::page("Rota", ""),
            Some(_) => Reply::status(status),
        });
        proxy.visit(1, PAGES[2], &["X-Edge-Client: 203.0.113.5"]);
        wait_until("the page is withdrawn", || recommended(&proxy) == ["/b"]);
        proxy.visit(2, PAGES[2], &[]);
        let proxy = proxy.stop().serve_ready(&origin);
        assert_eq!(recommended(&proxy), ["/b"]);
        proxy.visit(1, PAGES[2], &[]);
        wait_until("it is back once that visitor is let in", || recommended(&proxy).len() == 2);
    }
}

#[test]
fn titles_of_the_default_host_do_not_show_under_another_sites_name() {
    let origin = Origin::empty();
    origin.answer("*", |request| match (request.header("host"), request.target()) {
        (_, "/robots.txt" | "/sitemap.xml") => Reply::status(404),
        (_, "/") => Reply::page("Home", &links_to(&["/a", "/b"])),
        (Some("shop.test"), page) => Reply::page(&format!("Shop {page}"), ""),
        (_, page) => Reply::page(&format!("Intranet {page}"), ""),
    });
    let proxy = Folder::trained("", &["/a /b"]).serve_ready(&origin);
    proxy.assert_no_panel("other_host", || proxy.visit(1, "/a", &["Host: shop.test"]));
    assert!(
        proxy.process.wait_for("Visitors ask for shop.test").contains("public_url = \"http://shop.test\"")
    );
    proxy.assert_no_panel("other_host", || proxy.visit(1, "/a", &["Host: shop.test"]));
    assert_eq!(proxy.visit(1, "/a", &["Host: inside.test"]).links(), ["/b"]);
}

#[test]
fn a_staging_copy_with_one_more_page_is_another_site() {
    let pages = ["/a", "/b", "/c", "/d", "/e", "/f", "/unreleased"];
    let origin = Origin::with_pages(&pages);
    origin.answer("/unreleased", |request| match request.header("host") {
        Some("live.test") => Reply::status(404),
        _ => Reply::page("Unreleased", ""),
    });
    let proxy = Folder::trained("", &[&pages.join(" "), "/a"]).serve_ready(&origin);
    proxy.assert_no_panel("other_host", || proxy.visit(1, "/a", &["Host: live.test"]));
}

#[test]
fn a_visitor_who_is_banned_from_the_whole_site_withdraws_nothing() {
    let (origin, proxy) = site_with_staff_page("");
    for page in ["/b", "/", "/staff/rota"] {
        let title = format!("Page {page}");
        origin.answer(page, move |request| match request.header("x-banned") {
            Some(_) => Reply::status(403),
            None => Reply::page(&title, &links_to(&PAGES)),
        });
    }
    proxy.visit(1, "/b", &["X-Banned: 1"]);
    wait_until("one refusal counts", || recommended(&proxy) == [PAGES[2]]);
    for page in ["/", "/staff/rota"] {
        proxy.visit(1, page, &["X-Banned: 1"]);
    }
    wait_until("it is seen to be a ban", || recommended(&proxy).len() == 2);
}

#[test]
#[ignore = "needs nginx"]
fn nginx_may_limit_the_rate_keep_every_page_and_guard_a_page_later() {
    let address = free_address();
    let pages: Vec<String> =
        ["/a".into()].into_iter().chain((1..12).map(|page| format!("/{page}"))).collect();
    let pages: Vec<&str> = pages.iter().map(String::as_str).collect();
    let origin = Origin::with_pages(&pages);
    let config = format!("public_url = 'http://{address}'\npanel.links = 20");
    let proxy = Folder::trained(&config, &[&pages.join(" ")]).serve_ready(&origin);
    let pass = format!("proxy_pass http://{};", proxy.address);
    let forced_cache = "proxy_cache pages; proxy_ignore_headers Cache-Control; proxy_cache_valid 10m;";
    let nginx = FrontServer::nginx(
        address,
        &format!("location / {{ limit_req zone=slow burst=2 nodelay; {forced_cache} {pass} }}"),
    );
    wait_until("every page has been tried", || proxy.get("/a", &[&from_network(1)]).links().len() == 11);
    wait_until("nginx has a page for a visitor", || nginx.visit(1, "/1", &[]).panel().is_some());

    drop(nginx);
    let _guarded =
        FrontServer::nginx(address, &format!("location / {{ {pass} }} location = /2 {{ return 401; }}"));
    proxy.visit(1, "/2", &[&from_network(1), LOGIN]);
    wait_until("the guarded page is withdrawn", || !recommended(&proxy).contains(&"/2".into()));
}
