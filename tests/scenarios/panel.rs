//! Which responses get a panel, what is in it, and the owner's controls.

use std::io::{Read, Write};
use std::sync::{Mutex, mpsc};

use crate::support::wire::compress;
use crate::support::{Folder, Origin, Proxy, Reply, document};

#[test]
fn the_panel_is_five_escaped_links_at_the_foot_of_the_body() {
    let pages = ["/a", "/b", "/c", "/d", "/e", "/f", "/q?x=1&y=2"];
    let origin = Origin::with_pages(&pages);
    origin.set(
        pages[6],
        Reply::html(&b"<meta charset=latin1><title>&lt;script&gt; \"th\xe9\"\x07 &amp; co</title>"[..]),
    );
    let proxy =
        Folder::trained("", &["/a /q?x=1&y=2", "/a /q?x=1&y=2", "/a /b /c /d /e /f"]).serve_ready(&origin);
    let response = proxy.visit(1, "/a", &[]);
    let (panel, page) = response.split();
    let panel = panel.unwrap();
    assert_eq!(page, document("Page /a", "text").as_bytes());
    assert!(response.text().ends_with("</nav></body></html>\n"));
    assert_eq!(response.links().len(), 5);
    assert_eq!(
        response.labelled_links()[0],
        ("/q?x=1&amp;y=2".into(), "&lt;script&gt; &quot;th&#233;&quot; &amp; co".into())
    );
    assert!(
        panel.is_ascii()
            && panel.contains("aria-label=\"Recommended pages\"")
            && !panel.contains("style=")
            && !panel.contains("<script")
    );
    let mut xml = quick_xml::Reader::from_str(&panel);
    while xml.read_event().expect("the panel is well-formed") != quick_xml::events::Event::Eof {}

    let stylesheet = proxy.get(panel.split('"').find(|part| part.starts_with("/awars/")).unwrap(), &[]);
    assert_eq!(stylesheet.header("content-type"), Some("text/css; charset=utf-8"));
    assert!(stylesheet.header("cache-control").unwrap().contains("immutable"));
    assert_eq!(origin.last().target(), "/a");
}

/// On `/hub`, those who came from `/a` go on to `/b`, and those from `/c` to `/d`.
pub fn two_audiences(config: &str) -> (Origin, Proxy) {
    let origin = Origin::with_pages(&["/a", "/b", "/c", "/d", "/hub"]);
    let visits = ["/a /hub /b", "/c /hub /d", "/c /hub /d", "/a /hub", "/c /hub", "/hub /b", "/hub /d"];
    let folder = Folder::trained(&format!("panel.links = 1\n{config}"), &visits);
    let proxy = if config.contains("public_url") {
        folder.serve_ready(&origin)
    } else {
        folder.serve_in_public(&origin)
    };
    (origin, proxy)
}

#[test]
fn the_panel_follows_the_visit_unless_that_may_be_someone_elses() {
    let (_origin, proxy) = two_audiences("");
    let general = proxy.visit(0, "/hub", &[]).links();
    proxy.visit(1, "/a", &[]);
    assert_eq!(proxy.visit(1, "/hub", &[&format!("Referer: {}", proxy.url("/a"))]).links(), ["/b"]);
    assert_ne!(general, ["/b"]);
    assert_eq!(proxy.click(1, "/a", "/hub", &["Sec-Purpose: prefetch"]).links(), ["/b"]);
    assert_eq!(proxy.click(1, "/c", "/hub", &[]).links(), general);
    assert_eq!(proxy.click(1, "/a", "/hub", &["X-Forwarded-For: 192.0.2.9"]).links(), general);
    proxy.get("/a", &["User-Agent: Googlebot/2.1"]);
    assert_eq!(proxy.get("/hub", &["User-Agent: Googlebot/2.1"]).links(), general);
}

#[test]
fn a_colleague_who_goes_on_from_a_page_of_their_own_does_not_get_the_readers_panel() {
    let (_origin, proxy) = two_audiences("");
    let office = "X-Forwarded-For: 192.0.2.1";
    let from = |page| format!("Referer: {}", proxy.url(page));
    let general = proxy.visit(0, "/hub", &[]).links();
    // Both have the same browser. The colleague opens a page at home, and goes on from it at the office.
    proxy.visit(1, "/c", &["X-Forwarded-For: 198.51.100.1"]);
    proxy.visit(1, "/a", &[office]);
    assert_eq!(proxy.visit(1, "/hub", &[office, &from("/c")]).links(), general);
    assert_eq!(proxy.visit(1, "/hub", &[office, &from("/a")]).links(), ["/b"]);
    assert_ne!(general, ["/b"]);
}

