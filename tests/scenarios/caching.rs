//! Caches, validators and lengths around a page whose bytes have changed.

use std::net::SocketAddr;

use crate::panel::two_audiences;
use crate::support::front::FrontServer;
use crate::support::process::free_address;
use crate::support::{Folder, Origin, Proxy, Reply, wire};

const THROUGH_A_PROXY: &str = "X-Forwarded-For: 192.0.2.1";

fn page_with(fields: &[&str]) -> Reply {
    fields.iter().fold(Reply::page("Hub", "text"), |reply, field| reply.with(field))
}

#[test]
fn a_personal_page_is_private_to_every_kind_of_cache() {
    let (origin, proxy) = Proxy::with_panel("personalize = true");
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
fn a_page_that_a_cache_may_keep_has_the_origins_caching_and_no_personal_panel() {
    let direct = "Accept-Language: en";
    let varnish = "X-Varnish: 7";
    let cloudfront = "X-Amz-Cf-Id: 7";
    let automatic = [
        (direct, "Cache-Control: s-maxage=60", false),
        (direct, "CDN-Cache-Control: max-age=60", false),
        (direct, "Cache-Control: public, max-age=60", true),
        (THROUGH_A_PROXY, "Cache-Control: max-age=60", false),
        (THROUGH_A_PROXY, "Expires: Fri, 01 Jan 2100 00:00:00 GMT", false),
        (THROUGH_A_PROXY, "Expires: Thu, 19 Nov 1981 08:52:00 GMT", true),
        (THROUGH_A_PROXY, "Cache-Control: public, max-age=0", true),
        (THROUGH_A_PROXY, "Cache-Control: private, max-age=60", true),
        (varnish, "X-Nothing: said", false),
        (varnish, "Cache-Control: private", true),
        (cloudfront, "Cache-Control: private", false),
    ];
    let always = [(THROUGH_A_PROXY, "Cache-Control: s-maxage=60", true)];
    let never = [(direct, "Cache-Control: max-age=60", false)];
    for (setting, cases) in [("'auto'", &automatic[..]), ("true", &always), ("false", &never)] {
        let (origin, proxy) = two_audiences(&format!("personalize = {setting}"));
        origin.set("/a", Reply::page("Page /a", "text").with("Cache-Control: private"));
        for (person, &(route, caching, is_personal)) in cases.iter().enumerate() {
            origin.set("/hub", page_with(&[caching]));
            let response = proxy.read(person, &["/a", "/hub"], &[route]);
            assert_eq!(response.links()[0] == "/b", is_personal, "{setting} with {route} and {caching}");
            assert_eq!(response.header("cache-control") == Some("private, no-cache"), is_personal);
            assert!(is_personal || response.head.contains(caching));
        }
    }
}

#[test]
fn a_scripts_copy_of_a_shared_page_never_takes_the_place_of_the_one_with_the_panel() {
    let (origin, proxy) = two_audiences("");
    origin.set("/hub", page_with(&["Cache-Control: s-maxage=60"]));
    let caching = |fields: &[&str]| {
        let response = proxy.visit(1, "/hub", fields);
        [response.header("cache-control"), response.header("vary")]
            .map(|field| field.unwrap_or("").to_owned())
    };
    let akamai = "Akamai-Origin-Hop: 1";
    assert_eq!(caching(&["Sec-Fetch-Mode: navigate"]), ["s-maxage=60", "Sec-Fetch-Mode"]);
    assert_eq!(caching(&["Sec-Fetch-Mode: cors"]), ["s-maxage=60", "Sec-Fetch-Mode"]);
    assert_eq!(caching(&["Sec-Fetch-Mode: navigate", akamai]), ["s-maxage=60", ""]);
    for script in [
        &["Sec-Fetch-Mode: cors", akamai][..],
        &["X-Requested-With: XMLHttpRequest"],
        &["Sec-Fetch-Dest: iframe"],
    ] {
        assert_eq!(caching(script), ["private, no-cache", ""], "{script:?}");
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
    assert!([&response, &head].iter().all(|response| response.header("etag") != Some("\"1\"")));
    for name in stale[1..].iter().map(|field| field.split(':').next().unwrap()) {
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

fn unless_unchanged(full: Reply) -> impl Fn(&wire::Message) -> Reply {
    move |request| match request.header("if-none-match") {
        Some("\"1\"") => Reply::status(304).with("ETag: \"1\""),
        _ => full.clone().with("ETag: \"1\""),
    }
}

#[test]
fn feeds_downloads_and_untouched_pages_keep_their_304s_and_only_pages_are_views() {
    let targets = ["/feed/", "/download/7", "/poll", "/fixed"];
    let origin = Origin::with_pages(&["/a", "/fixed"]);
    origin.answer("/feed/", unless_unchanged(Reply::file("application/rss+xml", "<rss/>")));
    origin.answer("/download/7", unless_unchanged(Reply::file("application/pdf", "%PDF")));
    origin.answer("/poll", unless_unchanged(Reply::file("application/json", "{}")));
    origin.answer("/fixed", unless_unchanged(page_with(&["Cache-Control: no-transform"])));
    let proxy = Folder::trained("panel.pinned = ['/a']", &["/a /fixed"]).serve_ready(&origin);
    let condition = "If-None-Match: \"1\"";
    proxy.visit(1, "/download/7", &[]);
    for target in targets {
        let response = match target {
            "/feed/" | "/poll" => proxy.get(target, &[&wire::agent(1), "Accept: */*", condition]),
            _ => proxy.visit(1, target, &[condition]),
        };
        assert_eq!(response.status(), 304, "{target}");
    }
    assert_eq!(proxy.stop().run("sessions awars-data/access.log"), "/fixed\n");
}

#[test]
fn a_page_is_revalidated_while_neither_it_nor_its_panel_changes() {
    let (origin, proxy) = two_audiences("");
    origin.answer("/hub", unless_unchanged(Reply::page("Page /hub", "text")));
    let condition = format!("If-None-Match: {}", proxy.visit(1, "/hub", &[]).header("etag").unwrap());
    let again = proxy.visit(1, "/hub", &[&condition]);
    assert_eq!((again.status(), again.header("cache-control")), (304, Some("private, no-cache")));
    assert!(condition.ends_with(again.header("etag").unwrap()));

    proxy.visit(1, "/a", &[]);
    assert_eq!(proxy.click(1, "/a", "/hub", &[&condition]).links(), ["/b"]);
    proxy.act("panel-off");
    assert_eq!(proxy.visit(1, "/hub", &[&condition]).status(), 200);
    proxy.act("panel-on");
    origin.set("/hub", Reply::page("Page /hub", "edited").with("ETag: \"2\""));
    assert!(proxy.visit(1, "/hub", &[&condition]).text().contains("edited"));
    assert_eq!(proxy.metric("page_views_total"), 6);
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

/// How many of ten readers' requests for a page reach the origin.
fn misses(origin: &Origin, cache: &FrontServer, target: &str, has_panel: bool) -> usize {
    origin.forget_requests();
    for person in 0..10 {
        assert_eq!(
            cache.visit(person, target, &["Accept-Encoding: gzip"]).panel().is_some(),
            has_panel,
            "{target}"
        );
    }
    origin.requests().iter().filter(|(_, request)| !request.is_from_catalog()).count()
}

#[test]
#[ignore = "needs Varnish and nginx"]
fn a_cache_spares_the_origin_as_many_requests_as_without_the_proxy() {
    let nginx = |backend| {
        FrontServer::nginx(
            free_address(),
            &format!("location / {{ proxy_cache pages; proxy_pass http://{backend}; }}"),
        )
    };
    let varnish = |backend| FrontServer::varnish(backend, "");
    let caches: [&dyn Fn(SocketAddr) -> FrontServer; 2] = [&nginx, &varnish];
    let lifetimes = [
        ("/a", "Cache-Control: max-age=600"),
        ("/b", "Expires: Fri, 01 Jan 2100 00:00:00 GMT"),
        ("/c", "Cache-Control: s-maxage=600"),
        ("/d", "X-Nothing: said"),
    ];
    for (start_cache, expected) in caches.into_iter().zip([[1, 1, 1, 10], [1; 4]]) {
        let (origin, proxy) = two_audiences("");
        let without = start_cache(origin.address);
        let with = start_cache(proxy.address);
        for ((target, lifetime), expected) in lifetimes.into_iter().zip(expected) {
            origin.set(
                target,
                Reply::page(&format!("Page {target}"), "text").with(lifetime).compressed("gzip"),
            );
            assert_eq!(
                [misses(&origin, &without, target, false), misses(&origin, &with, target, true)],
                [expected; 2],
                "{lifetime}"
            );
        }
    }
}

#[test]
#[ignore = "needs Varnish"]
fn behind_varnish_people_keep_the_panel_after_a_script_and_nothing_personal_is_stored() {
    let (origin, proxy) = two_audiences("");
    let varnish = FrontServer::varnish(proxy.address, "");
    for (target, script) in [("/b", "Sec-Fetch-Mode: cors"), ("/d", "Accept-Language: en")] {
        assert!(
            wire::get(varnish.address, target, &[&wire::agent(1), "Accept: */*", script]).panel().is_none()
        );
    }
    assert_eq!(misses(&origin, &varnish, "/b", true), 1);
    assert!(wire::visit(varnish.address, 1, "/d", &[]).panel().is_some());

    let strangers = proxy.visit(0, "/hub", &[]).links();
    varnish.visit(1, "/a", &[]);
    let from_a = format!("Referer: http://{}/a", varnish.address);
    assert_eq!(
        [varnish.visit(1, "/hub", &[&from_a]).links(), varnish.visit(2, "/hub", &[]).links()],
        [strangers.clone(), strangers]
    );
}

#[test]
#[ignore = "needs Varnish"]
fn varnish_can_still_put_a_page_together_with_esi() {
    let (origin, proxy) = two_audiences("");
    let varnish =
        FrontServer::varnish(proxy.address, "sub vcl_backend_response { set beresp.do_esi = true; }");
    origin.set("/basket", Reply::html("<b>2 items</b>"));
    origin.answer("/hub", |_| {
        let content = format!("{}<esi:include src=\"/basket\"/>", fastrand::u64(..));
        Reply::page("Page /hub", &content).with("Cache-Control: private").compressed("gzip")
    });
    let page = varnish.visit(1, "/hub", &["Cookie: basket=1", "Accept-Encoding: gzip, deflate, br, zstd"]);
    assert!(
        page.panel().is_some() && page.text().contains("2 items") && !page.text().contains("esi:"),
        "{}",
        page.text()
    );
}
