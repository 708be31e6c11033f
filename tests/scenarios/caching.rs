//! Caches, validators and lengths around a page whose bytes have changed.

use std::process::Command;

use crate::panel::two_audiences;
use crate::support::process::{Process, free_address, wait_for_port};
use crate::support::{Proxy, Reply, wire};

const THROUGH_A_PROXY: &str = "X-Forwarded-For: 192.0.2.1";

fn page_with(fields: &[&str]) -> Reply {
    fields.iter().fold(Reply::page("Hub", "text"), |reply, field| reply.with(field))
}

#[test]
fn a_personal_page_is_private_to_every_kind_of_cache() {
    let (origin, proxy) = Proxy::with_panel("");
    let for_cdns = [
        "CDN-Cache-Control: max-age=60",
        "Cloudflare-CDN-Cache-Control: max-age=60",
        "Surrogate-Control: max-age=60",
        "X-Accel-Expires: 60",
        "Expires: Fri, 01 Jan 2100 00:00:00 GMT",
    ];
    origin.set("/case", page_with(&for_cdns).with("Cache-Control: public, s-maxage=60"));
    let response = proxy.get("/case", &[]);
    assert_eq!(response.headers("cache-control"), ["private, no-cache"]);
    for_cdns.iter().for_each(|field| assert_eq!(response.header(field.split(':').next().unwrap()), None));

    origin.set(
        "/case",
        page_with(&["Cache-Control: no-store", "Surrogate-Control: max-age=60, content=\"ESI/1.0\""]),
    );
    let response = proxy.get("/case", &[]);
    assert_eq!(response.headers("cache-control"), ["private, no-cache, no-store"]);
    assert_eq!(response.headers("surrogate-control"), ["no-store, content=\"ESI/1.0\""]);
}

#[test]
fn personalize_decides_between_a_personal_panel_and_a_cacheable_page() {
    for (setting, caching, is_personal) in [
        ("'auto'", "public, max-age=60", false),
        ("'auto'", "s-maxage=60", false),
        ("'auto'", "max-age=60", true),
        ("'auto'", "public, max-age=0", true),
        ("true", "s-maxage=60", true),
        ("false", "max-age=60", false),
    ] {
        let (origin, proxy) = two_audiences(&format!("personalize = {setting}"));
        origin.set("/hub", page_with(&[&format!("Cache-Control: {caching}")]));
        proxy.visit(1, "/a", &[THROUGH_A_PROXY]);
        let response = proxy.visit(1, "/hub", &[THROUGH_A_PROXY]);
        assert_eq!(response.links()[0] == "/b", is_personal, "{setting} with {caching}");
        assert_eq!(
            response.header("cache-control"),
            Some(if is_personal { "private, no-cache" } else { caching })
        );
        assert_eq!(response.header("vary"), (!is_personal).then_some("Sec-Fetch-Mode"));
    }
}

#[test]
fn nothing_that_described_the_origins_bytes_survives() {
    let (origin, proxy) = Proxy::with_panel("");
    let stale = [
        "ETag: \"1\"",
        "Last-Modified: Tue, 10 Mar 2026 09:00:00 GMT",
        "Accept-Ranges: bytes",
        "Content-Digest: sha-256=:AA==:",
        "Repr-Digest: sha-256=:AA==:",
        "Digest: md5=AA",
        "Content-MD5: AA",
    ];
    let policy = "Content-Security-Policy: style-src 'unsafe-inline'";
    origin.set("/case", page_with(&stale).with("Vary: Cookie").with(policy).compressed("gzip"));
    let response = proxy.get("/case", &["Accept-Encoding: gzip"]);
    assert!(response.complete && response.panel().is_some() && response.head.contains(policy));
    assert_eq!(response.headers("vary"), ["Cookie, Accept-Encoding"]);

    let mut connection = proxy.open("HEAD", "/case", &["Accept-Encoding: gzip", "Connection: close"]);
    let head = connection.read_head().unwrap();
    assert!(head.header("content-length").is_none() && connection.is_closed(), "{}", head.head);
    for name in stale.iter().map(|field| field.split(':').next().unwrap()) {
        assert_eq!([response.header(name), head.header(name)], [None, None], "{name}");
    }
}

#[test]
fn only_pages_that_get_a_panel_lose_their_conditions() {
    let (origin, proxy) = Proxy::with_panel("");
    let conditional = |full: Reply| {
        move |request: &wire::Message| match request.header("if-none-match") {
            Some(_) => Reply::status(304).with("Content-Security-Policy: default-src 'nonce-1'"),
            None => full.clone(),
        }
    };
    origin.answer("/a", conditional(Reply::page("Page /a", "text")));
    origin.answer("/lonely", conditional(Reply::page("Lonely", "text")));
    origin.answer("/logo.png", conditional(Reply::file("image/png", "png")));
    let conditions = ["If-None-Match: \"1\"", "If-Match: \"1\""];
    assert_eq!(proxy.visit(1, "/a", &conditions).links(), ["/b"]);
    assert_eq!(origin.last().header("if-match"), Some("\"1\""));
    for (person, target) in [(1, "/logo.png"), (2, "/lonely")] {
        let response = proxy.visit(person, target, &conditions);
        assert_eq!(
            (response.status(), response.header("content-security-policy")),
            (304, Some("default-src 'nonce-1'"))
        );
    }
}

#[test]
fn no_transform_is_reported_and_can_be_overridden() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("/case", page_with(&["Cache-Control: no-transform"]));
    (0..5).for_each(|_| drop(proxy.get("/case", &[])));
    proxy.process.wait_for("ignore_no_transform = true");
    let (origin, proxy) = Proxy::with_panel("ignore_no_transform = true");
    origin.set("/case", page_with(&["Cache-Control: no-transform"]));
    assert!(proxy.get("/case", &[]).panel().is_some());
}

#[test]
#[ignore = "needs Varnish"]
fn varnish_keeps_personal_panels_apart_and_still_caches_what_it_may() {
    let (origin, proxy) = two_audiences("");
    let (cache, state) = (free_address(), proxy.folder.path("varnish"));
    let mut varnish = Command::new("varnishd");
    varnish
        .args([
            "-F",
            "-j",
            "none",
            "-a",
            &cache.to_string(),
            "-b",
            &proxy.address.to_string(),
            "-T",
            "none",
            "-n",
        ])
        .arg(state);
    let _varnish = Process::start(&mut varnish);
    wait_for_port(cache);
    let visit = |person, target| {
        wire::get(cache, target, &[&format!("User-Agent: Mozilla/5.0 Firefox/{person}"), "Accept: text/html"])
    };
    origin.set("/hub", page_with(&["Cache-Control: max-age=600"]));
    visit(1, "/a");
    visit(2, "/c");
    for _ in 0..3 {
        assert_eq!([visit(1, "/hub").links(), visit(2, "/hub").links()], [["/b"], ["/d"]]);
    }
    origin.set("/b", Reply::page("Page /b", "text").with("Cache-Control: public, max-age=600"));
    let shared = visit(1, "/b");
    let asked = origin.requests().len();
    assert_eq!((visit(2, "/b").links(), shared.links()), (vec!["/hub".to_owned()], vec!["/hub".to_owned()]));
    assert_eq!(origin.requests().len(), asked);
}