#[test]
fn a_referrer_is_the_sites_own_under_any_of_its_names() {
    let (_origin, proxy) = two_audiences("public_url = 'http://site.test'\nhosts = ['old.test']");
    for (person, host) in [(1, "www.site.test"), (2, "OLD.test:8080")] {
        proxy.visit(person, "/a", &[]);
        assert_eq!(
            proxy.visit(person, "/hub", &[&format!("Referer: http://{host}/a")]).links(),
            ["/b"],
            "{host}"
        );
    }
}

#[test]
fn visitors_behind_an_untrusted_proxy_get_no_personal_panel() {
    let (_origin, proxy) = two_audiences("trusted_proxies = []");
    proxy.visit(1, "/a", &["X-Forwarded-For: 192.0.2.9"]);
    assert_eq!(
        proxy.click(1, "/a", "/hub", &["X-Forwarded-For: 192.0.2.9"]).links(),
        proxy.visit(2, "/hub", &[]).links()
    );
    proxy.process.wait_for("trusted_proxies = [\"127.0.0.1\"]");
    assert_eq!(proxy.process.output().matches("trusted_proxies").count(), 1);
}

#[test]
fn compressed_pages_stay_compressed_and_plain_ones_plain() {
    let (origin, proxy) = Proxy::with_panel("");
    let page = document("Case", &"<p>text</p>".repeat(500));
    for coding in ["gzip", "br", "zstd"] {
        origin.set("/case", Reply::html(page.clone()).compressed(coding));
        for offer in [coding, "gzip, deflate, br, zstd"] {
            // The third answer comes from a prepared page.
            for _ in 0..3 {
                let response = proxy.get("/case", &[&format!("Accept-Encoding: {offer}")]);
                assert!(
                    offer.contains(response.header("content-encoding").unwrap())
                        && response.body.len() < 1000
                );
                assert!(
                    matches!(response.split(), (Some(_), rest) if rest == page.as_bytes()),
                    "{coding} for {offer}"
                );
            }
        }
    }
    origin.set("/case", Reply::html(page));
    let plain = proxy.get("/case", &["Accept-Encoding: gzip"]);
    assert!(plain.panel().is_some() && plain.header("content-encoding").is_none());
}

/// A prepared page is looked up by its length and by samples from its start, its end and each third.
/// These pages differ only between the samples, so that nothing but comparing them tells them apart.
#[test]
fn a_prepared_page_is_never_sent_for_other_bytes() {
    // The two names have the same CRC-32, which ends a gzip stream.
    let [one, other] = ["plumless", "buckeroo"];
    let page_for =
        |name: &str| document("Case", &format!("{}{name}{}", "x".repeat(2000), "x".repeat(10_000)));
    let as_stored_gzip = |page: String| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(page.as_bytes()).unwrap();
        Reply::html(gzip.finish().unwrap()).with("Content-Encoding: gzip")
    };
    for config in ["", "compress = true"] {
        let encode = if config.is_empty() { as_stored_gzip } else { Reply::html };
        let (origin, proxy) = Proxy::with_panel(config);
        for name in [one, one, one, other, one, other, other] {
            origin.set("/case", encode(page_for(name)).with("ETag: \"same\""));
            let (panel, page) = proxy.get("/case", &["Accept-Encoding: gzip"]).split();
            assert!(panel.is_some());
            assert!(page == page_for(name).as_bytes(), "{name} got another's page with {config:?}");
        }
    }
}

#[test]
fn only_codings_that_can_be_decoded_are_offered_or_touched() {
    let (origin, proxy) = Proxy::with_panel("");
    for coding in ["dcb", "gzip, br"] {
        origin.set("/case", Reply::html("opaque").with(&format!("Content-Encoding: {coding}")));
        let response = proxy.assert_no_panel("undecodable", || {
            proxy.get("/case", &["Accept-Encoding: gzip, br;q=0.5, dcb, dcz"])
        });
        assert_eq!(
            (&response.body[..], origin.last().header("accept-encoding")),
            (&b"opaque"[..], Some("gzip, br;q=0.5"))
        );
    }
    proxy.get("/app.js", &["Accept-Encoding: gzip, dcb", "Sec-Fetch-Mode: no-cors"]);
    assert_eq!(origin.last().header("accept-encoding"), Some("gzip, dcb"));
}

