//! The panels follow the site's editors.

use crate::catalog::{recommended, with_head};
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

const PASSWORD_FORM: &str = "<form><input type=password name=post_password></form>";

fn site_of(pages: &[&str]) -> (Origin, Proxy) {
    let origin = Origin::with_pages(pages);
    let proxy = Folder::trained("panel.links = 9", &[&pages.join(" ")]).serve_ready(&origin);
    (origin, proxy)
}

fn titles(proxy: &Proxy) -> Vec<String> {
    let links = proxy.get("/a", &["User-Agent: Googlebot/2.1"]).labelled_links();
    links.into_iter().map(|(_, title)| title).collect()
}

#[test]
fn a_listed_page_is_withdrawn_once_a_visitor_meets_its_end() {
    let endings = [
        ("/paid", Reply::status(402)),
        ("/soft", Reply::page("Page not found – Tea", "").compressed("gzip")),
        ("/meta", with_head("Page /meta", "<meta name=awars content=no-list>", "")),
        ("/header", Reply::page("Page /header", "").with("X-Awars: no-list")),
    ];
    let (origin, proxy) = site_of(&["/a", "/b", "/paid", "/soft", "/meta", "/header"]);
    for (page, ending) in endings {
        origin.set(page, ending);
        proxy.visit(1, page, &["Cookie: seen=1"]);
        wait_until(&format!("{page} is withdrawn"), || !recommended(&proxy).contains(&page.into()));
    }
    assert_eq!(recommended(&proxy), ["/b"]);
    assert!(
        origin.requests().iter().filter(|(_, request)| request.target() == "/b").count() == 1,
        "it took a sweep"
    );
}

#[test]
fn a_refused_page_is_listed_once_a_visitor_finds_it_open() {
    let pages = ["/a", "/locked", "/hidden"];
    let origin = Origin::with_pages(&pages);
    origin.set("/locked", Reply::page("Page /locked", PASSWORD_FORM));
    origin.set("/hidden", with_head("Page /hidden", "<meta name=robots content=noindex>", ""));
    let proxy = Folder::trained("", &[&pages.join(" ")]).serve_ready(&origin);
    assert!(recommended(&proxy).is_empty());
    origin.add_pages(&pages);
    for page in &pages[1..] {
        proxy.visit(1, page, &[]);
    }
    wait_until("both are listed", || recommended(&proxy) == ["/hidden", "/locked"]);
}

#[test]
fn a_signed_in_write_has_pages_read_again_under_their_validators() {
    let pages = ["/a", "/b", "/c", "/same"];
    let origin = Origin::with_pages(&pages);
    origin.answer("/same", |request| match request.header("if-none-match") {
        Some("\"1\"") => Reply::status(304),
        _ => Reply::page("Same", "").with("ETag: \"1\""),
    });
    let proxy = Folder::trained("", &[&pages.join(" ")]).serve_ready(&origin);
    origin.set("/b", Reply::page("Retitled", ""));
    origin.set("/c", Reply::status(404));
    origin.set("/admin/save", Reply::file("application/json", "{}"));
    proxy.open("POST", "/admin/save", &["Cookie: editor=1", "Content-Length: 0"]).read_response();
    wait_until("the edits show", || titles(&proxy) == ["Retitled", "Same"]);
    let is_conditional =
        |(_, request): &(usize, crate::support::Message)| request.header("if-none-match").is_some();
    wait_until("the unchanged page is asked for conditionally", || {
        origin.requests().iter().any(is_conditional)
    });
}

#[test]
fn a_post_that_is_first_opened_from_the_editor_is_found_in_the_sitemap() {
    let origin = Origin::with_pages(&["/a", "/b"]);
    let map = |pages: &[&str]| {
        Reply::file(
            "text/plain",
            pages.iter().map(|page| format!("{}{page}\n", origin.url())).collect::<String>(),
        )
    };
    origin.set("/sitemap.xml", map(&["/a", "/b"]));
    let proxy = Proxy::before(&origin, "").ready();
    origin.set("/new", Reply::page("New", ""));
    origin.set("/sitemap.xml", map(&["/a", "/b", "/new"]));
    let listed = proxy.metric("catalog_listed_pages");
    proxy.click(1, "/admin/edit?post=9", "/new", &["Cookie: editor=1"]);
    proxy.wait_for_metric("catalog_listed_pages", listed + 1);
}

#[test]
fn a_withdrawal_waits_neither_for_a_failing_page_nor_for_scrapers() {
    let (origin, proxy) = site_of(&["/a", "/b", "/busy", "/gone"]);
    origin.set("/busy", Reply::status(503).with("Retry-After: 3600"));
    proxy.act("recheck?page=/busy");
    wait_until("the busy page has failed", || {
        origin.fetched().iter().filter(|page| *page == "/busy").count() > 1
    });
    origin.answer("*", |request| Reply::page(request.target(), ""));
    for filter in 0..3000 {
        proxy.visit(filter, &format!("/shop?size={filter}"), &[]);
    }
    origin.set("/gone", Reply::status(410));
    proxy.visit(1, "/gone", &[]);
    wait_until("the deleted page is withdrawn", || recommended(&proxy) == ["/b", "/busy"]);
    assert!(!origin.fetched().iter().any(|page| page.starts_with("/shop")));
}

#[test]
fn a_protected_post_on_the_front_page_is_no_login_box() {
    let pages = ["/a", "/b", "/locked"];
    let origin = Origin::with_pages(&pages);
    origin.set("/", Reply::page("Home", &(crate::support::origin::links_to(&pages) + PASSWORD_FORM)));
    origin.set("/locked", Reply::page("Protected: plans", PASSWORD_FORM));
    assert_eq!(recommended(&Folder::trained("", &[&pages.join(" ")]).serve_ready(&origin)), ["/b"]);
}