#[test]
fn the_start_of_a_slow_page_is_readable_while_the_origin_pauses() {
    let (origin, proxy) = Proxy::with_panel("");
    let (resume, paused) = mpsc::channel();
    let paused = Mutex::new(paused);
    origin.script("/case", move |_, connection| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(b"<html><body>shell").and_then(|()| gzip.flush()).unwrap();
        connection.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n");
        connection.send_chunk(std::mem::take(gzip.get_mut()));
        paused.lock().unwrap().recv().unwrap();
        gzip.write_all(b" rest</body></html>").unwrap();
        connection.send_chunk(gzip.finish().unwrap()).send("0\r\n\r\n");
        true
    });
    let mut connection = proxy.open("GET", "/case", &["Accept-Encoding: gzip"]);
    let mut response = connection.read_head().unwrap();
    let mut shell = Vec::new();
    while shell != b"<html><body>shell" {
        response.body.extend(connection.read_chunk().unwrap());
        shell.clear();
        let _unfinished = flate2::read::GzDecoder::new(&response.body[..]).read_to_end(&mut shell);
    }
    resume.send(()).unwrap();
    assert!(
        matches!(connection.read_body(response).split(), (Some(_), page) if page == b"<html><body>shell rest</body></html>")
    );
}

#[test]
fn a_body_that_inflates_enormously_streams_through() {
    let (origin, proxy) = Proxy::with_panel("");
    let page = document("Case", &" ".repeat(60 << 20));
    origin.set("/case", Reply::html(compress("zstd", page.as_bytes())).with("Content-Encoding: zstd"));
    assert!(
        matches!(proxy.get("/case", &["Accept-Encoding: zstd"]).split(), (Some(_), rest) if rest == page.as_bytes())
    );
    #[cfg(target_os = "linux")]
    assert!(crate::support::process::peak_megabytes(proxy.process.id()).unwrap() < 100);
}

#[test]
fn responses_that_must_not_change_keep_their_bytes_and_headers() {
    let (origin, proxy) = Proxy::with_panel("");
    let page = || Reply::page("Case", "text").with("ETag: \"1\"");
    let utf16: Vec<u8> = document("Case", "text").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (reason, reply) in [
        ("attachment", page().with("Content-Disposition: attachment; filename=a.html")),
        ("no_transform", page().with("Cache-Control: no-transform")),
        ("signed", page().with("Signature: sig=:AA==:")),
        ("noindex", page().with("X-Robots-Tag: noindex")),
        ("opted_out", page().with("X-Awars: no-panel")),
        ("status", Reply { status: 206, ..page().with("Content-Range: bytes 0-80/900") }),
        ("status", Reply { status: 404, ..page() }),
        ("noindex", Reply { body: "<html><meta name=robots content=noindex><body></body>".into(), ..page() }),
        ("not_a_document", Reply { body: "{\"a\": \"<body></body>\"}".into(), ..page() }),
        ("password_form", Reply { body: document("Log in", "<input type=password>").into(), ..page() }),
        ("encoding", Reply::file("text/html; charset=utf-16le", utf16).with("ETag: \"1\"")),
    ] {
        origin.set("/case", reply.clone());
        let response = proxy.assert_no_panel(reason, || proxy.get("/case", &[]));
        assert_eq!((&response.body, response.header("etag")), (&reply.body, Some("\"1\"")), "{reason}");
        assert!(
            !response.head.contains("private") && response.header("content-length").is_some(),
            "{reason}"
        );
    }
    for media_type in ["application/xhtml+xml", "text/plain", "text/html-sandboxed"] {
        origin.set("/case", Reply::file(media_type, document("Case", "text")));
        assert_eq!(proxy.get("/case", &[]).text(), document("Case", "text"));
    }
}

#[test]
fn only_requests_for_whole_pages_get_a_panel() {
    let (_origin, proxy) = Proxy::with_panel("");
    let browser = ["User-Agent: Mozilla/5.0 Firefox/130.0", "Accept-Language: en"];
    let get = |fields: &[&str]| proxy.get("/a", &[&browser[..], fields].concat());
    for (reason, fields) in [
        ("frame", &["Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe"][..]),
        ("frame", &["Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: object"]),
        ("fragment", &["Accept: text/html", "Sec-Fetch-Mode: cors"]),
        ("fragment", &["Accept: */*"]),
        ("fragment", &["Accept: text/html", "X-Requested-With: XMLHttpRequest"]),
        ("fragment", &["Accept: text/html", "X-PJAX: true"]),
        (
            "fragment",
            &["Accept: text/html, application/xhtml+xml", "Turbo-Frame: list", "X-Turbo-Request-Id: 1"],
        ),
        ("fragment", &["Accept: text/html", "HX-Request: true"]),
        ("authorization", &["Accept: text/html", "Authorization: Basic YTpi"]),
    ] {
        proxy.assert_no_panel(reason, || get(fields));
    }
    for fields in [
        &["Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: empty"][..],
        &["Sec-Fetch-Mode: same-origin", "Accept: text/html,application/xhtml+xml,application/xml;q=0.9"],
        &["Accept: text/html", "X-Requested-With: org.example.app"],
        &["Accept: */*", "Sec-Fetch-Mode: cors", "HX-Request: true", "HX-Boosted: true"],
        &["Accept: text/html, application/xhtml+xml", "Sec-Fetch-Mode: cors"],
    ] {
        assert_eq!(get(fields).links(), ["/b"], "{fields:?}");
    }
    proxy.assert_no_panel("method", || proxy.open("POST", "/a", &["Content-Length: 0"]).read_response());
}

#[test]
fn an_unknown_page_gets_a_panel_only_once_someone_without_cookies_has_seen_it() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("/case", Reply::page("Case", "text"));
    proxy.assert_no_panel("not_known_public", || proxy.visit(1, "/case", &["Cookie: user=ann"]));
    assert!(proxy.visit(2, "/case", &[]).panel().is_some());
    assert!(proxy.visit(1, "/case", &["Cookie: user=ann"]).panel().is_some());
    assert!(proxy.visit(3, "/a", &["Cookie: user=ann"]).panel().is_some());
}

#[test]
fn the_heading_and_the_links_keep_to_the_pages_language() {
    let origin = Origin::with_pages(&["/en/a", "/en/b", "/de/a", "/de/b"]);
    for (page, language) in
        [("/en/a", "en"), ("/en/b", "en-GB"), ("/de/a", "de"), ("/de/b", "DE-at"), ("/case", "de")]
    {
        origin
            .set(page, Reply::html(format!("<html lang={language}><title>Page {page}</title><body></body>")));
    }
    let proxy = Folder::trained("", &["/en/a /en/b /de/a /de/b /case"]).serve_ready(&origin);
    assert_eq!(proxy.visit(1, "/en/a", &[]).links(), ["/en/b"]);
    assert_eq!(proxy.visit(2, "/case", &[]).links(), ["/de/a", "/de/b"]);
    assert!(proxy.visit(3, "/de/a", &[]).panel().unwrap().contains("<h2>Empfohlene Seiten</h2>"));
}

#[test]
fn patterns_and_pins_decide_where_and_what() {
    let origin = Origin::with_pages(&["/docs/a", "/docs/b", "/docs/c?draft=1", "/docs/cart", "/news"]);
    origin.set("/docs/offer", Reply::page("Offer", "text"));
    let config = "[panel]\nshow_on = ['/docs/*']\nhide_on = ['/docs/cart']\nlist_only = ['/docs/*']\nnever_list = ['*?draft=*']\n\
        pinned = ['/docs/offer', '/docs/missing']\nheading = 'Read <on>'";
    let proxy =
        Folder::trained(config, &["/docs/a /docs/b /docs/c?draft=1 /docs/cart /news"]).serve_ready(&origin);
    let response = proxy.visit(1, "/docs/a", &[]);
    assert_eq!(response.links(), ["/docs/offer", "/docs/b", "/docs/cart"]);
    assert!(response.panel().unwrap().contains("<h2>Read &lt;on&gt;</h2>"));
    proxy.assert_no_panel("excluded", || proxy.visit(2, "/news", &[]));
    proxy.assert_no_panel("excluded", || proxy.visit(2, "/docs/cart", &[]));
}

#[test]
fn the_owners_template_stylesheet_and_place_are_used() {
    let origin = Origin::with_pages(&["/a", "/b"]);
    origin.set("/a", Reply::page("A", "<main>text</main><footer></footer>"));
    origin.set("/b", Reply::page("B &lt;i&gt;", "text"));
    let folder = Folder::trained(
        "[panel]\nselector = 'main'\nposition = 'after'\ntemplate = 'panel.html'\nstylesheet = 'own.css'",
        &["/a /b"],
    );
    folder.write("own.css", "#awars-panel { color: teal }");
    folder.write("panel.html", "{{ link.titel }}");
    assert!(
        folder
            .fail(&format!("serve --origin {} --listen 127.0.0.1:0", origin.url()))
            .contains("panel.html does not work")
    );
    folder.write("panel.html", "\u{2192}{% for link in links %}<p>{{ link.title }}</p>{% endfor %}");
    let proxy = folder.serve_ready(&origin);
    assert!(
        proxy
            .visit(1, "/a", &[])
            .text()
            .ends_with("&#8594;<p>B &lt;i&gt;</p></nav><footer></footer></body></html>\n")
    );
    assert!(proxy.visit(2, "/b", &[]).text().ends_with("</nav></body></html>\n"));
    assert!(proxy.get("/awars/panel.css", &[]).text().ends_with("color: teal }"));
}

#[test]
fn in_log_only_mode_only_the_owner_sees_the_panel() {
    let (origin, proxy) = Proxy::with_panel("panel.log_only = true");
    proxy.assert_no_panel("log_only", || proxy.visit(1, "/a", &["Cookie: awars_preview=guess"]));
    assert_eq!(proxy.get("/awars/preview?guess", &[]).status(), 404);
    let preview = proxy.get(&proxy.process.wait_for("in your own browser, open "), &[]);
    let cookie = preview.header("set-cookie").unwrap().split(';').next().unwrap();
    let page = proxy.visit(1, "/a", &[&format!("Cookie: {cookie}")]);
    assert_eq!((page.links(), page.header("cache-control")), (vec!["/b".into()], Some("private, no-cache")));
    assert_eq!(origin.last().header("cookie"), None);
    assert_eq!(proxy.stop().run("sessions awars-data/access.log"), "/a\n/a\n");
}

#[test]
fn the_optional_cookie_tells_colleagues_apart_and_stays_out_of_the_origins_way() {
    let (origin, proxy) = two_audiences("session.cookie = true");
    origin.set("/a", Reply::page("Page /a", "text").with("Set-Cookie: own=1"));
    origin.set("/logo", Reply::file("image/png", "png"));
    let first = proxy.visit(1, "/a", &["X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https"]);
    let [own, ours] = first.headers("set-cookie")[..] else { panic!("{}", first.head) };
    assert!(own == "own=1" && ours.ends_with("; Path=/; HttpOnly; SameSite=Lax; Secure"));
    let cookie = ours.split(';').next().unwrap();
    let next = proxy.visit(1, "/hub", &[&format!("Cookie: own=1; {cookie}; other=2")]);
    assert_eq!((next.links(), next.header("set-cookie")), (vec!["/b".into()], None));
    assert!(!next.text().contains(&cookie["awars_visit=".len()..]));
    assert_eq!(origin.last().header("cookie"), Some("own=1; other=2"));
    assert_ne!(proxy.visit(1, "/hub", &[]).links(), ["/b"]);
    assert_eq!(proxy.visit(1, "/logo", &[]).header("set-cookie"), None);
}

#[test]
fn uncompressed_pages_are_compressed_when_the_owner_asks() {
    let (_origin, proxy) = Proxy::with_panel("compress = true");
    let response = proxy.get("/a", &["Accept-Encoding: gzip, zstd;q=0"]);
    assert_eq!(
        [response.header("content-encoding"), response.header("vary")],
        [Some("gzip"), Some("Accept-Encoding")]
    );
    assert_eq!(response.links(), ["/b"]);
    assert_eq!(proxy.get("/a", &[]).header("content-encoding"), None);
}

#[test]
fn log_only_mode_adds_no_cookie_and_changes_no_header() {
    let (origin, proxy) = Proxy::with_panel("panel.log_only = true\nsession.cookie = true");
    origin.set("/a", Reply::page("Page /a", "").with("Cache-Control: max-age=60"));
    let response = proxy.visit(1, "/a", &[]);
    assert_eq!([response.header("set-cookie"), response.header("cache-control")], [None, Some("max-age=60")]);
}

#[test]
fn an_unlinked_screen_behind_a_login_form_gets_no_panel() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.answer("/case", |request| match request.header("cookie") {
        Some(_) => Reply::page("Dashboard", "orders"),
        None => Reply::page("Sign in", "<form><input name=user><input type = \"password\"></form>"),
    });
    proxy.assert_no_panel("password_form", || proxy.visit(1, "/case", &[]));
    proxy.assert_no_panel("not_known_public", || proxy.visit(1, "/case", &["Cookie: admin=1"]));
}
